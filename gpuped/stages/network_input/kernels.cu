#include "network_input/cell.cuh"

// The four bytes of one plane in the block of pixels at (y, x) of a view's octave.
__device__ __forceinline__ u32 read_block(const u8* __restrict__ octaves,
                                          const i64* __restrict__ layout, int wanted, int plane,
                                          int y, int x) {
  const int octave = max(wanted, plane ? 1 : 0), repeats = octave - wanted;
  const int height = layout[3 * octave + HEIGHT], width = layout[3 * octave + WIDTH];
  const u8* pixels = octaves + layout[3 * octave + OFFSET] + (i64)plane * height * width;
  u32 block = 0;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int row = (y + (i >> 1)) >> repeats, col = (x + (i & 1)) >> repeats;
    const u32 black = plane ? NO_CHROMA : 0;
    block |= (row < height && col < width ? pixels[row * width + col] : black) << 8 * i;
  }
  return block;
}

// A thread makes one cell.
extern "C" __global__ void network_input(const u8* __restrict__ octaves,
                                         const i64* __restrict__ layouts,  // [images, OCTAVES, 3]
                                         const i32* __restrict__ views,    // [maps, VIEW_COLUMNS]
                                         const i32* __restrict__ table,    // [maps, MAP_COLUMNS]
                                         int maps, int cells,
                                         u8* __restrict__ out) {  // [cells, 16]
  const int index = blockIdx.x * THREADS + threadIdx.x;
  if (index >= cells) return;
  const int map = find_row(table + FIRST, maps, index, MAP_COLUMNS);
  const i32* view = views + map * VIEW_COLUMNS;
  const u32 within = index - table[map * MAP_COLUMNS + FIRST], cols = view[VIEW_WIDTH] / 2;
  const int y = view[VIEW_TOP] + 2 * (within / cols), x = view[VIEW_LEFT] + 2 * (within % cols);
  const i64* layout = layouts + view[VIEW_SOURCE] * OCTAVES * 3;
  u32 planes[3];
#pragma unroll
  for (int plane = 0; plane < 3; ++plane)
    planes[plane] = read_block(octaves, layout, view[VIEW_OCTAVE], plane, y, x);
  ((uint4*)out)[index] = input_cell(planes[0], planes[1], planes[2]);
}
