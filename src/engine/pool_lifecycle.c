#include "engine/pool_lifecycle.h"

#include "base/json_write.h"
#include "engine/calls.h"
#include "engine/lane.h"
#include "engine/peers.h"
#include "engine/pool.h"
#include "engine/pool_config.h"
#include "engine/run.h"
#include "engine/sweep.h"
#include "engine/task.h"

enum { UNRUN_LISTED = 10000 };

static void set_phase(struct engine *engine, struct pool *pool, enum pool_phase phase) {
    pool->record.phase = phase;
    pool->record_changed = true;
    pool_touch(pool);
    pool_announce(pool, NULL);
    log_info("pool %s is now %s", pool->name->data, pool_state_name(pool));
    if (phase == PHASE_TERMINATED)
        calls_wake_all(engine);
}

bool pool_is_stopping(const struct pool *pool) {
    return pool->record.phase == PHASE_STOPPING && pool->record.hooks_started == 0;
}

void pool_cancel_task(struct engine *engine, struct task *task) {
    task_cancel(engine, task, "pool_shutdown", "its pool was stopped");
}

/* Cancels the head of the queue at once, to name it; a sweep takes the rest. */
static void cancel_and_list(struct engine *engine, struct pool *pool, struct buffer *unrun) {
    int listed = 0;
    for (int64_t i = 0; i < pool->lane_count; i++) {
        /* Cancelling a key's holder makes the next in line READY, at any place in the queue. */
        for (int64_t before = 0; before != count_queued(pool->lanes[i]->counts);) {
            before = count_queued(pool->lanes[i]->counts);
            bool has_ready = pool->lanes[i]->counts[TASK_READY] > 0;
            struct ledger_cursor cursor = lane_cursor(pool->lanes[i], has_ready ? TASK_READY : TASK_BLOCKED);
            for (struct task *task; listed < UNRUN_LISTED && (task = ledger_next(engine, &cursor));
                 listed++) {
                pool_cancel_task(engine, task);
                json_put_task_id(unrun, NULL, task->row.id);
            }
            ledger_close(&cursor);
        }
    }
}

/* Every request that awaits this shutdown gets the list, whichever of them, or a timeout, led to it. */
static void tell_of_unrun(struct engine *engine, const struct pool *pool, struct span unrun) {
    struct call *const lists[] = {engine->decided, engine->answering, engine->held};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (struct call *call = lists[i]; call; call = call->next) {
            if (call->operation != &OPERATION_SHUT_DOWN_POOL ||
                strcmp(pool_call_of(call)->name, pool->name->data) != 0)
                continue;
            buffer_truncate(&pool_call_of(call)->unrun, 0);
            buffer_append(&pool_call_of(call)->unrun, unrun.data, unrun.length);
        }
    }
}

static void cancel_runs(struct engine *engine, struct pool *pool) {
    POOL_EACH_LANE(pool, lane) {
        lane_clear_window(engine, lane);
        struct run *run = NULL;
        struct run *following = NULL;
        DL_FOREACH_SAFE(lane->on_threads, run, following) {
            if (run->task && run->task->run == run)
                pool_cancel_task(engine, run->task);
            else
                run_interrupt(run);
        }
    }
}

static void stop(struct engine *engine, struct pool *pool) {
    if (pool->record.hooks_started > 0)
        return;
    set_phase(engine, pool, PHASE_STOPPING);
    cancel_runs(engine, pool);
    struct buffer unrun = {0};
    cancel_and_list(engine, pool, &unrun);
    tell_of_unrun(engine, pool, buffer_span(&unrun));
    buffer_free(&unrun);
}

/* The pool itself, unless the handler may not run there. NULL if no node has the handler. */
static struct pool *find_hook_host(struct engine *engine, struct pool *pool, const char *name) {
    const struct config_handler *entry = config_find_handler(engine->config, name);
    if (entry) {
        const struct strings *allowed = &entry->handler->pools;
        bool runs_here = allowed->count == 0 || strings_contain(allowed, pool->name->data);
        return runs_here ? pool : pool_obtain(engine, allowed->items[0]);
    }
    if (peers_can_run(engine, name, pool->name->data))
        return pool;
    char host[NAME_SIZE] = "";
    return peers_find_handler(engine, name, host) ? pool_obtain(engine, host) : NULL;
}

static void start_hook(struct engine *engine, struct pool *pool, const char *name) {
    struct pool *host = find_hook_host(engine, pool, name);
    if (!host) {
        log_warn("pool %s skips on_terminate handler %s, which has left the file", pool->name->data, name);
        return;
    }
    if (host != pool && host->record.phase >= PHASE_STOPPING) {
        log_warn("pool %s skips on_terminate handler %s, whose pool %s is %s", pool->name->data, name,
                 host->name->data, pool_state_name(host));
        return;
    }
    char *input = xasprintf("{\"pool\":\"%s\"}", pool->name->data);
    struct descriptor descriptor = DESCRIPTOR_EMPTY;
    strncpy(descriptor.handler, name, NAME_MAX_LENGTH);
    descriptor.input = bytes_copy(span_of(input));
    pool->record.hook_task = task_spawn(engine, &descriptor, host, NULL, TASK_HOOK)->row.id;
    descriptor_free(&descriptor);
    free(input);
}

