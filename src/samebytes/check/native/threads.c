/* With one seed, each new thread waits a little before it starts, so that threads overtake. With
 * another, the machine seems to have more processors. */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <pthread.h>
#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum { LONGEST_DELAY = 4000 }; /* Microseconds. */

struct launch {
    void *(*function)(void *);
    void *argument;
    useconds_t delay;
};

static void *start_late(void *argument) {
    struct launch launch = *(struct launch *)argument;
    __libc_free(argument);
    usleep(launch.delay);
    return launch.function(launch.argument);
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*function)(void *), void *argument) {
    start();
    uint64_t ordinal = __atomic_add_fetch(&tally->threads, 1, __ATOMIC_RELAXED);
    struct launch *launch = settings.threads ? __libc_malloc(sizeof *launch) : NULL;
    if (!launch)
        return NEXT(pthread_create)(thread, attributes, function, argument);
    uint64_t delay = settings.threads == REVERSED ? LONGEST_DELAY / ordinal
                                                  : mix(settings.threads, ordinal) % LONGEST_DELAY;
    *launch = (struct launch){function, argument, (useconds_t)delay};
    int error = NEXT(pthread_create)(thread, attributes, start_late, launch);
    if (error)
        __libc_free(launch);
    return error;
}

/* Never fewer, since a program may keep an array that the real processors' numbers index. */
static int added_processors(void) {
    return !settings.processors ? 0 : settings.processors % 2 ? 1 : 6;
}

EXPORT long sysconf(int name) {
    bool counts_processors = name == _SC_NPROCESSORS_CONF || name == _SC_NPROCESSORS_ONLN;
    return NEXT(sysconf)(name) + (counts_processors ? added_processors() : 0);
}

EXPORT int get_nprocs(void) { return NEXT(get_nprocs)() + added_processors(); }
EXPORT int get_nprocs_conf(void) { return NEXT(get_nprocs_conf)() + added_processors(); }

EXPORT int sched_getaffinity(pid_t process, size_t size, cpu_set_t *set) {
    int status = NEXT(sched_getaffinity)(process, size, set);
    for (int index = 0; !status && index < added_processors(); index++)
        CPU_SET_S((size_t)(NEXT(get_nprocs_conf)() + index), size, set);
    return status;
}
#endif
