#include "part_maps/cell.cuh"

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
      int top_down = part == parts - 1 ? parts / 2 : part + (parts / 2 <= part && part < parts);
      Spot spot = part < parts ? settle(root, part) : Spot{};
      centres[2 * top_down] = spot.x * side / CELL_ONE;
      centres[2 * top_down + 1] = spot.y * side / CELL_ONE;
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

// A thread looks up one box.
extern "C" __global__ void look_up(const i64* planes, int count, int shrink, const i32* offsets,
                                   int parts, const i32* argmax, i64 cells, const i32* totals,
                                   const i64* heights,  // (count, 2): the boxes that a plane takes
                                   const i32* boxes, const i32* length, int capacity,
                                   i32* evidence) {  // (capacity, EVIDENCE_COLUMNS)
  i64 index = blockIdx.x * THREADS + threadIdx.x;
  if (index >= min(*length, capacity)) return;
  const i32* box = boxes + index * CANDIDATE_COLUMNS;
  i64 tall = box[Y1] - box[Y0];
  for (int n = find_row(planes + FRAME, count, box[IMAGE], PLANE_COLUMNS); n >= 0; --n) {
    const i64* plane = planes + n * PLANE_COLUMNS;
    if (plane[FRAME] != box[IMAGE]) return;
    if (tall < heights[2 * n] || tall >= heights[2 * n + 1]) continue;
    int above = 0, below = 0, before = 0, after = 0;
    for (int part = 0; part < parts; ++part) {
      above = max(above, -offsets[2 * part]), below = max(below, offsets[2 * part]);
      before = max(before, -offsets[2 * part + 1]), after = max(after, offsets[2 * part + 1]);
    }
    i64 side = plane[CELL_SIDE] * shrink * SUBPIXEL;
    int y = ((i64)max(box[Y0] + box[Y1], 0) * CELL_ONE + side) / (2 * side);
    int x = ((i64)max(box[X0] + box[X1], 0) * CELL_ONE + side) / (2 * side);
    int best = NO_SCORE;
    Spot root = {};
    for (int i = 0; i < 9; ++i) {
      Spot spot = {plane, min(max(y + i / 3 - 1, above), (int)plane[ROWS] - 1 - below),
                   min(max(x + i % 3 - 1, before), (int)plane[COLUMNS] - 1 - after)};
      if (i == 0 || totals[spot.cell()] > best) best = totals[spot.cell()], root = spot;
    }
    evidence[index * EVIDENCE_COLUMNS] = best;
    Springs{offsets, parts, argmax, cells}.write_centres(root, side,
                                                         evidence + index * EVIDENCE_COLUMNS + 1);
  }
}
