// The part of CUDA C++ that gpuped's kernels use, in plain C++. It comes ahead of each .cu file.
#pragma once
#include "runtime.h"

#define __global__
#define __device__
#define __constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// One block runs at a time, so all can use the same variable. Having no initialiser, these
// variables make up the library's .bss section, whose ends the linker names.
#define __shared__ static
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], __bss_start[], _end[];

// Vector types.

#define SIM_VECTORS(T, name)                                 \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };         \
  struct alignas(4 * sizeof(T)) name##4 { T x, y, z, w; };   \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; } \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
SIM_VECTORS(signed char, char)
SIM_VECTORS(unsigned char, uchar)
SIM_VECTORS(short, short)
SIM_VECTORS(unsigned short, ushort)
SIM_VECTORS(int, int)
SIM_VECTORS(unsigned, uint)
SIM_VECTORS(float, float)
struct int3 {
  int x, y, z;
};
inline int3 make_int3(int x, int y, int z) { return {x, y, z}; }
struct alignas(16) longlong2 {
  long long x, y;
};
struct alignas(16) ulonglong2 {
  unsigned long long x, y;
};

// Barriers and warp collectives: the thread sleeps until its peers arrive.

inline void __syncthreads(int line = __builtin_LINE()) { sim::barrier(line, false); }
inline int __syncthreads_count(int yes, int line = __builtin_LINE()) {
  return sim::barrier(line, yes);
}
inline int __syncthreads_or(int yes, int line = __builtin_LINE()) {
  return sim::barrier(line, yes) != 0;
}
inline int __syncthreads_and(int yes, int line = __builtin_LINE()) {
  return sim::barrier(line, !yes) == 0;
}
inline void __syncwarp(unsigned mask = ~0u) { sim::warp_collective(sim::SYNC, mask, 0); }
inline void __threadfence() {}
inline void __threadfence_block() {}

inline unsigned __ballot_sync(unsigned mask, int yes) {
  return sim::warp_collective(sim::BALLOT, mask, yes != 0);
}
inline int __any_sync(unsigned mask, int yes) { return __ballot_sync(mask, yes) != 0; }
inline int __all_sync(unsigned mask, int yes) { return __ballot_sync(mask, !yes) == 0; }
inline unsigned __match_any_sync(unsigned mask, sim::Word value) {
  return sim::warp_collective(sim::MATCH, mask, value);
}

namespace sim {
// Read from `place` in this lane's group of `width`, or keep one's own value if there is none.
template <class T>
T shuffle(unsigned mask, T value, int place, int width) {
  int lane = rank % 32, source = 0 <= place && place < width ? (lane & -width) + place : lane;
  return T(warp_collective(SHUFFLE, mask, Word(value), source));
}
inline float shuffle(unsigned mask, float value, int place, int width) {
  return __builtin_bit_cast(float, shuffle(mask, __builtin_bit_cast(int, value), place, width));
}
}  // namespace sim

#define SIM_SHUFFLE(name, place)                             \
  template <class T>                                         \
  auto name(unsigned mask, T value, int n, int width = 32) { \
    return sim::shuffle(mask, +value, place, width);         \
  }
SIM_SHUFFLE(__shfl_sync, n&(width - 1))
SIM_SHUFFLE(__shfl_up_sync, sim::rank % width - n)
SIM_SHUFFLE(__shfl_down_sync, sim::rank % width + n)
SIM_SHUFFLE(__shfl_xor_sync, (sim::rank % width) ^ n)

// Atomics. No other thread runs meanwhile, so only the checker need know.

#define SIM_ATOMIC(T, name, result, ...)                                                    \
  __attribute__((no_sanitize("thread"), noinline)) inline T name(T* address, ##__VA_ARGS__, \
                                                                 T value) {                 \
    sim::check_atomic(address, sizeof(T), __builtin_return_address(0));                     \
    T old = *address;                                                                       \
    *address = result;                                                                      \
    return old;                                                                             \
  }
#define SIM_ORDER(T)                               \
  inline T min(T a, T b) { return b < a ? b : a; } \
  inline T max(T a, T b) { return a < b ? b : a; } \
  SIM_ATOMIC(T, atomicMin, min(old, value))        \
  SIM_ATOMIC(T, atomicMax, max(old, value))
#define SIM_ATOMICS(T)                             \
  SIM_ATOMIC(T, atomicAdd, sim::Word(old) + value) \
  SIM_ATOMIC(T, atomicAnd, old& value)             \
  SIM_ATOMIC(T, atomicOr, old | value)             \
  SIM_ATOMIC(T, atomicXor, old ^ value)            \
  SIM_ATOMIC(T, atomicExch, value)                 \
  SIM_ATOMIC(T, atomicCAS, old == expected ? value : old, T expected)
