#include "common.cuh"

// `out` has a row for each helper, and a column for each thread of the one block.
extern "C" __global__ void __launch_bounds__(THREADS) collectives(const i64* values, i64* out) {
  extern __shared__ i64 mirror[];
  int rank = thread_rank(), row = 0;
  i64 value = values[rank], total;
  auto put = [&](i64 result) { out[row++ * THREADS + rank] = result; };
  put(warp_sum(value));
  put(warp_scan(value));
  put(block_sum(value));
  put(block_min(value));
  put(block_max(value));
  put(block_exclusive_scan(value, total));
  put(total);
  put(__shfl_down_sync(FULL_WARP, value, 3, 8));
  put(__ballot_sync(FULL_WARP, value > 0));
  put(__match_any_sync(FULL_WARP, (u32)value & 3));
  mirror[rank] = value;
  put(__syncthreads_count(value > 0));
  put(mirror[THREADS - 1 - rank]);
  put(find_row(STARTS, 5, rank));
}

// A thread applies each intrinsic to its own three words.
extern "C" __global__ void intrinsics(const u32* words, u32* out) {
  const u32* in = words + 3 * threadIdx.x;
  u32 a = in[0], b = in[1], c = in[2], *result = out + 7 * threadIdx.x;
  result[0] = __dp4a(a, b, c);
  result[1] = __dp4a((i32)a, (i32)b, (i32)c);
  result[2] = __byte_perm(a, b, c & 0x7777);
  result[3] = __funnelshift_r(a, b, c);
  result[4] = __funnelshift_l(a, b, c);
  result[5] = __umulhi(a, b);
  result[6] = __vabsdiffu4(a, b);
}
