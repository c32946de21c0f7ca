/* With a seed, each new thread waits a little before it starts, so that threads overtake. */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <pthread.h>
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
#endif
