/* Settings, and the tally. */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { TALLIES = 1024 };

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

void *map_in_folder(const char *name, size_t size) {
    int file = open_in_folder(name, O_RDWR);
    if (file < 0)
        return NULL;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return memory == MAP_FAILED ? NULL : memory;
}

static void share_tally(void) {
    if ((shared_tallies = map_in_folder("tally", TALLIES * sizeof(struct tally)))) {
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
        .address_reuse = setting("SAMEBYTES_ADDRESS_REUSE"),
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
        .watched_family = setting("SAMEBYTES_WATCHED_FAMILY"),
        .moved_objects = setting("SAMEBYTES_MOVED_OBJECTS"),
        .last_seed = setting("SAMEBYTES_LAST_SEED"),
        .first_visit = setting("SAMEBYTES_FIRST_VISIT"),
        .last_visit = setting("SAMEBYTES_LAST_VISIT"),
        .logs_visits = setting("SAMEBYTES_LOGS_VISITS"),
        .watches_followers = setting("SAMEBYTES_WATCHES_FOLLOWERS"),
        .dates_blocks = setting("SAMEBYTES_DATES_BLOCKS"),
    };
    const char *path = getenv("SAMEBYTES_FOLDER");
    snprintf(folder, sizeof folder, "%s", path ? path : "");
    share_tally();
    __atomic_add_fetch(&tally->loads, 1, __ATOMIC_RELAXED);
    tally->address_trace += mix((uintptr_t)environ, 0); /* Where the stack is. */
    if (getenv("SAMEBYTES_VARIABLES"))
        follow_launches(getenv("SAMEBYTES_VARIABLES"));
    start_sites();
    start_watching();
    start_operators(start_heap());
    errno = saved_errno;
    return true;
}

__attribute__((constructor)) static void start_before_main(void) { start(); }
#endif
