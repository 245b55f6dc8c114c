// The Sobel filters on rows of packed pixels, by dot products.
#pragma once
#include "common.cuh"

// Six pixels of a row, each less 128, which filters whose weights add up to 0 cannot tell.
struct Strip {
  int words[2];  // pixels 0 to 3, and 2 to 5

  Strip() = default;

  __device__ Strip(u32 low, u32 high) {
    words[0] = (int)(low ^ 0x80808080),
    words[1] = (int)(__funnelshift_r(low, high, 16) ^ 0x80808080);
  }

  // Adds to `sum` the pixels x, x + 1 and x + 2, weighted by a, b and c.
  __device__ __forceinline__ int dot(int x, int a, int b, int c, int sum) const {
    const u32 weights = (a & 255) | (b & 255) << 8 | (c & 255) << 16;
    return __dp4a(words[x / 2], (int)(weights << 8 * (x % 2)), sum);
  }
};

// `bias` plus the responses at pixel x + 1 of the middle one of three rows, for x up to 3.
__device__ __forceinline__ int2 sobel(const Strip* rows, int x, int bias = 0) {
  const int outer = rows[0].dot(x, -1, 0, 1, rows[2].dot(x, -1, 0, 1, bias));
  return make_int2(rows[1].dot(x, -2, 0, 2, outer),
                   rows[0].dot(x, -1, -2, -1, rows[2].dot(x, 1, 2, 1, bias)));
}
