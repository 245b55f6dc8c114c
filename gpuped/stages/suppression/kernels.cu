// Greedy suppression without a sort. In each round, a box that is the best undecided one in all
// its buckets is kept, as nothing better can still overlap it; the boxes it clashes with go.
// Candidates are named by slot + 1, so that 0 means none.
#include "common.cuh"

__device__ const i32* row_of(const i32* rows, int name) {
  return rows + (i64)(name - 1) * CANDIDATE_COLUMNS;
}

__device__ bool beats(const i32* rows, int a, int b) {
  const i32 *first = row_of(rows, a), *second = row_of(rows, b);
  if (first[SCORE] != second[SCORE]) return first[SCORE] > second[SCORE];
  for (int column = X0; column < CANDIDATE_COLUMNS; ++column)
    if (first[column] != second[column]) return first[column] < second[column];
  return a < b;
}

__device__ bool clash(const i32* a, const i32* b, int union_share, int smaller_share) {
  const i64 width = min(a[X1], b[X1]) - max(a[X0], b[X0]);
  const i64 height = min(a[Y1], b[Y1]) - max(a[Y0], b[Y0]);
  if (width <= 0 || height <= 0) return false;
  const i64 shared = width * height;
  const i64 area_a = (i64)(a[X1] - a[X0]) * (a[Y1] - a[Y0]);
  const i64 area_b = (i64)(b[X1] - b[X0]) * (b[Y1] - b[Y0]);
  return shared * RATIO_ONE >
         min(union_share * (area_a + area_b - shared), smaller_share * min(area_a, area_b));
}

// `side` is a power of two, given as its exponent.
__device__ int bucket_of(int coordinate, int side) {
  return min(max(coordinate, 0) >> side, BUCKETS - 1);
}

// Calls visit(bucket) for each bucket that the box touches.
template <class Visit>
__device__ void for_buckets(const i32* box, int side, Visit visit) {
  const int left = bucket_of(box[X0], side), right = bucket_of(box[X1], side);
  const int bottom = bucket_of(box[Y1], side);
  for (int y = bucket_of(box[Y0], side); y <= bottom; ++y)
    for (int x = left; x <= right; ++x) visit(y * BUCKETS + x);
}

// A thread pushes one candidate on the list of one thread of its image's block.
extern "C" __global__ void __launch_bounds__(THREADS)
    deal_candidates(const i32* rows,   // [capacity, CANDIDATE_COLUMNS]
                    const i32* count,  // [1]
                    int capacity,
                    i32* heads,        // [images, THREADS], zeros
                    i32* links,        // [capacity]
                    i32* penalties) {  // [capacity], to be cleared
  const int slot = blockIdx.x * THREADS + threadIdx.x;
  if (slot >= min(*count, capacity)) return;
  i32* head = heads + row_of(rows, slot + 1)[IMAGE] * THREADS + threadIdx.x;
  links[slot] = atomicExch(head, slot + 1);
  penalties[slot] = 0;
}

// A block decides one image; a thread walks its own list, and unlinks what is decided.
// Left to fit four blocks on a multiprocessor, NVRTC 13.0 spills.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
    suppress(const i32* rows,   // [capacity, CANDIDATE_COLUMNS]
             const i32* heads,  // [images, THREADS]
             i32* links,        // [capacity]
             const i32* sides,  // [images]
             int union_share, int smaller_share, int nested_share, int penalty,
             i32* penalties,   // [capacity], zeros
             i32* kept,        // [kept_capacity, CANDIDATE_COLUMNS]
             i32* kept_count,  // [1]
             int kept_capacity) {
  __shared__ int best[BUCKETS * BUCKETS];    // the best undecided box in each bucket
  __shared__ int winner[BUCKETS * BUCKETS];  // the box kept there in this round
  const int side = sides[blockIdx.x];
  int head = heads[blockIdx.x * THREADS + threadIdx.x];

  while (__syncthreads_or(head)) {
    for (int i = threadIdx.x; i < BUCKETS * BUCKETS; i += THREADS) best[i] = winner[i] = 0;
    __syncthreads();

    for (int me = head; me; me = links[me - 1])
      for_buckets(row_of(rows, me), side, [&](int bucket) {
        int holder = *(volatile int*)&best[bucket];
        while (!holder || beats(rows, me, holder)) {
          const int seen = atomicCAS(&best[bucket], holder, me);
          if (seen == holder) break;
          holder = seen;
        }
      });
    __syncthreads();

    for (int me = head; me; me = links[me - 1]) {
      const i32* row = row_of(rows, me);
      bool wins = true;
      for_buckets(row, side, [&](int bucket) { wins &= best[bucket] == me; });
      if (!wins) continue;
      for_buckets(row, side, [&](int bucket) { winner[bucket] = me; });
      const i64 slot = atomicAdd(kept_count, 1);
      if (slot < kept_capacity)
        for (int column = 0; column < CANDIDATE_COLUMNS; ++column)
          kept[slot * CANDIDATE_COLUMNS + column] =
              row[column] - (column == SCORE ? penalties[me - 1] : 0);
    }
    __syncthreads();

    for (int me = head, previous = 0; me; me = links[me - 1]) {
      const i32* row = row_of(rows, me);
      bool decided = false;
      for_buckets(row, side, [&](int bucket) {
        const int other = winner[bucket];
        if (!other || decided) return;
        decided = other == me || clash(row, row_of(rows, other), union_share, smaller_share);
        if (penalty && clash(row, row_of(rows, other), RATIO_ONE, nested_share))
          penalties[me - 1] = penalty;
      });
      if (!decided)
        previous = me;
      else if (previous)
        links[previous - 1] = links[me - 1];
      else
        head = links[me - 1];
    }
  }
}

