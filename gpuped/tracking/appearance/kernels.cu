#include "pixels/raster.cuh"

// The pixel that lies a share of the way between two edges of a box.
__device__ int sampled(float low, float high, int share, i64 limit) {
  return clamp((int)(low + (float)share / SHARE_UNIT * (high - low)), (int)limit - 1);
}

// The bin below a place, and the steps from there.
struct Between {
  int bin, steps;
  __device__ Between(int place, int bins) {
    place = clamp(place, (bins - 1) * STEPS - 1);
    bin = place / STEPS, steps = place % STEPS;
  }
};

// A block takes one band of one box, and each of its threads one pixel.
extern "C" __global__ void describe(const i64* __restrict__ raster,  // [RASTER_COLUMNS], of YUV
                                    const float* __restrict__ xyxy,  // [boxes, 4]
                                    u8* __restrict__ appearances) {  // [boxes, 2, BAND_BYTES]
  __shared__ int bins[BAND_BYTES];
  const int rank = thread_rank(), band = blockIdx.y;
  if (rank < BAND_BYTES) bins[rank] = 0;
  __syncthreads();

  const float* box = xyxy + 4 * (i64)blockIdx.x;
  const int x = sampled(box[0], box[2], SHARES[0][threadIdx.x], raster[RASTER_WIDTH]);
  const int y = sampled(box[1], box[3], SHARES[1 + band][threadIdx.y], raster[RASTER_HEIGHT]);
  const int grey = clamp(298 * (*sample_address(nullptr, raster, 0, y, x) - 16) >> 8, 255);
  const int blue = 516 * (*sample_address(nullptr, raster, 1, y, x) - 128) >> 8;
  const int red = 409 * (*sample_address(nullptr, raster, 2, y, x) - 128) >> 8;

  const Between light(BRIGHTNESS_STEPS[grey], BRIGHTNESSES);
  atomicAdd(bins + light.bin, STEPS * (STEPS - light.steps));
  atomicAdd(bins + light.bin + 1, STEPS * light.steps);
  const int scale = TINT_SCALE[grey], no_tint = (TINTS - 1) * STEPS / 2;
  const Between row(no_tint + (red * scale >> 8), TINTS);
  const Between column(no_tint + (blue * scale >> 8), TINTS);
  int* corner = bins + BRIGHTNESSES + row.bin * TINTS + column.bin;
  atomicAdd(corner, (STEPS - row.steps) * (STEPS - column.steps));
  atomicAdd(corner + 1, (STEPS - row.steps) * column.steps);
  atomicAdd(corner + TINTS, row.steps * (STEPS - column.steps));
  atomicAdd(corner + TINTS + 1, row.steps * column.steps);
  __syncthreads();

  if (rank >= BAND_BYTES) return;
  const float root = sqrtf((float)bins[rank]) * (255.0f / (SAMPLES * STEPS));
  appearances[(2 * (i64)blockIdx.x + band) * BAND_BYTES + rank] = (u8)(root + 0.5f);
}
