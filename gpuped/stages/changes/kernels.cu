#include "common.cuh"

// The block in which a cell of a tile begins. `edge` is LEFT or TOP.
__device__ int block_of(const i64* changes, const i64* tile, int edge, int cell) {
  const i64 pixel = max(tile[edge] + cell * CELL * tile[SCALE], (i64)0) / ONE;
  return (int)min(pixel >> changes[SIDE], (i64)GRID - 1);
}

// A thread passes on one hit, if the core of its window touches a changed block.
extern "C" __global__ void stirred_hits(
    const i32* __restrict__ hits,   // [capacity, 4]: tile, row, column, score
    const i32* __restrict__ count,  // [1]
    int capacity,
    const i64* __restrict__ tiles,    // [tiles, TILE_COLUMNS]
    const i64* __restrict__ changes,  // [images, CHANGE_COLUMNS]
    int left, int top, int right, int bottom,
    i32* __restrict__ out,  // [out_capacity, 4]
    i32* out_count,         // [1]
    int out_capacity) {
  const i64 index = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= min(*count, capacity)) return;
  const int4 hit = ((const int4*)hits)[index];
  const i64* tile = tiles + (i64)hit.x * TILE_COLUMNS;
  const i64* own = changes + tile[SOURCE] * CHANGE_COLUMNS;
  u64 word = 0;
  const int last = block_of(own, tile, TOP, hit.y + bottom);
  for (int y = block_of(own, tile, TOP, hit.y + top); y <= last; ++y) word |= own[y];
  word &= ~0ull << block_of(own, tile, LEFT, hit.z + left);
  word &= ~(~1ull << block_of(own, tile, LEFT, hit.z + right));
  if (!word) return;
  const int slot = atomicAdd(out_count, 1);
  if (slot < out_capacity) ((int4*)out)[slot] = hit;
}