// A thread pushes one kept box on the list of the bucket that holds its centre. Every box whose
// IoU with it is over a half touches that bucket.
extern "C" __global__ void list_kept(const i32* kept,   // [capacity, CANDIDATE_COLUMNS]
                                     const i32* count,  // [1]
                                     int capacity,
                                     const i32* sides,  // [images]
                                     i32* heads,        // [images, BUCKETS * BUCKETS], zeros
                                     i32* links,        // [capacity]
                                     u64* sums) {       // [capacity, 5], to be cleared
  const i64 slot = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (slot >= min(*count, capacity)) return;
  const i32* box = row_of(kept, slot + 1);
  const int side = sides[box[IMAGE]];
  const int y = bucket_of((box[Y0] + box[Y1]) >> 1, side),
            x = bucket_of((box[X0] + box[X1]) >> 1, side);
  links[slot] = atomicExch(heads + (box[IMAGE] * BUCKETS + y) * BUCKETS + x, (int)slot + 1);
  for (int column = 0; column < 5; ++column) sums[5 * slot + column] = 0;
}

// A thread adds one candidate's vote to each kept box that it lies on.
extern "C" __global__ void cast_votes(const i32* rows,   // [capacity, CANDIDATE_COLUMNS]
                                      const i32* count,  // [1]
                                      int capacity,
                                      const i32* kept,   // [kept capacity, CANDIDATE_COLUMNS]
                                      const i32* sides,  // [images]
                                      const i32* heads,  // [images, BUCKETS * BUCKETS]
                                      const i32* links,  // [kept capacity]
                                      int span,
                                      u64* sums) {  // [kept capacity, 5]: signed shifts, and weight
  const i64 slot = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (slot >= min(*count, capacity)) return;
  const i32* row = row_of(rows, slot + 1);
  heads += row[IMAGE] * BUCKETS * BUCKETS;
  for_buckets(row, sides[row[IMAGE]], [&](int bucket) {
    for (int other = heads[bucket]; other; other = links[other - 1]) {
      const i32* box = row_of(kept, other);
      const i64 weight = span + min((i64)row[SCORE] - box[SCORE], (i64)0);
      if (weight <= 0 || !clash(row, box, RATIO_ONE / 2, RATIO_ONE)) continue;
      u64* total = sums + (i64)5 * (other - 1);
      for (int edge = 0; edge < 4; ++edge)
        atomicAdd(total + edge, (u64)(weight * (row[X0 + edge] - box[X0 + edge])));
      atomicAdd(total + 4, (u64)weight);
    }
  });
}

// A thread moves one kept box by the mean of its votes.
extern "C" __global__ void move_kept(const u64* sums,   // [capacity, 5]
                                     i32* kept,         // [capacity, CANDIDATE_COLUMNS]
                                     const i32* count,  // [1]
                                     int capacity) {
  const i64 slot = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (slot >= min(*count, capacity)) return;
  const i64 weight = max((i64)sums[5 * slot + 4], (i64)1);
  for (int edge = 0; edge < 4; ++edge)
    kept[slot * CANDIDATE_COLUMNS + X0 + edge] += (int)((i64)sums[5 * slot + edge] / weight);
}
