#include "pyramid/patch.cuh"
#include "pyramid/sample.cuh"
#include "pyramid/sobel.cuh"

static_assert(CELL == 4 && MARGIN == 2, "a word holds one row of a cell, or of both margins");
static_assert(BINS == 32, "a lane for each bin");

// The root is exact, as the square is under 2^24.
__device__ __forceinline__ u32 magnitude(int2 gradient) {
  return (u32)__fsqrt_rn((float)(gradient.x * gradient.x + gradient.y * gradient.y));
}

// Pixels are judged two at a time, in the halves of words. Values and their sums stay under
// GUARD, so that `a + (GUARD - 1) - b` has that bit set just where a > b.
constexpr u32 ONES = 0x10001, GUARD = 1 << 12, GUARDS = GUARD * ONES;

// Applies one plane's two formulas to two pixels, whose neighbours `at(dy, dx)` gives. For each bin
// it calls `count(bin, met)`, where a half of `met` is GUARD if its pixel meets the bin, or else 0.
template <class At, class Count>
__device__ __forceinline__ void apply_formulas(At at, Count count) {
  const u32 centre = at(0, 0) + GUARDS - ONES;
  u32 sums[TEMPLATE_COUNT], greatest = 0, least = 0;
#pragma unroll
  for (int k = 0; k < TEMPLATE_COUNT; ++k) {
    const u32 first = at(TEMPLATES[k][0], TEMPLATES[k][1]);
    const u32 second = at(TEMPLATES[k][2], TEMPLATES[k][3]);
    count(k, (centre - first) & (centre - second) & GUARDS);
    sums[k] = first + second;
    greatest = k ? __vmaxu2(greatest, sums[k]) : sums[k];
    least = k ? __vminu2(least, sums[k]) : sums[k];
  }
  const u32 lift = GUARDS - __vmaxu2(greatest, least + ONES);  // equal sums all lose
#pragma unroll
  for (int k = 0; k < TEMPLATE_COUNT; ++k) count(TEMPLATE_COUNT + k, (sums[k] + lift) & GUARDS);
}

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
    apply_formulas(at, [&](int bin, u32 met) { counts[bin] += met; });
    total += at(0, 0);
  }
#pragma unroll
  for (int bin = 0; bin < 2 * TEMPLATE_COUNT; ++bin)
    cell[(2 * plane * TEMPLATE_COUNT + bin) * pitch] = (u8)(counts[bin] / GUARD * ONES >> 16);
  cell[(BRIGHTNESS + plane) * pitch] = (u8)min(total * ONES >> 20, 255u);
}

// A block resamples a patch of one tile and takes its gradient, both in shared memory. A thread
// then counts one cell.
extern "C" __global__ void __launch_bounds__(MAX_THREADS, 2)
    hot_cells(const u8* __restrict__ octaves,
              const i64* __restrict__ tiles,    // [tiles, TILE_COLUMNS]
              const i32* __restrict__ patches,  // [blocks, 5]
              int channels, int pitch, int first,
              u8* __restrict__ cells) {  // [rows, channels, pitch]
  constexpr int MAX_WORDS = CELL * (MAX_THREADS + 2 * MAX_SIDE + 1);
  __shared__ u32 luma[MAX_WORDS];  // [CELL * rows + 4, words], from two pixels before the cells
  __shared__ uint2 magnitudes[MAX_WORDS];  // [CELL * rows + 2, words], from one before
  const auto [tile_index, tile, top, left, rows, cols] = own_patch(tiles, patches);
  if (tile[ROWS] == 0) return;
  const int words = cols + 1;
  sample_patch<MAX_SIDE>(octaves, tile, CELL * top - 2, CELL * left - 2, CELL * rows + 4, words,
                         luma);

  // No cell reads the last two magnitudes of a row, so any pixels will do for them.
  const int last = (CELL * rows + 4) * words - 1;
  for (int i = threadIdx.x; i < (CELL * rows + 2) * words; i += blockDim.x) {
    Strip strips[3];
#pragma unroll
    for (int dy = 0; dy < 3; ++dy)
      strips[dy] = Strip(luma[i + dy * words], luma[min(i + dy * words + 1, last)]);
    magnitudes[i] = make_uint2(magnitude(sobel(strips, 0)) | magnitude(sobel(strips, 1)) << 16,
                               magnitude(sobel(strips, 2)) | magnitude(sobel(strips, 3)) << 16);
  }

  const int row = threadIdx.x / cols, col = threadIdx.x - row * cols;
  u8* cell = cells + ((tile[FIRST] + top + row) * channels + first) * pitch + left + col;
  const auto brightness = [&](int y, int x) {
    const u32* line = luma + (CELL * row + 1 + y) * words + col;
    return __byte_perm(line[0], line[1], 0x201 + 0x202 * x) & 0xFF00FF;
  };
  const auto contrast = [&](int y, int x) {
    const uint2 four = magnitudes[(CELL * row + y) * words + col + x / 2];
    return x % 2 ? four.y : four.x;
  };
  // With the barrier between the planes, each fits the registers.
  if (row < rows) count_cell(brightness, 0, pitch, cell);
  __syncthreads();
  if (row < rows) count_cell(contrast, 1, pitch, cell);
}

// An image whose edge pixels repeat.
struct Plane {
  const u8* pixels;
  int height, width;

  __device__ u32 brightness(int y, int x) const {
    return pixels[(i64)min(max(y, 0), height - 1) * width + min(max(x, 0), width - 1)];
  }
  __device__ u32 gradient(int y, int x) const {
    Strip strips[3];
#pragma unroll
    for (int dy = 0; dy < 3; ++dy) {
      const auto at = [&](int dx) { return brightness(y + dy - 1, x + dx); };
      strips[dy] = Strip(at(-1) | at(0) << 8 | at(1) << 16, 0);
    }
    return magnitude(sobel(strips, 0));
  }
};

// A thread writes one pixel.
extern "C" __global__ void gradient_magnitude(const u8* __restrict__ image,  // [height, width]
                                              int height, int width,
                                              i16* __restrict__ magnitudes) {  // [height, width]
  const i64 at = (i64)blockIdx.x * 32 * WARPS + thread_rank();
  if (at < (i64)height * width)
    magnitudes[at] =
        (i16)Plane{image, height, width}.gradient((int)(at / width), (int)(at % width));
}

// A warp takes one block of the image, 32 pixels at a time; a lane keeps the count of one bin.
extern "C" __global__ void hot_histograms(const u8* __restrict__ image,  // [height, width]
                                          int height, int width, int side,
                                          i32* __restrict__ counts) {  // [rows, cols, BINS]
  const Plane plane{image, height, width};
  const i64 block = (i64)blockIdx.x * WARPS + threadIdx.y;
  const int cols = width / side, lane = threadIdx.x;
  if (block >= (i64)(height / side) * cols) return;
  const int top = (int)(block / cols) * side, left = (int)(block % cols) * side;
  int total = 0;
  for (int i = lane; i - lane < side * side; i += 32) {
    const int y = top + i / side, x = left + i % side;
    const auto vote = [&](int bin, u32 met) {  // each lane has one pixel, in the lower half
      const u32 votes = __ballot_sync(FULL_WARP, (met & GUARD) && i < side * side);
      if (lane == bin) total += __popc(votes);
    };
    apply_formulas([&](int dy, int dx) { return plane.brightness(y + dy, x + dx); }, vote);
    apply_formulas([&](int dy, int dx) { return plane.gradient(y + dy, x + dx); },
                   [&](int bin, u32 met) { vote(2 * TEMPLATE_COUNT + bin, met); });
  }
  counts[block * BINS + lane] = total;
}
