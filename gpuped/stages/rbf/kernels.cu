#include "rbf/products.cuh"

// A block makes PANEL outputs of PANEL rows.
extern "C" __global__ void __launch_bounds__(THREADS)
    project(const u8* __restrict__ features,  // [capacity, length]
            const i32* __restrict__ count,    // [1]
            int capacity, int length,
            const u8* __restrict__ matrix,  // [outputs, length], both in whole panels
            const i32* __restrict__ terms,  // [outputs, 2]: centre, gain
            int outputs,
            u8* __restrict__ projected) {  // [capacity, outputs]
  const i64 top = (i64)blockIdx.x * PANEL, live = min(*count, capacity) - top;
  if (live <= 0) return;
  const Products all = multiply<false>(features + top * length, live, length, matrix);
#pragma unroll
  for (int at = 0; at < 16; ++at) {
    const int row = all.y + 16 * (at / 4), output = blockIdx.y * PANEL + all.x + 16 * (at % 4);
    if (row >= live || output >= outputs) continue;
    const int2 term = ((const int2*)terms)[output];
    const i64 sum = (i64)all.dots[at / 4][at % 4] - ZERO * (i64)all.own[at / 4] - term.x;
    const i64 value = (sum * term.y >> GAIN_BITS) + 128;
    projected[(top + row) * outputs + output] = (u8)min(max(value, (i64)0), (i64)255);
  }
}

__device__ int gaussian(int distance, i64 rate, int reach, const u32* __restrict__ halvings) {
  const i64 exponent = min(distance, reach) * rate >> (RATE_BITS - KERNEL_BITS);
  const u32 fraction = (u32)exponent % (1 << KERNEL_BITS);
  const u32 above = halvings[fraction >> STEP_BITS], below = halvings[(fraction >> STEP_BITS) + 1];
  const u32 value = above - ((above - below) * (fraction % (1 << STEP_BITS)) >> STEP_BITS);
  return value >> min((int)(exponent >> KERNEL_BITS), 31);
}

// A block adds the terms of PANEL supports to the sums of PANEL rows.
extern "C" __global__ void __launch_bounds__(THREADS)
    rbf_sums(const u8* __restrict__ features,  // [capacity, length]
             const i32* __restrict__ count,    // [1]
             int capacity, int length,
             const u8* __restrict__ supports,   // [supports, length], both in whole panels
             const i32* __restrict__ terms,     // [supports, 2]: squared length, weight
             const u32* __restrict__ halvings,  // 2^-x
             i64 rate, int reach,
             i64* sums) {  // [capacity], zeroed
  const i64 top = (i64)blockIdx.x * PANEL, live = min(*count, capacity) - top;
  if (live <= 0) return;
  const Products all = multiply<true>(features + top * length, live, length, supports);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int row = all.y + 16 * i;
    i64 sum = 0;
#pragma unroll
    for (int j = 0; j < 4 && row < live; ++j) {
      const int2 term = ((const int2*)terms)[blockIdx.y * PANEL + all.x + 16 * j];
      const int distance = (int)(all.own[i] + term.x - 2 * all.dots[i][j]);
      sum += (i64)term.y * gaussian(distance, rate, reach, halvings);
    }
    for (int step = 1; step < 16; step <<= 1) sum += __shfl_xor_sync(FULL_WARP, sum, step);
    if (all.x == 0 && row < live) atomicAdd((u64*)sums + top + row, (u64)sum);
  }
}

// A thread turns one sum into a score.
extern "C" __global__ void rbf_scores(const i64* __restrict__ sums,  // [capacity]
                                      int capacity, float unit, float bias,
                                      float* __restrict__ scores) {  // [capacity]
  const i64 row = (i64)blockIdx.x * THREADS + threadIdx.x;
  if (row < capacity) scores[row] = __fadd_rn(__fmul_rn((float)sums[row], unit), bias);
}
