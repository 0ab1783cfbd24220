/* timing.h - how long things took: percentiles over the last minute, and totals for Prometheus.
 * Starts as {0}, has a fixed size and takes no lock. */
#ifndef ENGINE_TIMING_H
#define ENGINE_TIMING_H

#include <stdint.h>

enum { TIMING_BOUND_COUNT = 16, TIMING_SLOTS = 7, TIMING_STEPS = 16, TIMING_BUCKETS = 36 * TIMING_STEPS };

/* The upper bounds of the Prometheus buckets. */
extern const int64_t TIMING_BOUNDS_US[TIMING_BOUND_COUNT];

struct timing {
    int64_t count, sum_us;
    int64_t within_bound[TIMING_BOUND_COUNT]; /* above the bound before, and at most this one */

    /* Ten seconds each. Every doubling of time has TIMING_STEPS buckets. */
    struct timing_slot {
        int64_t period, max_us;
        uint32_t buckets[TIMING_BUCKETS];
    } slots[TIMING_SLOTS];
};

struct percentiles {
    int64_t p50, p95, p99, max; /* microseconds, to within about 3%; 0 if nothing was recorded */
};

void timing_record(struct timing *timing, int64_t duration_us, int64_t now_us);
struct percentiles timing_percentiles(const struct timing *timing, int64_t now_us);

#endif
