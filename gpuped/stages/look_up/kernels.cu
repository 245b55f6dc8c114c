#include "part_maps/cell.cuh"
#include "poses/centres.cuh"

constexpr int HALF = WINDOW / 2, TAPS = WINDOW * WINDOW;
constexpr int ROOTS = 9;  // the most cells that a site has

// Cells of a plane; the bounds are inclusive.
struct Rectangle {
  int top, bottom, left, right;

  // A site with margins, as far as its plane goes.
  __device__ Rectangle(const i32* site, const i64* plane, int above, int below, int before,
                       int after)
      : top(max(site[TOP] - above, 0)),
        bottom(min(site[BOTTOM] + below, (int)plane[ROWS] - 1)),
        left(max(site[LEFT] - before, 0)),
        right(min(site[RIGHT] + after, (int)plane[COLUMNS] - 1)) {}

  __device__ int width() const { return right + 1 - left; }
  __device__ int size() const { return (bottom + 1 - top) * width(); }
};

// A thread places one box.
extern "C" __global__ void find_sites(const i64* planes, int count, int shrink,
                                      const i64* heights,  // (count, 2): the boxes a plane takes
                                      int above, int below, int before, int after, const i32* boxes,
                                      const i32* length, int capacity,
                                      i32* sites) {  // (capacity, SITE_COLUMNS)
  i64 index = blockIdx.x * THREADS + threadIdx.x;
  if (index >= capacity) return;
  i32* site = sites + index * SITE_COLUMNS;
  site[PLANE] = NO_PLANE;
  if (index >= *length) return;
  const i32* box = boxes + index * CANDIDATE_COLUMNS;
  i64 tall = box[Y1] - box[Y0];
  for (int n = find_row(planes + FRAME, count, box[IMAGE], PLANE_COLUMNS); n >= 0; --n) {
    const i64* plane = planes + n * PLANE_COLUMNS;
    if (plane[FRAME] != box[IMAGE]) return;
    if (tall < heights[2 * n] || tall >= heights[2 * n + 1]) continue;
    i64 side = plane[CELL_SIDE] * shrink * SUBPIXEL;
    int y = ((i64)max(box[Y0] + box[Y1], 0) * CELL_ONE + side) / (2 * side);
    int x = ((i64)max(box[X0] + box[X1], 0) * CELL_ONE + side) / (2 * side);
    int lowest = plane[ROWS] - 1 - below, last = plane[COLUMNS] - 1 - after;
    site[PLANE] = n;
    site[TOP] = min(max(y - 1, above), lowest), site[BOTTOM] = min(max(y + 1, above), lowest);
    site[LEFT] = min(max(x - 1, before), last), site[RIGHT] = min(max(x + 1, before), last);
  }
}

// A block takes sites in turn, and a warp takes rows of pixels. Every mark is a 1, so races are
// harmless.
extern "C" __global__ void mark_wanted(const i64* planes, const i64* frames, const i32* labels,
                                       const i32* ancestors, int slots, int levels, int above,
                                       int below, int before, int after, const i32* sites,
                                       int count,
                                       u8* cells,      // (cells); zeroed
                                       u8* regions) {  // (bands, slots); zeroed
  for (i64 index = blockIdx.x; index < count; index += gridDim.x) {
    const i32* site = sites + index * SITE_COLUMNS;
    if (site[PLANE] == NO_PLANE) continue;
    const i64* plane = planes + site[PLANE] * PLANE_COLUMNS;
    Rectangle read(site, plane, above + HALF, below + HALF - 1, before + HALF, after + HALF - 1);
    volatile u8* marks = cells + plane[FIRST_CELL];
    for (int i = threadIdx.x; i < read.size(); i += THREADS) {
      marks[(read.top + i / read.width()) * plane[COLUMNS] + read.left + i % read.width()] = 1;
    }

    const i64* frame = frames + plane[FRAME] * FRAME_COLUMNS;
    int side = plane[CELL_SIDE], height = frame[HEIGHT], width = frame[WIDTH];
    int start = first_past(read.left - 1, side, width),
        end = first_past(read.right + 1, side, width);
    int top = first_past(read.top - 1, side, height),
        bottom = first_past(read.bottom + 1, side, height);
    marks = regions + plane[BAND] * slots;
    for (int y = top + threadIdx.x / 32; y < bottom; y += THREADS / 32) {
      for (int x = start + lane_id(); x < end; x += 32) {
        i64 label = labels[frame[FIRST_PIXEL] + (i64)y * width + x];
        if (marks[label]) continue;
        for (int level = 0; level < levels; ++level) marks[ancestors[label * levels + level]] = 1;
      }
    }
  }
}

