/* Logging each access to the objects that one function allocates. See locate/guilty_loop.py.
 *
 * Each such object has pages of its own, at an address that a seed chooses, and they allow no
 * access. On a fault we log it, open the page, and have the processor trap after that one
 * instruction, to close the page again.
 *
 * A *follower* is a small object that is allocated just after an access to the moved one, as is the
 * entry of a table whose key was just hashed. On request, those are watched too.
 */
#include "shim.h"
#if defined(SHIM_SUPPORTED) && defined(__x86_64__)
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    LARGEST = 1 << 16,
    SLOT = 2 * LARGEST, /* An object starts anywhere in the first half, so its hash varies. */
    MEMBERS = 1 << 15, /* Of the family. The numbers above are for followers. */
    OBJECTS = 2 * MEMBERS,
    FOLLOWERS = 3, /* Of one access. */
    LARGEST_FOLLOWER = 128,
    MOST_ALIKE = 64, /* Followers from one function. */
    ZONES = 16, /* Each has a slot for every object, so their order varies. */
    MOST_VISITS = 1 << 19,
    MOST_FRAMES = 24,
    MOST_OPEN = 4, /* Pages that one instruction touches. */
    TRAP_FLAG = 0x100,
};

/* As runs/shim.py reads it. The instruction and the stack pointer stand for a call stack. */
struct visit {
    uint64_t instruction, stack;
    uint32_t object;
    uint16_t offset;
    uint8_t is_write, follows_output;
};

static struct log {
    uint64_t count;
    struct visit visits[MOST_VISITS];
} *visits;

static char *region;
static uint32_t sizes[OBJECTS];
static bool has_stopped_logging;
static THREAD_LOCAL char *open_pages[MOST_OPEN];
static THREAD_LOCAL uint32_t followers_left;

/* From one visit to the next of the same instruction, a loop makes one trip. Its function is the
 * innermost that does not return meanwhile. So the innermost that has not returned yet is made to
 * return to `tripwire`, where it faults. */
static char tripwire[16];
static THREAD_LOCAL struct {
    uintptr_t *slots[MOST_FRAMES]; /* Where the return addresses were when the trip began. */
    uintptr_t displaced, highest_stack;
    size_t count, returned;
} trip;

static void stop_logging(void) {
    has_stopped_logging = true;
    mprotect(region, (size_t)ZONES * OBJECTS * SLOT, PROT_READ | PROT_WRITE);
}

/* Puts the tripwire in place, or takes it away. */
static void swap_tripwire(void) {
    if (trip.returned < trip.count) {
        uintptr_t *slot = trip.slots[trip.returned], held = *slot;
        *slot = trip.displaced;
        trip.displaced = held;
    }
}

static void begin_trip(uintptr_t stack) {
    trip.count = find_return_addresses(stack, trip.slots, MOST_FRAMES);
    trip.highest_stack = stack;
    trip.displaced = (uintptr_t)tripwire;
    swap_tripwire();
}

static void on_return(greg_t *registers) {
    registers[REG_RIP] = trip.displaced;
    trip.highest_stack = registers[REG_RSP];
    trip.displaced = (uintptr_t)tripwire;
    trip.returned++;
    swap_tripwire();
}

static void end_trip(void) {
    swap_tripwire();
    trip.count = 0;
    log_stack_above(settings.watched_family, trip.highest_stack);
    stop_logging();
}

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

static uint32_t number_member(void) {
    static uint64_t members;
    uint64_t object = __atomic_fetch_add(&members, 1, __ATOMIC_RELAXED);
    __atomic_add_fetch(&tally->watched_objects, 1, __ATOMIC_RELAXED);
    return object < MEMBERS ? object : OBJECTS;
}

/* It must have the same number in each run, however many others came before it. */
static uint32_t number_follower(uint32_t family) {
    static uint8_t counts[MEMBERS];
    uint8_t *count = &counts[family / 2 % MEMBERS];
    if (*count >= MOST_ALIKE)
        return OBJECTS;
    uint32_t object = MEMBERS + mix(family, (*count)++) % MEMBERS;
    return sizes[object] ? OBJECTS : object;
}

/* OBJECTS if it is not one to watch. */
static uint32_t number_object(size_t size) {
    uint32_t family = family_of_callers();
    if (family == settings.watched_family)
        return number_member();
    if (!followers_left || !size || size > LARGEST_FOLLOWER)
        return OBJECTS;
    followers_left--;
    return number_follower(family);
}

/* It is all zeros, and is never freed. */
void *allocate_watched(size_t size, size_t alignment) {
    static THREAD_LOCAL bool busy; /* The unwinder may allocate. */
    if (!region || busy || size > LARGEST || alignment > 16)
        return NULL;
    busy = true;
    swap_tripwire(); /* It would stop the unwinder. */
    uint32_t object = number_object(size);
    swap_tripwire();
    busy = false;
    if (object >= OBJECTS)
        return NULL;
    sizes[object] = (uint32_t)size;
    return address_of(object);
}

/* Since it was last asked. The standard streams of a run are files. */
static bool has_printed(void) {
    static off_t printed;
    off_t before = printed;
    printed = lseek(STDOUT_FILENO, 0, SEEK_CUR) + lseek(STDERR_FILENO, 0, SEEK_CUR);
    return printed != before;
}

static void log_visit(char *address, greg_t *registers) {
    uint64_t number = __atomic_fetch_add(&visits->count, 1, __ATOMIC_RELAXED);
    if (number >= MOST_VISITS) {
        stop_logging();
        return;
    }
    uint32_t object = object_at(address);
    visits->visits[number] = (struct visit){
        .instruction = registers[REG_RIP],
        .stack = registers[REG_RSP],
        .object = object,
        .offset = address - address_of(object),
        .is_write = registers[REG_ERR] >> 1 & 1,
        .follows_output = has_printed(),
    };
    if (settings.watches_followers && object == settings.moved_objects)
        followers_left = FOLLOWERS;
    if (number + 1 == settings.first_visit)
        begin_trip(registers[REG_RSP]);
    if (number + 1 == settings.last_visit)
        end_trip();
}

static void on_fault(int number, siginfo_t *information, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (information->si_addr == tripwire) {
        on_return(registers);
        return;
    }
    if (!is_watched(information->si_addr)) { /* The command's own crash. */
        NEXT(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        return;
    }
    int saved_errno = errno;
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
        if (!has_stopped_logging)
            mprotect(open_pages[index], PAGE, PROT_NONE);
        open_pages[index] = NULL;
    }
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
    if (!settings.logs_visits)
        stop_logging();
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
