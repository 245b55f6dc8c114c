// One split of a boosted tree, on wrapping 16-bit integrals.
#pragma once
#include "common.cuh"

__device__ __forceinline__ int rectangle(const i16* corner, int down, int across) {
  return corner[0] - corner[across] - corner[down] + corner[down + across];
}

// `split` is as pack_splits writes it.
__device__ __forceinline__ bool goes_right(const i16* window, int4 split) {
  const int down = split.z >> 8, across = split.z & 127;
  const bool is_unsigned = split.z & 128;
  int feature = rectangle(window + split.x, down, across);
  if (split.y >= 0) feature -= rectangle(window + split.y, down, across);
  feature = (i16)feature;  // exact again, though the integrals wrap
  return (is_unsigned ? abs(feature) : feature) > split.w;
}
