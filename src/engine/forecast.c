#include "engine/forecast.h"

enum {
    LOOKAHEAD_MIN_US = 10 * US_PER_MS,
    LOOKAHEAD_MAX_US = 100 * US_PER_MS,
    GRACE_US = 10 * US_PER_MS,
    SHORTEST_RUN_US = 10,
};

static int64_t lookahead_us(const struct lane *lane) {
    return MIN(MAX(2 * lane->pool->engine->cluster.turn_us, LOOKAHEAD_MIN_US), LOOKAHEAD_MAX_US);
}

void forecast_note_run(struct lane *lane, int64_t duration_us) {
    lane->forecast.run_us = moving_average(lane->forecast.run_us, MAX(duration_us, SHORTEST_RUN_US));
}

static void look_at_threads(struct lane *lane, int64_t now_us) {
    struct forecast *forecast = &lane->forecast;
    int64_t ahead_us = lookahead_us(lane);
    *forecast = (struct forecast){forecast->run_us, .made_us = now_us, .next_us = NEVER};
    for (const struct run *run = lane->on_threads; run; run = run->next) {
        int64_t end_us = (run->has_started ? run->job.started_us : now_us) + forecast->run_us;
        if (end_us + ahead_us / 2 < now_us)
            forecast->overdue++;
        else if (end_us - ahead_us <= now_us)
            forecast->ending++;
        else /* a little late, so that threads that began together share a turn */
            forecast->next_us = MIN(forecast->next_us, end_us - ahead_us * 3 / 4);
    }
}

int64_t forecast_claims(struct lane *lane, int64_t threads) {
    const struct forecast *forecast = &lane->forecast;
    int64_t idle = MAX(threads - lane->busy, 0);
    if (forecast->run_us == 0)
        return idle;
    if (forecast->made_us != lane->pool->engine->now_us)
        look_at_threads(lane, lane->pool->engine->now_us);
    int64_t runs_ahead = lookahead_us(lane) / forecast->run_us;
    return idle + (runs_ahead > 0 ? MAX(threads - forecast->overdue, 0) * runs_ahead : forecast->ending);
}

int64_t forecast_next_us(const struct lane *lane) {
    return lane->forecast.made_us == lane->pool->engine->now_us ? lane->forecast.next_us : NEVER;
}

int64_t forecast_give_back_us(const struct lane *lane) {
    return lane->window ? lane->window->claimed_us + 2 * lookahead_us(lane) + GRACE_US : NEVER;
}
