// Bilinear samples of a view, for kernels that resample their own tiles. Needs tiles.GEOMETRY.
#pragma once
#include "common.cuh"

// The octave in which a spacing is a step under 2.
__device__ inline int octave_of(i64 spacing) { return 63 - __clzll(spacing) - (31 - __clz(ONE)); }

// The two pixels about a sample along one axis, and the second's weight in 1/256.
struct Taps {
  int first, second, weight;
};

__device__ inline Taps taps(i64 start, i64 step, int index, int size) {
  const i64 position = start + index * step;
  const int first = (int)(position >> 16);
  return {clamp(first, size - 1), clamp(first + 1, size - 1), (int)(position >> 8) & 255};
}

__device__ inline Taps row_taps(const i64* view, int y) {
  return taps(view[Y], view[STEP], y, (int)view[HEIGHT]);
}

__device__ inline Taps column_taps(const i64* view, int x) {
  return taps(view[X], view[STEP], x, (int)view[WIDTH]);
}

__device__ inline const u8* plane_of(const u8* octaves, const i64* view, int plane) {
  return octaves + view[OFFSET] + plane * view[HEIGHT] * view[WIDTH];
}

// Blends down, both columns at once in the halves of a word, and then across.
__device__ inline int sample(const u8* __restrict__ plane, u32 width, Taps row, Taps column) {
  const u32 upper = row.first * width, lower = row.second * width;
  const u32 above = plane[upper + column.first] | (u32)plane[upper + column.second] << 16;
  const u32 below = plane[lower + column.first] | (u32)plane[lower + column.second] << 16;
  const u32 pair = above * (256 - row.weight) + below * row.weight + 0x00800080u;
  return ((pair >> 8 & 255) * (256 - column.weight) + (pair >> 24) * column.weight + 128) >> 8;
}

// The eight bytes at any offset from an aligned address. It touches up to four more.
__device__ __forceinline__ uint2 eight_bytes(const u32* __restrict__ words, u32 offset) {
  const u32* at = words + offset / 4;
  return make_uint2(__funnelshift_r(at[0], at[1], 8 * offset),
                    __funnelshift_r(at[1], at[2], 8 * offset));
}

// Blends each of a word's four bytes with the one below it.
__device__ __forceinline__ u32 blend_down(u32 above, u32 below, u32 weight) {
  const auto blend = [weight](u32 a, u32 b) { return a * (256 - weight) + b * weight + 0x800080; };
  return __byte_perm(blend(above & 0xFF00FF, below & 0xFF00FF),
                     blend(__byte_perm(above, 0, 0x4341), __byte_perm(below, 0, 0x4341)), 0x7351);
}

// The block fills `luma`, [height, words], with a tile's samples from (top, left) on, four to a
// word, and waits. A thread walks down a column of words. As the step is under 2, the taps of a
// word lie within eight bytes of each of two rows. `LONGEST` bounds the cells along either side.
template <int LONGEST>
__device__ void sample_patch(const u8* __restrict__ octaves, const i64* __restrict__ tile, int top,
                             int left, int height, int words, u32* luma) {
  __shared__ uint4
      rows[CELL * (LONGEST + 1)];        // where the upper and the lower start, and the weight
  __shared__ uint4 shares[LONGEST + 1];  // for each sample, its two weights in a word's halves
  __shared__ u32 picks[LONGEST + 1];     // for each sample, its two taps in a byte's halves
  __shared__ u32 firsts[LONGEST + 1];    // the column that picks count from
  const int threads = blockDim.x, rank = threadIdx.x;
  const i64* view = tile + LUMA;
  const u32 width = (u32)view[WIDTH], skew = (u32)view[OFFSET] % 4;
#pragma unroll 1
  for (int x = rank; x < 4 * words; x += threads) {
    const Taps column = column_taps(view, left + x);
    const int first = column_taps(view, left + (x & ~3)).first;
    ((u32*)shares)[x] = (256 - column.weight) | column.weight << 16;
    ((u8*)picks)[x] = (u8)((column.first - first) | (column.second - first) << 4);
    if (x % 4 == 0) firsts[x / 4] = skew + first;
  }
#pragma unroll 1
  for (int y = threads - 1 - rank; y < height; y += threads) {
    const Taps row = row_taps(view, top + y);
    rows[y] = make_uint4(row.first * width, row.second * width, row.weight, 0);
  }
  __syncthreads();

  const u32* plane = (const u32*)(octaves + view[OFFSET] - skew);
  const int stride = (u32)threads / words, start = (u32)rank / words;
  const int x = rank - start * words;
  const uint4 share = shares[x];
  const u32 pick = picks[x], first = firsts[x];
#pragma unroll 2
  for (int y = start < stride ? start : height; y < height; y += stride) {
    const uint4 row = rows[y];
    const uint2 above = eight_bytes(plane, row.x + first),
                below = eight_bytes(plane, row.y + first);
    const u32 low = blend_down(above.x, below.x, row.z), high = blend_down(above.y, below.y, row.z);
    const u32 former = __byte_perm(low, high, pick), latter = __byte_perm(low, high, pick >> 16);
    luma[y * words + x] = __byte_perm(
        __byte_perm(__dp2a_lo(share.x, former, 128u), __dp2a_hi(share.y, former, 128u), 0x51),
        __byte_perm(__dp2a_lo(share.z, latter, 128u), __dp2a_hi(share.w, latter, 128u), 0x51),
        0x5410);
  }
  __syncthreads();
}
