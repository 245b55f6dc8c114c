// Products of rows of byte features with the rows of a padded byte matrix.
#pragma once
#include "common.cuh"

constexpr int QUADS = PANEL / 16;  // 16-byte pieces in a panel's row
static_assert(THREADS == PANEL * QUADS && PANEL == 64, "a thread has 4 x 4 of a panel's products");

__device__ __forceinline__ u32 dot(uint4 a, uint4 b, u32 sum) {
  return __dp4a(a.x, b.x, __dp4a(a.y, b.y, __dp4a(a.z, b.z, __dp4a(a.w, b.w, sum))));
}

// Sixteen bytes, with zeros after the first `count`.
__device__ __forceinline__ uint4 load_quad(const u8* bytes, int count) {
  if (count >= 16 && (u64)bytes % 16 == 0) return *(const uint4*)bytes;
  u32 words[4] = {};
  if (count > 0) {
#pragma unroll
    for (int i = 0; i < 16; ++i) words[i / 4] |= (i < count ? (u32)bytes[i] : 0u) << 8 * (i % 4);
  }
  return make_uint4(words[0], words[1], words[2], words[3]);
}

// A thread's share of a panel: rows y + 16 i of the features, by rows x + 16 j of the matrix.
struct Products {
  int y, x;
  u32 dots[4][4];
  u32 own[4];  // each row of features by itself, or by ones
};

// The block multiplies `live` rows of features by panel blockIdx.y of the matrix, PANEL features at
// a time. The next slices load while the last are multiplied.
template <bool BY_ITSELF>
__device__ __forceinline__ Products multiply(const u8* __restrict__ features, i64 live, int length,
                                             const u8* __restrict__ matrix) {
  __shared__ uint4 rows[PANEL][QUADS + 1], others[PANEL][QUADS + 1];  // padded against conflicts
  __shared__ u32 owns[PANEL];
  const int line = threadIdx.x / QUADS, quad = threadIdx.x % QUADS;  // what a thread loads
  const int steps = (length + PANEL - 1) / PANEL, rest = line < live ? length - 16 * quad : 0;
  const u8* row = features + line * length + 16 * quad;
  const uint4* other =
      (const uint4*)matrix + ((i64)blockIdx.y * PANEL + line) * steps * QUADS + quad;
  const uint4 ones = make_uint4(0x01010101, 0x01010101, 0x01010101, 0x01010101);

  Products out = {(int)threadIdx.x / 16, (int)threadIdx.x % 16, {}, {}};
  u32 own = 0;
  uint4 next_row = load_quad(row, rest), next_other = other[0];
  for (int step = 1; step <= steps; ++step) {
    own = dot(next_row, BY_ITSELF ? next_row : ones, own);
    rows[line][quad] = next_row, others[line][quad] = next_other;
    __syncthreads();
    if (step < steps) {
      next_row = load_quad(row + step * PANEL, rest - step * PANEL);
      next_other = other[step * QUADS];
    }
#pragma unroll
    for (int k = 0; k < QUADS; ++k)
#pragma unroll
      for (int i = 0; i < 4; ++i)
#pragma unroll
        for (int j = 0; j < 4; ++j)
          out.dots[i][j] = dot(rows[out.y + 16 * i][k], others[out.x + 16 * j][k], out.dots[i][j]);
    __syncthreads();
  }
  for (int step = 1; step < QUADS; step <<= 1) own += __shfl_xor_sync(FULL_WARP, own, step);
  if (quad == 0) owns[line] = own;
  __syncthreads();
#pragma unroll
  for (int i = 0; i < 4; ++i) out.own[i] = owns[out.y + 16 * i];
  return out;
}
