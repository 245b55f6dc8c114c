// Most windows drop out at the first tree, and a few need them all. So a block takes a patch of
// windows in three steps: a thread for each window, then a thread for each that is left, and then
// a warp for each that is still left, with a tree to a lane.
#include "cascade/split.cuh"
#include "pyramid/patch.cuh"

constexpr int THREADS = 32 * PATCH_ROWS;  // a patch is 32 windows wide
constexpr int EARLY_TREES = 8;            // the first two steps
static_assert(RUN == 8 && PITCH % RUN == 0, "integrals are copied 16 bytes at a time");

struct Trees {
  const int4* nodes;  // [NODES, count], as pack_splits writes them
  const i16* leaves;  // [count, LEAVES]
  const i32* floors;  // [count]
  int count;

  // Returns the value of the leaf that a window reaches in one tree.
  __device__ __forceinline__ int leaf(const i16* window, int tree) const {
    int node = 0;
#pragma unroll
    for (int level = 0; level < DEPTH; ++level) {
      const auto [plus, minus, steps, threshold] = __ldg(nodes + node * count + tree);
      const Split split = {plus, minus, steps >> 8, steps & 127, (steps & 128) != 0, threshold};
      node = 2 * node + 1 + goes_right(window, split);
    }
    return __ldg(leaves + tree * LEAVES + node - NODES);
  }

  // A thread adds trees to a window's score, and tells whether it stays above their floors.
  __device__ __forceinline__ bool walk(const i16* window, int tree, int stop, int& score) const {
#pragma unroll 1
    for (; tree < min(stop, count); ++tree) {
      score += leaf(window, tree);
      if (score < __ldg(floors + tree)) return false;
    }
    return true;
  }

  // The same for a warp, and all the trees from `first` on.
  __device__ __forceinline__ bool finish(const i16* window, int first, int& score) const {
#pragma unroll 1
    for (; first < count; first += 32) {
      const int tree = first + lane_id();
      const int running = score + warp_scan(tree < count ? leaf(window, tree) : 0);
      if (__any_sync(FULL_WARP, tree < count && running < __ldg(floors + tree))) return false;
      score = __shfl_sync(FULL_WARP, running, 31);
    }
    return true;
  }
};

// Calls `report(row, column, score)` for each window of a patch that passes every tree. `corner` is
// the first window's integrals, whose rows are `below` apart.
template <class Report>
__device__ __forceinline__ void scan_patch(const i16* corner, int below, const Patch& patch,
                                           const Trees& trees, Report report) {
  __shared__ int scores[THREADS];     // by place: 32 * row + column
  __shared__ u16 living[2][THREADS];  // the places that pass the first step, and the second
  __shared__ int counts[2];
  const int rank = threadIdx.x, warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const auto window_at = [&](u32 place) { return corner + place / 32 * below + place % 32; };
  const auto step = [&](int list, int place, int first, int stop, int score) {
    if (!trees.walk(window_at(place), first, stop, score)) return;
    scores[place] = score;
    living[list][atomicAdd(counts + list, 1)] = (u16)place;
  };
  if (rank < 2) counts[rank] = 0;
  __syncthreads();
  if (warp < patch.rows && lane < patch.cols) step(0, rank, 0, 1, 0);
  __syncthreads();
  if (rank < counts[0]) step(1, living[0][rank], 1, EARLY_TREES, scores[living[0][rank]]);
  __syncthreads();
  for (int i = warp; i < counts[1]; i += PATCH_ROWS) {
    const int place = living[1][i];
    int score = scores[place];
    if (trees.finish(window_at(place), EARLY_TREES, score) && lane == 0)
      report(place / 32, place % 32, score);
  }
}

// Every tree reads its own corners, which in global memory costs a cache line apiece. So a block
// first copies its patch's integrals to shared memory, in lines of `copy_pitch`. If that is 0 they
// are too many, and are read in place.
extern "C" __global__ void __launch_bounds__(THREADS) scan_windows(
    const i16* __restrict__ integrals,  // [rows, channels, PITCH]
    int channels,
    const i64* __restrict__ tiles,    // [tiles, TILE_COLUMNS]
    const i32* __restrict__ patches,  // [blocks, 5], of windows
    int window_rows, int window_cols, int copy_pitch,
    const i32* __restrict__ nodes,   // [NODES, tree_count, 4], for the pitch that is read
    const i16* __restrict__ leaves,  // [tree_count, LEAVES]
    const i32* __restrict__ floors,  // [tree_count]
    int tree_count, int min_score,
    i32* __restrict__ hits,  // [capacity, 4]: tile, row, column, score
    i32* count,              // [1]
    int capacity) {
  extern __shared__ uint4 copy[];  // [lines, copy_pitch / RUN]
  const Patch patch = own_patch(tiles, patches);
  const Trees trees = {(const int4*)nodes, leaves, floors, tree_count};
  const i16* corner = integrals + (patch.tile[FIRST] + patch.top) * channels * PITCH + patch.left;
  const auto report = [&](int row, int col, int score) {
    if (score < min_score) return;
    const int slot = atomicAdd(count, 1);
    if (slot < capacity)
      ((int4*)hits)[slot] = make_int4(patch.tile_index, patch.top + row, patch.left + col, score);
  };
  if (!copy_pitch) return scan_patch(corner, channels * PITCH, patch, trees, report);

  constexpr int MAX_RUNS = 8;  // in a line, as a window has at most 31 columns
  const int run = threadIdx.x % MAX_RUNS, lines = (patch.rows + window_rows) * channels;
  if (RUN * run < patch.cols + window_cols) {
#pragma unroll 2
    for (int line = threadIdx.x / MAX_RUNS; line < lines; line += THREADS / MAX_RUNS)
      copy[line * (copy_pitch / RUN) + run] = ((const uint4*)corner)[line * (PITCH / RUN) + run];
  }
  scan_patch((const i16*)copy, channels * copy_pitch, patch, trees, report);
}
