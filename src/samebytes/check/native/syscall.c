/* Rust, abseil and libstdc++ make some system calls by number, which would pass the rest by. */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <linux/futex.h>
#include <stdarg.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

EXPORT long syscall(long number, ...) {
    long words[6];
    va_list rest;
    va_start(rest, number);
    for (size_t index = 0; index < 6; index++)
        words[index] = va_arg(rest, long);
    va_end(rest);

    struct timespec deadline;
    if (number == SYS_getrandom && settings.fixed_randomness)
        return getrandom((void *)words[0], (size_t)words[1], (unsigned int)words[2]);
    if (number == SYS_gettid)
        return gettid();
    for (int index = 0; number == SYS_tgkill && index < 2; index++)
        words[index] = real_id((pid_t)words[index]);
    if (number == SYS_futex && ((int)words[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET && words[3]) {
        deadline = real_deadline((struct timespec *)words[3]);
        words[3] = (long)&deadline;
    }
    return NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
#endif