/* Starts each hook when the one before has finished. True when all have. */
static bool run_hooks(struct engine *engine, struct pool *pool) {
    struct pool_record *record = &pool->record;
    for (;;) {
        const struct task *hook = record->hook_task ? ledger_get(engine, record->hook_task) : NULL;
        if (hook && !task_state_is_final(hook->row.state))
            return false;
        if (record->hooks_started >= (int64_t)pool->settings.on_terminate.count)
            return true;
        pool->record_changed = true;
        start_hook(engine, pool, pool->settings.on_terminate.names[record->hooks_started++]);
    }
}

int64_t pool_lifecycle_advance(struct engine *engine, struct pool *pool) {
    struct pool_record *record = &pool->record;
    if (record->phase == PHASE_OPEN || record->phase == PHASE_TERMINATED || record->origin == ORIGIN_ABSENT)
        return NEVER;
    if (record->phase < PHASE_STOPPING && engine->now_us >= pool->stop_at_us)
        stop(engine, pool);
    int64_t next_us = engine->now_us < pool->stop_at_us ? pool->stop_at_us : NEVER;

    if (record->phase == PHASE_QUIESCING) {
        int64_t quiet_at_us = pool->last_activity_us + record->quiet_period_ms * US_PER_MS;
        if (count_states(pool->counts, TASK_CLAIMED, TASK_RUNNING) > 0)
            return next_us;
        if (engine->now_us < quiet_at_us)
            return MIN(quiet_at_us, next_us);
        set_phase(engine, pool, PHASE_SHUTDOWN);
    }
    if (pool_is_stopping(pool))
        cancel_runs(engine, pool); /* for when another node stopped it */
    if (pool_is_stopping(pool) && !(pool->sweep.states & SWEEP_QUEUED))
        sweep_pool(pool, SWEEP_QUEUED);
    if (count_states(pool->counts, TASK_BLOCKED, TASK_RUNNING) == 0 && run_hooks(engine, pool) &&
        !pool_has_threads(pool))
        set_phase(engine, pool, PHASE_TERMINATED);
    return next_us;
}

/* A later call can only hasten a shutdown. */
static void decide_shutdown(struct engine *engine, struct call *call) {
    struct pool_call *shutdown = pool_call_of(call);
    struct pool *pool = pool_need(engine, shutdown->name, call);
    if (!pool || pool->record.phase >= PHASE_STOPPING)
        return;
    struct pool_record *record = &pool->record;
    if (shutdown->now) {
        stop(engine, pool);
        return;
    }
    if (record->phase == PHASE_OPEN) {
        record->quiet_period_ms = shutdown->quiet_period_ms;
        pool->last_activity_us = engine->now_us;
        pool->stop_at_us = NEVER;
    }
    record->quiet_period_ms = MIN(record->quiet_period_ms, shutdown->quiet_period_ms);
    if (shutdown->timeout_ms >= 0 && engine->now_us + shutdown->timeout_ms * US_PER_MS < pool->stop_at_us) {
        pool->stop_at_us = engine->now_us + shutdown->timeout_ms * US_PER_MS;
        record->stop_at = engine->now_ms + shutdown->timeout_ms;
    }
    set_phase(engine, pool,
              MAX(record->phase, record->quiet_period_ms > 0 ? PHASE_QUIESCING : PHASE_SHUTDOWN));
}

static void answer_shutdown(struct engine *engine, struct call *call) {
    struct pool_call *shutdown = pool_call_of(call);
    const struct pool *pool = pool_find(engine, shutdown->name);
    bool is_closing = pool && pool->record.phase != PHASE_OPEN && pool->record.phase != PHASE_TERMINATED;
    if (!is_closing || call_is_out_of_time(engine, call))
        pool_answer(engine, call);
    if (call->reply.status != 200)
        return;
    struct buffer *body = reply_extend(&call->reply);
    json_open(body, "unrun", '[');
    buffer_append(body, shutdown->unrun.data, shutdown->unrun.length);
    buffer_append_text(body, "]}");
}

static void release_shutdown(struct call *call) {
    buffer_free(&pool_call_of(call)->unrun);
}

static void decide_start(struct engine *engine, struct call *call) {
    struct pool *pool = pool_need(engine, pool_call_of(call)->name, call);
    if (!pool || pool->record.phase == PHASE_OPEN)
        return;
    if (pool->record.phase != PHASE_TERMINATED) {
        reply_refuse(
            &call->reply, PROBLEM_POOL_NOT_TERMINATED, NULL,
            "pool \"%s\" is in state %s; wait until it is terminated, or shut it down with {\"now\": true}",
            pool->name->data, pool_state_name(pool));
        return;
    }
    struct pool_record *record = &pool->record;
    record->quiet_period_ms = record->stop_at = record->hooks_started = record->hook_task = 0;
    pool->wants_prestart = true;
    set_phase(engine, pool, PHASE_OPEN);
    sweep_pool(pool, SWEEP_HELD_BACK);
}

const struct operation OPERATION_SHUT_DOWN_POOL = {decide_shutdown, answer_shutdown, NULL, release_shutdown};
const struct operation OPERATION_START_POOL = {decide_start, pool_answer};
