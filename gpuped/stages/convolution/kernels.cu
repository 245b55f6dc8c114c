// A convolution as a product of matrices, of which the cells' is never made. A block takes THREADS
// cells, in order through all maps, and one group of filters, which it keeps in shared memory. A
// thread keeps the sums of CELLS cells by OWN filters in registers.
//
// Terms are read in pieces of 16 bytes, each within one tap. The four threads of a quad share their
// cells, and read four neighbouring pieces at once. That is how tensor cores want their operands,
// since the order of a sum's terms is free. Cards without them use __dp4a.
#include "common.cuh"

constexpr int PIECE = 16, CELLS = 4, NO_TAP = 15;
static_assert(CHUNK == 4 * PIECE, "a quad reads one chunk");

// Where a cell's terms lie.
struct Field {
  int corner;  // the source cell under its first tap
  int pitch;   // cells in a row of that map
  int taps;    // a bit for each tap that is inside the map
};

// Where a piece lies in any field.
struct __align__(4) Piece {
  u8 tap, down;
  u16 across;  // in pieces
};

__device__ __forceinline__ int4 read_piece(const int4* __restrict__ source, int pieces_per_cell,
                                           Field field, Piece piece) {
  if (!(field.taps >> piece.tap & 1)) return make_int4(0, 0, 0, 0);
  return source[(i64)(field.corner + piece.down * field.pitch) * pieces_per_cell + piece.across];
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
constexpr bool USES_TENSOR_CORES = TENSOR_CORES;

// The warp multiplies 16 cells by 8 filters, over 32 terms.
__device__ __forceinline__ void multiply(int* upper, int* lower, int2 upper_terms, int2 lower_terms,
                                         int2 weights) {
  asm volatile(
      "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(upper[0]), "+r"(upper[1]), "+r"(lower[0]), "+r"(lower[1])
      : "r"(upper_terms.x), "r"(lower_terms.x), "r"(upper_terms.y), "r"(lower_terms.y),
        "r"(weights.x), "r"(weights.y));
}
#else
constexpr bool USES_TENSOR_CORES = false;
__device__ void multiply(int*, int*, int2, int2, int2);
#endif

// Adds one chunk. `filters` is [4 * OWN, 4] pieces.
template <int OWN>
__device__ __forceinline__ void add_chunk(const int4* __restrict__ source, int pieces_per_cell,
                                          const Field (&fields)[CELLS], const Piece* pieces,
                                          const int4* filters, int (&sums)[CELLS][OWN]) {
  const int quad = lane_id() >> 2, member = lane_id() & 3;
  // With __dp4a a thread needs all four pieces. Each starts at its own, so no banks conflict.
#pragma unroll 1
  for (int turn = 0; turn < (USES_TENSOR_CORES ? 1 : 4); ++turn) {
    const int piece = (member + turn) & 3;
    int4 terms[CELLS];
#pragma unroll
    for (int cell = 0; cell < CELLS; ++cell)
      terms[cell] = read_piece(source, pieces_per_cell, fields[cell], pieces[piece]);
    if constexpr (USES_TENSOR_CORES) {
#pragma unroll
      for (int own = 0; own < OWN; own += 2) {
        // Quads 2m and 2m + 1 bring the two filters whose sums go to member m.
        const int4 w = filters[4 * (OWN * (quad >> 1) + own + (quad & 1)) + piece];
#pragma unroll
        for (int cell = 0; cell < CELLS; cell += 2) {
          const int4 a = terms[cell], b = terms[cell + 1];
          multiply(sums[cell] + own, sums[cell + 1] + own, {a.x, a.y}, {b.x, b.y}, {w.x, w.y});
          multiply(sums[cell] + own, sums[cell + 1] + own, {a.z, a.w}, {b.z, b.w}, {w.z, w.w});
        }
      }
    } else {
#pragma unroll
      for (int own = 0; own < OWN; ++own) {
        const int4 w = filters[4 * (OWN * member + own) + piece];
#pragma unroll
        for (int cell = 0; cell < CELLS; ++cell) {
          const int4 a = terms[cell];
          int& sum = sums[cell][own];
          sum = __dp4a(a.x, w.x, __dp4a(a.y, w.y, __dp4a(a.z, w.z, __dp4a(a.w, w.w, sum))));
        }
      }
    }
  }
}

// Four outputs, from their sums with the bias in.
__device__ __forceinline__ u32 finish(const int (&values)[4], u32 added, int4 carry) {
  const int carries[4] = {carry.x, carry.y, carry.z, carry.w};
  u32 word = 0;
#pragma unroll
  for (int i = 0; i < 4; ++i)
    word |= clamp((values[i] + (int)(added >> 8 * i & 255) * carries[i]) >> SHIFT, TOP) << 8 * i;
  return word;
}

template <int OWN>
__device__ __forceinline__ void convolve(
    const u8* __restrict__ source, const i32* __restrict__ source_maps,
    const i32* __restrict__ summed_maps, const i32* __restrict__ block_maps, int cells,
    const i32* __restrict__ length, int first_row, int inputs, int outputs, int side, int stride,
    bool doubles, const i8* __restrict__ weights, const i32* __restrict__ scaling,
    const u8* __restrict__ added, u8* __restrict__ out) {
  extern __shared__ int4 filters[];
  __shared__ Piece pieces[MAX_TERMS / PIECE];
  const int groups = outputs / (4 * OWN), group = blockIdx.x % groups;
  if (length) {
    cells = min((i64)cells,
                max((i64)*length - first_row, (i64)0) * summed_maps[ROWS] * summed_maps[COLS]);
    if (blockIdx.x / groups * THREADS >= cells) return;
  }
  const int pieces_per_cell = inputs / PIECE, chunks = (side * side * pieces_per_cell + 3) / 4;
  for (int i = threadIdx.x; i < chunks * 16 * OWN; i += THREADS)
    filters[i] = ((const int4*)weights)[group * chunks * 16 * OWN + i];
  if (const int i = threadIdx.x; i < 4 * chunks) {
    const int tap = i / pieces_per_cell, down = tap / side;
    pieces[i] = {(u8)(down < side ? tap : NO_TAP), (u8)down,
                 (u16)(i - down * side * pieces_per_cell)};
  }

  // A thread finds one cell, and hands it to the quad that sums it.
  const int index = blockIdx.x / groups * THREADS + threadIdx.x;
  Field found = {};
  int target = -1;
  if (index < cells) {
    const int low = block_maps[index / THREADS], maps = block_maps[index / THREADS + 1] + 1 - low;
    const i32* firsts = summed_maps + MAP_COLUMNS * low + FIRST;
    const int map = MAP_COLUMNS * (low + find_row(firsts, maps, index, MAP_COLUMNS));
    const u32 within = index - summed_maps[map + FIRST], cols = summed_maps[map + COLS];
    const int y = within / cols, x = within - y * cols;
    const int top = y * stride - side / 2, left = x * stride - side / 2;
    found.pitch = source_maps[map + COLS];
    found.corner = source_maps[map + FIRST] + top * found.pitch + left;
    const int across = (1 << min(found.pitch - left, side)) - (1 << max(-left, 0));
    for (int down = max(-top, 0); down < min(source_maps[map + ROWS] - top, side); ++down)
      found.taps |= across << down * side;
    target = doubles ? 4 * index - 2 * x : index;
  }
  Field fields[CELLS];
#pragma unroll
  for (int cell = 0; cell < CELLS; ++cell) {
    const int finder = 8 * cell + (lane_id() >> 2);
    fields[cell] = {__shfl_sync(FULL_WARP, found.corner, finder),
                    __shfl_sync(FULL_WARP, found.pitch, finder),
                    __shfl_sync(FULL_WARP, found.taps, finder)};
  }
  __syncthreads();

  int sums[CELLS][OWN] = {};
#pragma unroll 1  // more warps hide the waits better than more registers
  for (int chunk = 0; chunk < chunks; ++chunk)
    add_chunk<OWN>((const int4*)source, pieces_per_cell, fields, pieces + 4 * chunk,
                   filters + 16 * OWN * chunk, sums);

  const int first = OWN * (4 * group + (lane_id() & 3));
#pragma unroll
  for (int own = 0; own < OWN; own += 4) {
    const int4* scale = (const int4*)(scaling + first + own);
    const int4 gain = scale[0], carry = scale[outputs / 4], bias = scale[outputs / 2];
#pragma unroll
    for (int cell = 0; cell < CELLS; ++cell) {
      const int corner = __shfl_sync(FULL_WARP, target, 8 * cell + (lane_id() >> 2));
      if (corner < 0) continue;
      const int* sum = sums[cell] + own;
      const int values[4] = {sum[0] * gain.x + bias.x, sum[1] * gain.y + bias.y,
                             sum[2] * gain.z + bias.z, sum[3] * gain.w + bias.w};
#pragma unroll 1
      for (int copy = 0; copy < (doubles ? 4 : 1); ++copy) {
        const i64 at = (i64)(corner + (copy & 1) + (copy & 2) * fields[cell].pitch) * outputs;
        const u32 other = added ? *(const u32*)(added + at + first + own) : 0;
        *(u32*)(out + at + first + own) = finish(values, other, carry);
      }
    }
  }
}

// For a layer whose outputs are a multiple of 32.
extern "C" __global__ void __launch_bounds__(THREADS, 2) convolve_32(
    const u8* __restrict__ source,        // [source cells, inputs]
    const i32* __restrict__ source_maps,  // [maps, MAP_COLUMNS]
    const i32* __restrict__ summed_maps,  // [maps, MAP_COLUMNS]
    const i32* __restrict__ block_maps,   // [blocks + 1]: the map of each one's first cell
    int cells,
    const i32* __restrict__ length,  // [1]: of a list with a row for each map, or null
    int first_row, int inputs, int outputs, int side, int stride, bool doubles,
    const i8* __restrict__ weights,   // [groups, chunks, 32, CHUNK]
    const i32* __restrict__ scaling,  // [3, outputs]
    const u8* __restrict__ added,     // like out, or null
    u8* __restrict__ out) {           // [cells, or four times as many, outputs]
  convolve<8>(source, source_maps, summed_maps, block_maps, cells, length, first_row, inputs,
              outputs, side, stride, doubles, weights, scaling, added, out);
}

// The same, in groups of 16.
extern "C" __global__ void __launch_bounds__(THREADS, 3)
    convolve_16(const u8* __restrict__ source, const i32* __restrict__ source_maps,
                const i32* __restrict__ summed_maps, const i32* __restrict__ block_maps, int cells,
                const i32* __restrict__ length, int first_row, int inputs, int outputs, int side,
                int stride, bool doubles, const i8* __restrict__ weights,
                const i32* __restrict__ scaling, const u8* __restrict__ added,
                u8* __restrict__ out) {
  convolve<4>(source, source_maps, summed_maps, block_maps, cells, length, first_row, inputs,
              outputs, side, stride, doubles, weights, scaling, added, out);
}

extern "C" __global__ void low_bits(const u8* __restrict__ values, i64 count,
                                    u8* __restrict__ out) {
  const i64 index = (i64)blockIdx.x * THREADS + threadIdx.x;
  if (index < count) out[index] = values[index] & TOP;
}
