/* The library that `samebytes check` preloads into a command.
 *
 * Each file wraps one source of difference in glibc. A seed of 0 holds it still. Where it is an
 * order, 1 reverses it and any other seed shuffles it. The command's allocations are the same for
 * every seed, so that a difference in its result is due to that source alone.
 *
 * On another C library every file compiles to nothing, and `check` says what it did not reach.
 */
#pragma once

#define _GNU_SOURCE
#undef _FILE_OFFSET_BITS /* We define both readdir and readdir64, */
#undef _FORTIFY_SOURCE   /* and functions that this would define in the headers. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#if defined(__GLIBC__) && defined(__LP64__)
#define SHIM_SUPPORTED 1
#include <dlfcn.h>

#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* The definition of `name` that ours hides. */
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static void *next;                                                                         \
        if (!next)                                                                                 \
            next = dlsym(RTLD_NEXT, #name);                                                        \
        (__typeof__(&name))next;                                                                   \
    })

/* With 64-bit pointers, `stat64` is `stat`, and so on. */
#define ALSO_AS(other, name) __asm__(".globl " #other "\n.set " #other ", " #name);

enum { HELD = 0, REVERSED = 1 };

/* From the SAMEBYTES_* variables, which shim.py writes. */
struct settings {
    uint32_t heap, address_reuse, uninitialised, sort_ties, hash_seed, directory_order;
    uint32_t randomness, path;
    uint32_t time, clock_speed, threads, processors, host, user, timestamps;
    uint32_t own_allocator, frozen_clocks, fixed_randomness;
    uint64_t began;                          /* When the check did, in milliseconds since 1970. */
    uint32_t by_site, first_site, last_site; /* Perturb only the sites in this range. */
    uint32_t described_site;                 /* Log the call stack of this one. */
    uint32_t watched_family, moved_objects, last_seed, first_visit, last_visit; /* See `Watch`. */
    uint32_t logs_visits, watches_followers;
    uint32_t dates_blocks; /* Whether `samebytes_birth` works. */
};

/* What one process did. It lives in a file that shim.py reads, so it survives a crash. */
struct tally {
    uint64_t processes, threads, allocations, address_trace, sorts_with_ties, listings;
    uint64_t clock_reads, draws, private_allocators, heap_exhausted, launches, loads;
    uint64_t watched_objects;
};

extern struct settings settings;
extern struct tally *tally;
extern char folder[];            /* Where the files that we share with shim.py are. */
extern uint64_t process_ordinal; /* How many processes of the run came before this one. */

/* Read the settings, once. False while the process is too young to have an environment. */
bool start(void);
bool start_heap(void); /* False if our allocator stands aside. */
void start_operators(bool heap_is_ours);

/* Whether the programs that this one starts get our library, and the variables in `names`. */
void follow_launches(const char *names);
void stop_following(void);

int open_in_folder(const char *name, int flags);
void *map_in_folder(const char *name, size_t size); /* NULL if it cannot. */

/* Build tools only compare files' times with each other and with the date, so they see both true. */
bool is_build_tool(void);
struct timespec frozen_date(void);
struct timespec real_deadline(const struct timespec *deadline);

pid_t gettid(void);
pid_t real_id(pid_t id); /* That of this process, for the one that `getpid` gives. */

/* Whether `path` is the link through which the working folder has another name. */
bool is_alias_link(const char *path);

/* Whether the program's calls of the function `name` come to our definition. */
bool reaches_shim(const char *name);

/* Log a site, and say whether it is one to perturb. */
void start_sites(void);
bool visit_site(uint32_t site);
void log_stack_above(uint32_t site, uintptr_t floor);
size_t find_return_addresses(uintptr_t floor, uintptr_t **slots, size_t most); /* Upwards. */
uint32_t family_of_callers(void); /* Like a site, but the same for more callers and any size. */
uint32_t site_of_callers(uint64_t salt);
uint32_t site_of_ordinal(uint64_t ordinal);

/* The objects of one family, each access to which is logged. NULL for any other allocation. */
void start_watching(void);
void *allocate_watched(size_t size, size_t alignment);
bool is_watched(const void *block);
size_t watched_size(const void *block);

void permute(void *items, size_t count, size_t size, uint32_t seed);

static inline uint64_t mix(uint64_t a, uint64_t b) {
    uint64_t x = (a ^ (a >> 31)) * 0x9E3779B97F4A7C15u + b;
    x = (x ^ (x >> 29)) * 0xBF58476D1CE4E5B9u;
    return x ^ (x >> 32);
}

/* The shim's own memory comes from glibc, so that it moves none of the command's objects. */
void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void __libc_free(void *);
#endif
