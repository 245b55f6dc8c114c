// Types and small building blocks for every kernel. NVRTC has no <stdint.h> or <limits.h>.
#pragma once

typedef unsigned char u8;
typedef signed char i8;
typedef unsigned short u16;
typedef short i16;
typedef unsigned int u32;
typedef int i32;
typedef unsigned long long u64;
typedef long long i64;

constexpr u32 FULL_WARP = 0xffffffffu;

// From 0 to `most`; one instruction from sm_90 on.
__device__ __forceinline__ int clamp(int value, int most) { return __vimin_s32_relu(value, most); }

// The row of a table that owns item `key`: the last whose start is at most `key`. Row r starts at
// `starts[r * stride]`; starts never fall, and the first is 0.
template <class T>
__device__ __forceinline__ int find_row(const T* starts, int rows, i64 key, int stride = 1) {
  int low = 0, high = rows - 1;
  while (low < high) {
    int middle = (low + high + 1) >> 1;
    if (starts[(i64)middle * stride] <= key) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

// Every thread of the warp or block must call the helpers below. A block may have any shape that
// holds whole warps.

__device__ __forceinline__ int thread_rank() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

__device__ __forceinline__ int lane_id() { return thread_rank() & 31; }

// Every lane gets the result.
template <class T, class Combine>
__device__ __forceinline__ T warp_reduce(T value, Combine combine) {
#pragma unroll
  for (int step = 16; step; step >>= 1) {
    value = combine(value, __shfl_xor_sync(FULL_WARP, value, step));
  }
  return value;
}

template <class T>
__device__ __forceinline__ T warp_sum(T value) {
  return warp_reduce(value, [](T a, T b) { return a + b; });
}

template <class T>
__device__ __forceinline__ T warp_min(T value) {
  return warp_reduce(value, [](T a, T b) { return min(a, b); });
}

template <class T>
__device__ __forceinline__ T warp_max(T value) {
  return warp_reduce(value, [](T a, T b) { return max(a, b); });
}

// The sum over this lane and those below it.
template <class T>
__device__ __forceinline__ T warp_scan(T value) {
#pragma unroll
  for (int step = 1; step < 32; step <<= 1) {
    T below = __shfl_up_sync(FULL_WARP, value, step);
    if (lane_id() >= step) value += below;
  }
  return value;
}

// Each warp gives its last lane's value. Lane w of every warp gets warp w's, or else `absent`.
template <class T>
__device__ __forceinline__ T share_between_warps(T value, T absent) {
  __shared__ T values[32];
  __syncthreads();  // the previous call's readers are done
  if (lane_id() == 31) values[thread_rank() >> 5] = value;
  __syncthreads();
  return lane_id() * 32 < (int)(blockDim.x * blockDim.y * blockDim.z) ? values[lane_id()] : absent;
}

template <class T>
__device__ __forceinline__ T block_sum(T value) {
  return warp_sum(share_between_warps(warp_sum(value), T(0)));
}

template <class T>
__device__ __forceinline__ T block_min(T value) {
  return warp_min(share_between_warps(warp_min(value), value));
}

template <class T>
__device__ __forceinline__ T block_max(T value) {
  return warp_max(share_between_warps(warp_max(value), value));
}

// The sum over the threads before this one; `total` is the sum over all.
template <class T>
__device__ __forceinline__ T block_exclusive_scan(T value, T& total) {
  T within = warp_scan(value);
  T of_warp = share_between_warps(within, T(0));
  T through_warp = warp_scan(of_warp);
  total = __shfl_sync(FULL_WARP, through_warp, 31);
  return __shfl_sync(FULL_WARP, through_warp - of_warp, thread_rank() >> 5) + (within - value);
}
