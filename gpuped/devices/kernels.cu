#include "common.cuh"

// A thread copies one element of a strided array to its place in C order.
extern "C" __global__ void gather(const u8* span,   // the bytes that the array reaches
                                  const i64* axes,  // (ndim, 2): length, and stride in bytes
                                  int ndim, i64 origin, int item_bytes, i64 size,
                                  void* packed) {  // (size,)
  i64 element = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (element >= size) return;
  i64 at = origin, rest = element;
  for (int axis = ndim - 1; axis >= 0; axis--) {
    at += rest % axes[2 * axis] * axes[2 * axis + 1];
    rest /= axes[2 * axis];
  }
  for (int byte = 0; byte < item_bytes; byte++) {
    static_cast<u8*>(packed)[element * item_bytes + byte] = span[at + byte];
  }
}
