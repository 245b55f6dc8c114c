#include "common.cuh"

constexpr int PART_COLUMNS = CANDIDATE_COLUMNS - PARTS;

// A thread rescores one box.
extern "C" __global__ void rescore(const i32* __restrict__ boxes,  // [capacity, CANDIDATE_COLUMNS]
                                   const i32* __restrict__ count,  // [1]
                                   int capacity,
                                   const float* __restrict__ svm,    // [capacity], or null
                                   const i32* __restrict__ regions,  // [capacity, 7], or null
                                   const i32* __restrict__ trees,    // [capacity], or null
                                   float own_weight, float svm_weight, float regions_weight,
                                   float trees_weight, float limit, i64 most_gain, int min_score,
                                   i32* __restrict__ out,  // [out_capacity, CANDIDATE_COLUMNS]
                                   i32* out_count,         // [1]
                                   int out_capacity) {
  const i64 index = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= min(*count, capacity)) return;
  if (trees && trees[index] == REJECTED) return;
  const i32 *box = boxes + index * CANDIDATE_COLUMNS, *parts = box + PARTS;
  float sum = own_weight * (float)box[SCORE];
  if (svm) sum += svm_weight * svm[index];
  if (regions) {
    const i32* found = regions + index * (1 + PART_COLUMNS);
    sum += regions_weight * (float)found[0];
    parts = found + 1;
  }
  if (trees) sum += trees_weight * (float)trees[index];
  const int score = (int)min((i64)fminf(fmaxf(sum, -limit), limit), box[SCORE] + most_gain);
  if (score < min_score) return;
  const i64 slot = atomicAdd(out_count, 1);
  if (slot >= out_capacity) return;
  i32* row = out + slot * CANDIDATE_COLUMNS;
  for (int column = 0; column < PARTS; ++column)
    row[column] = column == SCORE ? score : box[column];
  for (int column = 0; column < PART_COLUMNS; ++column) row[PARTS + column] = parts[column];
}

// A thread copies one box to one of two lists. Each is [its capacity, CANDIDATE_COLUMNS].
extern "C" __global__ void set_aside(const i32* __restrict__ boxes, const i32* __restrict__ count,
                                     int capacity, int least, int sure, int gain,
                                     i32* __restrict__ doubtful, i32* doubtful_count,
                                     int doubtful_capacity, i32* __restrict__ settled,
                                     i32* settled_count, int settled_capacity) {
  const i64 index = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= min(*count, capacity)) return;
  const i32* box = boxes + index * CANDIDATE_COLUMNS;
  const bool is_sure = box[SCORE] >= sure;
  if (!is_sure && box[SCORE] < least) return;
  const i64 slot = atomicAdd(is_sure ? settled_count : doubtful_count, 1);
  if (slot >= (is_sure ? settled_capacity : doubtful_capacity)) return;
  i32* row = (is_sure ? settled : doubtful) + slot * CANDIDATE_COLUMNS;
  for (int column = 0; column < CANDIDATE_COLUMNS; ++column) row[column] = box[column];
  if (is_sure) row[SCORE] += gain;
}
