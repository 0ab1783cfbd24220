#include "engine/recovery.h"

#include "engine/calls.h"
#include "engine/file_history.h"
#include "engine/lane.h"
#include "engine/outages.h"
#include "engine/outcomes.h"
#include "engine/peers.h"
#include "engine/pool.h"
#include "engine/pool_config.h"
#include "engine/pool_records.h"
#include "engine/schedules.h"
#include "engine/sweep.h"

#define HANDLERS_RECORD "handlers"

void recovery_forget(struct engine *engine) {
    engine->needs_recovery = true;
    pools_abandon(engine);
    events_free(engine->events);
    engine->events = NULL;
    ledger_forget(engine);
}

void recovery_load(struct engine *engine) {
    ledger_load_ids(engine);
    /* Taking an id also writes, so the commit proves that the store works. */
    ledger_next_id(engine);
    peers_load(engine);
    pool_records_load(engine);
    schedules_load(engine);
    ledger_refresh_stale(engine);
    for (struct pool *pool = engine->pools; pool; pool = pool->hh.next)
        pool->wants_prestart = true;
    sweep_all_keys(engine);
    engine->next_due_ms = 0;
    engine->config_changed = true;
    calls_wake_all(engine);
}

struct meta_reader {
    const char *name;
    struct buffer value;
};

static void read_meta(void *context, const char *name, struct span value) {
    struct meta_reader *reader = context;
    if (strcmp(name, reader->name) == 0)
        buffer_append(&reader->value, value.data, value.length);
}

struct buffer recovery_read_meta(struct engine *engine, const char *name) {
    struct meta_reader reader = {name};
    store_scan_records(engine->store, RECORD_META, read_meta, &reader);
    return reader.value;
}

/* Remembers which handlers may run where, so that an ordinary restart need not look at the backlog. */
static bool handlers_have_changed(struct engine *engine) {
    struct buffer stored = recovery_read_meta(engine, HANDLERS_RECORD);
    struct buffer json = {0};
    peers_append_offers(engine, &json);
    bool have_changed = !span_equals(buffer_span(&stored), buffer_span(&json));
    if (have_changed)
        store_put_record(engine->store, RECORD_META, HANDLERS_RECORD, buffer_span(&json));
    buffer_free(&stored);
    buffer_free(&json);
    return have_changed;
}

void recovery_follow_file(struct engine *engine) {
    /* What the windows hold would run with the handlers as they were. */
    for (struct pool *pool = engine->pools; pool; pool = pool->hh.next)
        for (int64_t i = 0; i < pool->lane_count; i++)
            lane_clear_window(engine, pool->lanes[i]);
    outages_clear(engine);
    if (file_history_admit(engine)) {
        pool_config_follow_file(engine);
        schedules_follow_file(engine);
    }
    sweep_unused_lanes(engine);
    sweep_all_pools(engine, SWEEP_HELD_BACK | (handlers_have_changed(engine) ? SWEEP_QUEUED : 0));
    engine->next_expiry_ms = engine->next_cron_ms = 0;
}

static int64_t requeue(struct engine *engine, struct lane *lane, enum task_state state) {
    int64_t count = 0;
    struct ledger_cursor cursor = lane_cursor(lane, state);
    for (struct task *task; (task = ledger_next(engine, &cursor));) {
        if (task->row.state == state && !task->run && !peers_include(engine, task->row.node)) {
            outcome_interrupt(engine, task, task->row.node != engine->node);
            count++;
        }
    }
    ledger_close(&cursor);
    return count;
}

void recovery_requeue_orphans(struct engine *engine) {
    int64_t interrupted = 0;
    for (struct pool *pool = engine->pools; pool; pool = pool->hh.next) {
        for (int64_t i = 0; i < pool->lane_count; i++) {
            interrupted += requeue(engine, pool->lanes[i], TASK_RUNNING);
            requeue(engine, pool->lanes[i], TASK_HANDED);
            requeue(engine, pool->lanes[i], TASK_CLAIMED);
        }
    }
    if (interrupted > 0)
        log_warn("%ld tasks were running when their daemon died, and are recovered", interrupted);
}

static void take_config(struct engine *engine, struct call *call) {
    struct config *config = CONTAINER_OF(call, struct reload_call, call)->config;
    struct fault fault;
    if (!pool_config_check_file(engine, config, &fault)) {
        log_error("the configuration is not reloaded: %s: %s", fault.field, fault.message);
        reply_refuse_fault(&call->reply, PROBLEM_INVALID_REQUEST, &fault);
        return;
    }
    config_release(engine->config);
    engine->config = config_retain(config);
    engine->config_changed = engine->cluster.file_is_pending = true;
    engine->cluster.file_was_admitted = false;
    for (struct pool *pool = engine->pools; pool; pool = pool->hh.next) {
        pool->wants_recycle = pool->wants_prestart = true;
        pool_touch(pool);
    }
    /* So that whoever hears of the reload finds it in force. */
    call_continue(engine, call, false);
}

static void answer_reload(struct engine *engine, struct call *call) {
    struct reload_call *reload = CONTAINER_OF(call, struct reload_call, call);
    if (!reload->was_taken) {
        reload->was_taken = true;
        take_config(engine, call);
        return;
    }
    config_release(reload->config);
    reload->config = config_retain(engine->config);
    call->reply.status = 200;
}

static void release_reload(struct call *call) {
    config_release(CONTAINER_OF(call, struct reload_call, call)->config);
}

const struct operation OPERATION_RELOAD = {NULL, answer_reload, NULL, release_reload};
