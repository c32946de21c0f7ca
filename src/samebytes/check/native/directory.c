/* readdir, scandir and glob may list a directory in any order. Held, that is the order of the names. */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* readdir_r */

struct listing {
    DIR *directory;
    struct dirent *entries;
    size_t count, next;
    int error; /* What ended the listing. */
    struct listing *older;
};

static struct listing *listings;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void acquire(void) { pthread_mutex_lock(&lock); }
static void release(void) { pthread_mutex_unlock(&lock); }

__attribute__((constructor)) static void survive_forks(void) {
    start(); /* The heap's handlers must be older, so that a fork takes our lock before its. */
    pthread_atfork(acquire, release, release);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct dirent *)a)->d_name, ((const struct dirent *)b)->d_name);
}

static void arrange(void *entries, size_t count, size_t size, __compar_fn_t compare_names) {
    NEXT(qsort)(entries, count, size, compare_names);
    permute(entries, count, size, settings.directory_order);
    tally->listings++;
}

static void read_all(struct listing *listing) {
    size_t capacity = 0;
    struct dirent *entry;
    while (errno = 0, entry = NEXT(readdir)(listing->directory)) {
        if (listing->count == capacity) {
            capacity = 2 * capacity + 128;
            listing->entries = __libc_realloc(listing->entries, capacity * sizeof *entry);
            if (!listing->entries)
                abort();
        }
        struct dirent *copy = &listing->entries[listing->count++];
        memcpy(copy, entry, entry->d_reclen < sizeof *copy ? entry->d_reclen : sizeof *copy);
    }
    listing->error = errno;
    arrange(listing->entries, listing->count, sizeof *entry, by_name);
}

/* The link that leads to the listing of `directory`, or else to NULL. Call with the lock held. */
static struct listing **link_to(DIR *directory) {
    struct listing **link = &listings;
    while (*link && (*link)->directory != directory)
        link = &(*link)->older;
    return link;
}

static struct listing *listing_of(DIR *directory) {
    int saved_errno = errno;
    start();
    acquire();
    struct listing **link = link_to(directory);
    if (!*link) {
        if (!(*link = __libc_calloc(1, sizeof **link)))
            abort();
        (*link)->directory = directory;
        read_all(*link);
    }
    struct listing *listing = *link;
    release();
    errno = saved_errno;
    return listing;
}

static void forget(DIR *directory) {
    acquire();
    struct listing **link = link_to(directory), *listing = *link;
    if (listing) {
        *link = listing->older;
        __libc_free(listing->entries);
        __libc_free(listing);
    }
    release();
}

EXPORT struct dirent *readdir(DIR *directory) {
    struct listing *listing = listing_of(directory);
    if (listing->next < listing->count)
        return &listing->entries[listing->next++];
    if (listing->error)
        errno = listing->error;
    return NULL;
}

EXPORT int readdir_r(DIR *directory, struct dirent *entry, struct dirent **result) {
    struct dirent *found = readdir(directory);
    size_t bytes = found ? offsetof(struct dirent, d_name) + strlen(found->d_name) + 1 : 0;
    *result = found ? memcpy(entry, found, bytes) : NULL;
    return found ? 0 : listing_of(directory)->error;
}

ALSO_AS(readdir64, readdir)
ALSO_AS(readdir64_r, readdir_r)

EXPORT long telldir(DIR *directory) { return (long)listing_of(directory)->next; }

EXPORT void seekdir(DIR *directory, long position) {
    listing_of(directory)->next = (size_t)position;
}

EXPORT void rewinddir(DIR *directory) {
    forget(directory);
    NEXT(rewinddir)(directory);
}

EXPORT int closedir(DIR *directory) {
    forget(directory);
    return NEXT(closedir)(directory);
}

/* glibc's own calls of readdir do not come to us. */
static int by_entrys_name(const void *a, const void *b) {
    return by_name(*(struct dirent *const *)a, *(struct dirent *const *)b);
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

EXPORT int scandirat(int base, const char *path, struct dirent ***entries,
                     int (*keep)(const struct dirent *),
                     int (*compare)(const struct dirent **, const struct dirent **)) {
    int count = NEXT(scandirat)(base, path, entries, keep, NULL);
    if (count > 0) {
        arrange(*entries, (size_t)count, sizeof **entries, by_entrys_name);
        if (compare)
            NEXT(qsort)(*entries, (size_t)count, sizeof **entries, (__compar_fn_t)compare);
    }
    return count;
}

EXPORT int scandir(const char *path, struct dirent ***entries, int (*keep)(const struct dirent *),
                   int (*compare)(const struct dirent **, const struct dirent **)) {
    return scandirat(AT_FDCWD, path, entries, keep, compare);
}

EXPORT int glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found) {
    size_t earlier = flags & GLOB_APPEND ? found->gl_pathc : 0;
    int status = NEXT(glob)(pattern, flags, on_error, found);
    if (!status && flags & GLOB_NOSORT) {
        char **paths = found->gl_pathv + (flags & GLOB_DOOFFS ? found->gl_offs : 0) + earlier;
        arrange(paths, found->gl_pathc - earlier, sizeof *paths, by_text);
    }
    return status;
}

ALSO_AS(scandirat64, scandirat)
ALSO_AS(scandir64, scandir)
ALSO_AS(glob64, glob)
#endif
