#include "part_maps/cell.cuh"

constexpr int WEIGHT = 1 << WEIGHT_BITS;

// A thread codes one pixel.
extern "C" __global__ void trace_outlines(const i32* labels, const i32* ancestors,
                                          const i64* frames, int images, int levels, int rank,
                                          u16* codes) {  // (pixels)
  i64 pixel = (i64)blockIdx.x * THREADS + threadIdx.x;
  if (pixel >= frames[images * FRAME_COLUMNS + FIRST_PIXEL]) return;
  frames += find_row(frames + FIRST_PIXEL, images, pixel, FRAME_COLUMNS) * FRAME_COLUMNS;
  int height = frames[HEIGHT], width = frames[WIDTH], within = pixel - frames[FIRST_PIXEL];
  int y = within / width, x = within % width, around[9], code = 0;
  labels += frames[FIRST_PIXEL];
#pragma unroll
  for (int i = 0; i < 9; ++i) {
    around[i] = labels[min(max(y + i / 3 - 1, 0), height - 1) * width +
                       min(max(x + i % 3 - 1, 0), width - 1)];
  }
  for (int level = levels - 1; level >= 0 && !code; --level) {
    int own = ancestors[(i64)around[4] * levels + level], response = 0;
#pragma unroll
    for (int i = 0; i < 9; ++i) {
      int dy = i / 3 - 1, dx = i % 3 - 1;
      if (around[i] != around[4] && ancestors[(i64)around[i] * levels + level] != own) {
        response += (9 * dy + dx) * (dy && dx ? 1 : 2);
      }
    }
    if (response) code = response + (rank + level) * 81 + 41;
  }
  codes[pixel] = code;
}

// A thread mixes one finest region's ancestors, at the band that blockIdx.y picks.
extern "C" __global__ void mix_levels(const i32* ancestors, int slots, int levels,
                                      const i16* scores,  // (bands, slots, CLASSES)
                                      const u8* link, int parts,
                                      u8* gains) {  // (bands, slots, CHANNELS)
  i64 slot = blockIdx.x * THREADS + threadIdx.x, first = (i64)blockIdx.y * slots;
  if (slot >= slots) return;
  int totals[PART_CHANNELS] = {}, judged = 0, person = 0;
  for (int level = 0; level < levels; ++level) {
    const i16* verdict = scores + (first + ancestors[slot * levels + level]) * CLASSES;
    if (verdict[0] == SKIPPED) continue;
    ++judged;
    for (int part = 0; part < PART_CHANNELS; ++part) {
      totals[part] +=
          link[min(max((verdict[part] >> LINK_SHIFT) + LINK_SIZE / 2, 0), LINK_SIZE - 1)];
    }
  }
  Cell gain = {};
#pragma unroll
  for (int c = 0; c < PART_CHANNELS; ++c) {
    int mean = c < parts ? totals[c] / max(judged, 1) : 0;
    gain.set(c, mean);
    person += mean;
  }
#pragma unroll
  for (int c = PART_CHANNELS; c < CHANNELS; ++c) {
    gain.set(c, FIRST_FACING <= c && c < TOTAL ? min(person, 255) : 255);
  }
  ((Cell*)gains)[first + slot] = gain;
}

// Where a pixel's centre lies, in parts of a cell from the centre of cell `from` - 1.
__device__ int place(int pixel, int cell, int from) {
  int offset = (2ll * pixel + 1) * CELL_ONE + (1 - 2ll * from) * cell;
  return (u32)offset * (u32)(WEIGHT / 2) / (u32)cell;
}

// The first pixel whose centre is past the centre of cell `index`, or `size`.
__device__ int first_past(int index, int cell, int size) {
  return min(max(((2ll * index + 1) * cell + CELL_ONE) / (2 * CELL_ONE), 0ll), (i64)size);
}

// A block fills up to SPAN cells of one row. A thread sums a column of pixels under the window,
// so that a warp reads along rows, and then shares that sum between two cells.
extern "C" __global__ void pool(const i64* planes, const i64* first_blocks, int count,
                                const i64* frames, const i32* labels, const u16* codes,
                                const u8* table,  // (bands, CODES, CHANNELS)
                                const u8* gains,  // (bands, slots, CHANNELS)
                                int slots, const i8* roots,
                                i8* maps) {     // (cells, CHANNELS)
  __shared__ int sums[SPAN + 2][CHANNELS + 1];  // padded, so that cells fall in different banks
  int index = find_row(first_blocks, count, blockIdx.x);
  const i64* plane = planes + index * PLANE_COLUMNS;
  frames += plane[FRAME] * FRAME_COLUMNS;
  int cell = plane[CELL_SIDE], columns = plane[COLUMNS], width = frames[WIDTH];
  int number = blockIdx.x - first_blocks[index], spans = (columns + SPAN - 1) / SPAN;
  int row = number / spans, left = number % spans * SPAN, filled = min(SPAN, columns - left);
  int shift = 0;  // keeps the sums of large cells within 31 bits
  while (cell > 4 * CELL_ONE << (shift >> 1)) shift += 2;
  for (int i = threadIdx.x; i < (SPAN + 2) * (CHANNELS + 1); i += POOL_THREADS) {
    sums[i / (CHANNELS + 1)][i % (CHANNELS + 1)] = 0;
  }
  __syncthreads();

  const Cell* adds = (const Cell*)table + plane[BAND] * CODES;
  const Cell* factors = (const Cell*)gains + plane[BAND] * slots;
  int top = first_past(row - 1, cell, frames[HEIGHT]),
      bottom = first_past(row + 1, cell, frames[HEIGHT]);
  int end = first_past(left + filled, cell, width);
  labels += frames[FIRST_PIXEL], codes += frames[FIRST_PIXEL];
  for (int x = first_past(left - 1, cell, width) + threadIdx.x; x < end; x += POOL_THREADS) {
    u32 column[CHANNELS] = {};
#pragma unroll 2
    for (int y = top; y < bottom; ++y) {
      u32 pixel = y * width + x;
      Cell add = adds[codes[pixel]], factor = factors[labels[pixel]];
      add.add_products(factor, WEIGHT - abs(place(y, cell, row) - WEIGHT), column);
    }
    int at = place(x, cell, left), before = at >> WEIGHT_BITS, share = at & (WEIGHT - 1);
#pragma unroll
    for (int c = 0; c < CHANNELS; ++c) {
      int value = column[c] >> shift;
      if (!value) continue;
      atomicAdd(&sums[before][c], value * (WEIGHT - share));
      if (share) atomicAdd(&sums[before + 1][c], value * share);
    }
  }
  __syncthreads();

  if ((int)threadIdx.x >= filled) return;
  const int* source = sums[threadIdx.x + 1];
  i64 scale = (1ll << 47) / max(source[TOTAL], 1);
  Cell result = {};
  int total = 0;
#pragma unroll
  for (int c = 0; c < TOTAL; ++c) {
    i64 mean = source[c] * scale >> 31;
    int length = mean * cell >> 16;
    result.set(c, c < PART_CHANNELS ? min((int)mean >> 9, 127) : roots[min(length, LONGEST)]);
    if (PART_CHANNELS <= c && c < FIRST_FACING) total += length;
  }
  result.set(TOTAL, roots[min(total >> 1, LONGEST)]);
  ((Cell*)maps)[plane[FIRST_CELL] + (i64)row * columns + left + threadIdx.x] = result;
}
