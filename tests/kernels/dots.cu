#include "common.cuh"

// A thread lists its pixel if its red byte is above `red`. Grid y is the image.
extern "C" __global__ void find_dots(const u8* pixels, const i64* images,  // (N, 3): offset, h, w
                                     const u8* red, i32* dots, i32* count, int capacity) {
  const i64* image = images + 3 * blockIdx.y;
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= image[1] * image[2]) return;
  const u8* pixel = pixels + image[0] + 3 * index;
  if (pixel[0] <= *red) return;
  int slot = atomicAdd(count, 1);
  if (slot >= capacity) return;
  i32* dot = dots + 4 * slot;
  dot[0] = blockIdx.y, dot[1] = 256 * pixel[1] + pixel[2];
  dot[2] = index % image[2], dot[3] = index / image[2];
}

// A thread turns a dot into a box of one pixel.
extern "C" __global__ void box_dots(const i32* dots, const i32* dot_count, int dot_capacity,
                                    i32* boxes, i32* count, int capacity) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= min(*dot_count, dot_capacity)) return;
  int slot = atomicAdd(count, 1);
  if (slot >= capacity) return;
  const i32* dot = dots + 4 * index;
  i32* box = boxes + CANDIDATE_COLUMNS * slot;
  box[IMAGE] = dot[0], box[SCORE] = dot[1];
  for (int i = 0; i < 4; i++) box[X0 + i] = (dot[2 + i % 2] + i / 2) * SUBPIXEL;
  for (int i = PARTS; i < CANDIDATE_COLUMNS; i++) box[i] = 0;
}
