/* The search builds a layout from the bottom up.
 *
 * If any layout fits, so does one in which every buffer rests on the ground or on another. So
 * each choice is binary: one of the lowest buffers goes down where it is, or it is lifted, and
 * must later rest on a buffer that is not placed yet. All arithmetic is on integers, so every
 * machine takes the same steps.
 */
#include "search.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { MEMO_SLOTS = 1 << 20, STEPS_PER_NODE = 16, ROUNDS_PER_LENGTH = 6 };

/* An unplaced buffer. `support` is where it would rest now, and `low` is the least offset that it
 * can still take, which is higher if it was lifted. */
struct item {
    int64_t low, support, size;
    int32_t buffer, from, to; /* Its sections lie in [from, to). */
};

/* Items that no other unplaced buffer conflicts with, and the sections that they lie in. */
struct group {
    struct item *items, *end;
    int32_t from, to;
};

struct state {
    const struct problem *problem;
    int64_t capacity, steps, *offsets;
    uint8_t *conflicts;
    int64_t *total, *counts; /* For each section. Valid within one node. */
    int64_t *failures;       /* How often each section overflowed, fading with each restart. */
    uint64_t *memo;          /* Hashes of groups that cannot be completed. */
    size_t memo_slots;
    int64_t *priority;
    bool follows_failures;
};

#define FOR_ITEMS(name, group) for (struct item *name = (group).items; name < (group).end; name++)

#define FOR_SECTIONS(section, problem, buffer)                                                     \
    for (int64_t run = (problem)->first_run[buffer]; run < (problem)->first_run[(buffer) + 1];     \
         run++)                                                                                    \
        for (int64_t section = (problem)->runs[2 * run], end = (problem)->runs[2 * run + 1];       \
             section < end; section++)

static int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
static int64_t max(int64_t a, int64_t b) { return a > b ? a : b; }

static uint64_t mix(uint64_t a, uint64_t b) {
    uint64_t x = (a ^ (a >> 31)) * 0x9E3779B97F4A7C15u + b;
    x = (x ^ (x >> 29)) * 0xBF58476D1CE4E5B9u;
    return x ^ (x >> 32);
}

static void clear(int64_t *by_section, struct group group) {
    memset(by_section + group.from, 0, (size_t)(group.to - group.from) * sizeof *by_section);
}

static int64_t aligned(const struct state *state, const struct item *item, int64_t offset) {
    int64_t alignment = state->problem->alignment[item->buffer];
    return alignment == 1 ? offset : (offset + alignment - 1) / alignment * alignment;
}

static const uint8_t *conflicts_of(const struct state *state, const struct item *item) {
    return state->conflicts + item->buffer * state->problem->buffers;
}

/* Raise each lifted item to the lowest top that it could rest on. Fails if one would fit whole
 * below all its conflicts, since putting it there was tried, and is never worse. */
static bool raise_lifted(struct state *state, struct group group) {
    for (bool changed = true; changed && state->steps > 0;) {
        changed = false;
        FOR_ITEMS(item, group) {
            if (item->low == item->support)
                continue;
            const uint8_t *conflicts = conflicts_of(state, item);
            int64_t lowest = INT64_MAX, lowest_top = INT64_MAX;
            FOR_ITEMS(other, group) if (conflicts[other->buffer]) {
                lowest = min(lowest, other->low);
                lowest_top = min(lowest_top, other->low + other->size);
            }
            state->steps -= 1 + (group.end - group.items) / 8;
            if (lowest >= item->support + item->size || lowest_top + item->size > state->capacity)
                return false;
            if (lowest_top > item->low)
                item->low = aligned(state, item, lowest_top), changed = true;
        }
    }
    return true;
}

/* By insertion, because a node inherits its parent's order. */
static void sort_by_low(struct group group) {
    FOR_ITEMS(next, group) {
        struct item item = *next, *place = next;
        for (; place > group.items && place[-1].low > item.low; place--)
            *place = place[-1];
        *place = item;
    }
}

/* In each section and for every height, what must lie above that height has to fit there. */
static bool sections_fit(struct state *state, struct group group) {
    int64_t *total = state->total;
    clear(total, group);
    for (const struct item *item = group.end; item-- > group.items;) {
        int64_t size = item->size, room = state->capacity - item->low, signs = 0;
        FOR_SECTIONS(section, state->problem, item->buffer) signs |= room - (total[section] += size);
        if (signs < 0) {
            FOR_SECTIONS(section, state->problem, item->buffer)
                state->failures[section] += total[section] > room;
            return false;
        }
    }
    return true;
}

