#include "pyramid/sample.cuh"

// A thread makes one byte.
extern "C" __global__ void mirror_octaves(const u8* __restrict__ octaves,
                                          const i64* __restrict__ old_layouts,  // [count, 3]
                                          const i64* __restrict__ new_layouts,  // [count, 3]
                                          int count, i64 length,
                                          u8* __restrict__ out) {  // [length]
  const i64 index = (i64)blockIdx.x * THREADS + threadIdx.x;
  if (index >= length) return;
  const int row = find_row(new_layouts + OFFSET, count, index, 3), octave = row % OCTAVES;
  const i64 *before = old_layouts + 3 * row, *after = new_layouts + 3 * row;
  const u32 within = index - after[OFFSET], rows = after[HEIGHT], cols = after[WIDTH];
  const u32 line = within / cols, x = within % cols;
  constexpr i64 FIRST_SAMPLE = (SPACING - ONE) / 2;
  const i64 right = before[WIDTH - 3 * octave] * ONE >> octave;
  out[index] = sample(plane_of(octaves, before, line / rows), before[WIDTH],
                      taps(FIRST_SAMPLE, SPACING, line % rows, before[HEIGHT]),
                      taps(FIRST_SAMPLE + right - SPACING, -SPACING, x, before[WIDTH]));
}

// A thread moves one box.
extern "C" __global__ void unmirror_boxes(
    const i32* __restrict__ boxes,  // [capacity, CANDIDATE_COLUMNS]
    const i32* __restrict__ count,  // [1]
    int capacity,
    const i64* __restrict__ layouts,  // [images, OCTAVES, 3]
    i32* __restrict__ out,            // [out_capacity, CANDIDATE_COLUMNS]
    i32* out_count,                   // [1]
    int out_capacity) {
  const i64 index = (i64)blockIdx.x * THREADS + threadIdx.x;
  if (index >= min(*count, capacity)) return;
  const i64 slot = atomicAdd(out_count, 1);
  if (slot >= out_capacity) return;
  const i32* box = boxes + index * CANDIDATE_COLUMNS;
  const i64* image = layouts + (i64)box[IMAGE] * OCTAVES * 3;
  i32* row = out + slot * CANDIDATE_COLUMNS;
  for (int column = 0; column < CANDIDATE_COLUMNS; ++column) row[column] = box[column];
  for (int end = 0; end < 4; end += 2) {
    row[X0 + end] = max(SUBPIXEL * image[WIDTH] - box[X1 - end] * (i64)SPACING / ONE, (i64)0);
    row[Y0 + end] = min(box[Y0 + end] * (i64)SPACING / ONE, SUBPIXEL * image[HEIGHT]);
  }
}
