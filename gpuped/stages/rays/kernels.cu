#include "common.cuh"

// A warp looks at 32 pixels in a row. The first lane of each run of one label stands for the run.
struct Run {
  int label, x, y, width, length;  // the length is 0 in every other lane

  __device__ Run(const i32* labels, const i64* frames, int images)
      : label(-1), x(0), y(0), width(0) {
    i64 pixel = (i64)blockIdx.x * THREADS + threadIdx.x;
    if (pixel < frames[images * FRAME_COLUMNS + FIRST_PIXEL]) {
      frames += find_row(frames + FIRST_PIXEL, images, pixel, FRAME_COLUMNS) * FRAME_COLUMNS;
      u32 within = pixel - frames[FIRST_PIXEL];
      label = labels[pixel], width = frames[WIDTH];
      y = within / width, x = within % width;
    }
    bool first = __shfl_up_sync(FULL_WARP, label, 1) != label || lane_id() == 0 || x == 0;
    u32 later = __ballot_sync(FULL_WARP, first) >> lane_id() >> 1;
    length = !first || label < 0 ? 0 : later ? __ffs(later) : 32 - lane_id();
  }
};

// Which image and level a slot belongs to.
struct Home {
  const i64* frame;
  int level;

  __device__ Home(const i64* frames, const i64* starts, int images, int levels, int slot) {
    int image = find_row(starts, images, slot, levels + 1);
    frame = frames + image * FRAME_COLUMNS;
    level = find_row(starts + image * (levels + 1), levels, slot);
  }
};

extern "C" __global__ void sum_runs(const i32* labels, const i64* frames, int images,
                                    u64* moments) {  // (slots, 3): x, y and size; zeroed
  Run run(labels, frames, images);
  if (!run.length) return;
  u64* own = moments + 3ll * run.label;
  atomicAdd(own, (u64)run.length * (2 * run.x + run.length - 1) >> 1);
  atomicAdd(own + 1, (u64)run.length * run.y);
  atomicAdd(own + 2, (u64)run.length);
}

// A thread adds one finest region to its ancestors.
extern "C" __global__ void sum_ancestors(const i32* ancestors, const i64* frames, const i64* starts,
                                         int images, int levels, int slots, u64* moments) {
  i64 slot = blockIdx.x * THREADS + threadIdx.x;
  if (slot >= slots || Home(frames, starts, images, levels, slot).level || !moments[3 * slot + 2])
    return;
  for (int level = 1; level < levels; ++level) {
    u64* above = moments + 3ll * ancestors[slot * levels + level];
    for (int axis = 0; axis < 3; ++axis) atomicAdd(above + axis, moments[3 * slot + axis]);
  }
}

// A thread rounds one centroid. Most lie in their region, and need no search.
extern "C" __global__ void try_centroids(const i32* labels, const i32* ancestors, const i64* frames,
                                         const i64* starts, int images, int levels, int slots,
                                         const u64* moments,
                                         const u8* wanted,  // (bands, slots), or null for all
                                         int bands,
                                         i32* sought,     // (slots, 2): a centroid outside, or -1
                                         u64* nearest) {  // (slots): distance² << 32 | pixel
  i64 slot = blockIdx.x * THREADS + threadIdx.x;
  if (slot >= slots) return;
  u64 size = moments[3 * slot + 2], key = NO_CENTRE;
  int x = -1, y = -1;
  bool is_wanted = !wanted;
  for (i64 band = 0; band < bands; ++band) is_wanted |= wanted[band * slots + slot];
  if (size && is_wanted) {
    Home home(frames, starts, images, levels, slot);
    x = (moments[3 * slot] + (size >> 1)) / size, y = (moments[3 * slot + 1] + (size >> 1)) / size;
    i64 pixel = y * home.frame[WIDTH] + x, label = labels[home.frame[FIRST_PIXEL] + pixel];
    if (label >= 0 && ancestors[label * levels + home.level] == slot) key = pixel, x = -1;
  }
  sought[2 * slot] = x, sought[2 * slot + 1] = y;
  nearest[slot] = key;
}

extern "C" __global__ void seek_centres(const i32* labels, const i32* ancestors, const i64* frames,
                                        int images, int levels, const i32* sought, u64* nearest) {
  Run run(labels, frames, images);
  if (!run.length) return;
  for (int level = 0; level < levels; ++level) {
    i64 slot = ancestors[(i64)run.label * levels + level], centroid = sought[2 * slot];
    if (centroid < 0) continue;
    i64 x = min(max((int)centroid, run.x), run.x + run.length - 1),
        dy = run.y - sought[2 * slot + 1];
    u64 distance = min((x - centroid) * (x - centroid) + dy * dy, (i64)MAX_DISTANCE);
    atomicMin(nearest + slot, distance << 32 | (u64)((i64)run.y * run.width + x));
  }
}

// A warp casts one region's rays, one to a lane.
extern "C" __global__ void cast(const i32* labels, const i32* ancestors, const i64* frames,
                                const i64* starts, int images, int levels, int slots,
                                const u64* nearest,
                                const i32* steps,  // (RAYS, 3)
                                const i16* logs,   // (MAX_STEPS + 1)
                                i32* centres,      // (slots, 2)
                                i16* features) {   // (slots, RAY_FEATURES)
  static_assert(RAYS == 32, "one ray to a lane");
  i64 slot = (i64)blockIdx.x * (THREADS / 32) + threadIdx.x / 32;
  if (slot >= slots) return;
  int ray = lane_id(), x = -1, y = -1, length = UNUSED, mean = UNUSED;
  if (nearest[slot] != NO_CENTRE) {
    Home home(frames, starts, images, levels, slot);
    u32 height = home.frame[HEIGHT], width = home.frame[WIDTH];
    labels += home.frame[FIRST_PIXEL];
    y = (u32)nearest[slot] / width, x = (u32)nearest[slot] % width;
    int across = steps[3 * ray], down = steps[3 * ray + 1], count = 1;
    i64 within = -1;  // the last finest region that was found to lie in this one
    for (; count < MAX_STEPS; ++count) {
      u32 column = x + ((count * across + (1 << (SLOPE_BITS - 1))) >> SLOPE_BITS);
      u32 row = y + ((count * down + (1 << (SLOPE_BITS - 1))) >> SLOPE_BITS);
      if (column >= width || row >= height) break;
      i64 label = labels[row * width + column];
      if (label < 0 || (label != within && ancestors[label * levels + home.level] != slot)) break;
      within = label;
    }
    length = logs[count] + steps[3 * ray + 2];
    mean = logs[min(warp_sum(count) * 4 / RAYS, MAX_STEPS)] - logs[4];
  }
  features[slot * RAY_FEATURES + ray] = length;
  if (ray == 0) {
    features[slot * RAY_FEATURES + RAYS] = mean;
    centres[2 * slot] = x, centres[2 * slot + 1] = y;
  }
}
