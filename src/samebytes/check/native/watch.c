/* Logging each access to the objects that one function allocates. See locate/guilty_loop.py.
 *
 * Each such object has pages of its own, at an address that a seed chooses, and they allow no
 * access. On a fault we log it, open the page, and have the processor trap after that one
 * instruction, to close the page again.
 */
#include "shim.h"
#if defined(SHIM_SUPPORTED) && defined(__x86_64__)
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
    PAGE = 4096,
    LARGEST = 1 << 16,
    SLOT = 2 * LARGEST, /* An object starts anywhere in the first half, so its hash varies. */
    OBJECTS = 1 << 15,
    ZONES = 16, /* Each has a slot for every object, so their order varies. */
    MOST_VISITS = 1 << 19,
    MOST_STEPS = 1 << 18,
    MOST_OPEN = 4, /* Pages that one instruction touches. */
    TRAP_FLAG = 0x100,
};

/* As runs/shim.py reads it. The instruction and the stack pointer stand for a call stack. */
struct visit {
    uint64_t instruction, stack;
    uint32_t object;
    uint16_t offset, is_write;
};

static struct log {
    uint64_t count;
    struct visit visits[MOST_VISITS];
} *visits;

static char *region;
static uint32_t objects, sizes[OBJECTS];
static bool has_given_up;
static THREAD_LOCAL char *open_pages[MOST_OPEN];
static THREAD_LOCAL uint32_t steps_left;
static THREAD_LOCAL uintptr_t highest_stack;

static char *address_of(uint32_t object) {
    uint32_t seed = object < settings.moved_objects ? settings.heap : HELD;
    uint64_t key = mix(object == settings.moved_objects ? settings.last_seed : seed, object);
    return region + ((key >> 32) % ZONES * OBJECTS + object) * SLOT + key % LARGEST / 16 * 16;
}

static uint32_t object_at(const void *address) {
    return (size_t)((const char *)address - region) / SLOT % OBJECTS;
}

bool is_watched(const void *block) {
    return region && (size_t)((const char *)block - region) < (size_t)ZONES * OBJECTS * SLOT;
}

size_t watched_size(const void *block) { return sizes[object_at(block)]; }

/* It is all zeros, and is never freed. */
void *allocate_watched(size_t size, size_t alignment) {
    static THREAD_LOCAL bool busy; /* The unwinder may allocate. */
    if (!region || busy || size > LARGEST || alignment > 16 || objects >= OBJECTS)
        return NULL;
    busy = true;
    bool is_wanted = family_of_callers() == settings.watched_family;
    busy = false;
    uint32_t object = is_wanted ? __atomic_fetch_add(&objects, 1, __ATOMIC_RELAXED) : OBJECTS;
    if (object >= OBJECTS)
        return NULL;
    sizes[object] = (uint32_t)size;
    return address_of(object);
}

/* From one visit to the next of the same instruction, a loop makes one trip. Its function is the
 * innermost that does not return meanwhile, so we follow the stack pointer step by step. */
static void log_visit(char *address, greg_t *registers) {
    uint64_t number = __atomic_fetch_add(&visits->count, 1, __ATOMIC_RELAXED);
    if (number >= MOST_VISITS) {
        has_given_up = true;
        mprotect(region, (size_t)ZONES * OBJECTS * SLOT, PROT_READ | PROT_WRITE);
        return;
    }
    uint32_t object = object_at(address);
    visits->visits[number] = (struct visit){registers[REG_RIP], registers[REG_RSP], object,
                                            address - address_of(object), registers[REG_ERR] >> 1 & 1};
    if (number + 1 == settings.first_visit) {
        steps_left = MOST_STEPS;
        highest_stack = registers[REG_RSP];
    }
    if (number + 1 == settings.last_visit) {
        steps_left = 0;
        log_stack_above(settings.watched_family, highest_stack);
    }
}

static void on_fault(int number, siginfo_t *information, void *context) {
    if (!is_watched(information->si_addr)) { /* The command's own crash. */
        NEXT(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        return;
    }
    int saved_errno = errno;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    char *page = (char *)((uintptr_t)information->si_addr / PAGE * PAGE);
    log_visit(information->si_addr, registers);
    mprotect(page, PAGE, PROT_READ | PROT_WRITE);
    for (size_t index = 0; index < MOST_OPEN && page; index++) {
        if (!open_pages[index])
            open_pages[index] = page, page = NULL;
    }
    registers[REG_EFL] |= TRAP_FLAG;
    errno = saved_errno;
}

static void on_step(int number, siginfo_t *information, void *context) {
    int saved_errno = errno;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    for (size_t index = 0; index < MOST_OPEN && open_pages[index]; index++) {
        if (!has_given_up)
            mprotect(open_pages[index], PAGE, PROT_NONE);
        open_pages[index] = NULL;
    }
    if (steps_left && (uintptr_t)registers[REG_RSP] > highest_stack)
        highest_stack = registers[REG_RSP];
    if (!steps_left || !--steps_left)
        registers[REG_EFL] &= ~TRAP_FLAG;
    errno = saved_errno;
}

void start_watching(void) {
    if (!settings.watched_family || !(visits = map_in_folder("visits", sizeof *visits)))
        return;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *fixed_place = (void *)((uintptr_t)3 << 43);
    char *reserved = mmap(fixed_place, (size_t)ZONES * OBJECTS * SLOT, PROT_NONE, flags, -1, 0);
    if (reserved == MAP_FAILED)
        return;
    struct sigaction fault = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    struct sigaction step = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};
    NEXT(sigaction)(SIGSEGV, &fault, NULL);
    NEXT(sigaction)(SIGTRAP, &step, NULL);
    region = reserved;
}

/* A compiler's crash handler would take our signals. */
static bool is_ours(int number) { return region && (number == SIGSEGV || number == SIGTRAP); }

EXPORT int sigaction(int number, const struct sigaction *new, struct sigaction *old) {
    return NEXT(sigaction)(number, is_ours(number) ? NULL : new, old);
}

EXPORT sighandler_t signal(int number, sighandler_t handler) {
    return is_ours(number) ? SIG_DFL : NEXT(signal)(number, handler);
}
#elif defined(SHIM_SUPPORTED)
void start_watching(void) {}
bool is_watched(const void *block) { return false; }
size_t watched_size(const void *block) { return 0; }
void *allocate_watched(size_t size, size_t alignment) { return NULL; }
#endif
