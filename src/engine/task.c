/* A task's record and its one transition function. */
#include "engine/task.h"

#include "base/json_write.h"
#include "engine/calls.h"
#include "engine/lane.h"
#include "engine/ledger.h"
#include "engine/pool.h"

#include <stdarg.h>
#include <stdio.h>

static struct bytes *text_or_null(const char *text) {
    return text ? bytes_copy(span_of(text)) : NULL;
}

struct task *task_create(struct engine *engine, const struct descriptor *descriptor, struct lane *lane,
                         const char *token) {
    const struct config_handler *handler = config_find_handler(engine->config, descriptor->handler);
    struct task *task = ledger_create(engine);
    struct task_row *row = &task->row;
    task->lane = lane;
    row->pool = bytes_retain(lane->pool->name);
    row->lane = lane->index;
    row->rank = -descriptor->priority;
    row->seq = row->id;
    row->handler = handler ? bytes_retain(handler->name) : text_or_null(descriptor->handler);
    row->token = token && token[0] ? text_or_null(token) : bytes_retain(engine->no_token);
    row->key = text_or_null(descriptor->key);
    row->idempotency_key = text_or_null(descriptor->idempotency_key);
    row->media_type = text_or_null(descriptor->media_type);
    row->options = descriptor_options(descriptor);
    row->created_at = engine->now_ms;
    if (descriptor->after.count > 0)
        row->flags |= TASK_AWAITS_PARENTS;
    if (descriptor_inherits_input(descriptor))
        row->flags |= TASK_INHERITS_INPUT;
    if (descriptor_has(descriptor, DESCRIPTOR_POOL))
        row->flags |= TASK_NAMED_POOL;
    if (descriptor_has(descriptor, DESCRIPTOR_KEY))
        row->flags |= TASK_NAMED_KEY;
    ledger_set_input(engine, task, descriptor->input);
    return task;
}

struct task *task_spawn(struct engine *engine, const struct descriptor *descriptor, struct pool *pool,
                        const char *token, int64_t flags) {
    struct task *task = task_create(engine, descriptor, pool_choose_lane(pool, descriptor->key), token);
    task->row.flags |= flags;
    pool_count_submission(pool);
    if (task_accept_input(engine, task))
        task_start_life(engine, task);
    return task;
}

static void count(struct engine *engine, const struct task *task, int change) {
    int64_t state = task->row.state;
    if (state == TASK_NOWHERE)
        return;
    struct lane *lane = task->lane;
    lane->counts[state] += change;
    lane->pool->counts[state] += change;
    engine->counts[state] += change;
    lane->pool->counts_changed = true;
    if (state == TASK_READY && change > 0)
        lane_note_ready(lane, task);
    else if (state == TASK_READY && lane->counts[state] == 0)
        lane_reset_floor(lane);
    if (state == TASK_BLOCKED || state == TASK_READY || state == TASK_CLAIMED)
        lane->head_is_known = false;
    if (state == TASK_HANDED || state == TASK_RUNNING)
        lane->pool->last_activity_us = engine->now_us;
}

void task_announce(struct engine *engine, const struct task *task, enum event_kind kind) {
    const struct task_row *row = &task->row;
    if (engine_has_listeners(engine))
        events_add(&engine->events,
                   (struct event){.kind = kind,
                                  .time = engine->now_ms,
                                  .pool = row->pool,
                                  .task_id = row->id,
                                  .handler = row->handler,
                                  .token = row->token,
                                  .state = task_state_name(row->state),
                                  .detail = kind == EVENT_PROGRESS ? row->progress : row->error});
}

void task_transition(struct engine *engine, struct task *task, int state) {
    int64_t old = task->row.state;
    count(engine, task, -1);
    task->row.state = state;
    count(engine, task, +1);
    ledger_mark_dirty(engine, task);
    pool_touch(task->lane->pool);
    if (task_state_is_final(state))
        calls_wake_watchers(engine, task);
    if (engine_has_listeners(engine) && state != TASK_NOWHERE && !task->is_newcomer &&
        (old == TASK_NOWHERE || task_state_name(old) != task_state_name(state)))
        task_announce(engine, task, EVENT_TASK);
}

void task_erase(struct engine *engine, struct task *task) {
    task_transition(engine, task, TASK_NOWHERE);
    ledger_delete(engine, task);
}

struct descriptor task_options(const struct task *task) {
    struct descriptor options = DESCRIPTOR_EMPTY;
    if (task->row.options)
        descriptor_decode_json(bytes_span(task->row.options), &options, &(struct fault){0});
    return options;
}

struct handler *task_handler(const struct engine *engine, const struct task *task) {
    const struct config_handler *entry = config_find_handler(engine->config, task->row.handler->data);
    return entry ? entry->handler : NULL;
}

bool task_is_visible_to(const struct task *task, const struct caller *caller) {
    return caller->role == ROLE_ADMIN || strcmp(task->row.token->data, caller->name) == 0;
}

bool task_may_be_run_by(const struct engine *engine, const struct task *task, const struct caller *caller) {
    const struct config_token *token = NULL;
    HASH_FIND_STR(engine->config->tokens, caller->name, token);
    return !token || token->handlers.count == 0 || strings_contain(&token->handlers, task->row.handler->data);
}

void task_append_json(struct engine *engine, struct buffer *out, struct task *task) {
    json_open(out, NULL, '{');
    task_json_members(out, &task->row);
    json_put_raw(out, "result", bytes_span(ledger_result(engine, task)));
    json_close(out, '}');
}

void task_set_error(struct engine *engine, struct task *task, const char *code, const char *format, ...) {
    char message[8 * KIB];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    struct buffer json = {0};
    json_open(&json, NULL, '{');
    json_put_string(&json, "code", code);
    json_put_string(&json, "message", message);
    json_close(&json, '}');
    bytes_replace(&task->row.error, bytes_copy(buffer_span(&json)));
    bytes_replace(&task->row.error_code, text_or_null(code));
    buffer_free(&json);
    ledger_mark_dirty(engine, task);
}

void task_clear_error(struct task *task) {
    bytes_replace(&task->row.error, NULL);
    bytes_replace(&task->row.error_code, NULL);
}

bool task_accept_input(struct engine *engine, struct task *task) {
    const struct handler *handler = task_handler(engine, task);
    if (!handler)
        return true;
    const struct bytes *input = ledger_input(engine, task);
    char *key = NULL;
    struct fault fault;
    bool valid = descriptor_check_input(handler, (struct input){input ? bytes_span(input) : span_of("null")},
                                        &key, &fault);
    if (valid && key)
        bytes_replace(&task->row.key, text_or_null(key));
    free(key);
    if (!valid) {
        task_set_error(engine, task, "invalid_input", "%s: %s", fault.field, fault.message);
        task_finish(engine, task, TASK_FAILED, engine->now_ms);
    }
    return valid;
}
