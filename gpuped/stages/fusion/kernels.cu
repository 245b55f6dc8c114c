#include "common.cuh"

constexpr int PART_COLUMNS = CANDIDATE_COLUMNS - PARTS;

// A thread rescores one box.
extern "C" __global__ void rescore(const i32* __restrict__ boxes,  // [capacity, CANDIDATE_COLUMNS]
                                   const i32* __restrict__ count,  // [1]
                                   int capacity,
                                   const float* __restrict__ scores,  // [capacity]
                                   const i32* __restrict__ evidence,  // [capacity, 7], or null
                                   float own, float svm, float regions, float limit, int min_score,
                                   i32* __restrict__ out,  // [out_capacity, CANDIDATE_COLUMNS]
                                   i32* out_count,         // [1]
                                   int out_capacity) {
  const i64 index = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= min(*count, capacity)) return;
  const i32 *box = boxes + index * CANDIDATE_COLUMNS, *parts = box + PARTS;
  float sum = own * (float)box[SCORE] + svm * scores[index];
  if (evidence) {
    const i32* found = evidence + index * (1 + PART_COLUMNS);
    sum += regions * (float)found[0];
    parts = found + 1;
  }
  const int score = (int)fminf(fmaxf(sum, -limit), limit);
  if (score < min_score) return;
  const i64 slot = atomicAdd(out_count, 1);
  if (slot >= out_capacity) return;
  i32* row = out + slot * CANDIDATE_COLUMNS;
  for (int column = 0; column < PARTS; ++column)
    row[column] = column == SCORE ? score : box[column];
  for (int column = 0; column < PART_COLUMNS; ++column) row[PARTS + column] = parts[column];
}
