/* With a seed, the working folder has another name: its own, behind a link to `/`. Every file is
 * where it was, and both names lead to it. */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char link_to_root[PATH_MAX], top[PATH_MAX];
static bool is_moved;

static bool is_within(const char *path, const char *ancestor) {
    size_t length = strlen(ancestor);
    return !strncmp(path, ancestor, length) && (length == 1 || !path[length] || path[length] == '/');
}

bool is_alias_link(const char *path) { return is_moved && !strcmp(path, link_to_root); }

/* `path` is absolute and real. It stays so where the other name would not fit in `size`. */
static char *move(char *path, size_t size) {
    size_t added = strlen(link_to_root);
    if (is_moved && is_within(path, top) && added + strlen(path) < size) {
        memmove(path + added, path, strlen(path) + 1);
        memcpy(path, link_to_root, added);
    }
    return path;
}

/* With -ffile-prefix-map=/real/folder=. or its like, a compiler has been told the real name. Had
 * the folder really moved, the flag would have too. */
static bool is_told_real_name(char **arguments) {
    bool has_map = false;
    for (; *arguments; arguments++) {
        if (strstr(*arguments, link_to_root))
            return false;
        has_map |= strstr(*arguments, "prefix-map") || strstr(*arguments, "path-prefix");
    }
    return has_map;
}

/* Compilers and shells trust PWD if it leads to the working folder. */
__attribute__((constructor)) static void choose_name(int count, char **arguments) {
    static char variable[PATH_MAX + 4] = "PWD=";
    (void)count;
    if (!start() || !settings.path || !getenv("SAMEBYTES_CWD"))
        return;
    snprintf(top, sizeof top, "%s", getenv("SAMEBYTES_CWD"));
    snprintf(link_to_root, sizeof link_to_root, "%s/elsewhere", folder);
    is_moved = !is_told_real_name(arguments);
    char **entry = environ;
    while (*entry && strncmp(*entry, variable, 4))
        entry++;
    if (*entry && getcwd(variable + 4, PATH_MAX))
        *entry = variable;
}

EXPORT char *getcwd(char *buffer, size_t size) {
    char path[PATH_MAX];
    if (!is_moved || !NEXT(getcwd)(path, sizeof path))
        return NEXT(getcwd)(buffer, size);
    size_t needed = strlen(move(path, sizeof path)) + 1;
    if ((buffer || size) && size < needed) {
        errno = size ? ERANGE : EINVAL;
        return NULL;
    }
    buffer = buffer ? buffer : malloc(size ? size : needed);
    return buffer ? strcpy(buffer, path) : NULL;
}

EXPORT char *__getcwd_chk(char *buffer, size_t size, size_t room) {
    return size > room ? NEXT(__getcwd_chk)(buffer, size, room) : getcwd(buffer, size);
}

/* Before glibc 2.36, the definition that ours hides is an old one that needs a buffer. */
EXPORT char *realpath(const char *path, char *buffer) {
    char own[PATH_MAX], *real = NEXT(realpath)(path, buffer ? buffer : own);
    if (real && is_moved && (path[0] != '/' || is_within(path, link_to_root)))
        move(real, PATH_MAX);
    return real == own ? strdup(own) : real;
}

EXPORT char *__realpath_chk(const char *path, char *buffer, size_t room) {
    return room < PATH_MAX ? NEXT(__realpath_chk)(path, buffer, room) : realpath(path, buffer);
}
#endif
