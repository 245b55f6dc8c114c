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

__device__ int gaussian(int distance, i64 rate, int reach, const u32* __restrict__ halvings) {
  const i64 exponent = min(distance, reach) * rate >> (RATE_BITS - KERNEL_BITS);
  const u32 fraction = (u32)exponent % (1 << KERNEL_BITS);
  const u32 above = halvings[fraction >> STEP_BITS], below = halvings[(fraction >> STEP_BITS) + 1];
  const u32 value = above - ((above - below) * (fraction % (1 << STEP_BITS)) >> STEP_BITS);
  return value >> min((int)(exponent >> KERNEL_BITS), 31);
}

// A block multiplies PANEL rows by PANEL supports, PANEL features at a time; the next slices load
// while the last are multiplied. It then adds those supports' terms to the rows' sums.
extern "C" __global__ void __launch_bounds__(THREADS)
    rbf_sums(const u8* __restrict__ features,  // [capacity, length]
             const i32* __restrict__ count,    // [1]
             int capacity, int length,
             const u8* __restrict__ supports,   // [PANEL * gridDim.y, length in whole panels]
             const i32* __restrict__ terms,     // [supports, 2]: squared length, weight
             const u32* __restrict__ halvings,  // 2^-x
             i64 rate, int reach,
             i64* sums) {                                             // [capacity], zeroed
  __shared__ uint4 rows[PANEL][QUADS + 1], others[PANEL][QUADS + 1];  // padded against conflicts
  __shared__ u32 norms[PANEL];
  const i64 top = (i64)blockIdx.x * PANEL, live = min(*count, capacity) - top;
  if (live <= 0) return;
  const int line = threadIdx.x / QUADS, quad = threadIdx.x % QUADS;  // what a thread loads
  const int y = threadIdx.x / 16, x = threadIdx.x % 16;              // and multiplies
  const int steps = (length + PANEL - 1) / PANEL;
  const u8* row = features + (top + line) * length + 16 * quad;
  const uint4* other =
      (const uint4*)supports + ((i64)blockIdx.y * PANEL + line) * steps * QUADS + quad;
  const int rest = line < live ? length - 16 * quad : 0;

  u32 dots[4][4] = {}, norm = 0;
  uint4 next_row = load_quad(row, rest), next_other = other[0];
  for (int step = 1; step <= steps; ++step) {
    norm = dot(next_row, next_row, norm);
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
          dots[i][j] = dot(rows[y + 16 * i][k], others[x + 16 * j][k], dots[i][j]);
    __syncthreads();
  }
  for (int step = 1; step < QUADS; step <<= 1) norm += __shfl_xor_sync(FULL_WARP, norm, step);
  if (quad == 0) norms[line] = norm;
  __syncthreads();

#pragma unroll
  for (int i = 0; i < 4; ++i) {
    i64 sum = 0;
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const int2 term = ((const int2*)terms)[blockIdx.y * PANEL + x + 16 * j];
      const int distance = (int)(norms[y + 16 * i] + term.x - 2 * dots[i][j]);
      sum += (i64)term.y * gaussian(distance, rate, reach, halvings);
    }
    for (int step = 1; step < 16; step <<= 1) sum += __shfl_xor_sync(FULL_WARP, sum, step);
    if (x == 0 && y + 16 * i < live) atomicAdd((u64*)sums + top + y + 16 * i, (u64)sum);
  }
}

// A thread turns one sum into a score.
extern "C" __global__ void rbf_scores(const i64* __restrict__ sums,  // [capacity]
                                      int capacity, float unit, float bias,
                                      float* __restrict__ scores) {  // [capacity]
  const i64 row = (i64)blockIdx.x * THREADS + threadIdx.x;
  if (row < capacity) scores[row] = __fadd_rn(__fmul_rn((float)sums[row], unit), bias);
}
