#include "pyramid/sample.cuh"

constexpr int THREADS = BLOCK_ROWS * BLOCK_COLS;
constexpr int PATCH_HEIGHT = CELL * BLOCK_ROWS + 2 * MARGIN;
constexpr int PATCH_WIDTH = CELL * BLOCK_COLS + 2 * MARGIN;
static_assert(BINS == 32 && BLOCK_COLS == 32, "a lane for each bin, and a warp for each row");

// `at(dy, dx)` gives a pixel's neighbours. The root is exact, as the square is under 2^24.
template <class At>
__device__ __forceinline__ int magnitude(At at) {
  const int falling = at(1, 1) - at(-1, -1), rising = at(-1, 1) - at(1, -1);
  const int gx = falling + rising + 2 * (at(0, 1) - at(0, -1));
  const int gy = falling - rising + 2 * (at(1, 0) - at(-1, 0));
  return (int)__fsqrt_rn((float)(gx * gx + gy * gy));
}

// Applies one plane's two formulas to a pixel: calls `count(bin, whether it is met)` for each bin.
template <class At, class Count>
__device__ __forceinline__ void apply_formulas(At at, Count count) {
  int sums[TEMPLATE_COUNT], greatest = 0, least = 0x7FFF;
#pragma unroll
  for (int k = 0; k < TEMPLATE_COUNT; ++k) {
    const int first = at(TEMPLATES[k][0], TEMPLATES[k][1]);
    const int second = at(TEMPLATES[k][2], TEMPLATES[k][3]);
    count(k, at(0, 0) > max(first, second));
    sums[k] = first + second;
    greatest = max(greatest, sums[k]), least = min(least, sums[k]);
  }
#pragma unroll
  for (int k = 0; k < TEMPLATE_COUNT; ++k)
    count(TEMPLATE_COUNT + k, sums[k] > max(greatest - 1, least));
}

// Writes one plane's channels of a cell. `patch` points at the cell's first pixel.
template <class T>
__device__ __forceinline__ void count_cell(const T* patch, int plane, u8* cell) {
  int values[CELL + 2][CELL + 2], counts[2 * TEMPLATE_COUNT] = {}, sum = 8;
#pragma unroll
  for (int i = 0; i < (CELL + 2) * (CELL + 2); ++i) {
    const int y = i / (CELL + 2), x = i % (CELL + 2);
    values[y][x] = patch[(y - 1) * PATCH_WIDTH + x - 1];
  }
#pragma unroll
  for (int i = 0; i < CELL * CELL; ++i) {
    const auto at = [&](int dy, int dx) { return values[1 + i / CELL + dy][1 + i % CELL + dx]; };
    apply_formulas(at, [&](int bin, bool met) { counts[bin] += met; });
    sum += at(0, 0);
  }
#pragma unroll
  for (int bin = 0; bin < 2 * TEMPLATE_COUNT; ++bin)
    cell[(2 * plane * TEMPLATE_COUNT + bin) * PITCH] = (u8)counts[bin];
  cell[(BRIGHTNESS + plane) * PITCH] = (u8)min(sum >> 4, 255);
}

// A block resamples a patch of one tile and takes its gradient, both in shared memory. A thread
// then counts one cell.
extern "C" __global__ void __launch_bounds__(THREADS)
    hot_cells(const u8* __restrict__ octaves,
              const i64* __restrict__ tiles,   // [tiles, TILE_COLUMNS]
              const i32* __restrict__ blocks,  // [blocks, 3]: tile, row, column
              int channels, int first,
              u8* __restrict__ cells) {  // [rows, channels, PITCH]
  __shared__ u8 luma[PATCH_HEIGHT][PATCH_WIDTH];
  __shared__ i16 magnitudes[PATCH_HEIGHT][PATCH_WIDTH];
  const i32* block = blocks + 3 * (i64)blockIdx.x;
  const i64* tile = tiles + (i64)block[0] * TILE_COLUMNS;
  const int top = block[1], left = block[2], row = threadIdx.y, col = threadIdx.x;
  const int rows = min(BLOCK_ROWS, (int)tile[ROWS] - top);
  const int cols = min(BLOCK_COLS, (int)tile[COLS] - left);
  const int height = CELL * rows + 2 * MARGIN, width = CELL * cols + 2 * MARGIN;
  sample_patch<PATCH_HEIGHT, PATCH_WIDTH>(octaves, tile, CELL * top - MARGIN, CELL * left - MARGIN,
                                          height, width, luma);
  for (int i = thread_rank(); i < (height - 2) * (PATCH_WIDTH - 2); i += THREADS) {
    const int y = 1 + i / (PATCH_WIDTH - 2), x = 1 + i % (PATCH_WIDTH - 2);
    if (x < width - 1)
      magnitudes[y][x] = (i16)magnitude([&](int dy, int dx) { return (int)luma[y + dy][x + dx]; });
  }
  __syncthreads();
  if (row >= rows || col >= cols) return;

  u8* cell = cells + ((tile[FIRST] + top + row) * channels + first) * PITCH + left + col;
  const int corner = (CELL * row + MARGIN) * PATCH_WIDTH + CELL * col + MARGIN;
  count_cell((const u8*)luma + corner, 0, cell);
  count_cell((const i16*)magnitudes + corner, 1, cell);
}

// An image whose edge pixels repeat.
struct Plane {
  const u8* pixels;
  int height, width;

  __device__ int brightness(int y, int x) const {
    return pixels[(i64)min(max(y, 0), height - 1) * width + min(max(x, 0), width - 1)];
  }
  __device__ int gradient(int y, int x) const {
    return magnitude([&](int dy, int dx) { return brightness(y + dy, x + dx); });
  }
};

// A thread writes one pixel.
extern "C" __global__ void gradient_magnitude(const u8* __restrict__ image,  // [height, width]
                                              int height, int width,
                                              i16* __restrict__ magnitudes) {  // [height, width]
  const i64 at = (i64)blockIdx.x * THREADS + thread_rank();
  if (at < (i64)height * width)
    magnitudes[at] =
        (i16)Plane{image, height, width}.gradient((int)(at / width), (int)(at % width));
}

// A warp takes one block of the image, 32 pixels at a time; a lane keeps the count of one bin.
extern "C" __global__ void hot_histograms(const u8* __restrict__ image,  // [height, width]
                                          int height, int width, int side,
                                          i32* __restrict__ counts) {  // [rows, cols, BINS]
  const Plane plane{image, height, width};
  const i64 block = (i64)blockIdx.x * BLOCK_ROWS + threadIdx.y;
  const int cols = width / side, lane = threadIdx.x;
  if (block >= (i64)(height / side) * cols) return;
  const int top = (int)(block / cols) * side, left = (int)(block % cols) * side;
  int total = 0;
  for (int i = lane; i - lane < side * side; i += 32) {
    const int y = top + i / side, x = left + i % side;
    const auto vote = [&](int bin, bool met) {
      const u32 votes = __ballot_sync(FULL_WARP, met && i < side * side);
      if (lane == bin) total += __popc(votes);
    };
    apply_formulas([&](int dy, int dx) { return plane.brightness(y + dy, x + dx); }, vote);
    apply_formulas([&](int dy, int dx) { return plane.gradient(y + dy, x + dx); },
                   [&](int bin, bool met) { vote(2 * TEMPLATE_COUNT + bin, met); });
  }
  counts[block * BINS + lane] = total;
}
