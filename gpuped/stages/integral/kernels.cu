#include "common.cuh"

static_assert(RUN == 8, "a lane's cells are one 8-byte load, and one 16-byte store");
static_assert(32 * RUN > TILE_COLS, "a warp spans a tile's row");

// Adds a lane's run of cells to its column sums. Cells past `cols` hold garbage, and count as 0.
__device__ void add_run(const u8* run, int cols, int (&sums)[RUN]) {
  if (cols >= RUN) {
    const uint2 bytes = *(const uint2*)run;
#pragma unroll
    for (int i = 0; i < RUN; ++i) sums[i] += (i < 4 ? bytes.x : bytes.y) >> 8 * (i % 4) & 255;
  } else {
#pragma unroll
    for (int i = 0; i < RUN; ++i) sums[i] += i < cols ? run[i] : 0;
  }
}

// A block makes as many channels of one tile as fit side by side in a warp. Each warp sums the
// columns of its band of rows, starts from the totals of the bands above, and then scans across,
// row by row.
extern "C" __global__ void __launch_bounds__(32 * WARPS)
    cell_integrals(const u8* __restrict__ cells,   // [rows, channels, pitch]
                   const i64* __restrict__ tiles,  // [tiles, TILE_COLUMNS]
                   int channels, int pitch,
                   i16* __restrict__ integrals) {  // [rows, channels, pitch]
  __shared__ int totals[WARPS][RUN][32];
  const i64* tile = tiles + (i64)blockIdx.x * TILE_COLUMNS;
  const int lane = threadIdx.x, warp = threadIdx.y, below = channels * pitch;
  const int rows = (int)tile[ROWS], runs = (int)tile[COLS] / RUN + 1, abreast = 32 / runs;
  const int first_channel = blockIdx.y * abreast;
  if (rows == 0 || first_channel >= channels) return;
  const int channel = first_channel + lane / runs, run = lane % runs;
  const bool is_used = channel < min(first_channel + abreast, channels);
  const int cols = is_used ? (int)tile[COLS] - RUN * run : 0;
  const int band = rows / WARPS + 1, top = warp * band;
  const i64 corner = tile[FIRST] * below + channel * pitch + RUN * run;

  int sums[RUN] = {};
  for (int y = top; y < min(top + band, rows); ++y) add_run(cells + corner + y * below, cols, sums);
#pragma unroll
  for (int i = 0; i < RUN; ++i) totals[warp][i][lane] = sums[i], sums[i] = 0;
  __syncthreads();
  for (int above = 0; above < warp; ++above)
#pragma unroll
    for (int i = 0; i < RUN; ++i) sums[i] += totals[above][i][lane];

  for (int y = top; y < min(top + band, rows + 1); ++y) {
    int own = 0;
#pragma unroll
    for (int i = 0; i < RUN; ++i) own += sums[i];
    u32 left = warp_scan(own) - own, pairs[RUN / 2];
    left -= __shfl_sync(FULL_WARP, left, lane - run);  // the channels before this one
#pragma unroll
    for (int i = 0; i < RUN; i += 2) {
      pairs[i / 2] = (left & 0xFFFF) | (left + sums[i]) << 16;
      left += sums[i] + sums[i + 1];
    }
    if (is_used)
      *(uint4*)(integrals + corner + y * below) =
          make_uint4(pairs[0], pairs[1], pairs[2], pairs[3]);
    if (y < rows) add_run(cells + corner + y * below, cols, sums);
  }
}

// A warp writes the running sums of one row.
extern "C" __global__ void sum_rows(const u8* __restrict__ image,  // [height, width]
                                    int height, int width,
                                    i64* __restrict__ sums) {  // [height, width]
  const i64 y = (i64)blockIdx.x * WARPS + threadIdx.y;
  if (y >= height) return;
  i64 carry = 0;
  for (int left = 0; left < width; left += 32) {
    const int x = left + threadIdx.x;
    const int sum = warp_scan(x < width ? (int)image[y * width + x] : 0);
    if (x < width) sums[y * width + x] = carry + sum;
    carry += __shfl_sync(FULL_WARP, sum, 31);
  }
}

// A block turns 32 columns into running sums, in place; a warp takes a band of rows.
extern "C" __global__ void sum_columns(int height, int width, i64* sums) {  // [height, width]
  __shared__ i64 totals[WARPS][32];
  const int x = blockIdx.x * 32 + threadIdx.x, warp = threadIdx.y, band = height / WARPS + 1;
  const int top = warp * band, bottom = x < width ? min(top + band, height) : 0;
  i64 sum = 0;
  for (i64 y = top; y < bottom; ++y) sum += sums[y * width + x];
  totals[warp][threadIdx.x] = sum;
  __syncthreads();
  sum = 0;
  for (int above = 0; above < warp; ++above) sum += totals[above][threadIdx.x];
  for (i64 y = top; y < bottom; ++y) sums[y * width + x] = sum += sums[y * width + x];
}
