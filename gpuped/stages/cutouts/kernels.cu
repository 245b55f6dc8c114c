#include "pyramid/sample.cuh"

// Fills a view, as aim_views does.
__device__ void aim(i64* view, const i64* __restrict__ octaves, i64 spacing, int finest, i64 left,
                    i64 top) {
  const int octave = min(max(octave_of(spacing), finest), OCTAVES - 1);
  const i64 step = spacing >> octave;
  for (int column = 0; column < X; ++column) view[column] = octaves[octave * X + column];
  view[X] = (left >> octave) + ((step - ONE) >> 1);
  view[Y] = (top >> octave) + ((step - ONE) >> 1);
  view[STEP] = step;
}

// A thread places one tile.
extern "C" __global__ void cut_out(const i32* __restrict__ boxes,  // [capacity, CANDIDATE_COLUMNS]
                                   const i32* __restrict__ count,  // [1]
                                   int first, int tile_count,
                                   const i64* __restrict__ octaves,  // [images, OCTAVES, 3]
                                   int rows, int cols, int person, int per_width,
                                   i64* __restrict__ tiles) {  // [tile_count, TILE_COLUMNS]
  const i64 index = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= tile_count) return;
  i64* tile = tiles + index * TILE_COLUMNS;
  for (int column = 0; column < TILE_COLUMNS; ++column) tile[column] = 0;
  if (first + index >= *count) return;  // stages skip a tile with no rows
  tile[FIRST] = index * (rows + 1), tile[ROWS] = rows, tile[COLS] = cols;

  const i32* box = boxes + (first + index) * CANDIDATE_COLUMNS;
  constexpr i64 UNIT = ONE / SUBPIXEL;
  const i64 frame = max((i64)box[Y1] - box[Y0], (i64)(box[X1] - box[X0]) * per_width / WIDTH_ONE);
  i64 scale = max(frame * UNIT / (CELL * person), (i64)1);
  scale &= -((i64)1 << max(octave_of(scale), 0));
  const i64 left = ((box[X0] + box[X1]) * UNIT - cols * CELL * scale) / 2;
  const i64 top = ((2 * box[Y0] + frame) * UNIT - rows * CELL * scale) / 2;
  tile[SOURCE] = box[IMAGE], tile[SCALE] = scale, tile[LEFT] = left, tile[TOP] = top;
  aim(tile + LUMA, octaves + (i64)box[IMAGE] * OCTAVES * 3, scale, 0, left, top);
  aim(tile + CHROMA, octaves + (i64)box[IMAGE] * OCTAVES * 3, CELL * scale, 1, left, top);
}
