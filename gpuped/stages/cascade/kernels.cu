// Most windows drop out within a few trees, and a few need them all. So a thread takes a window
// through the early trees, with the living packed together as the others drop out; a block then
// takes each survivor through the rest, a tree to a thread.
#include "cascade/split.cuh"

constexpr int THREADS = 32 * WARPS;

// Returns the value of the leaf that a window reaches in one tree.
__device__ __forceinline__ int leaf_of(const i16* window, const i32* __restrict__ nodes,
                                       const i16* __restrict__ leaves, int trees, int tree) {
  int node = 0;
#pragma unroll
  for (int level = 0; level < DEPTH; ++level)
    node = 2 * node + 1 + goes_right(window, ((const int4*)nodes)[node * trees + tree]);
  return leaves[tree * LEAVES + node - NODES];
}

// A block starts with WARPS rows of 32 windows.
extern "C" __global__ void __launch_bounds__(THREADS)
    early_trees(const i16* __restrict__ integrals,  // [rows, channels, PITCH]
                int channels,
                const i64* __restrict__ tiles,   // [tiles, TILE_COLUMNS]
                const i32* __restrict__ blocks,  // [blocks, 3]: tile, row, column
                int window_rows, int window_cols,
                const i32* __restrict__ nodes,   // [NODES, trees, 4]
                const i16* __restrict__ leaves,  // [trees, LEAVES]
                const i32* __restrict__ floors,  // [trees]
                int early, int trees,
                i32* __restrict__ survivors,  // [capacity, 4]: tile, row, column, score
                i32* count,                   // [1]
                int capacity) {
  __shared__ int2 living[THREADS];  // place in the block, and score
  __shared__ int warp_counts[WARPS];
  const i32* block = blocks + 3 * (i64)blockIdx.x;
  const i64* tile = tiles + (i64)block[0] * TILE_COLUMNS;
  const int below = channels * PITCH, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const i16* corner = integrals + (tile[FIRST] + block[1]) * below + block[2];

  int place = threadIdx.x, score = 0, tree = 0;
  bool alive =
      block[1] + warp + window_rows <= tile[ROWS] && block[2] + lane + window_cols <= tile[COLS];
  for (int stop = min(4, early);; tree = stop, stop = min(2 * stop, early)) {
    const i16* window = corner + place / 32 * below + place % 32;
    for (; alive && tree < stop; ++tree) {
      score += leaf_of(window, nodes, leaves, trees, tree);
      alive = score >= floors[tree];
    }
    if (stop == early) break;

    const u32 votes = __ballot_sync(FULL_WARP, alive);
    if (lane == 0) warp_counts[warp] = __popc(votes);
    __syncthreads();
    int slot = __popc(votes & ((1u << lane) - 1)), total = 0;
#pragma unroll
    for (int other = 0; other < WARPS; ++other) {
      if (other < warp) slot += warp_counts[other];
      total += warp_counts[other];
    }
    if (total == 0) return;
    if (alive) living[slot] = make_int2(place, score);
    __syncthreads();
    alive = (int)threadIdx.x < total;
    if (alive) place = living[threadIdx.x].x, score = living[threadIdx.x].y;
  }
  if (!alive) return;
  const int slot = atomicAdd(count, 1);
  if (slot < capacity)
    ((int4*)survivors)[slot] =
        make_int4(block[0], block[1] + place / 32, block[2] + place % 32, score);
}

// The block copies the first `used` words of lines that are PITCH values apart, to `words` apart.
__device__ void stage(const u32* __restrict__ corner, int lines, int used, u32 words, u32* copy) {
  constexpr int IN_FLIGHT = 8;
  const int stride = LATE_THREADS / words, start = threadIdx.x / words, word = threadIdx.x % words;
  for (int line = start < stride && word < used ? start : lines; line < lines;
       line += IN_FLIGHT * stride) {
    u32 loaded[IN_FLIGHT];
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; ++i)
      loaded[i] = corner[(u32)(min(line + i * stride, lines - 1) * (PITCH / 2) + word)];
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; ++i)
      if (line + i * stride < lines) copy[(line + i * stride) * words + word] = loaded[i];
  }
  __syncthreads();
}

// A block takes one survivor after another. Each tree reads its own corners, which in global memory
// costs a cache line apiece, so the window's integrals are first copied to shared memory. With
// `words` 0 they are too many, and are read in place.
extern "C" __global__ void __launch_bounds__(LATE_THREADS)
    late_trees(const i16* __restrict__ integrals,  // [rows, channels, PITCH]
               int channels,
               const i64* __restrict__ tiles,      // [tiles, TILE_COLUMNS]
               const i32* __restrict__ survivors,  // [capacity, 4]
               const i32* __restrict__ count,      // [1]
               int capacity, int lines, int cols, int words,
               const i32* __restrict__ nodes,   // [NODES, trees, 4], for the pitch that is read
               const i16* __restrict__ leaves,  // [trees, LEAVES]
               const i32* __restrict__ floors,  // [trees]
               int early, int trees, int min_score,
               i32* __restrict__ hits,  // [hit_capacity, 4]
               i32* hit_count,          // [1]
               int hit_capacity) {
  extern __shared__ u32 copy[];  // [lines, words]
  const int total = min(*count, capacity);
  for (int i = blockIdx.x; i < total; i += gridDim.x) {
    int4 hit = ((const int4*)survivors)[i];
    const i64 row = tiles[(i64)hit.x * TILE_COLUMNS + FIRST] + hit.y;
    const i16* window = integrals + row * channels * PITCH + hit.z;
    const int skew = hit.z & 1;  // words start at even columns
    if (words) stage((const u32*)(window - skew), lines, (skew + cols) / 2 + 1, words, copy);
    bool alive = true;
    for (int first = early; alive && first < trees; first += LATE_THREADS) {
      const int tree = first + threadIdx.x;
      int leaf = 0, all;
      if (tree < trees)
        leaf = words ? leaf_of((const i16*)copy + skew, nodes, leaves, trees, tree)
                     : leaf_of(window, nodes, leaves, trees, tree);
      const int sum = hit.w + block_exclusive_scan(leaf, all) + leaf;
      alive = __syncthreads_and(tree >= trees || sum >= floors[tree]);
      hit.w += all;
    }
    if (threadIdx.x == 0 && alive && hit.w >= min_score) {
      const int slot = atomicAdd(hit_count, 1);
      if (slot < hit_capacity) ((int4*)hits)[slot] = hit;
    }
  }
}
