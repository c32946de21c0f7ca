/* Clocks. A seed moves the date into the past, where no cache looks stale enough to be cleared.
 * Frozen, every clock starts at a fixed time and ticks only when its thread reads it. */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <pthread.h>
#include <semaphore.h>
#include <sys/time.h>
#include <time.h>

static const int64_t SECOND = 1000000000;
static const int64_t FROZEN_DATE = 1700000000, FROZEN_UPTIME = 1000;
static const int64_t SHIFT = ((400 * 24 + 7) * 60 + 13) * 60 + 17; /* Changes every field. */
static const int64_t TICK = 123457;

static THREAD_LOCAL int64_t ticks;

static int64_t nanoseconds(const struct timespec *time) {
    return time->tv_sec * SECOND + time->tv_nsec;
}

static struct timespec from_nanoseconds(int64_t time) {
    return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
}

static int64_t shown_time(bool is_date, int64_t real) {
    int64_t shift = is_date ? settings.time * SHIFT * SECOND : 0;
    if (!settings.frozen_clocks)
        return real - shift;
    int64_t tick = settings.time ? 101 * TICK : TICK;
    return (is_date ? FROZEN_DATE : FROZEN_UPTIME) * SECOND + ticks * tick - shift;
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *time) {
    start();
    if (NEXT(clock_gettime)(clock, time))
        return -1;
    bool is_date = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI;
    ticks++;
    tally->clock_reads++;
    *time = from_nanoseconds(shown_time(is_date, nanoseconds(time)));
    return 0;
}

EXPORT int gettimeofday(struct timeval *time, void *zone) {
    struct timespec now;
    int status = NEXT(gettimeofday)(time, zone);
    struct timeval *volatile wanted = time; /* Declared non-null, yet null is allowed. */
    if (wanted && !clock_gettime(CLOCK_REALTIME, &now))
        *time = (struct timeval){.tv_sec = now.tv_sec, .tv_usec = now.tv_nsec / 1000};
    return status;
}

EXPORT time_t time(time_t *result) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (result)
        *result = now.tv_sec;
    return now.tv_sec;
}

EXPORT int timespec_get(struct timespec *time, int base) {
    return base == TIME_UTC && !clock_gettime(CLOCK_REALTIME, time) ? base : 0;
}

EXPORT clock_t clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return nanoseconds(&now) / (SECOND / CLOCKS_PER_SEC);
}

/* A deadline was computed from the time we showed, and the kernel needs it in real time. A
 * condition variable does not say which clock it uses, but no machine has been up for 30 years. */
static struct timespec real_deadline(const struct timespec *deadline) {
    bool is_date = deadline->tv_sec > 1000000000, is_never = deadline->tv_sec > 8000000000;
    if (is_never || (!settings.frozen_clocks && !settings.time))
        return *deadline;
    struct timespec now;
    NEXT(clock_gettime)(is_date ? CLOCK_REALTIME : CLOCK_MONOTONIC, &now);
    int64_t real = nanoseconds(&now), wait = nanoseconds(deadline) - shown_time(is_date, real);
    return from_nanoseconds(real + (wait > 0 ? wait : 0));
}

EXPORT int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                           struct timespec *left) {
    struct timespec real = flags & TIMER_ABSTIME ? real_deadline(time) : *time;
    return NEXT(clock_nanosleep)(clock, flags, &real, left);
}

EXPORT int sem_timedwait(sem_t *semaphore, const struct timespec *deadline) {
    struct timespec real = real_deadline(deadline);
    return NEXT(sem_timedwait)(semaphore, &real);
}

EXPORT int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                  const struct timespec *deadline) {
    /* Without a version, glibc before 2.36 finds the one for an older layout of `condition`. */
    static __typeof__(&pthread_cond_timedwait) next;
    if (!next && !(next = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2")))
        next = NEXT(pthread_cond_timedwait);
    struct timespec real = real_deadline(deadline);
    return next(condition, mutex, &real);
}

#if __GLIBC_PREREQ(2, 30)
EXPORT int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline) {
    struct timespec real = real_deadline(deadline);
    return NEXT(sem_clockwait)(semaphore, clock, &real);
}

EXPORT int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                  clockid_t clock, const struct timespec *deadline) {
    struct timespec real = real_deadline(deadline);
    return NEXT(pthread_cond_clockwait)(condition, mutex, clock, &real);
}
#endif
#endif