__device__ int filter_answer(const i64* plane, const Cell* maps, const Cell* weights, int scale,
                             int y, int x) {
  int rows = plane[ROWS], columns = plane[COLUMNS], dot = 0;
  for (int down = max(HALF - y, 0); down < min(rows + HALF - y, WINDOW); ++down) {
    const Cell* row = maps + plane[FIRST_CELL] + (i64)(y + down - HALF) * columns + x - HALF;
    for (int across = max(HALF - x, 0); across < min(columns + HALF - x, WINDOW); ++across) {
      const Cell cell = row[across], weight = weights[down * WINDOW + across];
      dot = cell.dot(weight, dot);
    }
  }
  return (i64)dot * scale >> SCALE_BITS;
}

// A key orders by score, and then by the lowest number.
__device__ i64 key_of(i64 score, u32 number) {
  return max(score, (i64)NO_SCORE) * (1ll << 32) + ~number;
}

// A warp takes one site. Its lanes share the cells that a limb can reach, and offer each to every
// root. Lane i then keeps the pose of root i.
extern "C" __global__ void best_poses(const i64* planes, int shrink, const i8* maps,
                                      const i8* weights,  // (parts, WINDOW, WINDOW, CHANNELS)
                                      int scale, int bias, int parts,
                                      const i32* offsets,    // (parts, 2)
                                      const i32* stiffness,  // (parts - 1, 2)
                                      int travel, const i32* sites, int count,
                                      i32* evidence) {  // (count, EVIDENCE_COLUMNS)
  i64 index = (i64)blockIdx.x * (THREADS / 32) + threadIdx.x / 32;
  const i32* site = sites + index * SITE_COLUMNS;
  if (index >= count || site[PLANE] == NO_PLANE) return;
  const i64* plane = planes + site[PLANE] * PLANE_COLUMNS;
  auto answer = [&](int part, int y, int x) {
    return filter_answer(plane, (const Cell*)maps, (const Cell*)weights + part * TAPS, scale, y, x);
  };
  const int lane = lane_id(), rows = plane[ROWS], top = site[TOP], left = site[LEFT];
  const int y = top + lane / 3, x = left + lane % 3;
  const bool is_root = y <= site[BOTTOM] && x <= site[RIGHT];
  int total = is_root ? bias + answer(parts - 1, y, x) : 0;
  u32 places[MAX_PARTS - 1] = {};  // column * rows + row

#pragma unroll
  for (int limb = 0; limb < MAX_PARTS - 1; ++limb) {
    if (limb >= parts - 1) break;
    const int down = offsets[2 * limb], across = offsets[2 * limb + 1];
    Rectangle reach(site, plane, travel - down, travel + down, travel - across, travel + across);
    i64 best[ROOTS];
#pragma unroll
    for (int root = 0; root < ROOTS; ++root) best[root] = key_of(NO_SCORE, ~0u);
    for (int i = lane; i < reach.size(); i += 32) {
      const int v = reach.top + i / reach.width(), u = reach.left + i % reach.width();
      const int score = answer(limb, v, u);
#pragma unroll
      for (int root = 0; root < ROOTS; ++root) {
        const i64 dy = v - (top + root / 3 + down), dx = u - (left + root % 3 + across);
        const i64 cost = stiffness[2 * limb] * dy * dy + stiffness[2 * limb + 1] * dx * dx;
        best[root] = max(best[root], key_of(score - cost, u * rows + v));
      }
    }
#pragma unroll
    for (int root = 0; root < ROOTS; ++root) {
      const i64 key = warp_max(best[root]);
      if (lane == root && is_root) total += key >> 32, places[limb] = ~(u32)key;
    }
  }

  const i64 own = key_of(is_root ? total : NO_SCORE, lane);
  if (warp_max(own) != own) return;
  i32* row = evidence + index * EVIDENCE_COLUMNS;
  const i64 side = plane[CELL_SIDE] * shrink * SUBPIXEL;
  row[0] = total;
  write_centre(row + 1, parts - 1, parts, y, x, side);
#pragma unroll
  for (int limb = 0; limb < MAX_PARTS - 1; ++limb) {
    if (limb >= parts - 1) break;
    write_centre(row + 1, limb, parts, places[limb] % rows, places[limb] / rows, side);
  }
}
