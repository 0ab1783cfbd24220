#include "engine/recovery.h"

#include "base/json_write.h"
#include "engine/calls.h"
#include "engine/lane.h"
#include "engine/outages.h"
#include "engine/outcomes.h"
#include "engine/pool.h"
#include "engine/pool_config.h"
#include "engine/pool_records.h"
#include "engine/schedules.h"
#include "engine/sweep.h"

#define HANDLERS_RECORD "handlers"

void recovery_load(struct engine *engine) {
    ledger_load_ids(engine);
    /* Taking an id also writes, so the commit proves that the store works. */
    int64_t id = ledger_next_id(engine);
    engine->node = engine->node ?: id;
    pool_records_load(engine);
    schedules_load(engine);
    for (struct task *task = engine->ledger.tasks; task; task = task->hh.next)
        ledger_refresh(engine, task);
    for (struct pool *pool = engine->pools; pool; pool = pool->hh.next) {
        pool->wants_prestart = true;
        if (pool->counts[TASK_BLOCKED] > 0)
            sweep_keys(pool);
    }
    engine->next_due_ms = 0;
    engine->config_changed = true;
    calls_wake_all(engine);
}

struct comparison {
    struct span wanted;
    bool is_same;
};

static void compare_handlers(void *context, const char *name, struct span stored) {
    struct comparison *comparison = context;
    if (strcmp(name, HANDLERS_RECORD) == 0)
        comparison->is_same = span_equals(stored, comparison->wanted);
}

/* Remembers which handlers may run where, so that an ordinary restart need not look at the backlog. */
static bool handlers_have_changed(struct engine *engine) {
    struct buffer json = {0};
    json_open(&json, NULL, '{');
    for (const struct config_handler *entry = engine->config->handlers; entry; entry = entry->hh.next) {
        json_open(&json, entry->name->data, '[');
        for (size_t i = 0; i < entry->handler->pools.count; i++)
            json_put_string(&json, NULL, entry->handler->pools.items[i]);
        json_close(&json, ']');
    }
    json_close(&json, '}');
    struct comparison comparison = {buffer_span(&json)};
    store_scan_records(engine->store, RECORD_META, compare_handlers, &comparison);
    if (!comparison.is_same)
        store_put_record(engine->store, RECORD_META, HANDLERS_RECORD, buffer_span(&json));
    buffer_free(&json);
    return !comparison.is_same;
}

void recovery_follow_file(struct engine *engine) {
    /* What the windows hold would run with the handlers as they were. */
    for (struct pool *pool = engine->pools; pool; pool = pool->hh.next)
        for (int64_t i = 0; i < pool->lane_count; i++)
            lane_clear_window(engine, pool->lanes[i]);
    outages_clear(engine);
    pool_config_follow_file(engine);
    schedules_follow_file(engine);
    sweep_all_pools(engine, SWEEP_HELD_BACK | (handlers_have_changed(engine) ? SWEEP_QUEUED : 0));
    engine->next_expiry_ms = 0;
}

static int64_t requeue(struct engine *engine, struct lane *lane, enum task_state state) {
    int64_t count = 0;
    struct ledger_cursor cursor = lane_cursor(lane, state);
    for (struct task *task; (task = ledger_next(engine, &cursor));) {
        if (task->row.state == state && !task->run) {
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
        log_warn("%ld tasks were running when the daemon last died, and are recovered", interrupted);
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
    engine->config_changed = true;
    for (struct pool *pool = engine->pools; pool; pool = pool->hh.next) {
        pool->wants_recycle = pool->wants_prestart = true;
        pool_touch(pool);
    }
    /* So that whoever hears of the reload finds it in force. */
    call_continue(engine, call, false);
}

static void answer_reload(struct engine *engine, struct call *call) {
    if (engine->config == CONTAINER_OF(call, struct reload_call, call)->config)
        call->reply.status = 200;
    else
        take_config(engine, call);
}

static void release_reload(struct call *call) {
    config_release(CONTAINER_OF(call, struct reload_call, call)->config);
}

const struct operation OPERATION_RELOAD = {NULL, answer_reload, NULL, release_reload};
