// Each kernel but `scale` has one planted fault, on the line that names it.
#include "common.cuh"

extern "C" __global__ void scale(const i32* in, float factor, u8 extra, float* out) {
  out[threadIdx.x] = in[threadIdx.x] * factor + extra;
}

extern "C" __global__ void write_past_end(i32* out) {
  out[threadIdx.x + 1] = 1;  // write_past_end
}

extern "C" __global__ void missing_barrier(i32* out) {
  __shared__ i32 tile[64];
  tile[threadIdx.x] = 0;
  __syncthreads();
  tile[threadIdx.x] = threadIdx.x, out[threadIdx.x] = tile[63 - threadIdx.x];  // missing_barrier
}

extern "C" __global__ void missing_warp_barrier(i32* out) {
  __shared__ i32 tile[64];
  tile[threadIdx.x] = threadIdx.x;
  __syncwarp();
  tile[threadIdx.x] += tile[threadIdx.x ^ 1];  // missing_warp_barrier
  out[threadIdx.x] = tile[threadIdx.x];
}

extern "C" __global__ void blocks_collide(i32* out) {
  out[threadIdx.x] = blockIdx.x;  // blocks_collide
}

extern "C" __global__ void read_unwritten(i32* out) {
  atomicAdd(out, 1);  // read_unwritten
}

extern "C" __global__ void read_unwritten_shared(i32* out) {
  extern __shared__ i32 tile[];
  out[threadIdx.x] = tile[0];  // read_unwritten_shared
}

extern "C" __global__ void past_dynamic_shared(i32* out) {
  extern __shared__ i32 tile[];
  tile[threadIdx.x] = 1;  // past_dynamic_shared
}

extern "C" __global__ void misaligned(i32* out) {
  reinterpret_cast<int2*>(out + 1)->x = 0;  // misaligned
}

extern "C" __global__ void overflow(i32* out) {
  out[threadIdx.x] = (int)threadIdx.x * 100000000;  // overflow
}

extern "C" __global__ void divergent_barrier(i32* out) {
  if (threadIdx.x < 32) {
    __syncthreads();
  } else {
    __syncthreads();
  }
}

extern "C" __global__ void absent_lanes(i32* out) {
  if (threadIdx.x % 2) __syncwarp();
  __syncthreads();
}
