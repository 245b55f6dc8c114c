#include "pixels/raster.cuh"

// In these kernels grid y is the image, and the blocks along x share its pixels.

// A thread writes one pixel as packed RGB, or its share of the padding after an image.
extern "C" __global__ void pack_rgb(const u8* memory,
                                    const i64* rasters,  // (N, RASTER_COLUMNS)
                                    const i64* offsets,  // (N + 1): pixel_offsets
                                    u8* pixels) {
  const i64* raster = rasters + blockIdx.y * RASTER_COLUMNS;
  const int width = (int)raster[RASTER_WIDTH], area = width * (int)raster[RASTER_HEIGHT];
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  int samples[3] = {};
#pragma unroll
  for (int channel = 0; channel < 3; channel++) {
    if (index >= area) break;
    samples[channel] = *sample_address(memory, raster, channel, index / width, index % width);
  }
#pragma unroll
  for (int colour = 0; colour < 3; colour++) {
    const i64 at = offsets[blockIdx.y] + 3ll * index + colour;
    const int value = mapped(TO_RGB[raster[SPACE]][colour], samples[0], samples[1], samples[2]);
    if (at < offsets[blockIdx.y + 1]) pixels[at] = index < area ? (u8)value : 0;
  }
}

// The rest follow io/depth.py, for images on the card that are deeper than bytes.

// An IEEE float of any width, from its bits. NaN reads as infinity, and a denormal as zero.
__device__ float decode_float(u64 bits, int size) {
  const int fraction_bits = size == 2 ? 10 : size == 4 ? 23 : 52;
  const int top = (1 << (8 * size - 1 - fraction_bits)) - 1, exponent = bits >> fraction_bits & top;
  const u64 one = 1ull << fraction_bits;
  const int power = exponent == top ? 255
                    : exponent      ? min(max(exponent - top / 2 + 127, 0), 255)
                                    : 0;
  const float magnitude = float(bits % one + one) / float(one) * __int_as_float(power << 23);
  return bits >> (8 * size - 1) ? -magnitude : magnitude;
}

struct Reading {
  float value;
  int level;
};

// Reads a value of NumPy's dtype.kind and itemsize, and turns it into a level as to_levels does.
__device__ Reading read_level(const u8* bytes, int kind, int size) {
  u64 bits = 0;
  for (int i = 0; i < size; i++) bits |= (u64)bytes[i] << 8 * i;
  const int spare = 64 - 8 * size;
  const float value = kind == 'f'   ? decode_float(bits, size)
                      : kind == 'i' ? float((i64)(bits << spare) >> spare)
                                    : float(bits);
  const float unit = fminf(fmaxf(value, 0.f), 1.f);
  return {value, kind == 'i' || kind == 'u' ? (u16)bits
                 : size == 2                ? __float2int_rn(unit * 255.f) * STEP
                                            : __float2int_rn(unit * float(LEVELS - 1))};
}

// A thread counts the levels of one pixel. A grey pixel counts once; only shares matter.
extern "C" __global__ void count_levels(
    const i64* rasters, int kind, int size,
    u32* histograms,  // (N, LEVELS); zeroed
    u32* extremes) {  // bits of the farthest below and above 0; zeroed
  const i64* raster = rasters + blockIdx.y * RASTER_COLUMNS;
  const int width = (int)raster[RASTER_WIDTH], area = width * (int)raster[RASTER_HEIGHT];
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  const int channels = index >= area ? 0 : raster[START] == raster[CHANNEL_COLUMNS + START] ? 1 : 3;
  u32 below = 0, above = 0;  // the bits of positive floats sort as the floats do
  for (int channel = 0; channel < channels; channel++) {
    const u8* address = sample_address(nullptr, raster, channel, index / width, index % width);
    const Reading reading = read_level(address, kind, size);
    atomicAdd(histograms + (i64)blockIdx.y * LEVELS + reading.level, 1u);
    const u32 magnitude = __float_as_int(reading.value) & 0x7fffffff;
    below = max(below, reading.value < 0.f ? magnitude : 0u);
    above = max(above, reading.value > 0.f ? magnitude : 0u);
  }
  below = block_max(below), above = block_max(above);
  if (threadIdx.x == 0) atomicMax(extremes, below), atomicMax(extremes + 1, above);
}

