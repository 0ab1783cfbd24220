/* The way into the queue, and everything that can hold a task back from it. */
#include "engine/task.h"

#include "engine/keys.h"
#include "engine/lane.h"
#include "engine/ledger.h"
#include "engine/outages.h"
#include "engine/peers.h"
#include "engine/pool.h"

enum hindrance { UNHINDERED, HANDLER_MISSING, POOL_MISSING, POOL_NOT_ALLOWED, HANDLER_OUT };

static enum hindrance find_own_hindrance(const struct engine *engine, const char *handler,
                                         const struct pool *pool) {
    const struct config_handler *entry = config_find_handler(engine->config, handler);
    if (!entry)
        return HANDLER_MISSING;
    if (pool->record.origin == ORIGIN_ABSENT)
        return POOL_MISSING;
    if (entry->handler->pools.count > 0 && !strings_contain(&entry->handler->pools, pool->name->data))
        return POOL_NOT_ALLOWED;
    return outage_find_active(engine, handler) ? HANDLER_OUT : UNHINDERED;
}

static enum hindrance find_hindrance(const struct engine *engine, const char *handler,
                                     const struct pool *pool) {
    enum hindrance own = find_own_hindrance(engine, handler, pool);
    return own && pool->record.origin != ORIGIN_ABSENT && peers_can_run(engine, handler, pool->name->data)
               ? UNHINDERED
               : own;
}

bool task_runs_here(const struct engine *engine, const struct task *task) {
    return !engine->cluster.peers || !find_own_hindrance(engine, task->row.handler->data, task->lane->pool);
}

bool task_is_hindered(const struct engine *engine, const char *handler, const struct pool *pool) {
    return find_hindrance(engine, handler, pool) != UNHINDERED;
}

static const char *code_of(const struct engine *engine, enum hindrance hindrance, const char *handler) {
    static const char *const CODES[] = {[HANDLER_MISSING] = "handler_missing",
                                        [POOL_MISSING] = "pool_missing",
                                        [POOL_NOT_ALLOWED] = "pool_not_allowed"};
    return hindrance == HANDLER_OUT ? outage_find_active(engine, handler)->code : CODES[hindrance];
}

bool task_park_if_hindered(struct engine *engine, struct task *task) {
    const char *handler = task->row.handler->data;
    const char *pool = task->row.pool->data;
    enum hindrance hindrance = find_hindrance(engine, handler, task->lane->pool);
    const char *code = code_of(engine, hindrance, handler);
    switch (hindrance) {
    case UNHINDERED:
        return false;
    case HANDLER_MISSING:
        task_set_error(engine, task, code,
                       "handler \"%s\" is not in the configuration file; put it back, or cancel the task",
                       handler);
        break;
    case POOL_MISSING:
        task_set_error(engine, task, code, "pool \"%s\" no longer exists; put it back, or cancel the task",
                       pool);
        break;
    case POOL_NOT_ALLOWED:
        task_set_error(engine, task, code,
                       "handler \"%s\" may no longer run in pool \"%s\"; allow it again, or cancel the task",
                       handler, pool);
        break;
    case HANDLER_OUT:
        task_set_error(engine, task, code, "%s", outage_find_active(engine, handler)->reason);
        break;
    }
    task_transition(engine, task, TASK_PARKED);

    return true;
}

/* Lanes change when a key comes late, or the file gives a pool another number of loops. */
bool task_is_in_proper_lane(const struct task *task) {
    struct pool *pool = task->lane->pool;
    return task->row.key ? task->lane == pool_choose_lane(pool, task->row.key->data)
                         : task->lane->index < pool_lanes_in_use(pool);
}

static void move_to_proper_lane(struct engine *engine, struct task *task) {
    if (task_is_in_proper_lane(task))
        return;
    struct lane *lane = pool_choose_lane(task->lane->pool, task->row.key ? task->row.key->data : NULL);
    task_transition(engine, task, TASK_NOWHERE);
    task->lane = lane;
    task->row.lane = lane->index;
}

void task_queue(struct engine *engine, struct task *task) {
    if (task_park_if_hindered(engine, task))
        return;
    if (task->row.state == TASK_PARKED)
        task_clear_error(task);
    move_to_proper_lane(engine, task);
    lane_enqueue(engine, task);
}

