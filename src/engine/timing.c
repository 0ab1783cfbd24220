#include "engine/timing.h"

#include "base/clock.h"
#include "base/memory.h"

#include <string.h>

enum { STEP_BITS = 4, SLOT_US = 10 * US_PER_SECOND };
_Static_assert(TIMING_STEPS == 1 << STEP_BITS, "a bucket is found by shifting");

const int64_t TIMING_BOUNDS_US[TIMING_BOUND_COUNT] = {
    100,    1000,    5000,    10000,    25000,    50000,    100000,    250000,
    500000, 1000000, 2500000, 10000000, 30000000, 60000000, 300000000, 3600000000};

static int bucket_of(int64_t duration_us) {
    int shift = MAX(63 - __builtin_clzll((uint64_t)duration_us | 1) - STEP_BITS, 0);
    return MIN(shift * TIMING_STEPS + (int)(duration_us >> shift), TIMING_BUCKETS - 1);
}

static int64_t middle_of(int bucket) {
    int shift = MAX(bucket / TIMING_STEPS - 1, 0);
    return ((int64_t)(bucket - shift * TIMING_STEPS) << shift) + ((int64_t)1 << shift) / 2;
}

void timing_record(struct timing *timing, int64_t duration_us, int64_t now_us) {
    duration_us = MAX(duration_us, 0);
    timing->count++;
    timing->sum_us += duration_us;
    for (int i = 0; i < TIMING_BOUND_COUNT; i++) {
        if (duration_us <= TIMING_BOUNDS_US[i]) {
            timing->within_bound[i]++;
            break;
        }
    }
    int64_t period = now_us / SLOT_US;
    struct timing_slot *slot = &timing->slots[period % TIMING_SLOTS];
    if (slot->period != period) {
        memset(slot, 0, sizeof *slot);
        slot->period = period;
    }
    slot->max_us = MAX(slot->max_us, duration_us);
    slot->buckets[bucket_of(duration_us)]++;
}

static int64_t percentile(const int64_t buckets[TIMING_BUCKETS], int64_t total, int percent, int64_t max_us) {
    int64_t seen = 0;
    for (int bucket = 0; bucket < TIMING_BUCKETS; bucket++) {
        seen += buckets[bucket];
        if (seen * 100 >= total * percent)
            return MIN(middle_of(bucket), max_us);
    }
    return max_us;
}

struct percentiles timing_percentiles(const struct timing *timing, int64_t now_us) {
    int64_t buckets[TIMING_BUCKETS] = {0};
    int64_t total = 0;
    int64_t max_us = 0;
    for (const struct timing_slot *slot = timing->slots; slot < timing->slots + TIMING_SLOTS; slot++) {
        if (now_us / SLOT_US - slot->period >= TIMING_SLOTS)
            continue;
        max_us = MAX(max_us, slot->max_us);
        for (int bucket = 0; bucket < TIMING_BUCKETS; bucket++) {
            buckets[bucket] += slot->buckets[bucket];
            total += slot->buckets[bucket];
        }
    }
    return (struct percentiles){percentile(buckets, total, 50, max_us),
                                percentile(buckets, total, 95, max_us),
                                percentile(buckets, total, 99, max_us), max_us};
}
