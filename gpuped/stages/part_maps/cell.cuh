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

  // Adds to each channel's sum its product with the other's, times a weight of up to 256.
  __device__ void add_products(const Cell& other, u32 weight, u32 (&sums)[CHANNELS]) const {
#pragma unroll
    for (int i = 0; i < CHANNELS / 4; ++i) {
      const u32 low = __byte_perm(words[i], 0, 0x4140) * weight;
      const u32 high = __byte_perm(words[i], 0, 0x4342) * weight;
      const u32 even = other.words[i] & 0x00FF00FF, odd = other.words[i] & 0xFF00FF00;
      u32* sum = sums + 4 * i;
      sum[0] = __dp2a_lo(low, even, sum[0]), sum[1] = __dp2a_lo(low, odd, sum[1]);
      sum[2] = __dp2a_hi(high, even, sum[2]), sum[3] = __dp2a_hi(high, odd, sum[3]);
    }
  }

  // Adds to `sum` the dot product of signed bytes.
  __device__ int dot(const Cell& other, int sum) const {
#pragma unroll
    for (int i = 0; i < CHANNELS / 4; ++i) sum = __dp4a((int)words[i], (int)other.words[i], sum);
    return sum;
  }
};
