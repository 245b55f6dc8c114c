#include "common.cuh"

// A warp sweeps 32 neighbouring lines of one map, one to a lane, so that it reads along rows. It
// writes through a tile, so that the transposed output goes along rows too.
//
// Less their shared term in p², the parabolas are straight lines. Their envelope is the upper hull
// of the points (q, value - stiffness * q²), which needs no division.
extern "C" __global__ void sweep(const i64* table, const i64* first_blocks, int maps,
                                 const i32* values,   // (length, lines) for each map
                                 const i32* sources,  // likewise: the first pass's argmax
                                 bool first_pass,
                                 i32* hull,                 // likewise: scratch
                                 i32* best, i32* argmax) {  // (lines, length) for each map
  __shared__ i32 best_tile[32][33], argmax_tile[32][33];
  int index = find_row(first_blocks, maps, blockIdx.x);
  table += index * PASS_COLUMNS;
  int length = table[LENGTH], lines = table[LINES], lane = threadIdx.x;
  int first_line = (blockIdx.x - first_blocks[index]) * 32, line = first_line + lane;
  i64 stiffness = table[STIFFNESS], first = table[FIRST_VALUE];
  auto at = [&](int q) { return first + (i64)q * lines + line; };
  auto lifted = [&](int q) { return values[at(q)] - stiffness * q * q; };

  // The hull's last two points stay in registers: u, and then v.
  int size = 0, u = 0, v = 0;
  i64 u_height = 0, v_height = 0;
  for (int q = 0; q < length && line < lines; ++q) {
    i64 height = lifted(q);
    while (size >= 2 && (v_height - u_height) * (q - v) <= (height - v_height) * (v - u)) {
      v = u, v_height = u_height;
      if (--size >= 2) u = hull[at(size - 2)], u_height = lifted(u);
    }
    hull[at(size++)] = q;
    u = v, u_height = v_height;
    v = q, v_height = height;
  }

  // Now u is the best point so far, and v the one after it.
  int next = 0;
  auto advance = [&] {
    u = v, u_height = v_height;
    if (next < size) v = hull[at(next++)], v_height = lifted(v);
  };
  advance();
  advance();
  for (int start = 0; start < length; start += 32) {
    for (int p = start; p < min(start + 32, length) && line < lines; ++p) {
      i64 slope = 2 * stiffness * p;
      while (v_height + slope * v > u_height + slope * u) advance();
      best_tile[lane][p - start] = u_height + slope * u - stiffness * p * p;
      argmax_tile[lane][p - start] = first_pass ? u * lines + line : sources[at(u)];
    }
    __syncwarp();
    for (int row = 0; row < min(32, lines - first_line) && start + lane < length; ++row) {
      i64 target = first + (i64)(first_line + row) * length + start + lane;
      best[target] = best_tile[row][lane];
      argmax[target] = argmax_tile[row][lane];
    }
    __syncwarp();
  }
}
