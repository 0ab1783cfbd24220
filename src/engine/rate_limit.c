#include "engine/rate_limit.h"

/* The engine wakes a little late for each token, which would add up to a lower rate. */
enum { LATENESS_FORGIVEN_US = 5000 };

static int64_t time_for(const struct pool *pool, int64_t starts) {
    struct rate rate = pool->settings.rate_limit;
    double us = (double)starts * (double)(rate.period_ms * US_PER_MS) / (double)rate.count;
    return (int64_t)MIN(us + 0.999, (double)(DURATION_MAX_MS * US_PER_MS));
}

int64_t rate_limit_next_start(const struct pool *pool) {
    return pool->settings.rate_limit.count ? pool->next_start_us - time_for(pool, pool->settings.burst - 1)
                                           : 0;
}

void rate_limit_count(struct pool *pool, int starts) {
    if (!pool->settings.rate_limit.count)
        return;
    int64_t earliest_us = pool->engine->now_us - (pool->is_throttled ? LATENESS_FORGIVEN_US : 0);
    pool->next_start_us = MAX(pool->next_start_us, earliest_us) + starts * time_for(pool, 1);
}

void rate_limit_adjust(struct pool *pool) {
    int64_t latest_us =
        pool->settings.rate_limit.count ? pool->engine->now_us + time_for(pool, pool->settings.burst) : 0;
    pool->next_start_us = MIN(pool->next_start_us, latest_us);
}
