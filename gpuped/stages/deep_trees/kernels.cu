// A block takes one candidate. Its integrals are made in shared memory, and never reach the
// device's; a thread then takes one tree at a time.
#include "cascade/split.cuh"

static_assert(STRIDE == 32, "a warp takes one stride");
static_assert(CELL_PITCH == 16, "a line of cells is whole words");

// Fills [rows + 1, channels, cols + 1]: a thread sums along a line, and then down a column.
__device__ void integrate(const u8* __restrict__ cells, int rows, int channels, int cols,
                          u16* integrals) {
  const int pitch = cols + 1, below = channels * pitch;
  for (int line = threadIdx.x; line < rows * channels; line += THREADS) {
    const u8* own = cells + line * CELL_PITCH;
    u16* out = integrals + below + line * pitch;
    int sum = out[0] = 0, col = 0;
    for (; col + 4 <= cols; col += 4) {
      const u32 four = *(const u32*)(own + col);
#pragma unroll
      for (int i = 0; i < 4; ++i) out[col + i + 1] = (u16)(sum += four >> 8 * i & 255);
    }
    for (; col < cols; ++col) out[col + 1] = (u16)(sum += own[col]);
  }
  __syncthreads();
  for (int column = threadIdx.x; column < below; column += THREADS) {
    int sum = integrals[column] = 0;
    for (int row = 1; row <= rows; ++row)
      integrals[row * below + column] = (u16)(sum += integrals[row * below + column]);
  }
  __syncthreads();
}

// Returns the index, among all the trees' leaves, of the one that the window reaches. The splits
// are as cuda.py packs them; they are all fetched first, so that their waits overlap.
__device__ __forceinline__ int leaf_of(const u16* integrals, int below,
                                       const u32* __restrict__ splits, int trees, int depth,
                                       int tree) {
  uint2 packed[MAX_DEPTH];
#pragma unroll
  for (int level = 0; level < MAX_DEPTH; ++level)
    if (level < depth) packed[level] = ((const uint2*)splits)[level * trees + tree];
  int leaf = tree;
#pragma unroll
  for (int level = 0; level < MAX_DEPTH; ++level) {
    if (level == depth) break;
    const u32 corners = packed[level].x, rest = packed[level].y;
    const Split split = {
        (int)(corners & 0xFFFF), (int)corners >> 16, (int)(rest >> 8 & 255) * below,
        (int)(rest & 127),       (rest & 128) != 0,  (int)rest >> 16};
    leaf = 2 * leaf + goes_right((const i16*)integrals, split);
  }
  return leaf;
}

__device__ void move_box(const int (&shifts)[4], int per_width, const i32* __restrict__ sizes,
                         i32* box) {
  const i64 frame = max((i64)box[Y1] - box[Y0], (i64)(box[X1] - box[X0]) * per_width / WIDTH_ONE);
#pragma unroll
  for (int edge = 0; edge < 4; ++edge) {
    const int side = SUBPIXEL * sizes[2 * box[IMAGE] + 1 - edge % 2];
    const int shift = min(max(shifts[edge], -MAX_SHIFT), MAX_SHIFT);
    const int least = edge < 2 ? 0 : box[X0 + edge - 2] + SUBPIXEL;
    const int greatest = edge < 2 ? side - SUBPIXEL : side;
    box[X0 + edge] = min(max(box[X0 + edge] + (int)(shift * frame >> SHIFT_BITS), least), greatest);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    judge_windows(const u8* __restrict__ cells,  // [blocks, rows + 1, channels, CELL_PITCH]
                  int rows, int channels, int cols,
                  const i32* __restrict__ count,  // [1]
                  int first,
                  const u32* __restrict__ scoring_splits,  // [depth, trees, 2]
                  const i16* __restrict__ scoring_leaves,  // [trees, 2^depth]
                  int scoring_trees, int scoring_depth, int floor,
                  const u32* __restrict__ refining_splits,  // [depth, trees, 2]
                  const i16* __restrict__ refining_leaves,  // [trees, 2^depth, 4]
                  int refining_trees, int refining_depth, int per_width,
                  const i32* __restrict__ sizes,  // [images, 2]: height, width
                  i32* __restrict__ boxes,        // [capacity, CANDIDATE_COLUMNS]
                  i32* __restrict__ scores) {     // [capacity]
  extern __shared__ u16 integrals[];
  const int row = first + blockIdx.x;
  if (row >= *count) return;
  integrate(cells + (i64)blockIdx.x * (rows + 1) * channels * CELL_PITCH, rows, channels, cols,
            integrals);

  const int below = channels * (cols + 1);
  int score = 0;
  bool alive = true;
  for (int done = 0; alive && done < scoring_trees; done += THREADS) {
    const int tree = done + threadIdx.x;
    int leaf = 0;
    if (tree < scoring_trees)
      leaf = scoring_leaves[leaf_of(integrals, below, scoring_splits, scoring_trees, scoring_depth,
                                    tree)];
    // Lane w of every warp gets the running score after warp w's stride.
    const int running = score + warp_scan(share_between_warps(warp_sum(leaf), 0));
    alive = __all_sync(FULL_WARP, running >= floor);
    score = __shfl_sync(FULL_WARP, running, 31);
  }
  if (threadIdx.x == 0) scores[row] = alive ? score : REJECTED;
  if (!alive) return;

  int shifts[4] = {};
  for (int tree = threadIdx.x; tree < refining_trees; tree += THREADS) {
    const int leaf =
        leaf_of(integrals, below, refining_splits, refining_trees, refining_depth, tree);
    const short4 shift = ((const short4*)refining_leaves)[leaf];
    shifts[0] += shift.x, shifts[1] += shift.y, shifts[2] += shift.z, shifts[3] += shift.w;
  }
#pragma unroll
  for (int edge = 0; edge < 4; ++edge) shifts[edge] = block_sum(shifts[edge]);
  if (threadIdx.x == 0) move_box(shifts, per_width, sizes, boxes + (i64)row * CANDIDATE_COLUMNS);
}
