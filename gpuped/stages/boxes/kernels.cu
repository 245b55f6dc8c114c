#include "common.cuh"

// Rounds down, as Python does; the divisor is a power of two.
__device__ i64 floor_divide(i64 value, i64 divisor) { return (value & -divisor) / divisor; }

// A warp takes one hit after another, and as many lines of its window at once as it has lanes for.
extern "C" __global__ void __launch_bounds__(32 * WARPS)
    fit_boxes(const u8* __restrict__ cells,  // [rows, channels, PITCH]
              int channels,
              const i64* __restrict__ tiles,      // [tiles, TILE_COLUMNS]
              const i32* __restrict__ hits,       // [hit_capacity, 4]: tile, row, column, score
              const i32* __restrict__ hit_count,  // [1]
              int hit_capacity,
              const i16* __restrict__ weights,  // [lines, cols, 4]
              const i32* __restrict__ limits,   // [4, 3]: bias, least, greatest
              int lines, int cols,
              i32* __restrict__ candidates,  // [capacity, CANDIDATE_COLUMNS]
              i32* count,                    // [1]
              int capacity) {
  const int total = min(*hit_count, hit_capacity);
  const int lane = threadIdx.x, abreast = 32 / cols;
  const int first = lane < abreast * cols ? lane / cols : lines, col = lane % cols;
  for (int i = blockIdx.x * WARPS + threadIdx.y; i < total; i += gridDim.x * WARPS) {
    const int4 hit = ((const int4*)hits)[i];
    const i64* tile = tiles + (i64)hit.x * TILE_COLUMNS;
    const u8* window = cells + (tile[FIRST] + hit.y) * channels * PITCH + hit.z + col;
    int sums[4] = {};
#pragma unroll 8
    for (int line = first; line < lines; line += abreast) {
      const int value = window[line * PITCH];
      const short4 weight = ((const short4*)weights)[line * cols + col];
      sums[0] += weight.x * value, sums[1] += weight.y * value;
      sums[2] += weight.z * value, sums[3] += weight.w * value;
    }
#pragma unroll
    for (int edge = 0; edge < 4; ++edge) sums[edge] = warp_sum(sums[edge]);
    if (lane != 0) continue;

    const i64 slot = atomicAdd(count, 1);
    if (slot >= capacity) continue;
    i32* row = candidates + slot * CANDIDATE_COLUMNS;
    row[IMAGE] = (int)tile[SOURCE], row[SCORE] = hit.w;
#pragma unroll
    for (int edge = 0; edge < 4; ++edge) {
      const i32* limit = limits + 3 * edge;
      int at = (int)floor_divide(limit[0] + sums[edge], CELL_UNITS / EDGE_UNITS);
      at = min(max(at, limit[1]), limit[2]) + (edge & 1 ? hit.y : hit.z) * EDGE_UNITS;
      const i64 position = tile[LEFT + (edge & 1)] * EDGE_UNITS + at * CELL * tile[SCALE];
      row[X0 + edge] = (int)floor_divide(position, ONE * EDGE_UNITS / SUBPIXEL);
    }
    for (int column = PARTS; column < CANDIDATE_COLUMNS; ++column) row[column] = 0;
  }
}
