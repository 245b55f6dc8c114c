#include "pyramid/sample.cuh"

constexpr int PATCH_HEIGHT = CELL * BLOCK_ROWS + 2;
constexpr int PATCH_WIDTH = CELL * BLOCK_COLS + 4;  // whole words

__device__ int limit(int sobel) { return min(max(sobel >> 1, -GRADIENT_LIMIT), GRADIENT_LIMIT); }

__device__ u8 to_byte(int value) { return (u8)min(max(value, 0), 255); }

__device__ u8 vote(int axis_side, int weight, int centre, int side, int gain) {
  return to_byte(((axis_side * weight + side * SIDE - centre * CENTRE) >> 3) * gain >> 19);
}

// A block resamples a patch of one tile into shared memory; a thread makes one cell of it.
extern "C" __global__ void __launch_bounds__(BLOCK_ROWS* BLOCK_COLS)
    gradient_cells(const u8* __restrict__ octaves,
                   const i64* __restrict__ tiles,   // [tiles, TILE_COLUMNS]
                   const i32* __restrict__ blocks,  // [blocks, 3]: tile, row, column
                   int channels, int first,
                   u8* __restrict__ cells) {  // [rows, channels, PITCH]
  __shared__ __align__(4) u8 luma[PATCH_HEIGHT][PATCH_WIDTH];
  __shared__ int strengths[BLOCK_ROWS][BLOCK_COLS];
  const i32* block = blocks + 3 * (i64)blockIdx.x;
  const i64* tile = tiles + (i64)block[0] * TILE_COLUMNS;
  const int top = block[1] - 1, left = block[2] - 1, y = threadIdx.y, x = threadIdx.x;
  const int rows = min(BLOCK_ROWS, (int)tile[ROWS] + 1 - top);
  const int cols = min(BLOCK_COLS, (int)tile[COLS] + 1 - left);
  sample_patch<PATCH_HEIGHT, PATCH_WIDTH>(octaves, tile, CELL * top - 1, CELL * left - 1,
                                          CELL * rows + 2, CELL * cols + 4, luma);

  int p[6] = {}, brightness = 8, strength = 0;
  if (y < rows && x < cols) {
    int slopes[CELL + 2][CELL], blurs[CELL + 2][CELL];  // the horizontal halves of Sobel
#pragma unroll
    for (int dy = 0; dy < CELL + 2; ++dy) {
      const u32* words = (const u32*)luma[CELL * y + dy] + x;
      const u32 low = words[0], high = words[1];
      if (dy >= 1 && dy <= CELL)
        brightness = (int)__dp4a(__funnelshift_r(low, high, 8), 0x01010101u, (u32)brightness);
#pragma unroll
      for (int dx = 0; dx < CELL; ++dx) {
        const u32 three = __funnelshift_r(low, high, 8 * dx);
        slopes[dy][dx] = (int)(three >> 16 & 255) - (int)(three & 255);
        blurs[dy][dx] = (int)__dp4a(three, 0x00010201u, 0u);
        if (dy < 2) continue;
        const int gx = limit(slopes[dy - 2][dx] + 2 * slopes[dy - 1][dx] + slopes[dy][dx]);
        const int gy = limit(blurs[dy][dx] - blurs[dy - 2][dx]);
        p[0] += abs(gx);
        p[1] += abs(gx * LONG + gy * SHORT);
        p[2] += abs(gx * SHORT + gy * LONG);
        p[3] += abs(gy);
        p[4] += abs(gy * LONG - gx * SHORT);
        p[5] += abs(gy * SHORT - gx * LONG);
      }
    }
    p[0] *= AXIS, p[3] *= AXIS;
    strengths[y][x] = strength = p[0] + p[1] + p[2] + p[3] + p[4] + p[5];
  }
  __syncthreads();
  if (y < 1 || x < 1 || y >= rows - 1 || x >= cols - 1) return;

  int around = STRENGTH_FLOOR;
#pragma unroll
  for (int i = 0; i < 9; ++i) around += strengths[y - 1 + i / 3][x - 1 + i % 3];
  const int gain = (int)((float)GAIN / (float)around);
  const i64* chroma = tile + CHROMA;
  const Taps row = row_taps(chroma, top + y), column = column_taps(chroma, left + x);
  u8* cell = cells + ((tile[FIRST] + top + y) * channels + first) * PITCH + left + x;
  cell[0] = (u8)(brightness >> 4);
  cell[PITCH] = (u8)sample(plane_of(octaves, chroma, 1), (int)chroma[WIDTH], row, column);
  cell[2 * PITCH] = (u8)sample(plane_of(octaves, chroma, 2), (int)chroma[WIDTH], row, column);
  cell[3 * PITCH] = to_byte(strength * gain >> 20);
  cell[4 * PITCH] = vote(p[5], SIDE, p[0], p[1], gain);
  cell[5 * PITCH] = vote(p[0], AXIS_SIDE, p[1], p[2], gain);
  cell[6 * PITCH] = vote(p[3], AXIS_SIDE, p[2], p[1], gain);
  cell[7 * PITCH] = vote(p[2], SIDE, p[3], p[4], gain);
  cell[8 * PITCH] = vote(p[3], AXIS_SIDE, p[4], p[5], gain);
  cell[9 * PITCH] = vote(p[0], AXIS_SIDE, p[5], p[4], gain);
}
