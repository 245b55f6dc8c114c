// What a kernel's library, the scheduler and the checker know of each other.
#pragma once

struct uint3 {
  unsigned x, y, z;
};

// One thread runs at a time, so CUDA's built-in variables are plain globals.
extern uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace sim {

using Word = unsigned long long;  // holds any argument, and any value that lanes exchange

// A kernel, as its library exports it.
struct Kernel {
  void (*call)(const Word* arguments);
  int max_threads;
  char* library_begin;              // its code and constants, which end where the next begins
  char *shared_begin, *shared_end;  // the library's __shared__ variables
};

// What has happened to a byte. The last two let benchmarks count the memory that a kernel touches.
enum Flag : char { WRITTEN = 1, LOADED = 2, STORED = 4 };

// One array argument, with flags for each byte.
struct Region {
  char* begin;
  long size;
  char* flags;
  long is_const;
  long* accessed;  // a count of bytes, repeats included; may be null
};

// Mirrors `_Request` in execution.py.
struct Request {
  const Kernel* kernel;
  const Word* arguments;
  const Region* regions;
  long region_count, dynamic_bytes, checking;
  uint3 grid, block;
};

// The scheduler.
enum Collective { SHUFFLE, BALLOT, MATCH, SYNC };
extern int rank;  // of the running thread in its block
extern char dynamic_shared[];
Word warp_collective(Collective kind, unsigned mask, Word value, int source_lane = 0);
int barrier(int line, bool vote);  // returns how many threads voted yes
bool on_thread_stack(const void* address);
[[noreturn]] void fail(void* code, const char* format, ...);

// The checker.
void begin_launch(const Request& request);
void begin_block();
void pass_barrier();
void pass_warp_barrier(int warp, unsigned lanes);
void check_atomic(void* address, long size, void* code);
void end_launch();

}  // namespace sim
