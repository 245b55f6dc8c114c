// Runs a grid, one block after another. Each thread of the block is a fiber with its own stack.
// It runs until it ends or must wait for its peers, and then hands the processor to the next.
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#include "runtime.h"

uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace sim {

int rank;
alignas(256) char dynamic_shared[48 << 10];

namespace {

constexpr int MAX_THREADS = 1024;
constexpr int STACK_BYTES = (64 << 10) + 192;  // not a power of two, which would thrash the cache
constexpr int GARBAGE = 0xCD;

struct Thread {
  jmp_buf start, pause;
  bool started;
  uint3 index;
  Collective kind;  // this and the rest: the warp collective that it waits at
  unsigned mask;
  int source_lane;
  Word value, result;
};

struct Warp {
  unsigned alive, waiting;  // sets of lanes
};

struct ThreadList {
  int ranks[MAX_THREADS], size;
  void push(int rank) { ranks[size++] = rank; }
  int pop() { return ranks[--size]; }
};

alignas(64) char stacks[MAX_THREADS][STACK_BYTES];
Thread threads[MAX_THREADS];
Warp warps[MAX_THREADS / 32];
ThreadList ready, at_barrier;
int fiber_count, alive_count, barrier_line, votes, last_votes;
const Request* request;
jmp_buf host;  // longjmp here with a Reason
enum Reason { DONE = 1, FAILED };
char failure[400];
void* failed_code;

[[noreturn]] void run_next() {
  if (!ready.size) {
    if (!alive_count) _longjmp(host, DONE);
    if (at_barrier.size < alive_count) fail(nullptr, "a warp waits for lanes that never arrive");
    while (at_barrier.size) ready.push(at_barrier.pop());
    last_votes = votes, votes = 0;
    pass_barrier();
  }
  Thread& next = threads[rank = ready.pop()];
  threadIdx = next.index;
  _longjmp(next.started ? next.pause : next.start, 1);
}

void suspend() {
  if (!_setjmp(threads[rank].pause)) run_next();
}

#define FOR_EACH_LANE(lane, set) \
  for (unsigned left = set, lane; left && (lane = __builtin_ctz(left), true); left &= left - 1)

// If every living lane of `mask` has arrived, give each its result and wake it.
void try_to_release(int warp, unsigned mask) {
  unsigned members = mask & warps[warp].alive, ballot = 0;
  if (members & ~warps[warp].waiting) return;
  Thread* lanes = threads + 32 * warp;
  Collective kind = lanes[__builtin_ctz(members)].kind;
  FOR_EACH_LANE(lane, members) {
    if (lanes[lane].mask != mask || lanes[lane].kind != kind) return;
    ballot |= (lanes[lane].value & 1) << lane;
  }
  FOR_EACH_LANE(lane, members) {
    Thread& thread = lanes[lane];
    thread.result = kind == BALLOT ? ballot : 0;
    if (kind == SHUFFLE) {
      bool present = members >> thread.source_lane & 1;
      thread.result = present ? lanes[thread.source_lane].value : GARBAGE * (~Word(0) / 255);
    } else if (kind == MATCH) {
      FOR_EACH_LANE(peer, members) thread.result |= Word(lanes[peer].value == thread.value) << peer;
    }
    ready.push(32 * warp + lane);
  }
  warps[warp].waiting &= ~members;
  if (kind == SYNC) pass_warp_barrier(warp, members);
}

// The bottom of every fiber's stack. It never returns, so `start` stays valid for good.
void fiber_main() {
  if (!_setjmp(threads[fiber_count].start)) _longjmp(host, DONE);
  threads[rank].started = true;
  request->kernel->call(request->arguments);
  int warp = rank / 32;
  alive_count--;
  warps[warp].alive &= ~(1u << rank % 32);
  FOR_EACH_LANE(lane, warps[warp].waiting) {
    if (warps[warp].waiting >> lane & 1) try_to_release(warp, threads[32 * warp + lane].mask);
  }
  run_next();
}

// makecontext is the portable way onto a new stack. Later switches use _longjmp, because
// swapcontext makes a system call each time.
void add_fiber() {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks[fiber_count];
  context.uc_stack.ss_size = STACK_BYTES;
  makecontext(&context, fiber_main, 0);
  if (!_setjmp(host)) setcontext(&context);
  fiber_count++;
}

bool run_block(int size, bool backwards) {
  const Kernel& kernel = *request->kernel;
  memset(kernel.shared_begin, GARBAGE, kernel.shared_end - kernel.shared_begin);
  memset(dynamic_shared, GARBAGE, request->dynamic_bytes);
  memset(warps, 0, sizeof warps);
  ready.size = at_barrier.size = votes = 0;
  alive_count = size;
  for (int i = 0; i < size; i++) {
    threads[i].started = false;
    warps[i / 32].alive |= 1u << i % 32;
    ready.push(backwards ? i : size - 1 - i);
  }
  begin_block();
  switch (_setjmp(host)) {
    case 0:
      run_next();
    case DONE:
      return true;
    default:
      return false;
  }
}

uint3 unflatten(long index, uint3 shape) {
  return {unsigned(index % shape.x), unsigned(index / shape.x % shape.y),
          unsigned(index / shape.x / shape.y)};
}

}  // namespace

Word warp_collective(Collective kind, unsigned mask, Word value, int source_lane) {
  unsigned lane_bit = 1u << rank % 32;
  if (!(mask & lane_bit)) fail(__builtin_return_address(0), "a lane is not in its own mask");
  Thread& thread = threads[rank];
  thread.kind = kind, thread.mask = mask, thread.value = value, thread.source_lane = source_lane;
  warps[rank / 32].waiting |= lane_bit;
  try_to_release(rank / 32, mask);
  suspend();
  return thread.result;
}

int barrier(int line, bool vote) {
  if (at_barrier.size && line != barrier_line) {
    fail(nullptr, "threads wait at different barriers, on lines %d and %d", barrier_line, line);
  }
  barrier_line = line;
  votes += vote;
  at_barrier.push(rank);
  suspend();
  return last_votes;
}

bool on_thread_stack(const void* address) {
  return Word(address) - Word(stacks[rank]) < STACK_BYTES;
}

void fail(void* code, const char* format, ...) {
  char cause[300];
  va_list values;
  va_start(values, format);
  vsnprintf(cause, sizeof cause, format, values);
  va_end(values);
  snprintf(failure, sizeof failure, "%s, in thread %d of block (%u, %u, %u)", cause, rank,
           blockIdx.x, blockIdx.y, blockIdx.z);
  failed_code = code;
  _longjmp(host, FAILED);
}

// Returns null, or else what went wrong, with the address of the code that did it in `code`.
extern "C" const char* sim_launch(const Request* launch, void** code) {
  request = launch, gridDim = launch->grid, blockDim = launch->block;
  int size = blockDim.x * blockDim.y * blockDim.z;
  if (size > launch->kernel->max_threads)
    return "a block this large needs __launch_bounds__ to match";
  while (fiber_count < size) add_fiber();
  for (int i = 0; i < size; i++) threads[i].index = unflatten(i, blockDim);
  begin_launch(*launch);
  // CUDA promises no order. Blocks run last to first, and every other one's threads do too.
  bool fine = true;
  for (long block = long(gridDim.x) * gridDim.y * gridDim.z; fine && block--;) {
    blockIdx = unflatten(block, gridDim);
    fine = run_block(size, block % 2);
  }
  end_launch();
  *code = failed_code;
  return fine ? nullptr : failure;
}

}  // namespace sim
