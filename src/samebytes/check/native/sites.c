/* The log of the sites at which an order can be perturbed, and of their call stacks. */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

enum { FAMILY_FRAMES = 2, SITE_FRAMES = 6, DESCRIBED_FRAMES = 24 };
enum { SEEN = 1 << 18, KEPT_STACKS = 1 << 15, FARTHEST_WORD = 1 << 17 };

/* Shared with runs/shim.py, and mapped, since a filter may make each `open` slow. */
static struct {
    uint64_t length;
    char text[(1 << 24) - 8];
} *site_log;

void start_sites(void) {
    if (settings.by_site || settings.watched_family)
        site_log = map_in_folder("native-sites", sizeof *site_log);
}

static void log_line(const char *line) {
    size_t length = strlen(line);
    uint64_t at = site_log ? __atomic_fetch_add(&site_log->length, length, __ATOMIC_RELAXED) : 0;
    if (site_log && at + length <= sizeof site_log->text)
        memcpy(site_log->text + at, line, length);
}

/* The linker's bounds of this library's code. */
__attribute__((visibility("hidden"))) extern const char __ehdr_start[], _etext[];

static bool is_in_shim(uintptr_t address) {
    return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)_etext;
}

/* Without the frames whose stack pointers are below `floor`. */
struct stack {
    uintptr_t frames[DESCRIBED_FRAMES], pointers[DESCRIBED_FRAMES], floor;
    size_t count, wanted;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument) {
    struct stack *stack = argument;
    int is_interrupted;
    uintptr_t address = _Unwind_GetIPInfo(context, &is_interrupted);
    if (!address || is_in_shim(address))
        return _URC_NO_REASON;
    address -= !is_interrupted; /* Inside the call, not after it. */
    if (_Unwind_GetCFA(context) < stack->floor)
        return _URC_NO_REASON;
    stack->pointers[stack->count] = _Unwind_GetCFA(context);
    stack->frames[stack->count++] = address;
    return stack->count < stack->wanted ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* One line a frame: site, "frame", binary, address within it, and the exported symbol if any. */
void log_stack_above(uint32_t site, uintptr_t floor) {
    struct stack stack = {.wanted = DESCRIBED_FRAMES, .floor = floor};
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

size_t find_return_addresses(uintptr_t floor, uintptr_t **slots, size_t most) {
    struct stack stack = {.wanted = DESCRIBED_FRAMES, .floor = floor + 1};
    _Unwind_Backtrace(add_frame, &stack);
    size_t count = 0;
    for (size_t index = 0; index < stack.count && count < most; index++) {
        uintptr_t *slot = (uintptr_t *)stack.pointers[index] - 1;
        if (*slot - 1 == stack.frames[index])
            slots[count++] = slot;
    }
    return count;
}

bool visit_site(uint32_t site) {
    static uint32_t seen[SEEN]; /* Two sites that share a place are logged more than once. */
    if (seen[site / 2 % SEEN] != site) {
        seen[site / 2 % SEEN] = site;
        int saved_errno = errno;
        char line[48];
        snprintf(line, sizeof line, "%u\n", site);
        log_line(line);
        if (site == settings.described_site) {
            settings.described_site = 0;
            snprintf(line, sizeof line, "%u\tfamily\t%u\n", site, family_of_callers());
            log_line(line);
            log_stack_above(site, 0);
        }
        errno = saved_errno;
    }
    return settings.first_site <= site && site <= settings.last_site;
}

/* Unwinding is slow. So we keep where it found the return addresses of a caller at one depth, and
 * those places still holding the same show that the stack is the same. */
struct unwound {
    uintptr_t *frame, frames[SITE_FRAMES];
    uint32_t words[SITE_FRAMES]; /* How far above `frame` each is. */
};

static bool still_holds(const struct unwound *known, uintptr_t *frame, size_t count) {
    for (size_t index = 0; index < count && known->frame == frame; index++) {
        if (frame[known->words[index]] - 1 != known->frames[index])
            return false;
    }
    return known->frame == frame;
}

static void unwind(struct unwound *known, uintptr_t *frame) {
    struct stack stack = {.wanted = SITE_FRAMES};
    _Unwind_Backtrace(add_frame, &stack);
    known->frame = stack.count == SITE_FRAMES ? frame : NULL;
    for (size_t index = 0; index < SITE_FRAMES; index++) {
        size_t words = (uintptr_t *)stack.pointers[index] - 1 - frame;
        known->frames[index] = stack.frames[index];
        known->words[index] = (uint32_t)words;
        if (words > FARTHEST_WORD)
            known->frame = NULL;
    }
}

/* Sites are odd, which leaves 0 to mean none. Addresses are the same in every run, because
 * address randomisation is off. */
static uint32_t digest_of_callers(uint64_t salt, size_t count, uintptr_t mask) {
    static struct unwound kept[KEPT_STACKS];
    static bool is_in_use;
    uintptr_t *frame = __builtin_frame_address(0); /* This library has frame pointers. */
    while (is_in_shim(frame[1]))
        frame = (uintptr_t *)frame[0];
    bool has_table = !__atomic_test_and_set(&is_in_use, __ATOMIC_ACQUIRE);
    struct unwound own = {0}, *known = &own;
    if (has_table)
        known = &kept[mix((uintptr_t)frame, frame[1]) % KEPT_STACKS];
    if (!still_holds(known, frame, count))
        unwind(known, frame);
    for (size_t index = 0; index < count; index++)
        salt = mix(salt, known->frames[index] & mask);
    if (has_table)
        __atomic_clear(&is_in_use, __ATOMIC_RELEASE);
    return (uint32_t)salt | 1;
}

/* Several frames see through `operator new` and its like. */
uint32_t site_of_callers(uint64_t salt) { return digest_of_callers(salt, SITE_FRAMES, ~0ul); }

/* A run that watches maps more, and so a library that is loaded late moves by whole pages. */
uint32_t family_of_callers(void) { return digest_of_callers(0, FAMILY_FRAMES, 0xFFF); }

uint32_t site_of_ordinal(uint64_t ordinal) {
    for (const char *letter = program_invocation_short_name; *letter; letter++)
        ordinal = mix(ordinal, (uint64_t)*letter);
    return (uint32_t)ordinal | 1;
}
#endif
