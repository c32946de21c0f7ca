/* Turning on the dumps of a compiler that a script starts.
 *
 * Every program logs its name. If shim.py then has flags for that name, the program starts again
 * with them, and with its standard error where the script cannot send it elsewhere.
 */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FLAG_BYTES = 1024 };

static bool is_script(const char *program) {
    struct stat named, running;
    return stat(program, &named) || stat("/proc/self/exe", &running) ||
           named.st_ino != running.st_ino || named.st_dev != running.st_dev;
}

static void log_program(void) {
    int log = open_in_folder("programs", O_WRONLY | O_APPEND);
    if (log >= 0) {
        (void)!write(log, program_invocation_short_name, strlen(program_invocation_short_name) + 1);
        close(log);
    }
}

/* `flags` is `length` bytes of words, each ending in a zero. */
static void start_again(int count, char **arguments, char *flags, size_t length) {
    const char *program = (const char *)getauxval(AT_EXECFN);
    char *extended[(size_t)count + length + 1], **end = extended + count;
    memcpy(extended, arguments, (size_t)count * sizeof *extended);
    for (char *flag = flags; flag < flags + length; flag += strlen(flag) + 1)
        *end++ = flag;
    *end = NULL;
    for (int index = 1; index < count; index++)
        if (!strcmp(arguments[index], end[-1])) /* This is the second start, or a child of it. */
            return;
    if (!is_script(program) && dup2(open_in_folder("stderr", O_WRONLY | O_APPEND), 2) == 2)
        execv(program, extended);
}

__attribute__((constructor)) static void ask_for_dumps(int count, char **arguments) {
    int saved_errno = errno;
    char name[NAME_MAX + 8], flags[FLAG_BYTES];
    start();
    log_program();
    snprintf(name, sizeof name, "flags/%s", program_invocation_short_name);
    int file = open_in_folder(name, O_RDONLY);
    ssize_t length = file < 0 ? 0 : read(file, flags, sizeof flags);
    if (file >= 0)
        close(file);
    if (length > 0)
        start_again(count, arguments, flags, (size_t)length);
    errno = saved_errno;
}
#endif
