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
                                      u8* gains) {  // (bands, slots, GAINS)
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
  u32 gain = 0;
#pragma unroll
  for (int part = 0; part < PART_CHANNELS; ++part) {
    int mean = part < parts ? totals[part] / max(judged, 1) : 0;
    gain |= mean << 8 * part;
    person += mean;
  }
  ((u32*)gains)[first + slot] = gain | (u32)min(person, 255) << 8 * PART_CHANNELS;
}

// The weight in cell `gap` of a pixel between its centre and that of the cell before.
__device__ u32 share_of(int pixel, int cell, int gap) {
  u32 past = (2ll * pixel + 1) * CELL_ONE + (1 - 2ll * gap) * cell;
  return past * (WEIGHT / 2) / (u32)cell;
}

// Weighted sums over a column of pixels. A factor of 255 is left out of all but the facing ones.
struct Column {
  u32 sums[CHANNELS] = {};

  // `dp2a` multiplies one byte of a word by a weight, if the weight's other half is 0.
  __device__ void add(const Cell& adds, u32 gain, u32 weight) {
    const u32 for_person = weight * (gain >> 8 * PART_CHANNELS);
#pragma unroll
    for (int c = 0; c < TOTAL; ++c) {
      const u32 word = c < PART_CHANNELS ? gain : adds.words[c / 4];
      const u32 halves = (c < FIRST_FACING ? weight : for_person) << c % 2 * 16;
      sums[c] = c % 4 < 2 ? __dp2a_lo(halves, word, sums[c]) : __dp2a_hi(halves, word, sums[c]);
    }
    sums[TOTAL] += weight;
  }

  __device__ int operator[](int c) const {
    return sums[c] * (c < FIRST_FACING ? 255 : c < TOTAL ? 1 : 255 * 255);
  }
};

// A finished column and its weight, in shared memory. Its size keeps neighbours in other banks.
struct __align__(16) Staged {
  int sums[CHANNELS];
  int share, unused[3];
};

__device__ Cell finish_cell(const int (&sums)[CHANNELS], int cell, const i8* roots) {
  const u64 scale = (1ull << 47) / (u32)max(sums[TOTAL], 1);
  Cell result = {};
  int total = 0;
#pragma unroll
  for (int c = 0; c < TOTAL; ++c) {
    const u32 mean = (u32)sums[c] * scale >> 31;
    // An outline's share of the pixels shrinks as cells grow; its length does not.
    const int length = (u64)mean * (u32)cell >> 16;
    result.set(c, c < PART_CHANNELS ? min(mean >> 9, 127u) : roots[min(length, LONGEST)]);
    if (PART_CHANNELS <= c && c < FIRST_FACING) total += length;
  }
  result.set(TOTAL, roots[min(total >> 1, LONGEST)]);
  return result;
}

// On a multiprocessor. From sm_100 on, the registers that three would leave are too few.
#if __CUDA_ARCH__ >= 1000
constexpr int POOL_BLOCKS = 2;
#else
constexpr int POOL_BLOCKS = 3;
#endif

