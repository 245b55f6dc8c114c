// The channels of a cell, or of a table's entry: bytes that move in one wide access.
#pragma once
#include "common.cuh"

struct __align__(16) Cell {
  u32 words[CHANNELS / 4];

  __device__ u32 operator[](int channel) const {
    return words[channel / 4] >> channel % 4 * 8 & 255;
  }

  // The channel must hold 0.
  __device__ void set(int channel, u32 value) { words[channel / 4] |= value << channel % 4 * 8; }

  // Adds to `sum` the dot product of signed bytes.
  __device__ int dot(const Cell& other, int sum) const {
#pragma unroll
    for (int i = 0; i < CHANNELS / 4; ++i) sum = __dp4a((int)words[i], (int)other.words[i], sum);
    return sum;
  }
};

// The first pixel whose centre is past the centre of cell `index`, or else `size`.
__device__ __forceinline__ int first_past(int index, int cell, int size) {
  return min(max(((2ll * index + 1) * cell + CELL_ONE) / (2 * CELL_ONE), 0ll), (i64)size);
}
