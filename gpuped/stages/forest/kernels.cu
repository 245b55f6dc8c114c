#include "common.cuh"

struct __align__(8) Scores {
  i16 of[CLASSES];
};

// A thread takes one row of features down every tree, at the height that blockIdx.y picks.
extern "C" __global__ void evaluate(const i32* nodes,   // (trees, 2^depth - 1)
                                    const i16* leaves,  // (trees, 2^depth, CLASSES)
                                    int trees, int depth,
                                    const i16* features,  // (rows, width)
                                    i64 rows, int width, const i16* heights, int low, int high,
                                    const u8* wanted,  // (heights, rows), or null for all
                                    i16* scores) {     // (heights, rows, CLASSES)
  // (width + 1, ROWS_PER_BLOCK): a thread's values share a bank, whichever of them a node asks for.
  // The block's rows follow, as they were read.
  extern __shared__ i32 values[];
  i16* staged = (i16*)(values + (width + 1) * ROWS_PER_BLOCK);
  i64 first = (i64)blockIdx.x * ROWS_PER_BLOCK;
  int count = min(rows - first, (i64)ROWS_PER_BLOCK);
  for (int index = threadIdx.x; index < count * width; index += ROWS_PER_BLOCK) {
    staged[index] = features[first * width + index];
  }
  __syncthreads();
  if ((int)threadIdx.x >= count) return;

  int height = heights[blockIdx.y], size = staged[(threadIdx.x + 1) * width - 1] - height;
  bool judged = low <= size && size <= high;
  if (wanted) judged &= wanted[blockIdx.y * rows + first + threadIdx.x];
  Scores sums;
  for (int c = 0; c < CLASSES; ++c) sums.of[c] = judged ? 0 : SKIPPED;
  if (judged) {
    i32* x = values + threadIdx.x;
    for (int i = 0; i < width; ++i) x[i * ROWS_PER_BLOCK] = staged[threadIdx.x * width + i];
    x[width * ROWS_PER_BLOCK] = height;
    int inner = (1 << depth) - 1;
    for (i64 tree = 0; tree < trees; ++tree) {
      int at = 0;
      while (at < inner) {
        int node = __ldg(nodes + tree * inner + at);
        int difference = x[(node & 255) * ROWS_PER_BLOCK] - x[(node >> 8 & 255) * ROWS_PER_BLOCK];
        at = 2 * at + 1 + (difference > node >> 16);
      }
      Scores leaf = ((const Scores*)leaves)[(tree << depth) + at - inner];
      for (int c = 0; c < CLASSES; ++c) sums.of[c] += leaf.of[c];
    }
  }
  ((Scores*)scores)[blockIdx.y * rows + first + threadIdx.x] = sums;
}
