#include "engine/task_calls.h"

#include "base/json_write.h"
#include "engine/calls.h"
#include "engine/ledger.h"
#include "engine/task.h"

enum { HISTORY_SHOWN = 1000, OUTPUT_PIECES_AT_ONCE = 16, OUTPUT_AT_ONCE = MIB };

static struct task_call *task_call_of(struct call *call) {
    return CONTAINER_OF(call, struct task_call, call);
}

/* The call's task, which it then watches; or NULL, with the call refused. */
static struct task *need_task(struct engine *engine, struct call *call) {
    struct task *task = ledger_get(engine, task_call_of(call)->id);
    if (!task || !task_is_visible_to(task, &call->caller)) {
        reply_refuse_unknown_task(&call->reply);
        return NULL;
    }
    if (call->watch_count == 0) {
        call_expect_tasks(call, 1);
        call_watch(call, task);
    }
    return task;
}

static void append_history_entry(void *body, int64_t run, struct span entry) {
    (void)run;
    json_put_raw(body, NULL, entry);
}

static void append_input_and_history(struct engine *engine, struct buffer *body, struct task *task) {
    /* Bytes that are not JSON are at .../input alone. */
    json_put_raw(body, "input", bytes_span(task->row.media_type ? NULL : ledger_input(engine, task)));
    json_open(body, "history", '[');
    if (task->row.flags & TASK_HAS_HISTORY)
        store_scan_blobs(engine->store,
                         (struct blob_key){task->row.id, BLOB_HISTORY, task->row.run - HISTORY_SHOWN + 1},
                         HISTORY_SHOWN, append_history_entry, body);
    json_close(body, ']');
}

bool task_reply(struct engine *engine, struct call *call, struct task *task,
                struct task_reply_options options) {
    struct reply *reply = &call->reply;
    if (!ledger_refresh(engine, task))
        return reply_refuse_unknown_task(reply);
    const struct task_row *row = &task->row;
    bool is_final = task_state_is_final(row->state);
    if (!is_final && !call_is_out_of_time(engine, call))
        return false;

    /* These two problems carry the task as well, so that a client loses nothing by asking for them. */
    if (options.fail && is_final && row->state != TASK_SUCCEEDED) {
        reply_refuse(reply, PROBLEM_TASK_FAILED, NULL, "task %s ended as %s; its error says why",
                     task_id_format(row->id).text, task_state_name(row->state));
    } else if (options.fail && !is_final && call->deadline_us) {
        reply_refuse(reply, PROBLEM_WAIT_EXPIRED, NULL,
                     "task %s is still %s, and goes on; GET it to wait longer", task_id_format(row->id).text,
                     task_state_name(row->state));
    } else {
        reply->status = is_final ? 200 : options.unfinished_status;
        buffer_append_text(&reply->body, "{}");
    }
    struct buffer *body = reply_extend(reply);
    task_json_members(body, row);
    json_put_raw(body, "result", bytes_span(ledger_result(engine, task)));
    if (options.in_full)
        append_input_and_history(engine, body, task);
    json_close(body, '}');
    return true;
}

static void answer_get(struct engine *engine, struct call *call) {
    struct task *task = need_task(engine, call);
    if (task)
        task_reply(engine, call, task,
                   (struct task_reply_options){200, task_call_of(call)->fail, .in_full = true});
}

static void answer_input(struct engine *engine, struct call *call) {
    struct task *task = need_task(engine, call);
    if (!task)
        return;
    const struct bytes *input = ledger_input(engine, task);
    struct span content = input ? bytes_span(input) : span_of("null");
    buffer_append(&call->reply.body, content.data, content.length);
    task_call_of(call)->media_type = bytes_retain(task->row.media_type);
    call->reply.media_type = task->row.media_type ? task->row.media_type->data : NULL;
    call->reply.status = 200;
}

static void append_output(void *context, int64_t end, struct span piece) {
    struct task_call *reader = context;
    size_t unread = MIN((size_t)(end - reader->offset), piece.length);
    buffer_append(&reader->call.reply.body, piece.data + piece.length - unread, unread);
    reader->offset = end;
}

/* False if it stopped short of the end, to keep the reply small. */
static bool read_output(struct engine *engine, struct task_call *reader) {
    for (int64_t before = -1; reader->offset > before;) {
        if (reader->call.reply.body.length >= OUTPUT_AT_ONCE)
            return false;
        before = reader->offset;
        store_scan_blobs(engine->store,
                         (struct blob_key){reader->id, BLOB_STDOUT + reader->stream, before + 1},
                         reader->offset == 0 ? 1 : OUTPUT_PIECES_AT_ONCE, append_output, reader);
    }
    return true;
}

static void answer_output(struct engine *engine, struct call *call) {
    struct task_call *reader = task_call_of(call);
    const struct task *task = need_task(engine, call);
    if (!task)
        return;
    const struct task_row *row = &task->row;
    const struct handler *handler = task_handler(engine, task);
    if (call->caller.role != ROLE_ADMIN &&
        (row->flags & TASK_WORKER_OUTPUT || (handler && handler->kind == HANDLER_WORKER))) {
        reply_refuse(&call->reply, PROBLEM_FORBIDDEN, NULL,
                     "a worker's output may hold lines from other tasks, so it takes an admin token");
        return;
    }
    if (reader->attempt_started_at && row->started_at && reader->attempt_started_at != row->started_at)
        reader->offset = 0;
    reader->attempt_started_at = row->started_at ?: reader->attempt_started_at;
    reader->is_caught_up = !(row->flags & TASK_HAS_OUTPUT) || read_output(engine, reader);
    reader->has_ended = reader->is_caught_up && task_state_is_final(row->state);
    if (call->reply.body.length > 0 || reader->has_ended || call_is_out_of_time(engine, call))
        call->reply.status = 200;
}

static void release_task_call(struct call *call) {
    bytes_release(task_call_of(call)->media_type);
}

static void decide_cancel(struct engine *engine, struct call *call) {
    struct task *task = need_task(engine, call);
    if (task)
        task_cancel_on_request(engine, task);
}

static void decide_retry(struct engine *engine, struct call *call) {
    struct task *task = need_task(engine, call);
    if (!task)
        return;
    if (!task_may_be_run_by(engine, task, &call->caller))
        reply_refuse(&call->reply, PROBLEM_FORBIDDEN, NULL,
                     "token \"%s\" may no longer use handler \"%s\"; retry with another token",
                     call->caller.name, task->row.handler->data);
    else if (!task_can_retry(task))
        reply_refuse(&call->reply, PROBLEM_TASK_NOT_RETRYABLE, NULL,
                     "the task's state is %s; only failed, cancelled and discarded tasks can be retried",
                     task_state_name(task->row.state));
    else if (task->lane->pool->record.phase >= PHASE_SHUTDOWN)
        reply_refuse_pool_shutdown(&call->reply, task->row.pool->data);
    else
        task_retry(engine, task);
}

static void answer_change(struct engine *engine, struct call *call) {
    task_reply(engine, call, call->watches[0].task,
               (struct task_reply_options){202, task_call_of(call)->fail});
}

const struct operation OPERATION_GET_TASK = {NULL, answer_get};
const struct operation OPERATION_GET_INPUT = {NULL, answer_input, NULL, release_task_call};
const struct operation OPERATION_GET_OUTPUT = {NULL, answer_output};
const struct operation OPERATION_CANCEL_TASK = {decide_cancel, answer_change};
const struct operation OPERATION_RETRY_TASK = {decide_retry, answer_change};