// A block fills a tile of cells. A thread walks down one column of pixels, so that a warp reads
// along rows, and shares each pixel between the rows of cells above and below it. Whenever a row's
// columns are complete, a thread for each cell adds up its own.
extern "C" __global__ void __launch_bounds__(POOL_THREADS, POOL_BLOCKS)
    pool(const i64* planes, const i64* first_blocks,
         const i64* tiles,  // (count, 2): a tile's rows and columns
         int count, const i64* frames, const i32* labels, const u16* codes,
         const u8* table,  // (bands, CODES, CHANNELS)
         const u8* gains,  // (bands, slots, GAINS)
         int slots, const i8* roots,
         const u8* wanted,  // (cells), or null for all
         i8* maps) {        // (cells, CHANNELS)
  __shared__ Staged staged[POOL_THREADS];
  __shared__ int unfinished[CHANNELS];  // the sums of a cell that is wider than the block
  __shared__ u8 row_shares[MAX_TILE_HEIGHT];
  const int index = find_row(first_blocks, count, blockIdx.x), own = threadIdx.x;
  const i64* plane = planes + index * PLANE_COLUMNS;
  frames += plane[FRAME] * FRAME_COLUMNS;
  const int cell = plane[CELL_SIDE], columns = plane[COLUMNS];
  const int height = frames[HEIGHT], width = frames[WIDTH];
  const int tall = tiles[2 * index], wide = tiles[2 * index + 1];
  const int number = blockIdx.x - first_blocks[index], spans = (columns + wide - 1) / wide;
  const int left = number % spans * wide, filled = min(wide, columns - left);
  int top = number / spans * tall, bottom = min(top + tall, (int)plane[ROWS]);
  auto cell_at = [&](int row) { return plane[FIRST_CELL] + (i64)row * columns + left + own; };
  if (wanted) {
    auto is_idle = [&](int row) { return !__syncthreads_or(own < filled && wanted[cell_at(row)]); };
    while (top < bottom && is_idle(top)) ++top;
    if (top == bottom) return;
    while (is_idle(bottom - 1)) --bottom;
  }
  int shift = 0;  // keeps the sums of large cells within 31 bits
  while (cell > 4 * CELL_ONE << (shift >> 1)) shift += 2;

  // A pixel on a cell's very centre belongs to the gap before it.
  auto gap_of = [&](int pixel, int first) {
    u32 past = (2ll * pixel + 1) * CELL_ONE + (1 - 2ll * first) * cell;
    return first + (int)((past - 1) / (2u * cell));
  };
  const int first_y = first_past(top - 1, cell, height), end_y = first_past(bottom, cell, height);
  for (int y = first_y + own; y < end_y; y += POOL_THREADS) {
    row_shares[y - first_y] = share_of(y, cell, gap_of(y, top));
  }
  __syncthreads();

  const Cell* adds = (const Cell*)table + plane[BAND] * CODES;
  const u32* verdicts = (const u32*)gains + plane[BAND] * slots;
  labels += frames[FIRST_PIXEL], codes += frames[FIRST_PIXEL];
  const int end_x = first_past(left + filled, cell, width);
  const int rise = first_past(left + own - 1, cell, width),
            peak = first_past(left + own, cell, width),
            fall = first_past(left + own + 1, cell, width);
  const int first_x = first_past(left - 1, cell, width);
  for (int start = first_x; start < end_x; start += POOL_THREADS) {
    const int x = start + own;
    staged[own].share = share_of(x, cell, gap_of(x, left));
    Column upper;
    for (int gap = top, y = first_y; gap <= bottom; ++gap) {
      Column lower;
      for (const int end = x < end_x ? first_past(gap, cell, height) : 0; y < end; ++y) {
        const u32 pixel = y * width + x, share = row_shares[y - first_y];
        const Cell add = adds[codes[pixel]];
        const u32 gain = verdicts[labels[pixel]];
        upper.add(add, gain, WEIGHT - share);
        lower.add(add, gain, share);
      }
      if (gap > top) {
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) staged[own].sums[c] = upper[c] >> shift;
        __syncthreads();
        if (own < filled) {
          int sums[CHANNELS] = {};
          if (start > first_x) {
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) sums[c] = unfinished[c];
          }
#pragma unroll 1
          for (int u = max(rise, start); u < min(fall, start + POOL_THREADS); ++u) {
            const Staged& column = staged[u - start];
            const int weight = u < peak ? column.share : WEIGHT - column.share;
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) sums[c] += column.sums[c] * weight;
          }
          if (start + POOL_THREADS >= end_x) {
            ((Cell*)maps)[cell_at(gap - 1)] = finish_cell(sums, cell, roots);
          } else {
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) unfinished[c] = sums[c];
          }
        }
        __syncthreads();
      }
      upper = lower;
    }
  }
}
