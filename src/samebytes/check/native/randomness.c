/* Random bytes, process ids and temporary names.
 *
 * They stay real unless they are fixed, which `check` asks for only once a result has varied with
 * all else held. Each process then draws from a stream of its own.
 */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    INSECURE = 4, /* GRND_INSECURE, which older headers lack. */
    DEVICE_BYTES = 1 << 20,
    FIRST_FALSE_ID = 5000000, /* No process has so high an id, so no signal can go astray. */
    TEMPLATE_LETTERS = 6,
};

static void draw(void *buffer, size_t size) {
    static uint64_t drawn;
    uint64_t stream = mix(settings.randomness, process_ordinal);
    tally->draws++;
    for (size_t done = 0; done < size; done += sizeof stream) {
        uint64_t word = mix(stream, __atomic_add_fetch(&drawn, 1, __ATOMIC_RELAXED));
        memcpy((char *)buffer + done, &word, size - done < sizeof word ? size - done : sizeof word);
    }
}

/* Rust seeds its hash maps with 16 bytes that it asks for with GRND_INSECURE, which says that they
 * protect nothing. Those are always ours. */
EXPORT ssize_t getrandom(void *buffer, size_t size, unsigned int flags) {
    uint64_t keys[2];
    if (start() && size == sizeof keys && flags == INSECURE) {
        keys[0] = mix(settings.hash_seed, 1);
        keys[1] = mix(settings.hash_seed, 2);
        memcpy(buffer, keys, sizeof keys);
    } else if (settings.fixed_randomness) {
        draw(buffer, size);
    } else {
        return NEXT(getrandom)(buffer, size, flags);
    }
    return (ssize_t)size;
}

EXPORT int getentropy(void *buffer, size_t size) {
    return settings.fixed_randomness ? (draw(buffer, size), 0) : NEXT(getentropy)(buffer, size);
}

EXPORT void arc4random_buf(void *buffer, size_t size) {
    for (ssize_t got; size; size -= (size_t)got, buffer = (char *)buffer + got)
        if ((got = getrandom(buffer, size, 0)) < 0)
            abort();
}

EXPORT uint32_t arc4random(void) {
    uint32_t word;
    arc4random_buf(&word, sizeof word);
    return word;
}

EXPORT uint32_t arc4random_uniform(uint32_t bound) {
    uint64_t word;
    arc4random_buf(&word, sizeof word);
    return bound ? (uint32_t)(word % bound) : 0;
}

/* libstdc++'s std::random_device would ask the processor. */
ALSO_AS(_ZNSt13random_device9_M_getvalEv, arc4random)

static bool is_fixed_device(const char *volatile path) {
    return settings.fixed_randomness && path &&
           (!strcmp(path, "/dev/urandom") || !strcmp(path, "/dev/random"));
}

static int fixed_device(int flags) {
    int file = memfd_create("random", flags & O_CLOEXEC ? MFD_CLOEXEC : 0);
    char block[4096];
    for (off_t offset = 0; file >= 0 && offset < DEVICE_BYTES; offset += sizeof block) {
        draw(block, sizeof block);
        (void)!pwrite(file, block, sizeof block, offset);
    }
    return file;
}

#define MODE_AFTER(flags)                                                                          \
    ({                                                                                             \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, mode_t) : 0;                         \
        va_end(rest);                                                                              \
        mode;                                                                                      \
    })

EXPORT int open(const char *path, int flags, ...) {
    return is_fixed_device(path) ? fixed_device(flags) : NEXT(open)(path, flags, MODE_AFTER(flags));
}

EXPORT int openat(int base, const char *path, int flags, ...) {
    if (is_fixed_device(path))
        return fixed_device(flags);
    return NEXT(openat)(base, path, flags, MODE_AFTER(flags));
}

EXPORT FILE *fopen(const char *path, const char *mode) {
    return is_fixed_device(path) ? fdopen(fixed_device(0), mode) : NEXT(fopen)(path, mode);
}

EXPORT FILE *freopen(const char *path, const char *mode, FILE *stream) {
    if (!is_fixed_device(path))
        return NEXT(freopen)(path, mode, stream);
    char name[32];
    int file = fixed_device(0);
    snprintf(name, sizeof name, "/proc/self/fd/%d", file);
    stream = NEXT(freopen)(name, mode, stream);
    close(file);
    return stream;
}

ALSO_AS(open64, open)
ALSO_AS(openat64, openat)
ALSO_AS(fopen64, fopen)
ALSO_AS(freopen64, freopen)

EXPORT pid_t getpid(void) {
    if (!settings.fixed_randomness)
        return NEXT(getpid)();
    return (pid_t)(FIRST_FALSE_ID + settings.randomness % 1000 * 1237 + process_ordinal);
}

/* The first thread has the id of its process. */
EXPORT pid_t gettid(void) {
    pid_t thread = (pid_t)NEXT(syscall)(SYS_gettid);
    return settings.fixed_randomness && thread == NEXT(getpid)() ? getpid() : thread;
}

pid_t real_id(pid_t id) { return id == getpid() ? NEXT(getpid)() : id; }

EXPORT int kill(pid_t process, int signal) { return NEXT(kill)(real_id(process), signal); }

/* Replace the template's XXXXXX with a name that is free. False to leave it to glibc. */
static bool name_freely(char *template, int suffix) {
    size_t length = strlen(template), tail = TEMPLATE_LETTERS + (size_t)suffix;
    if (!settings.fixed_randomness || suffix < 0 || length < tail)
        return false;
    char *letters = template + length - tail;
    if (strspn(letters, "X") < TEMPLATE_LETTERS)
        return false;
    do {
        for (size_t index = 0; index < TEMPLATE_LETTERS; index++)
            letters[index] = (char)('a' + arc4random_uniform(26));
    } while (!faccessat(AT_FDCWD, template, F_OK, AT_SYMLINK_NOFOLLOW));
    return true;
}

EXPORT int mkostemps(char *template, int suffix, int flags) {
    if (!name_freely(template, suffix))
        return NEXT(mkostemps)(template, suffix, flags);
    return open(template, (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL, 0600);
}

EXPORT int mkostemp(char *template, int flags) { return mkostemps(template, 0, flags); }
EXPORT int mkstemps(char *template, int suffix) { return mkostemps(template, suffix, 0); }
EXPORT int mkstemp(char *template) { return mkostemps(template, 0, 0); }

ALSO_AS(mkostemps64, mkostemps)
ALSO_AS(mkostemp64, mkostemp)
ALSO_AS(mkstemps64, mkstemps)
ALSO_AS(mkstemp64, mkstemp)

EXPORT char *mkdtemp(char *template) {
    if (!name_freely(template, 0))
        return NEXT(mkdtemp)(template);
    return mkdir(template, 0700) ? NULL : template;
}

EXPORT char *mktemp(char *template) {
    return name_freely(template, 0) ? template : NEXT(mktemp)(template);
}
#endif
