/* An exact search for offsets that fit a capacity. docs/memory.md explains the method. */
#pragma once
#include <stdint.h>

/* A section is a set of buffers that all conflict, and two buffers conflict only if they share
 * one. Buffer b is in the sections from runs[2k] up to runs[2k + 1], for each k from first_run[b]
 * up to first_run[b + 1]. A lifetime is one run. */
struct problem {
    int64_t buffers, sections, orders;
    const int64_t *size, *alignment, *first_run, *runs;
    const int64_t *twin;     /* Equal for buffers that are interchangeable. */
    const int64_t *priority; /* For each order, the place of each buffer in it. */
};

enum outcome { FOUND, IMPOSSIBLE, STOPPED, NO_MEMORY };

/* Fill `offsets`, spending from `steps`. Gives up if `is_interrupted` ever says so. */
enum outcome search(const struct problem *, int64_t capacity, int64_t *steps, int64_t *offsets,
                    int (*is_interrupted)(void));
