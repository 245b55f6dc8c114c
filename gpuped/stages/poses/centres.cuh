#pragma once
#include "common.cuh"

// Writes a part's (x, y) in its top-down place. A body holds its root, the middle part, last.
__device__ __forceinline__ void write_centre(i32* centres, int part, int parts, int y, int x,
                                             i64 side) {
  int top_down = part == parts - 1 ? parts / 2 : part + (parts / 2 <= part && part < parts);
  centres[2 * top_down] = x * side / CELL_ONE;
  centres[2 * top_down + 1] = y * side / CELL_ONE;
}
