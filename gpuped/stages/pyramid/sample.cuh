// Bilinear samples of a view, for kernels that resample their own tiles. Needs tiles.GEOMETRY.
#pragma once
#include "common.cuh"

// The two pixels about a sample along one axis, and the second's weight in 1/256.
struct Taps {
  int first, second, weight;
};

__device__ inline Taps taps(i64 start, i64 step, int index, int size) {
  const i64 position = start + index * step;
  const int first = (int)(position >> 16);
  return {min(max(first, 0), size - 1), min(max(first + 1, 0), size - 1),
          (int)(position >> 8) & 255};
}

__device__ inline Taps row_taps(const i64* view, int y) {
  return taps(view[Y], view[STEP], y, (int)view[HEIGHT]);
}

__device__ inline Taps column_taps(const i64* view, int x) {
  return taps(view[X], view[STEP], x, (int)view[WIDTH]);
}

__device__ inline const u8* plane_of(const u8* octaves, const i64* view, int plane) {
  return octaves + view[OFFSET] + plane * view[HEIGHT] * view[WIDTH];
}

// Blends down, both columns at once in the halves of a word, and then across.
__device__ inline int sample(const u8* __restrict__ plane, int width, Taps row, Taps column) {
  const u8 *upper = plane + (i64)row.first * width, *lower = plane + (i64)row.second * width;
  const u32 above = upper[column.first] | (u32)upper[column.second] << 16;
  const u32 below = lower[column.first] | (u32)lower[column.second] << 16;
  const u32 pair = above * (256 - row.weight) + below * row.weight + 0x00800080u;
  return ((pair >> 8 & 255) * (256 - column.weight) + (pair >> 24) * column.weight + 128) >> 8;
}

// The block fills patch[PATCH_HEIGHT][PATCH_WIDTH] with a tile's luma from (top, left) on, as far
// as `height` rows and `width` columns, and waits. Taps are worked out once a row and column.
template <int PATCH_HEIGHT, int PATCH_WIDTH>
__device__ void sample_patch(const u8* __restrict__ octaves, const i64* __restrict__ tile, int top,
                             int left, int height, int width, u8 (*patch)[PATCH_WIDTH]) {
  __shared__ Taps rows[PATCH_HEIGHT], columns[PATCH_WIDTH];
  const int thread = threadIdx.y * blockDim.x + threadIdx.x, threads = blockDim.x * blockDim.y;
  const i64* view = tile + LUMA;
  for (int y = thread; y < height; y += threads) rows[y] = row_taps(view, top + y);
  for (int x = thread; x < width; x += threads) columns[x] = column_taps(view, left + x);
  __syncthreads();
  const u8* plane = plane_of(octaves, view, 0);
  const int plane_width = (int)view[WIDTH];
  for (int i = thread; i < height * PATCH_WIDTH; i += threads) {
    const int y = i / PATCH_WIDTH, x = i % PATCH_WIDTH;
    if (x < width) patch[y][x] = (u8)sample(plane, plane_width, rows[y], columns[x]);
  }
  __syncthreads();
}
