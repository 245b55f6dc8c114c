// Finds stray accesses, reads of unwritten memory, races and undefined arithmetic.
//
// With -fsanitize, g++ calls a hook before each memory access and upon each undefined operation.
// The hooks are defined here; the sanitizers' own libraries are not linked.
//
// Two accesses to a byte race if different threads make them, they are not both reads or both
// atomic, and no barrier lies between them. That does not depend on which thread ran first.
// A kernel that races on purpose says so with `volatile`.
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

namespace sim {
namespace {

enum Kind { READ, WRITE, ATOMIC };
const char* const KIND_NAMES[] = {"read", "write", "atomic"};

// The latest accesses of one kind to a byte.
struct Access {
  unsigned epoch;  // 0 for none
  unsigned rank : 10, many_lanes : 1, many_warps : 1, warp_epoch : 20;
};

struct History {
  Access by_kind[3];
};

struct Area : Region {
  bool is_shared;
  History* history;  // for each byte; null where nothing may write
};

Area* areas;
int area_count;              // 0 when not checking
unsigned epoch;              // steps at each new block and each __syncthreads
unsigned block_epoch;        // the running block's first
unsigned warp_epochs[1024];  // steps for each thread at __syncwarp
const Kernel* kernel;

void add_area(const Region& region, bool is_shared) {
  void* history = region.is_const ? nullptr : calloc(region.size, sizeof(History));
  areas[area_count++] = {region, is_shared, static_cast<History*>(history)};
}

bool races(Access earlier, bool is_shared) {
  if (earlier.epoch < block_epoch) return earlier.epoch && !is_shared;  // by another block
  if (earlier.epoch < epoch) return false;
  if (earlier.many_warps || earlier.rank / 32 != rank / 32) return true;
  return (earlier.many_lanes || earlier.rank != rank) && earlier.warp_epoch == warp_epochs[rank];
}

void remember(Access& latest, bool is_shared) {
  if (latest.epoch && latest.epoch < block_epoch && !is_shared) return;  // races with all to come
  Access now = {epoch, unsigned(rank), false, false, warp_epochs[rank]};
  if (latest.epoch == epoch) {
    now.many_warps = latest.many_warps || latest.rank / 32 != rank / 32;
    now.many_lanes =
        latest.warp_epoch == now.warp_epoch && (latest.many_lanes || latest.rank != rank);
  }
  latest = now;
}

void check_bytes(Area& area, long offset, long size, Kind kind, bool is_volatile, void* code) {
  const char* space = area.is_shared ? "shared" : "global";
  if (kind != READ && area.is_const) fail(code, "%s through a const pointer", KIND_NAMES[kind]);
  if (area.accessed) *area.accessed += size;
  bool any_written = false;  // a wide load may take in padding beside the bytes that it wants
  for (long byte = offset; byte < offset + size; byte++) {
    any_written |= area.flags[byte] & WRITTEN;
    area.flags[byte] |= (kind != WRITE ? LOADED : 0) | (kind != READ ? WRITTEN | STORED : 0);
    if (area.is_const || is_volatile) continue;
    Access* accesses = area.history[byte].by_kind;
    for (int other = READ; other <= ATOMIC; other++) {
      if ((other != kind || kind == WRITE) && races(accesses[other], area.is_shared)) {
        fail(code, "race in %s memory: %s after another thread's %s", space, KIND_NAMES[kind],
             KIND_NAMES[other]);
      }
    }
    remember(accesses[kind], area.is_shared);
  }
  if (kind != WRITE && !any_written) {
    fail(code, "%s of unwritten %s memory at byte %ld", KIND_NAMES[kind], space, offset);
  }
}

bool is_built_in(const void* address) {
  auto within = [&](const auto& variable) {
    return Word(address) - Word(&variable) < sizeof variable;
  };
  return within(threadIdx) || within(blockIdx) || within(blockDim) || within(gridDim) ||
         within(rank);
}

void check(void* address, long size, Kind kind, bool is_volatile, void* code) {
  if (!area_count || on_thread_stack(address) || is_built_in(address)) return;
  for (int i = 0; i < area_count; i++) {
    long offset = static_cast<char*>(address) - areas[i].begin;
    if (offset >= 0 && offset + size <= areas[i].size) {
      return check_bytes(areas[i], offset, size, kind, is_volatile, code);
    }
  }
  bool is_constant = address >= kernel->library_begin && address < kernel->shared_begin;
  if (kind != READ || !is_constant)
    fail(code, "out-of-bounds %s of %ld bytes", KIND_NAMES[kind], size);
}

}  // namespace

void begin_launch(const Request& request) {
  kernel = request.kernel;
  epoch = area_count = 0;
  if (!request.checking) return;
  areas = static_cast<Area*>(realloc(areas, (request.region_count + 2) * sizeof(Area)));
  long static_bytes = kernel->shared_end - kernel->shared_begin;
  add_area({kernel->shared_begin, static_bytes, (char*)malloc(static_bytes)}, true);
  add_area({dynamic_shared, request.dynamic_bytes, (char*)malloc(request.dynamic_bytes)}, true);
  for (int i = 0; i < request.region_count; i++) add_area(request.regions[i], false);
}

void begin_block() {
  block_epoch = ++epoch;
  for (int i = 0; i < area_count && areas[i].is_shared; i++) {
    memset(areas[i].flags, 0, areas[i].size);
  }
  memset(warp_epochs, 0, sizeof warp_epochs);
}

void pass_barrier() { epoch++; }

void pass_warp_barrier(int warp, unsigned lanes) {
  unsigned *of_lane = warp_epochs + 32 * warp, latest = 0;
  for (int lane = 0; lane < 32; lane++) latest = of_lane[lane] > latest ? of_lane[lane] : latest;
  for (int lane = 0; lane < 32; lane++) {
    if (lanes >> lane & 1) of_lane[lane] = (latest + 1) % (1 << 20);
  }
}

void end_launch() {
  for (; area_count; area_count--) {
    Area& area = areas[area_count - 1];
    free(area.history);
    if (area.is_shared) free(area.flags);
  }
}

#define CALLER __builtin_return_address(0)

void check_atomic(void* address, long size, void* code) {
  check(address, size, ATOMIC, false, code);
}

#define ACCESS_HOOKS(size)                                                           \
  void __tsan_read##size(void* at) { check(at, size, READ, false, CALLER); }         \
  void __tsan_write##size(void* at) { check(at, size, WRITE, false, CALLER); }       \
  void __tsan_volatile_read##size(void* at) { check(at, size, READ, true, CALLER); } \
  void __tsan_volatile_write##size(void* at) { check(at, size, WRITE, true, CALLER); }

extern "C" {
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
void __tsan_read_range(void* at, long size) { check(at, size, READ, false, CALLER); }
void __tsan_write_range(void* at, long size) { check(at, size, WRITE, false, CALLER); }
void __tsan_init() {}

void __ubsan_handle_out_of_bounds() { fail(CALLER, "out-of-bounds array index"); }
void __ubsan_handle_type_mismatch_v1() { fail(CALLER, "misaligned access"); }
void __ubsan_handle_add_overflow() { fail(CALLER, "signed overflow"); }
void __ubsan_handle_sub_overflow() { fail(CALLER, "signed overflow"); }
void __ubsan_handle_mul_overflow() { fail(CALLER, "signed overflow"); }
void __ubsan_handle_negate_overflow() { fail(CALLER, "signed overflow"); }
void __ubsan_handle_divrem_overflow() { fail(CALLER, "division by zero, or overflow in division"); }
void __ubsan_handle_shift_out_of_bounds() { fail(CALLER, "shift by more than the width"); }
void __ubsan_handle_float_cast_overflow() { fail(CALLER, "float too large for its integer"); }
}

}  // namespace sim
