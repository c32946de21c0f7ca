/* Clocks. A seed moves the date into the past, where no cache looks stale enough to be cleared.
 * Frozen, every clock starts at a fixed time and ticks only when its thread reads it. Sped up,
 * every clock jumps whenever one is read, which is how a slow machine looks to a time budget. */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <pthread.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/timerfd.h>

static const int64_t SECOND = 1000000000;
static const int64_t FROZEN_DATE = 1700000000, FROZEN_UPTIME = 1000;
static const int64_t SHIFT = ((400 * 24 + 7) * 60 + 13) * 60 + 17; /* Changes every field. */
static const int64_t TICK = 123457;
static const int64_t SHORT_JUMP = 25000000, LONG_JUMP = 3000000000;

static THREAD_LOCAL int64_t ticks;
static int64_t readings; /* By all threads, while the clocks are sped up. */

static int64_t nanoseconds(const struct timespec *time) {
    return time->tv_sec * SECOND + time->tv_nsec;
}

static struct timespec from_nanoseconds(int64_t time) {
    return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
}

static int64_t shown_time(bool is_date, int64_t real) {
    if (is_build_tool())
        return real;
    int64_t shift = is_date ? settings.time * SHIFT * SECOND : 0;
    int64_t jump = !settings.clock_speed ? 0 : settings.clock_speed % 2 ? SHORT_JUMP : LONG_JUMP;
    if (!settings.frozen_clocks)
        return real - shift + (readings < SECOND ? readings : SECOND) * jump;
    int64_t tick = (settings.time ? 101 * TICK : TICK) + jump;
    return (is_date ? FROZEN_DATE : FROZEN_UPTIME) * SECOND + ticks * tick - shift;
}

struct timespec frozen_date(void) {
    return (struct timespec){.tv_sec = FROZEN_DATE - settings.time * SHIFT};
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *time) {
    start();
    if (NEXT(clock_gettime)(clock, time))
        return -1;
    bool is_date = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI;
    ticks++;
    if (settings.clock_speed)
        __atomic_add_fetch(&readings, 1, __ATOMIC_RELAXED);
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

EXPORT int getrusage(__rusage_who_t who, struct rusage *usage) {
    int status = NEXT(getrusage)(who, usage);
    clock_t used = status ? 0 : clock();
    if (used && (settings.frozen_clocks || settings.clock_speed)) {
        usage->ru_utime = (struct timeval){used / CLOCKS_PER_SEC, used % CLOCKS_PER_SEC};
        usage->ru_stime = (struct timeval){0};
    }
    return status;
}

/* A deadline was computed from the time we showed, and the kernel needs it in real time. A
 * condition variable does not say which clock it uses, but no machine has been up for 30 years. */
struct timespec real_deadline(const struct timespec *deadline) {
    bool is_date = deadline->tv_sec > 1000000000, is_never = deadline->tv_sec > 8000000000;
    if (is_never || !(settings.frozen_clocks || settings.time || settings.clock_speed))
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

EXPORT int timerfd_settime(int timer, int flags, const struct itimerspec *time,
                           struct itimerspec *old) {
    struct itimerspec real = *time;
    if (flags & TFD_TIMER_ABSTIME && (time->it_value.tv_sec || time->it_value.tv_nsec))
        real.it_value = real_deadline(&time->it_value);
    return NEXT(timerfd_settime)(timer, flags, &real, old);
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
