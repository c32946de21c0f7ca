/* qsort may leave equal elements in any order. */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <string.h>

typedef int (*comparison)(const void *, const void *, void *);

static void swap(char *a, char *b, size_t size) {
    for (size_t index = 0; index < size; index++) {
        char saved = a[index];
        a[index] = b[index];
        b[index] = saved;
    }
}

void permute(void *items, size_t count, size_t size, uint32_t seed) {
    char *bytes = items;
    for (size_t index = 0; seed != HELD && index < (seed == REVERSED ? count / 2 : count); index++) {
        size_t other = seed == REVERSED ? count - 1 - index : mix(seed, index) % (index + 1);
        swap(bytes + index * size, bytes + other * size, size);
    }
}

/* Decide once for each sort that has a tie to break. Its site is its number among those. */
static uint32_t seed_for_next_sort(void) {
    uint64_t ordinal = __atomic_add_fetch(&tally->sorts_with_ties, 1, __ATOMIC_RELAXED);
    if (settings.by_site && settings.sort_ties && !visit_site(site_of_ordinal(ordinal)))
        return HELD;
    return settings.sort_ties;
}

EXPORT void qsort_r(void *items, size_t count, size_t size, comparison compare, void *context) {
    start();
    NEXT(qsort_r)(items, count, size, compare, context);
    bool has_tie = false;
    uint32_t seed = HELD;
    for (size_t first = 0, end; first < count; first = end) {
        char *run = (char *)items + first * size;
        bool is_uniform = true;
        for (end = first + 1; end < count; end++) {
            char *item = (char *)items + end * size;
            if (compare(run, item, context) || compare(item, run, context))
                break;
            is_uniform &= !memcmp(run, item, size);
        }
        if (is_uniform)
            continue;
        if (!has_tie)
            seed = seed_for_next_sort();
        has_tie = true;
        permute(run, end - first, size, seed);
    }
}

static int compare_without_context(const void *a, const void *b, void *compare) {
    return ((__compar_fn_t)compare)(a, b);
}

EXPORT void qsort(void *items, size_t count, size_t size, __compar_fn_t compare) {
    qsort_r(items, count, size, compare_without_context, (void *)compare);
}
#endif