/* Of the sections that a candidate lies in: the fullest, or that with the fewest ways to go on
 * for each time that it overflowed. */
static int64_t hardest_section(struct state *state, struct group group, int64_t level) {
    int64_t best = -1, best_ways = 0;
    for (int64_t section = group.from; section < group.to; section++) {
        if (!state->counts[section])
            continue;
        int64_t ways = state->counts[section] + (level + state->total[section] < state->capacity);
        if (best < 0 || (state->follows_failures ? ways * (1 + state->failures[best]) <
                                                       best_ways * (1 + state->failures[section])
                                                 : state->total[section] > state->total[best]))
            best = section, best_ways = ways;
    }
    return best;
}

static bool lies_in(const struct problem *problem, int64_t buffer, int64_t section) {
    for (int64_t run = problem->first_run[buffer]; run < problem->first_run[buffer + 1]; run++)
        if (problem->runs[2 * run] <= section && section < problem->runs[2 * run + 1])
            return true;
    return false;
}

/* The candidates are the lowest items. None of those is lifted, once `raise_lifted` is done. */
static struct item *choose(struct state *state, struct group group) {
    struct group candidates = group;
    int64_t level = group.items->low;
    for (candidates.end = group.items; candidates.end < group.end && candidates.end->low == level;)
        candidates.end++;
    clear(state->counts, group);
    FOR_ITEMS(item, candidates)
        FOR_SECTIONS(section, state->problem, item->buffer) state->counts[section]++;
    int64_t section = hardest_section(state, group, level);
    struct item *chosen = NULL;
    FOR_ITEMS(item, candidates)
        if (lies_in(state->problem, item->buffer, section) &&
            (!chosen || state->priority[item->buffer] < state->priority[chosen->buffer]))
            chosen = item;
    return chosen;
}

static enum outcome complete(struct state *state, struct item *items, struct item *end);

static enum outcome place(struct state *state, struct group group, const struct item *item) {
    struct item *rest = malloc((size_t)(group.end - group.items) * sizeof *rest), *next = rest;
    if (!rest)
        return NO_MEMORY;
    const uint8_t *conflicts = conflicts_of(state, item);
    int64_t top = item->low + item->size;
    state->offsets[item->buffer] = item->low;
    FOR_ITEMS(other, group) {
        if (other == item)
            continue;
        *next = *other;
        if (conflicts[other->buffer] && top > other->support) {
            next->support = aligned(state, other, top);
            next->low = max(next->low, next->support);
        }
        next++;
    }
    enum outcome outcome = complete(state, rest, next);
    free(rest);
    return outcome;
}

static enum outcome branch(struct state *state, struct group group) {
    const int64_t *twin = state->problem->twin;
    for (;;) {
        if (!raise_lifted(state, group))
            return IMPOSSIBLE;
        if ((state->steps -= STEPS_PER_NODE + (group.end - group.items)) <= 0)
            return STOPPED;
        sort_by_low(group);
        if (!sections_fit(state, group))
            return IMPOSSIBLE;
        const struct item *chosen = choose(state, group);
        enum outcome outcome = place(state, group, chosen);
        if (outcome != IMPOSSIBLE)
            return outcome;
        int64_t level = chosen->low;
        FOR_ITEMS(item, group) /* Its twins would fail there too. */
            if (twin[item->buffer] == twin[chosen->buffer] && item->low == level)
                item->low = aligned(state, item, level + 1);
    }
}

/* A section that no item reaches from the left, or 0. */
static int32_t find_gap(struct state *state, struct group group) {
    int64_t *change = state->counts, crossing = 0;
    clear(change, group);
    FOR_ITEMS(item, group) change[item->from]++, change[item->to - 1]--;
    for (int32_t section = group.from; section < group.to - 1; section++)
        if (!(crossing += change[section]))
            return section + 1;
    return 0;
}

/* The smaller side goes first, because it fails sooner. */
static enum outcome complete_sides(struct state *state, struct group group, int32_t gap) {
    ptrdiff_t count = group.end - group.items, left = 0;
    struct item *sides = malloc((size_t)count * sizeof *sides);
    if (!sides)
        return NO_MEMORY;
    FOR_ITEMS(item, group) left += item->to <= gap;
    struct item *middle = sides + min(left, count - left), *smaller = sides, *larger = middle;
    FOR_ITEMS(item, group) *((item->to <= gap) == (2 * left <= count) ? smaller++ : larger++) = *item;
    enum outcome outcome = complete(state, sides, middle);
    if (outcome == FOUND)
        outcome = complete(state, middle, larger);
    free(sides);
    return outcome;
}