SIM_ORDER(int)
SIM_ORDER(unsigned)
SIM_ORDER(long long)
SIM_ORDER(unsigned long long)
SIM_ATOMICS(int)
SIM_ATOMICS(unsigned)
SIM_ATOMICS(unsigned long long)
SIM_ATOMIC(int, atomicSub, sim::Word(old) - value)
SIM_ATOMIC(unsigned, atomicSub, old - value)

template <class T>
__attribute__((always_inline)) inline T __ldg(const T* address) {
  return *address;
}

// Integer intrinsics.

inline int abs(int x) { return x < 0 ? -x : x; }
inline long long abs(long long x) { return x < 0 ? -x : x; }
inline long long llabs(long long x) { return abs(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(sim::Word x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __mulhi(int a, int b) { return (long long)a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return sim::Word(a) * b >> 32; }
inline sim::Word __umul64hi(sim::Word a, sim::Word b) { return (unsigned __int128)a * b >> 64; }
inline int __mul24(int a, int b) { return (long long)(a << 8 >> 8) * (b << 8 >> 8); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline unsigned __sad(int a, int b, unsigned sum) { return sum + abs((long long)a - b); }
inline int __vimin_s32_relu(int a, int b) { return max(min(a, b), 0); }
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + max(a, b) - min(a, b); }

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return (sim::Word(high) << 32 | low) << (shift & 31) >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (sim::Word(high) << 32 | low) >> (shift & 31);
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned result = 0;
  for (int i = 0; i < 4; i++) {
    result |= ((sim::Word(high) << 32 | low) >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
  }
  return result;
}
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  for (int i = 0; i < 32; i += 8) sum += (a >> i & 255) * (b >> i & 255);
  return sum;
}
inline int __dp4a(int a, int b, int sum) {
  for (int i = 0; i < 32; i += 8) sum += unsigned((signed char)(a >> i) * (signed char)(b >> i));
  return sum;
}
inline unsigned __dp2a_lo(unsigned halves, unsigned bytes, unsigned sum) {
  return sum + (halves & 0xffff) * (bytes & 255) + (halves >> 16) * (bytes >> 8 & 255);
}
inline unsigned __dp2a_hi(unsigned halves, unsigned bytes, unsigned sum) {
  return __dp2a_lo(halves, bytes >> 16, sum);
}

// The same operation on each unsigned byte or half of a word.
#define SIM_PACKED(name, bits, result)                          \
  inline unsigned name(unsigned first, unsigned second) {       \
    unsigned packed = 0;                                        \
    for (int i = 0, top = (1 << bits) - 1; i < 32; i += bits) { \
      int a = first >> i & top, b = second >> i & top;          \
      packed |= unsigned((result) & top) << i;                  \
    }                                                           \
    return packed;                                              \
  }
SIM_PACKED(__vabsdiffu4, 8, abs(a - b))
SIM_PACKED(__vmaxu4, 8, max(a, b))
SIM_PACKED(__vminu4, 8, min(a, b))
SIM_PACKED(__vmaxu2, 16, max(a, b))
SIM_PACKED(__vminu2, 16, min(a, b))

// Float intrinsics: only those that IEEE 754 rounds in one way, so that a twin can match them.

inline float sqrtf(float x) { return __builtin_sqrtf(x); }
inline float fabsf(float x) { return __builtin_fabsf(x); }
inline float floorf(float x) { return __builtin_floorf(x); }
inline float ceilf(float x) { return __builtin_ceilf(x); }
inline float rintf(float x) { return __builtin_rintf(x); }
inline float fminf(float a, float b) { return __builtin_fminf(a, b); }
inline float fmaxf(float a, float b) { return __builtin_fmaxf(a, b); }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline int __float2int_rn(float x) { return int(rintf(x)); }
inline int __float2int_rd(float x) { return int(floorf(x)); }
inline int __float2int_rz(float x) { return int(x); }
inline float __int2float_rn(int x) { return float(x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
// Without this, floats would silently go to the integer forms.
void min(float, float) = delete;
void max(float, float) = delete;
void abs(float) = delete;

// Each kernel is exported with a function that unpacks its arguments.

namespace sim {
template <class T>
__attribute__((no_sanitize("thread"))) T unpack(const Word* argument) {
  return *reinterpret_cast<const T*>(argument);
}
template <int... Index>
struct Indices {};
template <class... Parameter, int... Index>
void call(void (*kernel)(Parameter...), const Word* arguments, Indices<Index...>) {
  kernel(unpack<Parameter>(arguments + Index)...);
}
template <class... Parameter>
void call(void (*kernel)(Parameter...), const Word* arguments) {
  call(kernel, arguments, Indices<__integer_pack(int(sizeof...(Parameter)))...>{});
}
}  // namespace sim

#define SIM_EXPORT(name, max_threads)                                                     \
  static void sim_call_##name(const sim::Word* arguments) { sim::call(name, arguments); } \
  extern "C" const sim::Kernel sim_##name = {sim_call_##name, max_threads, __ehdr_start,  \
                                             __bss_start, _end};
