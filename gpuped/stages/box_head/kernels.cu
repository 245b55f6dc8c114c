#include "box_head/head.cuh"

// A thread takes one cell.
extern "C" __global__ void propose_boxes(const u8* __restrict__ features,  // [cells, channels]
                                         int channels,
                                         const i32* __restrict__ views,  // [maps, VIEW_COLUMNS]
                                         const i32* __restrict__ table,  // [maps, MAP_COLUMNS]
                                         int maps, int cells, int stride,
                                         const i32* __restrict__ weights,  // [5, channels + 1]
                                         int least,
                                         i32* __restrict__ rows,   // [capacity, CANDIDATE_COLUMNS]
                                         i32* __restrict__ count,  // [1]
                                         int capacity) {
  const int index = blockIdx.x * THREADS + threadIdx.x;
  if (index >= cells) return;
  const u8* own = features + (i64)index * channels;
  const int score = output_of(own, channels, weights);
  if (score < least) return;

  const int map = find_row(table + FIRST, maps, index, MAP_COLUMNS);
  const i32* view = views + map * VIEW_COLUMNS;
  const int within = index - table[map * MAP_COLUMNS + FIRST], cols = view[VIEW_WIDTH] / stride;
  const int y = within / cols * stride + stride / 2, x = within % cols * stride + stride / 2;
  if (y < view[VIEW_OWN_TOP] || y >= view[VIEW_OWN_BOTTOM]) return;
  if (x < view[VIEW_OWN_LEFT] || x >= view[VIEW_OWN_RIGHT]) return;

  int box[4];
#pragma unroll
  for (int edge = 0; edge < 4; ++edge) {
    const int middle = edge & 1 ? view[VIEW_TOP] + y : view[VIEW_LEFT] + x;
    box[edge] = SUBPIXEL * middle + edge_of(own, channels, weights, edge);
  }
  const int size = max(box[2] - box[0], box[3] - box[1]), octave = view[VIEW_OCTAVE];
  if (size < view[VIEW_LEAST] || size > view[VIEW_GREATEST]) return;
#pragma unroll
  for (int edge = 0; edge < 4; ++edge) {
    const int place = max(box[edge], 0) << max(octave, 0) >> max(-octave, 0);
    box[edge] = min(place, SUBPIXEL * view[edge & 1 ? VIEW_IMAGE_HEIGHT : VIEW_IMAGE_WIDTH]);
  }
  if (min(box[2] - box[0], box[3] - box[1]) < SUBPIXEL) return;

  const i64 slot = atomicAdd(count, 1);
  if (slot >= capacity) return;
  i32* row = rows + slot * CANDIDATE_COLUMNS;
  row[IMAGE] = view[VIEW_SOURCE], row[SCORE] = score;
#pragma unroll
  for (int edge = 0; edge < 4; ++edge) row[X0 + edge] = box[edge];
  for (int column = PARTS; column < CANDIDATE_COLUMNS; ++column) row[column] = 0;
}
