#include "engine/stopping.h"

#include "engine/lane.h"
#include "engine/pool.h"
#include "engine/run.h"

void stopping_begin(struct engine *engine) {
    if (engine->stop_requests > 0 && engine->phase == ENGINE_SERVING) {
        engine->phase = ENGINE_DRAINING;
        engine->drain_deadline_us = engine->now_us + engine->config->shutdown_timeout_ms * US_PER_MS;
        pools_touch_all(engine);
    }
}

static bool has_work_to_wait_for(const struct engine *engine) {
    for (const struct pool *pool = engine->pools; pool; pool = pool->hh.next) {
        POOL_EACH_LANE(pool, lane) {
            bool drains = lane_is_open(lane) && count_states(lane->counts, TASK_READY, TASK_CLAIMED) > 0;
            if (!pool->settings.daemon && (lane->busy > lane->warming || drains))
                return true;
        }
    }
    return false;
}

int64_t stopping_interrupt_all(const struct engine *engine) {
    int64_t count = 0;
    for (const struct pool *pool = engine->pools; pool; pool = pool->hh.next) {
        POOL_EACH_LANE(pool, lane) {
            for (struct run *run = lane->on_threads; run; run = run->next)
                if (!run->attempt.interrupted)
                    run_interrupt(run);
            count += lane->busy + (lane->window != NULL);
        }
    }
    return count;
}

int64_t stopping_advance(struct engine *engine) {
    if (engine->phase == ENGINE_DRAINING) {
        if (engine->stop_requests < 2 && engine->now_us < engine->drain_deadline_us &&
            has_work_to_wait_for(engine))
            return engine->drain_deadline_us;
        engine->phase = ENGINE_INTERRUPTING;
        pools_touch_all(engine);
    }
    if (engine->phase != ENGINE_INTERRUPTING || stopping_interrupt_all(engine) > 0)
        return NEVER;
    engine->phase = ENGINE_STOPPED;
    return engine->now_us;
}
