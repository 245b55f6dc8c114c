#include "common.cuh"

// Independent chains of a multiply-add and a logic operation, which use different units.
extern "C" __global__ void spin(u32 factor, int steps, u32* out) {
  u32 chains[CHAINS], total = 0;
#pragma unroll
  for (int i = 0; i < CHAINS; i++) chains[i] = threadIdx.x + i;
#pragma unroll 16
  for (int step = 0; step < steps; step++) {
#pragma unroll
    for (int i = 0; i < CHAINS; i++) chains[i] = (chains[i] * factor + i) ^ factor;
  }
#pragma unroll
  for (int i = 0; i < CHAINS; i++) total += chains[i];
  out[blockIdx.x * blockDim.x + threadIdx.x] = total;
}