struct Band {
  int low, high;
};

// The lowest level up to which there are at least `rank` values.
__device__ int level_of(const u32* counts, u32 rank) {
  return counts[0] >= rank ? 0 : find_row(counts, LEVELS, rank - 1) + 1;
}

// As depth._trimmed.
__device__ Band trimmed(const u32* counts, Band band, u32 share) {
  const u32 below = band.low ? counts[band.low - 1] : 0, above = counts[band.high];
  const u32 spare = (above - below) / share;
  return {level_of(counts, below + spare + 1), level_of(counts, above - spare)};
}

// As depth._scene.
__device__ Band scene(const u32* counts, Band used) {
  const Band inner = {used.low + 1, used.high - 1};
  if (inner.high < inner.low || counts[inner.high] == counts[used.low]) return used;
  const Band core = trimmed(counts, inner, CORE);
  const int reach = max(core.high - core.low, LEAST_REACH);
  const Band next = {level_of(counts, counts[used.low] + 1), level_of(counts, counts[inner.high])};
  const bool has_fill = used.low < max(core.low - reach, next.low - reach / APART);
  const bool has_glare = used.high > min(core.high + reach, next.high + reach / APART);
  const Band near = {max(used.low + has_fill, core.low - FAR * reach),
                     min(used.high - has_glare, core.high + FAR * reach)};
  const Band band = trimmed(counts, near, OUTLIERS);
  if (band.low == band.high) return used;
  return {max(band.low, core.low - TAIL * reach), min(band.high, core.high + TAIL * reach)};
}

// A block sums up one image's histogram in place, and chooses its band as depth.choose_band does.
extern "C" __global__ void choose_bands(u32* histograms, i32* bands) {  // (N, 2): low and high
  u32* counts = histograms + (i64)blockIdx.x * LEVELS;
  const int share = LEVELS / blockDim.x, first = threadIdx.x * share;
  u32 sum = 0, total;
  int is_fine = 0;
  for (int level = first; level < first + share; level++) {
    sum += counts[level];
    is_fine |= counts[level] && level % STEP;
  }
  sum = block_exclusive_scan(sum, total);
  for (int level = first; level < first + share; level++) counts[level] = sum += counts[level];
  is_fine = block_max(is_fine);  // which also waits for every thread's sums
  if (threadIdx.x) return;
  const Band used = {level_of(counts, 1), level_of(counts, total)};
  Band band = {0, used.high <= 255 ? 255 : LEVELS - 1};
  if (used.high > 255 && is_fine) {
    const Band narrow = scene(counts, used);
    if (narrow.low < narrow.high && narrow.high - narrow.low < LEVELS / 2) band = narrow;
  }
  bands[2 * blockIdx.x] = band.low, bands[2 * blockIdx.x + 1] = band.high;
}

// Like pack_rgb, with each image's band stretched over the bytes.
extern "C" __global__ void pack_levels(const i64* rasters, int kind, int size, const i32* bands,
                                       const i64* offsets, u8* pixels) {
  const i64* raster = rasters + blockIdx.y * RASTER_COLUMNS;
  const int width = (int)raster[RASTER_WIDTH], area = width * (int)raster[RASTER_HEIGHT];
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  const int low = bands[2 * blockIdx.y], span = bands[2 * blockIdx.y + 1] - low;
  for (int colour = 0; colour < 3; colour++) {
    const i64 at = offsets[blockIdx.y] + 3ll * index + colour;
    if (at >= offsets[blockIdx.y + 1]) return;
    int level = low;
    if (index < area) {
      const u8* address = sample_address(nullptr, raster, colour, index / width, index % width);
      level = read_level(address, kind, size).level;
    }
    pixels[at] = (u8)((clamp(level - low, span) * 255 + span / 2) / span);
  }
}
