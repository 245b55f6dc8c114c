// A cell of the network's input. Needs TONES.
#pragma once
#include "common.cuh"

// Each word holds one plane's four bytes of a block.
__device__ __forceinline__ uint4 input_cell(u32 luma, u32 u, u32 v) {
  constexpr u32 LOW = 0x7F7F7F7F;
  u32 tone = 0;
#pragma unroll
  for (int i = 0; i < 4; ++i) tone |= TONES[luma >> 8 * i & 255] << 8 * i;
  return make_uint4(luma >> 1 & LOW, u >> 1 & LOW, v >> 1 & LOW, tone);
}
