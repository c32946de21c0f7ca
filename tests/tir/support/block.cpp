// Runs one block of a plain CUDA kernel on the CPU. Each thread runs alone from barrier to barrier,
// so a missing barrier shows in one of the two orders. A cp.async spoils its target until its wait.
#include <algorithm>
#include <cstring>
#include <deque>
#include <ucontext.h>
#include <utility>
#include <vector>

#include "block.h"

struct Copy { void *target; const void *source; int bytes; };
struct Thread {
    ucontext_t context;
    bool is_done;
    std::deque<std::vector<Copy>> groups{1};  // The last is not yet committed.
};

constexpr int THREADS = 128, SHARED_BYTES = 1 << 16;
alignas(16) uchar dynamic_shared_memory[SHARED_BYTES];
Index threadIdx;
static Thread *threads;
static char stacks[THREADS][1 << 15];
static ucontext_t scheduler;

// A kernel that is built with a sanitizer's calls, but not its library, says who touches a byte.
static int watched = -1, interval, touches;
static int (*log_of_touches)[3];

static void touch(const void *address, size_t bytes, bool writes) {
    size_t distance = dynamic_shared_memory + watched - (const uchar *)address;
    if (watched >= 0 && distance < bytes && touches < 4096) {
        int *entry = log_of_touches[touches++];
        entry[0] = interval, entry[1] = threadIdx.x, entry[2] = writes;
    }
}

#define HOOKS(size, parameters, bytes)                                                             \
    void __asan_load##size##_noabort parameters { touch(address, bytes, false); }                  \
    void __asan_store##size##_noabort parameters { touch(address, bytes, true); }
extern "C" {
HOOKS(1, (void *address), 1) HOOKS(2, (void *address), 2) HOOKS(4, (void *address), 4)
HOOKS(8, (void *address), 8) HOOKS(16, (void *address), 16)
HOOKS(N, (void *address, long count), count)
int watch(int offset, int (*log)[3]) {
    watched = offset, log_of_touches = log;
    return std::exchange(touches, 0);
}
}

void __syncthreads() { swapcontext(&threads[threadIdx.x].context, &scheduler); }

void begin_copy(void *target, const void *source, int bytes) {
    memset(target, 0xff, bytes);
    touch(target, bytes, true);
    threads[threadIdx.x].groups.back().push_back({target, source, bytes});
}

void tl::cp_async_commit() { threads[threadIdx.x].groups.emplace_back(); }

void await_copies(unsigned left) {
    for (auto &groups = threads[threadIdx.x].groups; groups.size() > left + 1; groups.pop_front())
        for (Copy copy : groups.front()) {
            memcpy(copy.target, copy.source, copy.bytes);
            touch(copy.target, copy.bytes, true);
        }
}

static float *source, *out;
static int count;

extern "C" void run(float *the_source, float *the_out, int the_count, bool backwards) {
    source = the_source, out = the_out, count = the_count;
    memset(dynamic_shared_memory, 0xff, SHARED_BYTES);
    std::vector<Thread> block(THREADS);
    threads = block.data();
    for (Thread &thread : block) {
        getcontext(&thread.context);
        thread.context.uc_stack = {stacks[&thread - threads], 0, sizeof *stacks};
        thread.context.uc_link = &scheduler;
        auto start = [] { launch(source, out, count), threads[threadIdx.x].is_done = true; };
        makecontext(&thread.context, start, 0);
    }
    auto is_running = [](Thread &each) { return !each.is_done; };
    for (interval = 0; std::any_of(block.begin(), block.end(), is_running); interval++)
        for (int turn = 0; turn < THREADS; turn++)
            if (threadIdx.x = backwards ? THREADS - 1 - turn : turn; !threads[threadIdx.x].is_done)
                swapcontext(&scheduler, &threads[threadIdx.x].context);
}
