/* Files' timestamps. A seed moves them into the future, where no file looks stale enough to be
 * deleted, and keeps their order. With the clocks frozen, so is the time of every new file. */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const int64_t SHIFT = ((400 * 24 + 5) * 60 + 11) * 60 + 19; /* Changes every field. */

bool is_build_tool(void) {
    static const char *const tools[] = {"make", "gmake", "ninja", "samu", "git"};
    static int known = -1;
    if (known < 0 && *program_invocation_short_name) {
        int found = 0;
        for (size_t index = 0; index < sizeof tools / sizeof *tools; index++)
            found |= !strcmp(program_invocation_short_name, tools[index]);
        known = found;
    }
    return known > 0;
}

/* The system's files are no input of the user's, and a Python module's time only keys its cache. */
static bool is_input(int base, const char *path, int flags) {
    static const char *const system[] = {"/usr/", "/lib", "/etc/", "/proc/", "/sys/", "/dev/"};
    int saved_errno = errno, follows = flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0;
    bool is_named = path && *path;
    int file = is_named ? openat(base, path, O_PATH | O_CLOEXEC | follows) : base;
    char link[32], real[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    ssize_t length = readlink(link, real, sizeof real - 1);
    if (is_named && file >= 0)
        close(file);
    errno = saved_errno;
    for (size_t index = 0; index < sizeof system / sizeof *system; index++)
        if (!strncmp(real, system[index], strlen(system[index])))
            return false;
    return length > 3 && strcmp(real + length - 3, ".py");
}

static struct timespec shown(struct timespec time, bool is_shifted) {
    if (settings.began && time.tv_sec * 1000 + time.tv_nsec / 1000000 >= (int64_t)settings.began) {
        tally->clock_reads++;
        time = settings.frozen_clocks && !is_build_tool() ? frozen_date() : time;
    }
    time.tv_sec += is_shifted ? SHIFT : 0;
    return time;
}

static bool is_shifted(int base, const char *path, int flags) {
    return settings.timestamps && !is_build_tool() && is_input(base, path, flags);
}

static int status_at(int base, const char *volatile path, struct stat *status, int flags) {
    if (path && is_alias_link(path)) /* Or whoever resolves links would find the real name. */
        flags &= ~AT_SYMLINK_NOFOLLOW;
#if __GLIBC_PREREQ(2, 33)
    if (NEXT(fstatat)(base, path, status, flags))
#else
    if (syscall(SYS_newfstatat, base, path, status, flags))
#endif
        return -1;
    bool shifts = is_shifted(base, path, flags);
    status->st_mtim = shown(status->st_mtim, shifts);
    status->st_ctim = shown(status->st_ctim, shifts);
    return 0;
}

EXPORT int fstatat(int base, const char *path, struct stat *status, int flags) {
    return status_at(base, path, status, flags);
}

EXPORT int stat(const char *path, struct stat *status) {
    return status_at(AT_FDCWD, path, status, 0);
}

EXPORT int lstat(const char *path, struct stat *status) {
    return status_at(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

EXPORT int fstat(int file, struct stat *status) {
    return status_at(file < 0 ? -1 : file, "", status, AT_EMPTY_PATH);
}

/* What programs that were built against glibc before 2.33 call. */
EXPORT int __fxstatat(int version, int base, const char *path, struct stat *status, int flags) {
    return (void)version, status_at(base, path, status, flags);
}

EXPORT int __xstat(int version, const char *path, struct stat *status) {
    return (void)version, stat(path, status);
}

EXPORT int __lxstat(int version, const char *path, struct stat *status) {
    return (void)version, lstat(path, status);
}

EXPORT int __fxstat(int version, int file, struct stat *status) {
    return (void)version, fstat(file, status);
}

ALSO_AS(fstatat64, fstatat)
ALSO_AS(stat64, stat)
ALSO_AS(lstat64, lstat)
ALSO_AS(fstat64, fstat)
ALSO_AS(__fxstatat64, __fxstatat)
ALSO_AS(__xstat64, __xstat)
ALSO_AS(__lxstat64, __lxstat)
ALSO_AS(__fxstat64, __fxstat)

#if __GLIBC_PREREQ(2, 28)
static void show(struct statx_timestamp *stamp, bool shifts) {
    struct timespec time = shown((struct timespec){stamp->tv_sec, stamp->tv_nsec}, shifts);
    *stamp = (struct statx_timestamp){.tv_sec = time.tv_sec, .tv_nsec = (uint32_t)time.tv_nsec};
}

EXPORT int statx(int base, const char *path, int flags, unsigned int mask, struct statx *status) {
    if (NEXT(statx)(base, path, flags, mask, status))
        return -1;
    bool shifts = is_shifted(base, path, flags);
    show(&status->stx_mtime, shifts);
    show(&status->stx_ctime, shifts);
    return 0;
}
#endif
#endif
