/* The ways out of a task's life and back into it, and what they set off. */
#include "engine/task.h"

#include "engine/dependencies.h"
#include "engine/keys.h"
#include "engine/lane.h"
#include "engine/ledger.h"
#include "engine/peers.h"
#include "engine/pool.h"
#include "engine/retention.h"
#include "engine/run.h"
#include "engine/schedules.h"

static void queue_callback(struct engine *engine, const char *handler_name, struct bytes *input,
                           const char *token) {
    const struct config_handler *entry = config_find_handler(engine->config, handler_name);
    char peers_pool[NAME_SIZE] = DEFAULT_POOL;
    if (!entry)
        peers_find_handler(engine, handler_name, peers_pool);
    struct pool *pool = pool_obtain(engine, entry ? handler_default_pool(entry->handler) : peers_pool);
    struct descriptor descriptor = DESCRIPTOR_EMPTY;
    strncpy(descriptor.handler, handler_name, NAME_MAX_LENGTH);
    descriptor.input = input;
    task_spawn(engine, &descriptor, pool, token, TASK_CALLBACK);
}

static void queue_callbacks(struct engine *engine, struct task *task) {
    const struct handler *handler = task_handler(engine, task);
    const char *handlers_own = handler ? handler->on_finish : NULL;
    if (task->row.flags & TASK_CALLBACK || (!handlers_own && !task->row.options))
        return;
    struct descriptor options = task_options(task);
    if (handlers_own || options.on_finish[0]) {
        struct buffer json = {0};
        task_append_json(engine, &json, task);
        struct bytes *input = bytes_copy(buffer_span(&json));
        buffer_free(&json);
        if (options.on_finish[0])
            queue_callback(engine, options.on_finish, input, task->row.token->data);
        /* The submitter may not be allowed the handler's own callback, so it does not own that task. */
        if (handlers_own && strcmp(handlers_own, options.on_finish) != 0)
            queue_callback(engine, handlers_own, input, NULL);
        bytes_release(input);
    }
    descriptor_free(&options);
}

static void count_finish(struct pool_counters *counters, enum task_state state) {
    counters->succeeded += state == TASK_SUCCEEDED;
    counters->failed += state == TASK_FAILED;
    counters->cancelled += state == TASK_CANCELLED;
    counters->discarded += state == TASK_DISCARDED;
}

void task_finish(struct engine *engine, struct task *task, enum task_state state, int64_t at_ms) {
    struct task_row *row = &task->row;
    struct pool *pool = task->lane->pool;
    row->finished_at = at_ms;
    row->flags &= ~(int64_t)TASK_CANCELLING;
    row->due = 0;
    task_transition(engine, task, (int)state);
    count_finish(&pool->counters, state);
    retention_note_finish(engine, task);
    /* The message is left out, since a worker's may quote the input. */
    if (state == TASK_FAILED)
        log_warn("task %s (%s) failed: %s", task_id_format(row->id).text, row->handler->data,
                 row->error_code->data);

    if (row->flags & TASK_HAS_DEPENDENTS)
        dependencies_note_finish(engine, task);
    if (row->schedule && state == TASK_SUCCEEDED)
        schedules_note_success(engine, task);
    if (row->flags & TASK_HOOK)
        pools_touch_all(engine);
    bool holds_key_up = state == TASK_FAILED && row->key_slot == KEY_HOLDER &&
                        pool->settings.on_key_failure == KEY_FAILURE_HOLD;
    if (!holds_key_up)
        key_let_go(engine, task);
    queue_callbacks(engine, task);
}

void task_stop(struct engine *engine, struct task *task) {
    if (lane_withdraw(engine, task))
        task_finish(engine, task, TASK_CANCELLED, engine->now_ms);
    else if (task->run)
        run_stop(engine, task->run);
}

bool task_cancel(struct engine *engine, struct task *task, const char *code, const char *message) {
    if (task_state_is_final(task->row.state))
        return key_let_go(engine, task);
    if (task->row.flags & TASK_CANCELLING)
        return false;
    task_set_error(engine, task, code, "%s", message);
    task->row.flags |= TASK_CANCELLING;
    task_stop(engine, task);
    return true;
}

bool task_cancel_on_request(struct engine *engine, struct task *task) {
    return task_cancel(engine, task, "cancelled", "it was cancelled on request");
}

bool task_can_retry(const struct task *task) {
    return task->row.state > TASK_SUCCEEDED;
}

void task_retry(struct engine *engine, struct task *task) {
    struct task_row *row = &task->row;
    row->attempts = row->crashes = row->started_at = row->finished_at = row->due = 0;
    bytes_replace(&row->thread, NULL);
    bytes_replace(&row->progress, NULL);
    task_clear_error(task);
    ledger_set_result(engine, task, NULL);
    if (row->flags & TASK_AWAITS_PARENTS)
        dependencies_await(engine, task);
    else
        task_release(engine, task);
}
