// Read images through their rasters. Needs rasters.RASTER and MAP_BITS.
#pragma once
#include "common.cuh"

// Where one channel's sample for pixel (y, x) is. `memory` is null if the starts are addresses.
__device__ __forceinline__ const u8* sample_address(const u8* memory, const i64* raster,
                                                    int channel, int y, int x) {
  const i64* columns = raster + channel * CHANNEL_COLUMNS;
  if (channel) y >>= (int)raster[Y_SHIFT], x >>= (int)raster[X_SHIFT];
  return (const u8*)((i64)memory + columns[START] + y * columns[DOWN] + x * columns[ACROSS]);
}

// One row of a colour map, applied to a pixel's three samples.
__device__ __forceinline__ int mapped(const int (&row)[4], int first, int second, int third) {
  return clamp((row[0] * first + row[1] * second + row[2] * third + row[3]) >> MAP_BITS, 255);
}
