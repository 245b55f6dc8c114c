// One cell's outputs from the box head. Needs HEAD_SHIFT, MAX_REACH and SUBPIXEL.
#pragma once
#include "common.cuh"

// `weights` has the bias after the `count` weights of the features.
__device__ inline int output_of(const u8* __restrict__ features, int count,
                                const i32* __restrict__ weights) {
  int sum = weights[count];
  for (int at = 0; at < count; at += 16) {
    const uint4 piece = *(const uint4*)(features + at);
    const u32 words[4] = {piece.x, piece.y, piece.z, piece.w};
#pragma unroll
    for (int i = 0; i < 16; ++i) sum += (int)(words[i >> 2] >> 8 * (i & 3) & 255) * weights[at + i];
  }
  return sum >> HEAD_SHIFT;
}

// How far an edge lies from the cell's middle: negative for the left and the top.
__device__ inline int edge_of(const u8* __restrict__ features, int count,
                              const i32* __restrict__ weights, int edge) {
  const int length = output_of(features, count, weights + (1 + edge) * (count + 1));
  const int reach = min(max(length, SUBPIXEL), SUBPIXEL * MAX_REACH);
  return edge > 1 ? reach : -reach;
}
