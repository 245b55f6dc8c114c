// One split of a boosted tree, on wrapping 16-bit integrals.
#pragma once
#include "common.cuh"

__device__ __forceinline__ int rectangle(const i16* corner, int down, int across) {
  return corner[0] - corner[across] - corner[down] + corner[down + across];
}

// Offsets from the window's corner, as trees.py describes them. `minus` is negative for none.
struct Split {
  int plus, minus, down, across;
  bool is_unsigned;
  int threshold;
};

__device__ __forceinline__ bool goes_right(const i16* window, Split split) {
  int feature = rectangle(window + split.plus, split.down, split.across);
  if (split.minus >= 0) feature -= rectangle(window + split.minus, split.down, split.across);
  feature = (i16)feature;  // exact again, though the integrals wrap
  return (split.is_unsigned ? abs(feature) : feature) > split.threshold;
}
