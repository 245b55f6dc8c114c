// The rectangle of one tile that a block takes, as patches.py lists them. Needs tiles.GEOMETRY.
#pragma once
#include "common.cuh"

struct Patch {
  int tile_index;
  const i64* tile;
  int top, left, rows, cols;
};

__device__ __forceinline__ Patch own_patch(const i64* tiles, const i32* patches) {
  const i32* row = patches + 5 * (i64)blockIdx.x;
  return {row[0], tiles + (i64)row[0] * TILE_COLUMNS, row[1], row[2], row[3], row[4]};
}
