// Runs one block of an AMD kernel on the CPU, a thread at a time, and logs what each touches.
#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

namespace {

constexpr int kLanes = 64, kStack = 1 << 17, kUnit = 2;
enum State { kRunning, kAtExchange, kAtBarrier, kDone };
enum Kind { kRead, kWrite, kAtomic };

// Of one unit of memory. `barriers` and `exchanges` count those that its thread has passed.
struct Entry {
  int64_t address, thread, kind, value, barriers, exchanges, number;
};

struct Thread {
  ucontext_t context;
  State state;
  int64_t barriers, exchanges, entries;
  int32_t offered, shown;
};

struct Run {
  void (*kernel)(int32_t, int32_t);
  int32_t n, stride, program, threads;
  char* memory;  // Each tensor has 2^40 addresses, which wrap around in `window` bytes of it.
  int64_t window;
  const int64_t* poisoned;  // Sorted. Each names an entry, whose read gives another value.
  int64_t poisoned_count;
  Entry* log;
  int64_t room, logged;
};

Run* run;
std::vector<Thread> threads;
ucontext_t scheduler;
int current;

void wait(State state) {
  threads[current].state = state;
  swapcontext(&threads[current].context, &scheduler);
}

void start() {
  run->kernel(run->n, run->stride);
  wait(kDone);
}

char* place(int64_t address) {
  return run->memory + (address >> 40 & 3) * run->window + (address & (run->window - 1));
}

// Whether to spoil what it reads.
bool note(int64_t address, Kind kind, uint16_t value) {
  Thread& thread = threads[current];
  if (run->logged == run->room) wait(kDone);
  int64_t number = int64_t(current) << 32 | thread.entries++;
  run->log[run->logged++] = {address, current, kind, value, thread.barriers, thread.exchanges, number};
  return std::binary_search(run->poisoned, run->poisoned + run->poisoned_count, number);
}

bool release(State state, int first, int end) {
  bool any = false;
  for (int i = first; i < end; ++i) {
    Thread& thread = threads[i];
    if (thread.state != state) continue;
    thread.state = kRunning;
    thread.shown = thread.offered;
    any = true;
  }
  return any;
}

int32_t exchange(int32_t value, int lane) {
  threads[current].offered = value;
  wait(kAtExchange);
  ++threads[current].exchanges;
  return threads[current - current % kLanes + lane % kLanes].shown;
}

// The lane that a DPP control reads, or -1. See "DPP_CTRL" in AMD's manual of the CDNA3 ISA.
int source_of(int lane, int control) {
  int row = lane & ~15, column = lane & 15, by = control & 15;
  if (control < 0x100) return (lane & ~3) | (control >> 2 * (lane & 3) & 3);
  if (control < 0x110) return column + by < 16 ? lane + by : -1;
  if (control < 0x120) return column >= by ? lane - by : -1;
  if (control < 0x130) return row | ((column - by) & 15);
  if (control == 0x140) return lane ^ 15;
  if (control == 0x141) return lane ^ 7;
  if (control == 0x142) return row - 1;
  if (control == 0x143) return lane >= 32 ? 31 : -1;
  __builtin_trap();
}

}  // namespace

extern "C" {

alignas(64) char global_smem[1 << 16];

int32_t thread_number() { return current; }
int32_t program_number() { return run->program; }

void barrier() {
  wait(kAtBarrier);
  ++threads[current].barriers;
}

int32_t from_lane(int32_t value, int32_t lane) { return exchange(value, lane & 63); }
int32_t from_byte(int32_t byte, int32_t value) { return exchange(value, byte >> 2 & 63); }

int32_t swizzled(int32_t value, int32_t pattern) {
  int lane = current % kLanes;
  if (pattern & 0x8000) return exchange(value, source_of(lane, pattern & 0xff));
  int within = ((lane & pattern & 31) | (pattern >> 5 & 31)) ^ (pattern >> 10 & 31);
  return exchange(value, (lane & 32) | within);
}

int32_t from_neighbour(int32_t old, int32_t value, int32_t control, int32_t rows, int32_t banks, int32_t zeroes) {
  int lane = current % kLanes, source = source_of(lane, control);
  int32_t got = exchange(value, std::max(source, 0));
  if (!(rows >> (lane >> 4) & 1) || !(banks >> (lane >> 2 & 3) & 1)) return old;
  return source >= 0 ? got : zeroes ? 0 : old;
}

// A null address is one that a buffer instruction has found out of range.
void read_global(int64_t address, int32_t size, uint16_t* into) {
  memset(into, 0, size);
  for (int at = 0; address && at < size; at += kUnit, ++into) {
    memcpy(into, place(address + at), kUnit);
    if (note(address + at, kRead, *into)) *into ^= 0x0135;
  }
}

void write_global(int64_t address, int32_t size, const uint16_t* from) {
  for (int at = 0; address && at < size; at += kUnit, ++from) {
    note(address + at, kWrite, *from);
    memcpy(place(address + at), from, kUnit);
  }
}

float add_global(int64_t address, float value) {
  if (!address) return 0;
  uint16_t halves[2];
  memcpy(halves, &value, 4);
  note(address, kAtomic, halves[0]), note(address + kUnit, kAtomic, halves[1]);
  float* sum = reinterpret_cast<float*>(place(address));
  float old = *sum;
  *sum += value;
  return old;
}

void run_block(Run* given) {
  run = given;
  static std::vector<char> stacks(1024 * size_t(kStack));
  threads.assign(run->threads, {});
  for (int i = 0; i < run->threads; ++i) {
    getcontext(&threads[i].context);
    threads[i].context.uc_stack = {&stacks[i * size_t(kStack)], 0, kStack};
    makecontext(&threads[i].context, start, 0);
  }
  do {
    for (int first = 0; first < run->threads; first += kLanes) do {
        for (current = first; current < first + kLanes; ++current)
          if (threads[current].state == kRunning) swapcontext(&scheduler, &threads[current].context);
      } while (release(kAtExchange, first, first + kLanes));
  } while (release(kAtBarrier, 0, run->threads));
}
}
