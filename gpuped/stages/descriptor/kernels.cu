#include "haar/value.cuh"

// Wraps to 16 bits, as the integrals did, which leaves the exact value.
__device__ __forceinline__ int feature(const i16* __restrict__ first, int kind, int down,
                                       int across) {
  return (i16)haar_value(kind, [&](int y, int x) { return (int)first[y * down + x * across]; });
}

// A block describes one window.
extern "C" __global__ void describe(const i16* __restrict__ integrals,  // [rows, channels, pitch]
                                    int channels, int pitch,
                                    const i64* __restrict__ corners,  // [windows]
                                    int rows, int cols,
                                    const i32* __restrict__ packed,  // [length, 4]: pack_features
                                    int length, int first,
                                    const i32* __restrict__ count,  // [1]
                                    u8* __restrict__ features) {    // [capacity, length]
  const i64 slot = (i64)first + blockIdx.x;
  if (slot >= *count) return;
  const i16* window = integrals + corners[blockIdx.x];
  const int below = channels * pitch;
  int contrast = 0;
  for (int row = lane_id(); row < rows; row += 32)
    contrast += feature(window + row * below + CONTRAST * pitch, SUM, below, cols);
  const float scale =
      (float)(rows * cols) / (float)(warp_sum(contrast) + CONTRAST_FLOOR * rows * cols);

  for (int index = threadIdx.x; index < length; index += blockDim.x) {
    const int4 entry = ((const int4*)packed)[index];
    const int kind = entry.z & 255, across = entry.z >> 8;
    const int value = kind == SUM ? feature(window + entry.x, SUM, entry.y, across)  // unrolled
                                  : feature(window + entry.x, kind, entry.y, across);
    const float square = (float)(abs(value) * entry.w) * (kind == SUM ? 1.0f / SUM_DIVISOR : scale);
    features[slot * length + index] = (u8)min((int)__fsqrt_rn(square), 255);
  }
}
