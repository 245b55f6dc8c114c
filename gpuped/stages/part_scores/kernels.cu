#include "part_maps/cell.cuh"

constexpr int HALF = WINDOW / 2, TAPS = WINDOW * WINDOW, APRON = SIDE + WINDOW - 1;

// A block scores SIDE x SIDE cells. A thread takes STACK of them, one above another, so that each
// cell and weight that it reads from shared memory serves several sums.
extern "C" __global__ void correlate(const i64* planes, const i64* first_blocks, int count,
                                     const i8* maps,     // (cells, CHANNELS)
                                     const i8* weights,  // (parts, WINDOW, WINDOW, CHANNELS)
                                     int parts, int scale, i64 cells,
                                     i32* scores) {  // (parts, cells)
  __shared__ Cell tile[APRON][APRON], filters[MAX_PARTS * TAPS];
  int index = find_row(first_blocks, count, blockIdx.x);
  const i64* plane = planes + index * PLANE_COLUMNS;
  int rows = plane[ROWS], columns = plane[COLUMNS], number = blockIdx.x - first_blocks[index];
  int across = (columns + SIDE - 1) / SIDE, top = number / across * SIDE,
      left = number % across * SIDE;
  for (int i = threadIdx.x; i < APRON * APRON; i += blockDim.x) {
    int y = top + i / APRON - HALF, x = left + i % APRON - HALF;
    Cell cell = {};
    if (0 <= y && y < rows && 0 <= x && x < columns) {
      cell = ((const Cell*)maps)[plane[FIRST_CELL] + (i64)y * columns + x];
    }
    tile[i / APRON][i % APRON] = cell;
  }
  for (int i = threadIdx.x; i < MAX_PARTS * TAPS; i += blockDim.x) {
    filters[i] = ((const Cell*)weights)[min(i, parts * TAPS - 1)];
  }
  __syncthreads();

  int y = threadIdx.x / SIDE * STACK, x = threadIdx.x % SIDE, dots[MAX_PARTS][STACK] = {};
  if (top + y >= rows || left + x >= columns) return;
#pragma unroll 1
  for (int u = 0; u < WINDOW; ++u) {
    Cell column[WINDOW + STACK - 1];
#pragma unroll
    for (int v = 0; v < WINDOW + STACK - 1; ++v) column[v] = tile[y + v][x + u];
#pragma unroll
    for (int v = 0; v < WINDOW; ++v) {
#pragma unroll
      for (int part = 0; part < MAX_PARTS; ++part) {
        Cell weight = filters[part * TAPS + v * WINDOW + u];
#pragma unroll
        for (int i = 0; i < STACK; ++i) dots[part][i] = column[v + i].dot(weight, dots[part][i]);
      }
    }
  }
#pragma unroll
  for (int part = 0; part < MAX_PARTS; ++part) {
#pragma unroll
    for (int i = 0; i < STACK; ++i) {
      if (part >= parts || top + y + i >= rows) continue;
      i64 cell = plane[FIRST_CELL] + (i64)(top + y + i) * columns + left + x;
      scores[part * cells + cell] = (i64)dots[part][i] * scale >> SCALE_BITS;
    }
  }
}