static enum outcome complete(struct state *state, struct item *items, struct item *end) {
    if (items == end)
        return FOUND;
    struct group group = {items, end, items->from, items->to};
    uint64_t hash = 1;
    FOR_ITEMS(item, group) {
        group.from = (int32_t)min(group.from, item->from);
        group.to = (int32_t)max(group.to, item->to);
        uint64_t twin = mix((uint64_t)state->problem->twin[item->buffer] + 1, 0);
        hash += mix(mix(twin, (uint64_t)item->low), (uint64_t)item->support);
    }
    uint64_t *remembered = &state->memo[hash & (state->memo_slots - 1)];
    if (*remembered == hash)
        return IMPOSSIBLE;
    int32_t gap = find_gap(state, group);
    enum outcome outcome = gap ? complete_sides(state, group, gap) : branch(state, group);
    if (outcome == IMPOSSIBLE)
        *remembered = hash;
    return outcome;
}

static void find_conflicts(struct state *state) {
    const struct problem *problem = state->problem;
    int64_t count = problem->buffers, *before = state->counts; /* Sections of `a` below each. */
    for (int64_t a = 0; a < count; a++) {
        memset(before, 0, (size_t)(problem->sections + 1) * sizeof *before);
        FOR_SECTIONS(section, problem, a) before[section + 1] = 1;
        for (int64_t section = 0; section < problem->sections; section++)
            before[section + 1] += before[section];
        for (int64_t b = 0; b < a; b++)
            for (int64_t run = problem->first_run[b]; run < problem->first_run[b + 1]; run++)
                if (before[problem->runs[2 * run + 1]] > before[problem->runs[2 * run]])
                    state->conflicts[a * count + b] = state->conflicts[b * count + a] = 1;
    }
}

/* 1 1 2 1 1 2 4 ...: within a logarithm of the best fixed length of a round (Luby et al., 1993). */
static int64_t luby(int64_t index) {
    int64_t period = 1;
    while (period != index)
        if (period < index)
            period = 2 * period + 1;
        else
            index -= period / 2, period = 1;
    return (period + 1) / 2;
}

/* Start again from the ground with the next order. Once each was tried, they are jittered. */
static enum outcome run_round(struct state *state, struct item *items, int64_t round) {
    const struct problem *problem = state->problem;
    int64_t count = problem->buffers, jitter = round / 2 < problem->orders ? 1 : 2 + count / 8;
    const int64_t *order = problem->priority + round / 2 % problem->orders * count;
    for (int32_t buffer = 0; buffer < count; buffer++) {
        int64_t from = problem->runs[2 * problem->first_run[buffer]];
        int64_t to = problem->runs[2 * problem->first_run[buffer + 1] - 1];
        items[buffer] = (struct item){0, 0, problem->size[buffer], buffer, (int32_t)from, (int32_t)to};
        uint64_t noise = mix((uint64_t)round, (uint64_t)buffer) % (uint64_t)jitter;
        state->priority[buffer] = order[buffer] + (int64_t)noise;
    }
    for (int64_t section = 0; section < problem->sections; section++)
        state->failures[section] -= (state->failures[section] + 3) / 4;
    state->follows_failures = round % 2 == 0;
    return complete(state, items, items + count);
}

enum outcome search(const struct problem *problem, int64_t capacity, int64_t *steps,
                    int64_t *offsets, int (*is_interrupted)(void)) {
    size_t count = (size_t)problem->buffers, sections = (size_t)problem->sections + 1;
    struct state state = {.problem = problem, .capacity = capacity, .offsets = offsets};
    state.memo_slots = count < 24 ? MEMO_SLOTS / 16 : MEMO_SLOTS;
    struct item *items = calloc(count, sizeof *items);
    state.conflicts = calloc(count, count);
    state.memo = calloc(state.memo_slots, sizeof *state.memo);
    state.total = calloc(3 * sections + count, sizeof *state.total);
    enum outcome outcome = NO_MEMORY;
    if (items && state.conflicts && state.memo && state.total) {
        state.counts = state.total + sections;
        state.failures = state.counts + sections;
        state.priority = state.failures + sections;
        find_conflicts(&state);
        outcome = STOPPED;
    }
    int64_t two_descents = (int64_t)(2 * count * (count + STEPS_PER_NODE));
    for (int64_t round = 0; outcome == STOPPED && *steps > 0 && !is_interrupted(); round++) {
        int64_t allowed = min(*steps, luby(1 + round / ROUNDS_PER_LENGTH) * two_descents);
        state.steps = allowed;
        outcome = run_round(&state, items, round);
        *steps -= allowed - state.steps;
    }
    free(items), free(state.conflicts), free(state.memo), free(state.total);
    return outcome;
}
