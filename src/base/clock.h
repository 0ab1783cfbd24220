/* clock.h - the two clocks. Any thread may call.
 *
 * Intervals use the steady clock, in microseconds, so a jump of the wall clock cannot touch them.
 * What is stored or shown uses the wall clock, in milliseconds. The two readers are alone in clock.c
 * so that a test can link its own. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define NEVER INT64_MAX

#define US_PER_MS ((int64_t)1000)
#define US_PER_SECOND ((int64_t)1000000)

#define SECOND_MS ((int64_t)1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

int64_t clock_steady_us(void);
int64_t clock_wall_ms(void);

/* The steady time `ms` from now. */
static inline int64_t clock_deadline(int64_t ms) {
    return clock_steady_us() + ms * US_PER_MS;
}

/* A steady time as pthread_cond_clockwait takes it with CLOCK_MONOTONIC. */
static inline struct timespec clock_timespec(int64_t steady_us) {
    return (struct timespec){steady_us / US_PER_SECOND, steady_us % US_PER_SECOND * 1000};
}

/* What to give poll() so that it returns no sooner than `deadline_us`, which may be NEVER. */
static inline int clock_poll_timeout(int64_t deadline_us) {
    if (deadline_us == NEVER)
        return -1;
    int64_t ms = (deadline_us - clock_steady_us() + US_PER_MS - 1) / US_PER_MS;
    return ms < 0 ? 0 : ms > DAY_MS ? (int)DAY_MS : (int)ms;
}

#endif
