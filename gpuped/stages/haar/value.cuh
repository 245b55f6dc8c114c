// The value of a Haar-like feature. Needs kinds.STENCILS.
#pragma once
#include "common.cuh"

// `corner(y, x)` gives the integral at a corner of the feature's grid of rectangles.
template <class Corner>
__device__ __forceinline__ auto haar_value(int kind, Corner corner) {
  decltype(corner(0, 0)) value = 0;
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const int weight = STENCILS[kind][0][i / 4] * STENCILS[kind][1][i % 4];
    if (weight) value += weight * corner(i / 4, i % 4);
  }
  return value;
}
