#include "part_maps/cell.cuh"
#include "poses/centres.cuh"

constexpr int HALF = WINDOW / 2, TAPS = WINDOW * WINDOW;

// A cell of a plane.
struct Spot {
  const i64* plane;
  int y, x;

  static __device__ Spot of(const i64* planes, int count, i64 cell) {
    planes += find_row(planes + FIRST_CELL, count, cell, PLANE_COLUMNS) * PLANE_COLUMNS;
    return within(planes, cell - planes[FIRST_CELL]);
  }

  static __device__ Spot within(const i64* plane, int cell) {
    return {plane, cell / (int)plane[COLUMNS], cell % (int)plane[COLUMNS]};
  }

  __device__ Spot moved(int down, int across) const { return {plane, y + down, x + across}; }

  __device__ bool inside() const {
    return 0 <= y && y < plane[ROWS] && 0 <= x && x < plane[COLUMNS];
  }

  __device__ i64 cell() const { return plane[FIRST_CELL] + y * plane[COLUMNS] + x; }
};

struct Springs {
  const i32* offsets;  // (parts, 2)
  int parts;
  const i32* argmax;  // (parts - 1, cells)
  i64 cells;

  // Where a part settles when the root is here.
  __device__ Spot settle(Spot root, int part) const {
    if (part == parts - 1) return root;
    Spot rest = root.moved(offsets[2 * part], offsets[2 * part + 1]);
    return Spot::within(root.plane, argmax[part * cells + rest.cell()]);
  }

  __device__ void write_centres(Spot root, i64 side, i32* centres) const {
    for (int part = 0; part < MAX_PARTS; ++part) {
      Spot spot = part < parts ? settle(root, part) : Spot{};
      write_centre(centres, part, parts, spot.y, spot.x, side);
    }
  }
};

// A thread adds up one cell.
extern "C" __global__ void respond(const i64* planes, int count, const i32* offsets, int parts,
                                   int bias, i64 cells,
                                   const i32* scores,  // (parts, cells)
                                   const i32* limbs,   // (parts - 1, cells): transformed
                                   i32* totals) {      // (cells)
  i64 cell = (i64)blockIdx.x * THREADS + threadIdx.x;
  if (cell >= cells) return;
  Spot root = Spot::of(planes, count, cell);
  int total = scores[(parts - 1) * cells + cell] + bias;
  for (int limb = 0; limb < parts - 1 && total != NO_SCORE; ++limb) {
    Spot rest = root.moved(offsets[2 * limb], offsets[2 * limb + 1]);
    total = rest.inside() ? total + limbs[limb * cells + rest.cell()] : NO_SCORE;
  }
  totals[cell] = total;
}

// A thread tests one cell. Its whole warp then works out the box of each peak among them.
extern "C" __global__ void find_peaks(const i64* planes, int count, int shrink, const i32* offsets,
                                      int parts, const i32* argmax, i64 cells, const i32* totals,
                                      const i32* edges,  // (2, 4)
                                      const i8* nudges,  // (4, parts, WINDOW, WINDOW, CHANNELS)
                                      int scale, const i8* maps, int least, i32* rows, i32* length,
                                      int capacity) {
  i64 own = (i64)blockIdx.x * THREADS + threadIdx.x;
  bool peak = own < cells && totals[own] >= least;
  if (peak) {
    Spot spot = Spot::of(planes, count, own);
    for (int i = 0; i < 9; ++i) {
      Spot other = spot.moved(i / 3 - 1, i % 3 - 1);
      if (other.inside() && totals[other.cell()] + (i < 4) > totals[own]) peak = false;
    }
  }
  Springs springs = {offsets, parts, argmax, cells};
  for (u32 waiting = __ballot_sync(FULL_WARP, peak); waiting; waiting &= waiting - 1) {
    Spot root = Spot::of(planes, count, own - lane_id() + __ffs(waiting) - 1);
    int dots[4] = {};
    i64 sum_y = 0, sum_x = 0, side = root.plane[CELL_SIDE] * shrink * SUBPIXEL;
    for (int part = 0; part < parts; ++part) {
      Spot centre = springs.settle(root, part);
      sum_y += centre.y, sum_x += centre.x;
      for (int tap = lane_id(); tap < TAPS; tap += 32) {
        Spot spot = centre.moved(tap / WINDOW - HALF, tap % WINDOW - HALF);
        if (!spot.inside()) continue;
        Cell values = ((const Cell*)maps)[spot.cell()];
#pragma unroll
        for (int edge = 0; edge < 4; ++edge) {
          Cell weights = ((const Cell*)nudges)[(edge * parts + part) * TAPS + tap];
          dots[edge] = values.dot(weights, dots[edge]);
        }
      }
    }
#pragma unroll
    for (int edge = 0; edge < 4; ++edge) dots[edge] = warp_sum(dots[edge]);
    int slot = lane_id() ? capacity : atomicAdd(length, 1);
    if (slot >= capacity) continue;
    i32* row = rows + (i64)slot * CANDIDATE_COLUMNS;
    row[IMAGE] = root.plane[FRAME], row[SCORE] = totals[root.cell()];
#pragma unroll
    for (int edge = 0; edge < 4; ++edge) {
      i64 nudge = ((i64)dots[edge] * scale >> SCALE_BITS) + edges[4 + edge];
      i64 place = (edge & 1 ? sum_y : sum_x) * EDGE_ONE / parts + edges[edge] +
                  min(max(nudge, (i64)-MAX_NUDGE), (i64)MAX_NUDGE);
      static_assert(EDGE_ONE * CELL_ONE == 1 << 16, "a shift rounds down, as Python's // does");
      row[X0 + edge] = place * side >> 16;
    }
    springs.write_centres(root, side, row + PARTS);
  }
}
