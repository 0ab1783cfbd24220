#include "engine/policy.h"

#include "base/json_write.h"
#include "engine/lane.h"
#include "engine/pool.h"
#include "engine/rate_limit.h"
#include "engine/run.h"
#include "engine/task.h"

enum { BLOCK_DEFAULT_MS = 30 * SECOND_MS };

bool policy_refuse(struct submit_call *submit, const struct lane *lane) {
    struct pool *pool = lane->pool;
    int64_t size = 0;
    int64_t active = 0;
    for (int64_t i = 0; i < pool->lane_count; i++) {
        size += pool->lanes[i]->threads + pool->lanes[i]->threads_with_jobs;
        active += pool->lanes[i]->busy;
    }
    active = MIN(active, size);
    int64_t queued = count_queued(pool->counts);
    struct reply *reply = &submit->call.reply;
    reply_refuse(
        reply, PROBLEM_POOL_SATURATED, NULL,
        "pool \"%s\" %s (size %ld, active %ld, queued %ld, completed %ld); try again later, or raise its "
        "max_size or queue_capacity",
        pool->name->data, submit->count > 1 ? "has no room for the whole batch" : "is full", size, active,
        queued, pool->counters.completed);
    struct buffer *body = reply_extend(reply);
    json_put_string(body, "pool", pool->name->data);
    json_put_integer(body, "size", size);
    json_put_integer(body, "active", active);
    json_put_integer(body, "queued", queued);
    json_put_integer(body, "completed", pool->counters.completed);
    json_close(body, '}');
    reply->retry_after_s += MAX(rate_limit_next_start(pool) - pool->engine->now_us, 0) / US_PER_SECOND;
    pool->counters.rejected += (int64_t)submit->count;
    pool_touch(pool);
    return false;
}

static bool run_for_caller(struct engine *engine, struct submit_call *submit, struct task *task) {
    struct pool *pool = task->lane->pool;
    if (task_handler(engine, task)->kind == HANDLER_WORKER ||
        pool->caller_lane->busy >= (pool->settings.caller_limit ?: pool->settings.max_size))
        return false;
    task->row.key_slot = task->row.key ? KEY_HOLDER : KEY_NONE;
    rate_limit_count(pool, 1);
    run_create(engine, task, pool->caller_lane, PLACE_IDLE_THREAD);
    pool->counters.caller_ran++;
    submit->call.deadline_us = engine->now_us + WAIT_MAX_MS * US_PER_MS;
    return true;
}

static void discard(struct engine *engine, struct task *task, const char *why) {
    task_set_error(engine, task, "pool_saturated",
                   "pool \"%s\" was full, and its policy %s; retry it to run it", task->row.pool->data, why);
    task_finish(engine, task, TASK_DISCARDED, engine->now_ms);
}

static struct task *oldest_of_lowest_priority(struct engine *engine, const struct lane *lane) {
    struct task *victim = NULL;
    for (enum task_state state = TASK_BLOCKED; state <= TASK_CLAIMED; state++) {
        struct selector selector = lane_cursor(lane, state).selector;
        selector.selection = SELECT_VICTIM;
        struct task *task = lane->counts[state] > 0 ? ledger_first(engine, selector) : NULL;
        /* Another node may have started what it has claimed. */
        if (task && (state < TASK_CLAIMED || task->run) &&
            (!victim || task->row.rank > victim->row.rank ||
             (task->row.rank == victim->row.rank && task->row.seq < victim->row.seq)))
            victim = task;
    }
    return victim;
}

static bool make_room(struct engine *engine, struct lane *lane) {
    struct task *victim = oldest_of_lowest_priority(engine, lane);
    /* If a thread has just taken it, that has made the room. */
    if (victim && lane_withdraw(engine, victim))
        discard(engine, victim, "discarded this task for a newer one");
    return victim != NULL;
}

static void block(struct engine *engine, struct submit_call *submit, struct lane *lane) {
    if (submit->blocked_in)
        return;
    submit->blocked_in = lane;
    DL_APPEND2(lane->blocked, submit, prev_blocked, next_blocked);
    if (!submit->call.wait_ms)
        submit->call.deadline_us = engine->now_us + BLOCK_DEFAULT_MS * US_PER_MS;
}

void policy_unblock(struct submit_call *submit) {
    if (submit->blocked_in)
        DL_DELETE2(submit->blocked_in->blocked, submit, prev_blocked, next_blocked);
    submit->blocked_in = NULL;
}

bool policy_apply(struct engine *engine, struct submit_call *submit, struct task *task, bool may_start) {
    struct lane *lane = task->lane;
    switch (submit->call.operation == &OPERATION_SUBMIT ? lane->pool->settings.policy : POLICY_ABORT) {
    case POLICY_ABORT:
        break;
    case POLICY_CALLER_RUNS:
        if (may_start && run_for_caller(engine, submit, task))
            return true;
        break;
    case POLICY_DISCARD:
        discard(engine, task, "discarded this task");
        return true;
    case POLICY_DISCARD_OLDEST:
        if (!make_room(engine, lane))
            break;
        task_release(engine, task);
        return true;
    case POLICY_BLOCK:
        block(engine, submit, lane);
        return false;
    }
    return false;
}
