#include "box_head/head.cuh"
#include "network_input/cell.cuh"
#include "pyramid/sample.cuh"

// One axis of a close-up: where it starts and how long its pixels are, in 1/ONE of the image's.
struct Axis {
  i64 start, step;

  // Is this cell's middle inside an image of `side` pixels?
  __device__ bool shows(int cell, i64 side) const {
    const i64 middle = start + (2 * cell + 1) * step;
    return middle >= 0 && middle < side * ONE;
  }

  // For a plane with a sample every 2**finest pixels, which is read from `octave`.
  __device__ Taps taps_of(int sample, int finest, int octave, int size) const {
    const i64 own = max(step << finest >> octave, (i64)1);
    return taps((start >> octave) + ((own - ONE) >> 1), own, sample, size);
  }
};

struct Place {
  Axis x, y;
};

__device__ Place place_of(const i32* __restrict__ box, int rows, int cols, int height, int width) {
  constexpr i64 UNIT = ONE / SUBPIXEL;
  const i64 down = max((box[Y1] - box[Y0]) * UNIT / height, (i64)1);
  const i64 across = max((box[X1] - box[X0]) * UNIT / width, down);
  return {{((box[X0] + box[X1]) * UNIT - cols * across) >> 1, across},
          {((box[Y0] + box[Y1]) * UNIT - rows * down) >> 1, down}};
}

__device__ __forceinline__ u32 sample_at(const u8* __restrict__ octaves,
                                         const i64* __restrict__ layout, const Place& place,
                                         int plane, int y, int x) {
  const int finest = plane > 0;
  const int octave = min(max(octave_of(place.x.step << finest), finest), OCTAVES - 1);
  const i64* own = layout + 3 * octave;
  return sample(plane_of(octaves, own, plane), own[WIDTH],
                place.y.taps_of(y, finest, octave, own[HEIGHT]),
                place.x.taps_of(x, finest, octave, own[WIDTH]));
}

// A block fills one close-up, and a thread takes a cell at a time.
extern "C" __global__ void close_up_input(
    const u8* __restrict__ octaves,
    const i64* __restrict__ layouts,  // [images, OCTAVES, 3]
    const i32* __restrict__ boxes,    // [capacity, CANDIDATE_COLUMNS]
    const i32* __restrict__ count,    // [1]
    int first, int rows, int cols, int height, int width,
    u8* __restrict__ out) {  // [blocks, rows / 2, cols / 2, 16]
  if (first + (int)blockIdx.x >= *count) return;
  const i32* box = boxes + (i64)(first + blockIdx.x) * CANDIDATE_COLUMNS;
  const i64* layout = layouts + (i64)box[IMAGE] * OCTAVES * 3;
  const Place place = place_of(box, rows, cols, height, width);
  const int pitch = cols / 2, cells = rows / 2 * pitch;
  for (int index = threadIdx.x; index < cells; index += THREADS) {
    const int y = index / pitch, x = pitch - 1 - index % pitch;
    u32 luma = 0, u = NO_CHROMA, v = NO_CHROMA;
    if (place.y.shows(y, layout[HEIGHT]) && place.x.shows(x, layout[WIDTH])) {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        luma |= sample_at(octaves, layout, place, 0, 2 * y + (i >> 1), 2 * x + 1 - (i & 1))
                << 8 * i;
      u = sample_at(octaves, layout, place, 1, y, x);
      v = sample_at(octaves, layout, place, 2, y, x);
    }
    ((uint4*)out)[(i64)blockIdx.x * cells + index] =
        input_cell(luma, u * 0x01010101u, v * 0x01010101u);
  }
}

__device__ int fit_of(const i32* __restrict__ first, const int (&second)[4]) {
  const i64 width = max(min(first[2], second[2]) - max(first[0], second[0]), 0);
  const i64 shared = width * max(min(first[3], second[3]) - max(first[1], second[1]), 0);
  const i64 both = (i64)(first[2] - first[0]) * (first[3] - first[1]) +
                   (i64)(second[2] - second[0]) * (second[3] - second[1]);
  return FIT_ONE * shared / max(both - shared, (i64)1);
}

// An edge in the image, given `reach` from the middle of a cell.
__device__ int edge_in_image(Axis axis, int cell, int stride, int reach, i64 side) {
  const i64 within = SUBPIXEL * (cell * stride + stride / 2) + reach;
  return min(max(SUBPIXEL * axis.start + within * axis.step, (i64)0) / ONE, SUBPIXEL * side);
}

constexpr int NEAR = NEAR_ROWS * NEAR_COLS;
static_assert(NEAR <= 32, "a lane for each cell");

// A warp takes one box, and a lane one of the cells about its middle.
extern "C" __global__ void reconsider(
    const u8* __restrict__ features,  // [maps, rows / stride, cols / stride, channels]
    int maps, int channels, int stride,
    const i32* __restrict__ weights,  // [5, channels + 1]
    const i64* __restrict__ layouts,  // [images, OCTAVES, 3]
    const i32* __restrict__ boxes,    // [capacity, CANDIDATE_COLUMNS]
    const i32* __restrict__ count,    // [1]
    int first, int rows, int cols, int height, int width, int margin, int least,
    i32* __restrict__ out,  // [out_capacity, CANDIDATE_COLUMNS]
    i32* out_count,         // [1]
    int out_capacity) {
  const i64 index = ((i64)blockIdx.x * THREADS + threadIdx.x) / 32;
  if (index >= maps || first + index >= *count) return;
  const i32* box = boxes + (first + index) * CANDIDATE_COLUMNS;
  const i64* image = layouts + (i64)box[IMAGE] * OCTAVES * 3;
  const Place place = place_of(box, rows, cols, height, width);
  const int near = min(lane_id(), NEAR - 1), pitch = cols / stride;
  const int row = (rows / stride - NEAR_ROWS) / 2 + near / NEAR_COLS;
  const int col = (pitch - NEAR_COLS) / 2 + near % NEAR_COLS;
  const u8* own = features + ((index * (rows / stride) + row) * pitch + col) * channels;
  int seen[4];
#pragma unroll
  for (int edge = 0; edge < 4; edge += 2) {
    const int mirrored = -edge_of(own, channels, weights, 2 - edge);
    seen[edge] = edge_in_image(place.x, pitch - 1 - col, stride, mirrored, image[WIDTH]);
    const int reach = edge_of(own, channels, weights, edge + 1);
    seen[edge + 1] = edge_in_image(place.y, row, stride, reach, image[HEIGHT]);
  }
  const int fit = fit_of(box + X0, seen);
  const int merit = output_of(own, channels, weights) - MISFIT * (FIT_ONE - fit);
  const int most = warp_max(merit);
  if (lane_id() != warp_min(merit == most ? lane_id() : 32)) return;

  const int score = min(box[SCORE], (box[SCORE] + max(most, LEAST_MERIT) - margin) >> 1);
  if (score < least) return;
  const i64 slot = atomicAdd(out_count, 1);
  if (slot >= out_capacity) return;
  i32* kept = out + slot * CANDIDATE_COLUMNS;
  kept[IMAGE] = box[IMAGE], kept[SCORE] = score;
#pragma unroll
  for (int edge = 0; edge < 4; ++edge)
    kept[X0 + edge] = 2 * fit > FIT_ONE ? (box[X0 + edge] + seen[edge]) >> 1 : box[X0 + edge];
  for (int column = PARTS; column < CANDIDATE_COLUMNS; ++column) kept[column] = box[column];
}
