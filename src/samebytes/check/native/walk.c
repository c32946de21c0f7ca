/* nftw may visit a folder's entries in any order. We let glibc's walk the whole tree, and then make
 * the visits in our order. A walk that changes folder or prunes is left as it is. */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <ftw.h>
#include <string.h>

typedef int (*visitor)(const char *, const struct stat *, int, struct FTW *);

struct visit {
    char *path;
    struct stat status;
    int kind;
    struct FTW place;
};

struct walk {
    struct visit *visits;
    size_t count, capacity;
    bool is_postorder;
};

static THREAD_LOCAL struct walk *recording;

static int record(const char *path, const struct stat *status, int kind, struct FTW *place) {
    struct walk *walk = recording;
    if (walk->count == walk->capacity) {
        walk->capacity = 2 * walk->capacity + 128;
        walk->visits = __libc_realloc(walk->visits, walk->capacity * sizeof *walk->visits);
    }
    char *copy = __libc_malloc(strlen(path) + 1);
    if (!walk->visits || !copy)
        abort();
    walk->visits[walk->count++] = (struct visit){strcpy(copy, path), *status, kind, *place};
    return 0;
}

static uint64_t shuffled_rank(const char *name, size_t length) {
    uint64_t rank = settings.directory_order;
    while (length--)
        rank = mix(rank, (unsigned char)*name++);
    return rank;
}

/* The first names in which two paths differ decide, so a folder's entries stay together. */
static int in_our_order(const void *first, const void *second) {
    const char *a = ((const struct visit *)first)->path, *b = ((const struct visit *)second)->path;
    while (*a && *b) {
        size_t a_length = strcspn(a, "/"), b_length = strcspn(b, "/");
        int order = strncmp(a, b, a_length < b_length ? a_length : b_length);
        order = order ? order : (a_length > b_length) - (a_length < b_length);
        if (order && settings.directory_order > REVERSED)
            return shuffled_rank(a, a_length) < shuffled_rank(b, b_length) ? -1 : 1;
        if (order)
            return settings.directory_order == REVERSED ? -order : order;
        a += a_length + strspn(a + a_length, "/");
        b += b_length + strspn(b + b_length, "/");
    }
    return (!!*a - !!*b) * (recording->is_postorder ? -1 : 1);
}

EXPORT int nftw(const char *root, visitor visit, int descriptors, int flags) {
    if (flags & (FTW_CHDIR | FTW_ACTIONRETVAL))
        return NEXT(nftw)(root, visit, descriptors, flags);
    struct walk walk = {.is_postorder = flags & FTW_DEPTH};
    start();
    recording = &walk;
    int failure = NEXT(nftw)(root, record, descriptors, flags), answer = 0;
    NEXT(qsort)(walk.visits, walk.count, sizeof *walk.visits, in_our_order);
    tally->listings++;
    for (struct visit *each = walk.visits; each < walk.visits + walk.count; each++) {
        answer = answer ? answer : visit(each->path, &each->status, each->kind, &each->place);
        __libc_free(each->path);
    }
    __libc_free(walk.visits);
    return answer ? answer : failure;
}

static THREAD_LOCAL __ftw_func_t plain_visitor;

static int visit_plainly(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)place;
    return plain_visitor(path, status, kind == FTW_SLN ? FTW_NS : kind);
}

EXPORT int ftw(const char *root, __ftw_func_t visit, int descriptors) {
    __ftw_func_t outer = plain_visitor;
    plain_visitor = visit;
    int answer = nftw(root, visit_plainly, descriptors, 0);
    plain_visitor = outer;
    return answer;
}

ALSO_AS(nftw64, nftw)
ALSO_AS(ftw64, ftw)
#endif
