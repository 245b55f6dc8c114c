#include "pixels/raster.cuh"
#include "pyramid/sample.cuh"

// The rounded mean of the 2x2 pixels under (y, x); the last row and column of the finer octave
// repeat where its size is odd.
__device__ u8 halve(const u8* fine, int pitch, int height, int width, int y, int x) {
  const u8 *upper = fine + 2 * y * pitch, *lower = fine + min(2 * y + 1, height - 1) * pitch;
  const int left = 2 * x, right = min(left + 1, width - 1);
  return (u8)((upper[left] + upper[right] + lower[left] + lower[right] + 2) >> 2);
}

// From the samples of 2x2 pixels to their four lumas, and their mean Y, U and V.
__device__ __forceinline__ void convert_block(const int (&samples)[4][3], int space,
                                              int (&lumas)[4], int (&means)[3]) {
  int u = 2, v = 2;
  if (space == RGB_SPACE) {
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      const int* rgb = samples[corner];
      lumas[corner] = (RED * rgb[0] + GREEN * rgb[1] + BLUE * rgb[2] + 128) >> 8;
      u += clamp(128 + rgb[2] - lumas[corner], 255), v += clamp(128 + rgb[0] - lumas[corner], 255);
    }
    means[1] = u >> 2, means[2] = v >> 2;
  } else {
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) u += samples[corner][1], v += samples[corner][2];
    u >>= 2, v >>= 2;
#pragma unroll
    for (int corner = 0; corner < 4; ++corner) {
      lumas[corner] = mapped(TO_OWN[space][0], samples[corner][0], u, v);
    }
    means[1] = mapped(TO_OWN[space][1], 0, u, v), means[2] = mapped(TO_OWN[space][2], 0, u, v);
  }
  means[0] = (lumas[0] + lumas[1] + lumas[2] + lumas[3] + 2) >> 2;
}

// A block converts a patch of one image and halves it in shared memory, up to PATCH_OCTAVES.
// A thread starts with 2x2 pixels.
extern "C" __global__ void __launch_bounds__(PATCH_ROWS* PATCH_COLS)
    fine_octaves(const u8* __restrict__ memory,
                 const i64* __restrict__ rasters,  // [images, RASTER_COLUMNS]
                 const i64* __restrict__ table,    // [images, OCTAVES, 3]
                 u8* __restrict__ octaves) {
  __shared__ u8 patches[2][3][PATCH_ROWS][PATCH_COLS];
  const i64* octave = table + blockIdx.y * OCTAVES * 3;
  const int width = (int)octave[WIDTH], height = (int)octave[HEIGHT];
  const int across = (width + 2 * PATCH_COLS - 1) / (2 * PATCH_COLS);
  int top = blockIdx.x / across * PATCH_ROWS, left = blockIdx.x % across * PATCH_COLS;
  if (2 * top >= height) return;
  const int y = threadIdx.y, x = threadIdx.x;

  const i64* raster = rasters + blockIdx.y * RASTER_COLUMNS;
  int samples[4][3], lumas[4], means[3];
  const int row = 2 * (top + y), column = 2 * (left + x);
  const bool has_below = row + 1 < height, has_right = column + 1 < width;
  const bool is_inside = row < height && column < width;
#pragma unroll
  for (int channel = 0; channel < 3; ++channel) {
    // A block starts at even places, so a halved channel has one sample for all of it.
    const i64* steps = raster + channel * CHANNEL_COLUMNS;
    const i64 down = has_below && !(channel && raster[Y_SHIFT]) ? steps[DOWN] : 0;
    const i64 across = has_right && !(channel && raster[X_SHIFT]) ? steps[ACROSS] : 0;
    const u8* first = sample_address(memory, raster, channel, row, column);
#pragma unroll
    for (int corner = 0; corner < 4; ++corner)
      samples[corner][channel] =
          is_inside ? first[(corner & 2 ? down : 0) + (corner & 1 ? across : 0)] : 0;
  }
  convert_block(samples, (int)raster[SPACE], lumas, means);
  u8* luma = octaves + octave[OFFSET] + (i64)row * width + column;
#pragma unroll
  for (int corner = 0; corner < 4; ++corner)
    if (is_inside && (has_below || corner < 2) && (has_right || corner % 2 == 0))
      luma[corner / 2 * width + corner % 2] = (u8)lumas[corner];

#pragma unroll
  for (int level = 1; level <= PATCH_OCTAVES; ++level, top /= 2, left /= 2) {
    if (level > 1) __syncthreads();
    const i64* fine = octave;
    octave += 3;
    if (y >= 2 * PATCH_ROWS >> level || x >= 2 * PATCH_COLS >> level) continue;
    const int rows = (int)octave[HEIGHT], cols = (int)octave[WIDTH];
    if (top + y >= rows || left + x >= cols) continue;
    u8* out = octaves + octave[OFFSET] + ((top + y) * cols + left + x);
#pragma unroll
    for (int plane = 0; plane < 3; ++plane) {
      const u8 value = level == 1
                           ? (u8)means[plane]
                           : halve(patches[~level & 1][plane][0], PATCH_COLS,
                                   (int)fine[HEIGHT] - 2 * top, (int)fine[WIDTH] - 2 * left, y, x);
      patches[level & 1][plane][y][x] = value;
      out[plane * rows * cols] = value;
    }
  }
}

// A block makes the remaining octaves of one image, which hold under 1/1000 of its pixels.
extern "C" __global__ void coarse_octaves(const i64* __restrict__ table,  // [images, OCTAVES, 3]
                                          u8* octaves) {
  for (int level = PATCH_OCTAVES + 1; level < OCTAVES; ++level) {
    const i64 *coarse = table + (blockIdx.x * OCTAVES + level) * 3, *fine = coarse - 3;
    const int width = (int)coarse[WIDTH], area = width * (int)coarse[HEIGHT];
    for (int i = threadIdx.x; i < 3 * area; i += blockDim.x)
      octaves[coarse[OFFSET] + i] =
          halve(plane_of(octaves, fine, i / area), (int)fine[WIDTH], (int)fine[HEIGHT],
                (int)fine[WIDTH], i % area / width, i % width);
    __syncthreads();
  }
}

// A thread writes one sample of a view.
extern "C" __global__ void render(const u8* __restrict__ octaves,
                                  const i64* __restrict__ view,  // [VIEW_COLUMNS]
                                  int height, int width,
                                  u8* __restrict__ level) {  // [height, width]
  const int y = blockIdx.y * blockDim.y + threadIdx.y, x = blockIdx.x * blockDim.x + threadIdx.x;
  if (y < height && x < width)
    level[(i64)y * width + x] = (u8)sample(plane_of(octaves, view, 0), (int)view[WIDTH],
                                           row_taps(view, y), column_taps(view, x));
}
