#include "engine/sweep.h"

#include "engine/keys.h"
#include "engine/lane.h"
#include "engine/pool.h"
#include "engine/pool_lifecycle.h"
#include "engine/task.h"

static void rewind_to_lane(struct sweep *sweep, int64_t lane) {
    sweep->lane = lane;
    sweep->rank = sweep->seq = INT64_MIN;
}

void sweep_pool(struct pool *pool, unsigned states) {
    /* What the window holds is reviewed as it is refilled. */
    for (int64_t i = 0; states & SWEEP_QUEUED && i < pool->lane_count; i++)
        lane_clear_window(pool->engine, pool->lanes[i]);
    bool has_any = false;
    for (int state = 0; state < TASK_STATE_COUNT; state++)
        has_any |= states >> state & 1 && pool->counts[state] > 0;
    if (has_any) {
        pool->sweep.states |= states;
        rewind_to_lane(&pool->sweep, 0);
        pool->engine->has_sweeps = true;
    }
}

void sweep_all_pools(struct engine *engine, unsigned states) {
    engine->cluster.self_is_told = false;
    for (struct pool *pool = engine->pools; pool; pool = pool->hh.next) {
        for (int64_t i = 0; i < pool->lane_count; i++)
            lane_reset_floor(pool->lanes[i]);
        pool_touch(pool);
        sweep_pool(pool, states);
    }
}

void sweep_unused_lanes(struct engine *engine) {
    for (struct pool *pool = engine->pools; pool; pool = pool->hh.next)
        for (int64_t i = pool_lanes_in_use(pool); i < pool->lane_count; i++)
            if (pool->lanes[i]->counts[TASK_READY] > 0)
                sweep_pool(pool, SWEEP_QUEUED);
}

void sweep_all_keys(struct engine *engine) {
    for (struct pool *pool = engine->pools; pool; pool = pool->hh.next)
        if (pool->counts[TASK_BLOCKED] + pool->counts[TASK_PARKED] > 0)
            sweep_keys(pool);
}

void sweep_keys(struct pool *pool) {
    pool->sweep.has_keys = pool->engine->has_sweeps = true;
    bytes_replace(&pool->sweep.key, NULL);
}

static void review(struct engine *engine, struct task *task) {
    struct pool *pool = task->lane->pool;
    if (task->row.state == TASK_OVERDUE) {
        task_resume(engine, task);
    } else if (task->row.state == TASK_PARKED) {
        task_review_parked(engine, task);
    } else if (pool_is_stopping(pool)) {
        pool_cancel_task(engine, task);
    } else if (!task_park_if_hindered(engine, task) && task->row.state == TASK_READY &&
               !task_is_in_proper_lane(task)) {
        task_queue(engine, task);
    }
}

/* Returns what is left of the budget. */
static int review_tasks(struct engine *engine, struct pool *pool, int budget) {
    struct sweep *sweep = &pool->sweep;
    enum task_state state = (enum task_state)__builtin_ctz(sweep->states);
    struct ledger_cursor cursor = lane_cursor(pool->lanes[sweep->lane], state);
    cursor.selector.like.rank = sweep->rank;
    cursor.selector.like.seq = sweep->seq;
    for (struct task *task; budget > 0 && (task = ledger_next(engine, &cursor)); budget--) {
        sweep->rank = task->row.rank;
        sweep->seq = task->row.seq;
        if (task->row.state == state)
            review(engine, task);
    }
    ledger_close(&cursor);
    if (budget > 0) {
        rewind_to_lane(sweep, (sweep->lane + 1) % pool->lane_count);
        if (sweep->lane == 0)
            sweep->states &= ~(1U << state);
        pool_touch(pool);
    }
    return budget;
}

static void review_next_key(struct engine *engine, struct pool *pool) {
    struct sweep *sweep = &pool->sweep;
    struct task *task =
        ledger_first(engine, (struct selector){SELECT_NEXT_KEY, {.pool = pool->name, .key = sweep->key}});
    bytes_replace(&sweep->key, task ? bytes_retain(task->row.key) : NULL);
    sweep->has_keys = task != NULL;
    if (task)
        key_review(engine, pool, sweep->key);
}

void sweep_step(struct engine *engine) {
    int budget = SLICE;
    for (struct pool *pool = engine->pools; pool; pool = pool->hh.next) {
        while (budget > 0 && pool->sweep.states)
            budget = review_tasks(engine, pool, budget);
        for (; budget > 0 && pool->sweep.has_keys; budget -= 4)
            review_next_key(engine, pool);
    }
    engine->has_sweeps = budget <= 0;
}