/* A pool that is shut down still takes what belongs to the work that it is finishing. */
static bool pool_takes(const struct task *task) {
    const struct pool_record *record = &task->lane->pool->record;
    if (record->phase <= PHASE_QUIESCING || task->row.flags & TASK_HOOK)
        return true;
    return record->phase == PHASE_SHUTDOWN && record->hooks_started == 0 &&
           (task->row.key_slot != KEY_NONE || task->row.flags & TASK_CALLBACK);
}

/* An input that the engine made could not give a key if the handler was missing at the time. */
static bool lacks_key(const struct engine *engine, const struct task *task) {
    if (task->row.key || !(task->row.flags & (TASK_CALLBACK | TASK_HOOK | TASK_INHERITS_INPUT)))
        return false;
    const struct handler *handler = task_handler(engine, task);
    return handler && handler->key;
}

static void join_key_or_queue(struct engine *engine, struct task *task) {
    struct task_row *row = &task->row;
    if (row->key && row->key_slot == KEY_NONE)
        row->key_slot = key_is_free(engine, task->lane->pool, row->key) ? KEY_HOLDER : KEY_IN_LINE;
    if (row->key_slot != KEY_IN_LINE) {
        task_queue(engine, task);
    } else if (!task_park_if_hindered(engine, task)) {
        task_clear_error(task);
        move_to_proper_lane(engine, task);
        task_transition(engine, task, TASK_BLOCKED);
    }
}

bool task_requeue_if_key_is_late(struct engine *engine, struct task *task) {
    if (!lacks_key(engine, task))
        return false;
    if (!task_accept_input(engine, task))
        return true;
    if (task->row.key)
        join_key_or_queue(engine, task);
    return task->row.key != NULL;
}

void task_resume(struct engine *engine, struct task *task) {
    struct task_row *row = &task->row;
    if (lacks_key(engine, task) && !task_accept_input(engine, task))
        return;
    if (!pool_takes(task)) {
        if (task->lane->pool->record.origin == ORIGIN_ABSENT && task_park_if_hindered(engine, task))
            return;
        if (row->state == TASK_SCHEDULED || row->state == TASK_OVERDUE) {
            task_transition(engine, task, TASK_OVERDUE);
            return;
        }
        task_set_error(engine, task, "pool_shutdown",
                       "pool \"%s\" is shut down; start it again, or cancel the task", row->pool->data);
        task_transition(engine, task, TASK_PARKED);
        return;
    }
    join_key_or_queue(engine, task);
}

/* Nobody chose a callback's pool: it was the handler's, or a guess while the handler was missing. */
static void follow_handler(struct engine *engine, struct task *callback) {
    struct pool *pool = pool_obtain(engine, handler_default_pool(task_handler(engine, callback)));
    task_transition(engine, callback, TASK_NOWHERE);
    callback->lane = pool_choose_lane(pool, NULL);
    callback->row.lane = callback->lane->index;
    bytes_replace(&callback->row.pool, bytes_retain(pool->name));
    task_transition(engine, callback, TASK_PARKED);
}

void task_review_parked(struct engine *engine, struct task *task) {
    const struct task_row *row = &task->row;
    const char *handler = row->handler->data;
    if (row->flags & TASK_CALLBACK && row->key_slot == KEY_NONE &&
        find_hindrance(engine, handler, task->lane->pool) == POOL_NOT_ALLOWED)
        follow_handler(engine, task);
    enum hindrance hindrance = find_hindrance(engine, handler, task->lane->pool);
    if (hindrance == UNHINDERED)
        task_resume(engine, task);
    else if (!span_equals(bytes_span(row->error_code), span_of(code_of(engine, hindrance, handler))))
        task_park_if_hindered(engine, task);
}

void task_release(struct engine *engine, struct task *task) {
    task->row.due = 0;
    task->row.seq = ledger_next_id(engine);
    task->row.queued_at = engine->now_ms;
    task_resume(engine, task);
}

void task_schedule(struct engine *engine, struct task *task, int64_t due_ms) {
    task->row.due = due_ms;
    engine->next_due_ms = MIN(engine->next_due_ms, due_ms);
    task_transition(engine, task, TASK_SCHEDULED);
}

void task_start_life(struct engine *engine, struct task *task) {
    struct descriptor options = task_options(task);
    int64_t due_ms = MAX(options.run_at, task->row.created_at + options.delay_ms);
    descriptor_free(&options);
    if (due_ms > engine->now_ms && due_ms > task->row.created_at)
        task_schedule(engine, task, due_ms);
    else
        task_release(engine, task);
}
