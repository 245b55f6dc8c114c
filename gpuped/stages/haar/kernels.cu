#include "haar/value.cuh"

// A thread writes the feature at one place.
extern "C" __global__ void haar_features(const i64* __restrict__ sums,  // [height, width]
                                         int width, int kind, int tall, int wide, int rows,
                                         int cols,
                                         i64* __restrict__ features) {  // [rows, cols]
  const i64 at = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (at >= (i64)rows * cols) return;
  const i64 top = at / cols - 1, left = at % cols - 1;  // a sum includes its own pixel
  features[at] = haar_value(kind, [&](int down, int across) {
    const i64 y = top + down * tall, x = left + across * wide;
    return y < 0 || x < 0 ? (i64)0 : sums[y * width + x];
  });
}
