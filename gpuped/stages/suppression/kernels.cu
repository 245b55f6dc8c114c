// Greedy suppression without a sort. A box that no better undecided one can overlap is kept, and
// the boxes that it clashes with go. While boxes are many, a round keeps each that is the best in
// all its buckets. Once they are few, it is far quicker to keep just the best of all.
// Candidates are named by slot + 1, so that 0 means none.
#include "common.cuh"

__device__ const i32* row_of(const i32* rows, int name) {
  return rows + (i64)(name - 1) * CANDIDATE_COLUMNS;
}

__device__ bool beats(const i32* rows, int a, int b) {
  const i32 *first = row_of(rows, a), *second = row_of(rows, b);
  if (first[SCORE] != second[SCORE]) return first[SCORE] > second[SCORE];
#pragma unroll 1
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

enum Verdict { UNDECIDED, WON, LOST };

// One thread's share of an image's candidates, in three lists.
struct Share {
  const i32* rows;
  i32* links;
  int undecided, won = 0, lost = 0;

  template <class Visit>
  __device__ void for_each(int head, Visit visit) const {
    for (int me = head; me; me = links[me - 1]) visit(me, row_of(rows, me));
  }

  __device__ int undecided_count() const {
    int count = 0;
    for_each(undecided, [&](int, const i32*) { ++count; });
    return count;
  }

  // Moves each undecided box to the list that `verdict(name)` names.
  template <class Judge>
  __device__ void sift(Judge verdict) {
    for (int me = undecided, previous = 0, next; me; me = next) {
      next = links[me - 1];
      const Verdict list = verdict(me);
      if (list == UNDECIDED) {
        previous = me;
        continue;
      }
      if (previous)
        links[previous - 1] = next;
      else
        undecided = next;
      if (list == WON)
        links[me - 1] = won, won = me;
      else
        links[me - 1] = lost, lost = me;
    }
  }
};

// Puts a box in a place that many contend for, unless a better one holds it.
__device__ void challenge(const i32* rows, int me, int* place) {
  int holder = *(volatile int*)place;
  while (!holder || beats(rows, me, holder)) {
    const int seen = atomicCAS(place, holder, me);
    if (seen == holder) break;
    holder = seen;
  }
}

// The block fills `winners` with the box, if any, that is the best in each of its buckets.
__device__ void find_winners(const Share& own, int side, int* best, int* winners) {
  for (int i = threadIdx.x; i < BUCKETS * BUCKETS; i += THREADS) best[i] = winners[i] = 0;
  __syncthreads();
  own.for_each(own.undecided, [&](int me, const i32* row) {
    for_buckets(row, side, [&](int bucket) { challenge(own.rows, me, best + bucket); });
  });
  __syncthreads();
  own.for_each(own.undecided, [&](int me, const i32* row) {
    bool wins = true;
    for_buckets(row, side, [&](int bucket) { wins &= best[bucket] == me; });
    if (wins) for_buckets(row, side, [&](int bucket) { winners[bucket] = me; });
  });
  __syncthreads();
}

// Every thread gets the best undecided box of the block, or 0.
__device__ int find_best(const Share& own) {
  __shared__ int top_score, best;
  __syncthreads();  // the previous call's readers are done
  if (threadIdx.x == 0) top_score = -0x7FFFFFFF - 1, best = 0;
  __syncthreads();
  own.for_each(own.undecided, [&](int, const i32* row) { atomicMax(&top_score, row[SCORE]); });
  __syncthreads();
  own.for_each(own.undecided, [&](int me, const i32* row) {
    if (row[SCORE] == top_score) challenge(own.rows, me, &best);
  });
  __syncthreads();
  return best;
}

constexpr int WEIGHT = TALLY_COLUMNS - 1;  // of a kept box's votes, after each edge's shift

// The block moves each kept box to the weighted mean of the candidates that lie on it. Those have
// an IoU over a half, and so touch the bucket of its centre, in which it is listed.
__device__ void vote(const Share& own, int side, int span, int quorum, int doubt,
                     const int* centres, const i32* kept_links, u64* tallies, i32* kept) {
  const auto cast = [&](int, const i32* row) {
    for_buckets(row, side, [&](int bucket) {
      for (int other = centres[bucket]; other; other = kept_links[other - 1]) {
        const i32* box = row_of(kept, other);
        const i64 weight = span + min((i64)row[SCORE] - box[SCORE], (i64)0);
        if (weight <= 0 || !clash(row, box, RATIO_ONE / 2, RATIO_ONE)) continue;
        u64* tally = tallies + (i64)(other - 1) * TALLY_COLUMNS;
        for (int edge = 0; edge < 4; ++edge)
          atomicAdd(tally + edge, (u64)(weight * (row[X0 + edge] - box[X0 + edge])));
        atomicAdd(tally + WEIGHT, (u64)weight);
      }
    });
  };
  __syncthreads();
  own.for_each(own.won, cast), own.for_each(own.lost, cast);
  __syncthreads();
  for (int i = threadIdx.x; i < BUCKETS * BUCKETS; i += THREADS) {
    for (int me = centres[i]; me; me = kept_links[me - 1]) {
      const u64* tally = tallies + (i64)(me - 1) * TALLY_COLUMNS;
      i32* box = kept + (i64)(me - 1) * CANDIDATE_COLUMNS;
      for (int edge = 0; edge < 4; ++edge)
        box[X0 + edge] += (int)((i64)tally[edge] / max((i64)tally[WEIGHT], (i64)1));
      box[SCORE] -= (int)(doubt * max(quorum - (i64)tally[WEIGHT], (i64)0) / max(quorum, 1));
    }
  }
}

// A block decides one image. Left to fit four blocks on a multiprocessor, NVRTC 13.0 spills.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
    suppress(const i32* __restrict__ rows,   // [capacity, CANDIDATE_COLUMNS]
             const i32* __restrict__ heads,  // [images, THREADS]
             i32* links,                     // [capacity]
             const i32* __restrict__ sides,  // [images]
             int union_share, int smaller_share, int nested_share, int penalty, int span,
             int quorum, int doubt,
             i32* penalties,   // [capacity], zeros
             i32* kept_links,  // [kept_capacity]
             u64* tallies,     // [kept_capacity, TALLY_COLUMNS]
             i32* kept,        // [kept_capacity, CANDIDATE_COLUMNS]
             i32* kept_count,  // [1]
             int kept_capacity) {
  __shared__ int buckets[2][BUCKETS * BUCKETS];
  const int side = sides[blockIdx.x];
  Share own = {rows, links, heads[blockIdx.x * THREADS + threadIdx.x]};
  const auto meet = [&](int me, int winner) {
    if (me == winner) return WON;
    const i32 *row = row_of(rows, me), *other = row_of(rows, winner);
    if (clash(row, other, union_share, smaller_share)) return LOST;
    if (penalty && clash(row, other, RATIO_ONE, nested_share)) penalties[me - 1] = penalty;
    return UNDECIDED;
  };

  int* winners = buckets[1];
  while (block_sum(own.undecided_count()) > FEW) {
    find_winners(own, side, buckets[0], winners);
    own.sift([&](int me) {
      Verdict verdict = UNDECIDED;
      for_buckets(row_of(rows, me), side, [&](int bucket) {
        if (verdict == UNDECIDED && winners[bucket]) verdict = meet(me, winners[bucket]);
      });
      return verdict;
    });
  }
  while (const int best = find_best(own)) own.sift([&](int me) { return meet(me, best); });

  int* centres = buckets[0];
  for (int i = threadIdx.x; i < BUCKETS * BUCKETS; i += THREADS) centres[i] = 0;
  __syncthreads();
  own.for_each(own.won, [&](int me, const i32* row) {
    const i64 slot = atomicAdd(kept_count, 1);
    if (slot >= kept_capacity) return;
    for (int column = 0; column < CANDIDATE_COLUMNS; ++column)
      kept[slot * CANDIDATE_COLUMNS + column] =
          row[column] - (column == SCORE ? penalties[me - 1] : 0);
    for (int column = 0; column < TALLY_COLUMNS; ++column)
      tallies[slot * TALLY_COLUMNS + column] = 0;
    const int y = bucket_of((row[Y0] + row[Y1]) >> 1, side);
    const int x = bucket_of((row[X0] + row[X1]) >> 1, side);
    kept_links[slot] = atomicExch(centres + y * BUCKETS + x, (int)slot + 1);
  });
  if (span) vote(own, side, span, quorum, doubt, centres, kept_links, tallies, kept);
}
