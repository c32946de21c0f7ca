/* Settings, the tally, and the log of sites. */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

enum { TALLIES = 1024, SITE_FRAMES = 6, DESCRIBED_FRAMES = 24 };

struct settings settings;
static struct tally unshared_tally;
struct tally *tally = &unshared_tally;

static struct tally *shared_tallies;
char folder[PATH_MAX];
uint64_t process_ordinal;

static uint64_t setting(const char *name) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : 0;
}

int open_in_folder(const char *name, int flags) {
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return folder[0] ? open(path, flags | O_CLOEXEC) : -1;
}

/* The first tally counts the processes, and each process takes one of the others. */
static void claim_tally(void) {
    process_ordinal = __atomic_fetch_add(&shared_tallies->processes, 1, __ATOMIC_RELAXED);
    tally = &shared_tallies[1 + process_ordinal % (TALLIES - 1)];
}

static void share_tally(void) {
    int file = open_in_folder("tally", O_RDWR);
    if (file < 0)
        return;
    size_t size = TALLIES * sizeof(struct tally);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (memory != MAP_FAILED) {
        shared_tallies = memory;
        claim_tally();
        pthread_atfork(NULL, NULL, claim_tally);
    }
}

bool start(void) {
    static bool started;
    if (started || !environ)
        return started;
    started = true;
    int saved_errno = errno;
    settings = (struct settings){
        .heap = setting("SAMEBYTES_HEAP"),
        .uninitialised = setting("SAMEBYTES_UNINITIALISED"),
        .sort_ties = setting("SAMEBYTES_SORT_TIES"),
        .hash_seed = setting("SAMEBYTES_HASH_SEED"),
        .directory_order = setting("SAMEBYTES_DIRECTORY_ORDER"),
        .randomness = setting("SAMEBYTES_RANDOMNESS"),
        .path = setting("SAMEBYTES_PATH"),
        .time = setting("SAMEBYTES_TIME"),
        .clock_speed = setting("SAMEBYTES_CLOCK_SPEED"),
        .threads = setting("SAMEBYTES_THREADS"),
        .processors = setting("SAMEBYTES_PROCESSORS"),
        .host = setting("SAMEBYTES_HOST"),
        .user = setting("SAMEBYTES_USER"),
        .timestamps = setting("SAMEBYTES_TIMESTAMPS"),
        .own_allocator = setting("SAMEBYTES_OWN_ALLOCATOR"),
        .frozen_clocks = setting("SAMEBYTES_FROZEN_CLOCKS"),
        .fixed_randomness = setting("SAMEBYTES_FIXED_RANDOMNESS"),
        .began = setting("SAMEBYTES_BEGAN"),
        .by_site = setting("SAMEBYTES_BY_SITE"),
        .first_site = setting("SAMEBYTES_FIRST_SITE"),
        .last_site = setting("SAMEBYTES_LAST_SITE"),
        .described_site = setting("SAMEBYTES_DESCRIBED_SITE"),
    };
    const char *path = getenv("SAMEBYTES_FOLDER");
    snprintf(folder, sizeof folder, "%s", path ? path : "");
    share_tally();
    __atomic_add_fetch(&tally->loads, 1, __ATOMIC_RELAXED);
    tally->address_trace += mix((uintptr_t)environ, 0); /* Where the stack is. */
    if (getenv("SAMEBYTES_VARIABLES"))
        follow_launches(getenv("SAMEBYTES_VARIABLES"));
    start_operators(start_heap());
    errno = saved_errno;
    return true;
}

__attribute__((constructor)) static void start_before_main(void) { start(); }

static void log_line(const char *line) {
    int file = open_in_folder("sites", O_WRONLY | O_APPEND);
    if (file >= 0) {
        (void)!write(file, line, strlen(line));
        close(file);
    }
}

/* The linker's bounds of this library's code. */
__attribute__((visibility("hidden"))) extern const char __ehdr_start[], _etext[];

struct stack {
    uintptr_t frames[DESCRIBED_FRAMES];
    size_t count, wanted;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument) {
    struct stack *stack = argument;
    uintptr_t address = _Unwind_GetIP(context);
    if (address && (address < (uintptr_t)__ehdr_start || address >= (uintptr_t)_etext))
        stack->frames[stack->count++] = address - 1; /* Inside the call, not after it. */
    return stack->count < stack->wanted ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* One line a frame: site, "frame", binary, address within it, and the exported symbol if any. */
static void log_stack(uint32_t site) {
    struct stack stack = {.wanted = DESCRIBED_FRAMES};
    _Unwind_Backtrace(add_frame, &stack);
    char program[PATH_MAX] = "", line[2 * PATH_MAX];
    (void)!readlink("/proc/self/exe", program, sizeof program - 1);
    for (size_t index = 0; index < stack.count; index++) {
        Dl_info info;
        struct link_map *map;
        if (!dladdr1((void *)stack.frames[index], &info, (void **)&map, RTLD_DL_LINKMAP))
            continue;
        snprintf(line, sizeof line, "%u\tframe\t%.2000s\t%#lx\t%.4000s\n", site,
                 map->l_name[0] ? map->l_name : program, stack.frames[index] - map->l_addr,
                 info.dli_sname ? info.dli_sname : "");
        log_line(line);
    }
}

bool visit_site(uint32_t site) {
    int saved_errno = errno;
    char line[16];
    snprintf(line, sizeof line, "%u\n", site);
    log_line(line);
    if (site == settings.described_site)
        log_stack(site);
    errno = saved_errno;
    return settings.first_site <= site && site <= settings.last_site;
}

/* Sites are odd, which leaves 0 to mean none. Addresses are the same in every run, because
 * address randomisation is off. Several frames see through `operator new` and its like. */
uint32_t site_of_callers(uint64_t salt) {
    struct stack stack = {.wanted = SITE_FRAMES};
    _Unwind_Backtrace(add_frame, &stack);
    for (size_t index = 0; index < stack.count; index++)
        salt = mix(salt, stack.frames[index]);
    return (uint32_t)salt | 1;
}

uint32_t site_of_ordinal(uint64_t ordinal) {
    for (const char *letter = program_invocation_short_name; *letter; letter++)
        ordinal = mix(ordinal, (uint64_t)*letter);
    return (uint32_t)ordinal | 1;
}
#endif
