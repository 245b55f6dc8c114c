#include "pyramid/sample.cuh"
#include "pyramid/sobel.cuh"

constexpr int THREADS = BLOCK_ROWS * BLOCK_COLS;
static_assert(CELL == 4 && MARGIN == 2, "a word holds one row of a cell, or of both margins");
static_assert(BINS == 32 && BLOCK_COLS == 32, "a lane for each bin, and a warp for each row");

// The root is exact, as the square is under 2^24.
__device__ __forceinline__ u32 magnitude(int2 gradient) {
  return (u32)__fsqrt_rn((float)(gradient.x * gradient.x + gradient.y * gradient.y));
}

// Cells are counted two pixels at a time, in the halves of words. Values and their sums stay under
// GUARD, so that `a + (GUARD - 1) - b` has that bit set just where a > b.
constexpr u32 ONES = 0x10001, GUARD = 1 << 12, GUARDS = GUARD * ONES;

// Writes one plane's channels of a cell. `pairs(y, x)` gives pixels 2x and 2x + 1 of row y, counted
// from the neighbour above and left of the cell.
template <class Pairs>
__device__ __forceinline__ void count_cell(Pairs pairs, int plane, int pitch, u8* cell) {
  u32 values[CELL + 2][CELL + 1];  // pixels x and x + 1
#pragma unroll
  for (int y = 0; y < CELL + 2; ++y) {
#pragma unroll
    for (int x = 0; x <= CELL; x += 2) {
      values[y][x] = pairs(y, x / 2);
      if (x) values[y][x - 1] = __funnelshift_r(values[y][x - 2], values[y][x], 16);
    }
  }
  u32 counts[2 * TEMPLATE_COUNT] = {}, total = 8;  // counts are in GUARDs, up to 8 in each half
#pragma unroll
  for (int i = 0; i < CELL * CELL; i += 2) {
    const auto at = [&](int dy, int dx) { return values[1 + i / CELL + dy][1 + i % CELL + dx]; };
    const u32 centre = at(0, 0) + GUARDS - ONES;
    u32 sums[TEMPLATE_COUNT], greatest = 0, least = 0;
#pragma unroll
    for (int k = 0; k < TEMPLATE_COUNT; ++k) {
      const u32 first = at(TEMPLATES[k][0], TEMPLATES[k][1]);
      const u32 second = at(TEMPLATES[k][2], TEMPLATES[k][3]);
      counts[k] += (centre - first) & (centre - second) & GUARDS;
      sums[k] = first + second;
      greatest = k ? __vmaxu2(greatest, sums[k]) : sums[k];
      least = k ? __vminu2(least, sums[k]) : sums[k];
    }
    const u32 lift = GUARDS - __vmaxu2(greatest, least + ONES);  // equal sums all lose
#pragma unroll
    for (int k = 0; k < TEMPLATE_COUNT; ++k)
      counts[TEMPLATE_COUNT + k] += (sums[k] + lift) & GUARDS;
    total += at(0, 0);
  }
#pragma unroll
  for (int bin = 0; bin < 2 * TEMPLATE_COUNT; ++bin)
    cell[(2 * plane * TEMPLATE_COUNT + bin) * pitch] = (u8)(counts[bin] / GUARD * ONES >> 16);
  cell[(BRIGHTNESS + plane) * pitch] = (u8)min(total * ONES >> 20, 255u);
}

// A block resamples a patch of one tile and takes its gradient, both in shared memory. A thread
// then counts one cell.
extern "C" __global__ void __launch_bounds__(THREADS)
    hot_cells(const u8* __restrict__ octaves,
              const i64* __restrict__ tiles,   // [tiles, TILE_COLUMNS]
              const i32* __restrict__ blocks,  // [blocks, 3]: tile, row, column
              int channels, int pitch, int first,
              u8* __restrict__ cells) {  // [rows, channels, pitch]
  constexpr int WORDS = BLOCK_COLS + 1;
  __shared__ u32 luma[CELL * BLOCK_ROWS + 4][WORDS];          // from two pixels before the cells
  __shared__ uint2 magnitudes[CELL * BLOCK_ROWS + 2][WORDS];  // from one before; four in each
  const i32* block = blocks + 3 * (i64)blockIdx.x;
  const i64* tile = tiles + (i64)block[0] * TILE_COLUMNS;
  const int top = block[1], left = block[2], row = threadIdx.y, col = threadIdx.x;
  const int rows = min(BLOCK_ROWS, (int)tile[ROWS] - top);
  const int cols = min(BLOCK_COLS, (int)tile[COLS] - left);
  if (rows <= 0) return;
  sample_patch(octaves, tile, CELL * top - 2, CELL * left - 2, CELL * rows + 4, cols + 1, luma);

  for (int i = thread_rank(); i < (CELL * rows + 2) * WORDS; i += THREADS) {
    const int y = i / WORDS, x = i % WORDS;
    if (x > cols) continue;
    Strip strips[3];  // no cell reads the last two magnitudes of a row, which lack their pixels
#pragma unroll
    for (int dy = 0; dy < 3; ++dy)
      strips[dy] = Strip(luma[y + dy][x], luma[y + dy][min(x + 1, cols)]);
    magnitudes[y][x] = make_uint2(magnitude(sobel(strips, 0)) | magnitude(sobel(strips, 1)) << 16,
                                  magnitude(sobel(strips, 2)) | magnitude(sobel(strips, 3)) << 16);
  }
  __syncthreads();
  if (row >= rows || col >= cols) return;

  u8* cell = cells + ((tile[FIRST] + top + row) * channels + first) * pitch + left + col;
  const auto brightness = [&](int y, int x) {
    const u32* words = luma[CELL * row + 1 + y] + col;
    return __byte_perm(words[0], words[1], 0x201 + 0x202 * x) & 0xFF00FF;
  };
  const auto contrast = [&](int y, int x) {
    const uint2 four = magnitudes[CELL * row + y][col + x / 2];
    return x % 2 ? four.y : four.x;
  };
  count_cell(brightness, 0, pitch, cell);
  count_cell(contrast, 1, pitch, cell);
}

// Applies one plane's two formulas to a pixel, whose neighbours `at(dy, dx)` gives: calls
// `count(bin, whether it is met)` for each bin.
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

// An image whose edge pixels repeat.
struct Plane {
  const u8* pixels;
  int height, width;

  __device__ int brightness(int y, int x) const {
    return pixels[(i64)min(max(y, 0), height - 1) * width + min(max(x, 0), width - 1)];
  }
  __device__ int gradient(int y, int x) const {
    const auto at = [&](int dy, int dx) { return brightness(y + dy, x + dx); };
    const int falling = at(1, 1) - at(-1, -1), rising = at(-1, 1) - at(1, -1);
    return magnitude(make_int2(falling + rising + 2 * (at(0, 1) - at(0, -1)),
                               falling - rising + 2 * (at(1, 0) - at(-1, 0))));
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
