#include "common.cuh"

// A thread packs four pixels of one image, from wherever they lie, as twelve bytes of RGB.
extern "C" __global__ void pack_images(const i64* views,   // (N, 4): address; y, x, colour strides
                                       const i64* places,  // (N, 4): first block, offset, h, w
                                       int count,
                                       u8* pixels) {  // as in a Batch
  const int image = find_row(places, count, blockIdx.x, 4);
  const i64 *view = views + 4 * image, *place = places + 4 * image;
  const u32 width = place[3], area = place[2] * width;
  const u32 quad = (blockIdx.x - place[0]) * blockDim.x + threadIdx.x;
  const u8* origin = reinterpret_cast<const u8*>(view[0]);
  const i64 down = view[1], across = view[2], colour = view[3];
  u32 y = 4 * quad / width, x = 4 * quad - y * width, words[3] = {};
#pragma unroll
  for (int i = 0; i < 4; i++) {
    if (4 * quad + i >= area) break;
    const u8* pixel = origin + y * down + x * across;
#pragma unroll
    for (int byte = 3 * i; byte < 3 * i + 3; byte++) {
      words[byte / 4] |= (u32)pixel[byte % 3 * colour] << byte % 4 * 8;
    }
    if (++x == width) x = 0, y++;
  }
  const u32 padded_words = (3 * area + ALIGNMENT - 1) / ALIGNMENT * (ALIGNMENT / 4);
  u32* out = reinterpret_cast<u32*>(pixels + place[1]);
#pragma unroll
  for (int i = 0; i < 3; i++) {
    if (3 * quad + i < padded_words) out[3 * quad + i] = words[i];
  }
}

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

// A thread turns one colour value into a level, as io/depth.py's to_levels does, and counts it.
extern "C" __global__ void count_levels(const void* values,  // (pixels, channels)
                                        int kind, int size,  // NumPy's dtype.kind and itemsize
                                        i64 count, int channels, int colours,
                                        u16* levels,     // (pixels, colours), `count` in all
                                        u32* histogram,  // (LEVELS,)
                                        i32* range) {    // least and greatest, as sortable bits
  const i64 index = min((i64)blockIdx.x * blockDim.x + threadIdx.x, count - 1);
  const u8* bytes =
      static_cast<const u8*>(values) + (index / colours * channels + index % colours) * size;
  u64 bits = 0;
  for (int i = 0; i < size; i++) bits |= (u64)bytes[i] << 8 * i;
  const int spare = 64 - 8 * size;
  const float value = kind == 'f'   ? decode_float(bits, size)
                      : kind == 'i' ? float((i64)(bits << spare) >> spare)
                                    : float(bits);
  const float unit = fminf(fmaxf(value, 0.f), 1.f);
  const u16 level = kind == 'i' || kind == 'u' ? (u16)bits
                    : size == 2                ? __float2int_rn(unit * 255.f) * STEP
                                               : __float2int_rn(unit * float(LEVELS - 1));
  if ((i64)blockIdx.x * blockDim.x + threadIdx.x < count) {
    levels[index] = level;
    atomicAdd(histogram + level, 1u);
  }
  const int raw = __float_as_int(value), key = raw < 0 ? -(raw & 0x7fffffff) : raw;
  const int low = block_min(key), high = block_max(key);
  if (threadIdx.x == 0) atomicMin(range, low), atomicMax(range + 1, high);
}

extern "C" __global__ void look_up_levels(const u16* levels, i64 count, const u8* table,
                                          u8* bytes) {
  const i64 index = (i64)blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) bytes[index] = table[levels[index]];
}
