#include "pyramid/patch.cuh"
#include "pyramid/sample.cuh"
#include "pyramid/sobel.cuh"

static_assert(CELL == 4, "a word holds one row of a cell");

// Gradients are held with this added, which lets one instruction limit them both ways.
constexpr int BIAS = GRADIENT_LIMIT;

// Adds the size of the projection of (along, across) on (LONG, short_side).
__device__ __forceinline__ int project(int along, int across, int short_side, int sum) {
  return __sad(along * LONG, BIAS * (LONG + short_side) - across * short_side, sum);
}

__device__ u8 to_byte(int value) { return (u8)clamp(value, 255); }

__device__ u8 vote(int axis_side, int weight, int centre, int side, int gain) {
  return to_byte(((axis_side * weight + side * SIDE - centre * CENTRE) >> 3) * gain >> 19);
}

// A block resamples a patch of one tile into shared memory; a thread makes one cell of it. The ring
// of cells around the patch has threads too, which only lend their contrast.
extern "C" __global__ void __launch_bounds__(MAX_THREADS)
    gradient_cells(const u8* __restrict__ octaves,
                   const i64* __restrict__ tiles,    // [tiles, TILE_COLUMNS]
                   const i32* __restrict__ patches,  // [blocks, 5]
                   int channels, int pitch, int first,
                   u8* __restrict__ cells) {                     // [rows, channels, pitch]
  __shared__ u32 luma[CELL * (MAX_THREADS + 2 * MAX_SIDE + 1)];  // [CELL * rows + 2, words]
  __shared__ int strengths[MAX_THREADS];                         // [rows, cols]
  const Patch patch = own_patch(tiles, patches);
  const i64* tile = patch.tile;
  if (tile[ROWS] == 0) return;
  const int top = patch.top - 1, left = patch.left - 1;
  const int rows = patch.rows + 2, cols = patch.cols + 2, words = cols + 1;
  sample_patch<MAX_SIDE>(octaves, tile, CELL * top - 1, CELL * left - 1, CELL * rows + 2, words,
                         luma);

  const int rank = threadIdx.x, y = threadIdx.x / cols, x = rank - y * cols;
  int p[6] = {}, brightness = 8, strength = 0;
  if (y < rows) {
    Strip strips[CELL + 2];
#pragma unroll
    for (int dy = 0; dy < CELL + 2; ++dy) {
      const u32* line = luma + (CELL * y + dy) * words + x;
      const u32 low = line[0], high = line[1];
      strips[dy] = Strip(low, high);
      if (dy >= 1 && dy <= CELL)
        brightness = (int)__dp4a(__funnelshift_r(low, high, 8), 0x01010101u, (u32)brightness);
    }
#pragma unroll
    for (int i = 0; i < CELL * CELL; ++i) {
      const int2 response = sobel(strips + i / CELL, i % CELL, 2 * BIAS);
      const int gx = clamp(response.x >> 1, 2 * BIAS), gy = clamp(response.y >> 1, 2 * BIAS);
      p[0] = __sad(gx, BIAS, p[0]);
      p[1] = project(gx, gy, SHORT, p[1]);
      p[2] = project(gy, gx, SHORT, p[2]);
      p[3] = __sad(gy, BIAS, p[3]);
      p[4] = project(gy, gx, -SHORT, p[4]);
      p[5] = project(gx, gy, -SHORT, p[5]);
    }
    p[0] *= AXIS, p[3] *= AXIS;
    strengths[rank] = strength = p[0] + p[1] + p[2] + p[3] + p[4] + p[5];
  }
  __syncthreads();
  if (y < 1 || x < 1 || y >= rows - 1 || x >= cols - 1) return;

  int around = STRENGTH_FLOOR;
#pragma unroll
  for (int i = 0; i < 9; ++i) around += strengths[rank + (i / 3 - 1) * cols + i % 3 - 1];
  const int gain = (int)((float)GAIN / (float)around);
  const i64* chroma = tile + CHROMA;
  const Taps row = row_taps(chroma, top + y), column = column_taps(chroma, left + x);
  const u8* u = plane_of(octaves, chroma, 1);
  const u32 width = (u32)chroma[WIDTH], height = (u32)chroma[HEIGHT];
  const Taps next = {row.first + (int)height, row.second + (int)height, row.weight};  // V follows U
  u8* cell = cells + ((tile[FIRST] + top + y) * channels + first) * pitch + left + x;
  cell[0] = (u8)(brightness >> 4);
  cell[pitch] = (u8)sample(u, width, row, column);
  cell[2 * pitch] = (u8)sample(u, width, next, column);
  cell[3 * pitch] = to_byte(strength * gain >> 20);
  cell[4 * pitch] = vote(p[5], SIDE, p[0], p[1], gain);
  cell[5 * pitch] = vote(p[0], AXIS_SIDE, p[1], p[2], gain);
  cell[6 * pitch] = vote(p[3], AXIS_SIDE, p[2], p[1], gain);
  cell[7 * pitch] = vote(p[2], SIDE, p[3], p[4], gain);
  cell[8 * pitch] = vote(p[3], AXIS_SIDE, p[4], p[5], gain);
  cell[9 * pitch] = vote(p[0], AXIS_SIDE, p[5], p[4], gain);
}
