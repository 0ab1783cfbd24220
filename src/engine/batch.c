/* Batches: all accepted or none, then invokeAll or invokeAny. */
#include "base/json_write.h"
#include "engine/calls.h"
#include "engine/ledger.h"
#include "engine/submit.h"
#include "engine/task.h"

enum {
    STOP_WAIT_MS = 1000,           /* how long a reply waits for cancelled tasks to stop */
    REPLY_RESULTS_MAX = 256 * MIB, /* past this, results are left out */
};

static bool is_over(struct engine *engine, struct task *task) {
    return !ledger_refresh(engine, task) || task_state_is_final(task->row.state);
}

static bool all_are_over(struct engine *engine, struct submit_call *batch) {
    const struct call *call = &batch->call;
    while (batch->finished_count < call->watch_count &&
           is_over(engine, call->watches[batch->finished_count].task))
        batch->finished_count++;
    return batch->finished_count == call->watch_count;
}

/* The index of the first to succeed, or -1. */
static int64_t find_winner(struct engine *engine, const struct submit_call *batch) {
    const struct watch *watches = batch->call.watches;
    int64_t winner = -1;
    for (size_t i = 0; batch->mode == BATCH_ANY && i < batch->call.watch_count; i++) {
        struct task *task = watches[i].task;
        if (ledger_refresh(engine, task) && task->row.state == TASK_SUCCEEDED &&
            (winner < 0 || task->row.finished_at < watches[winner].task->row.finished_at))
            winner = (int64_t)i;
    }
    return winner;
}

/* The overseer is a call of the engine's own, so that it carries on when the client has its reply or has
 * hung up. It cancels the rest once there is a winner or the time is up. */
static void decide_overseer(struct engine *engine, struct call *call) {
    struct submit_call *overseer = submit_call_of(call);
    bool has_winner = find_winner(engine, overseer) >= 0;
    if (!has_winner && engine->now_us < call->deadline_us)
        return;
    for (size_t i = call->watch_count; i-- > 0;) {
        struct task *task = call->watches[i].task;
        if (is_over(engine, task))
            continue;
        if (has_winner)
            task_cancel(engine, task, "batch_won", "another task of its batch succeeded first");
        else
            task_cancel(engine, task, "batch_timeout", "its batch ran out of time");
    }
    call->reply.status = 200;
}

static void answer_overseer(struct engine *engine, struct call *call) {
    if (all_are_over(engine, submit_call_of(call)))
        call->reply.status = 200;
    call->needs_decision = true;
}

static const struct operation OPERATION_OVERSEE = {decide_overseer, answer_overseer};

static void oversee(struct engine *engine, const struct submit_call *batch) {
    struct submit_call *overseer = CALL_CREATE(struct submit_call, OPERATION_OVERSEE);
    struct call *call = &overseer->call;
    call->is_internal = true;
    overseer->mode = batch->mode;
    calls_receive(engine, call);
    call->deadline_us = batch->timeout_ms ? engine->now_us + batch->timeout_ms * US_PER_MS : NEVER;
    call_expect_tasks(call, batch->count);
    for (size_t i = 0; i < batch->count; i++)
        call_watch(call, batch->call.watches[i].task);
}

static void decide_batch(struct engine *engine, struct call *call) {
    struct submit_call *batch = submit_call_of(call);
    if (batch->mode != BATCH_SUBMIT && !call->wait_ms) {
        int64_t wait_ms =
            batch->timeout_ms ? MIN(batch->timeout_ms + STOP_WAIT_MS, WAIT_MAX_MS) : WAIT_MAX_MS;
        call->deadline_us = engine->now_us + wait_ms * US_PER_MS;
    }
    if (submit_admit(engine, batch) && (batch->mode == BATCH_ANY || batch->timeout_ms))
        oversee(engine, batch);
}

static void append_tasks(struct engine *engine, struct buffer *body, const struct call *call) {
    json_open(body, "tasks", '[');
    for (size_t i = 0; i < call->watch_count; i++) {
        struct task *task = call->watches[i].task;
        ledger_refresh(engine, task);
        if (body->length < REPLY_RESULTS_MAX) {
            task_append_json(engine, body, task);
        } else {
            json_open(body, NULL, '{');
            task_json_members(body, &task->row);
            json_close(body, '}');
        }
    }
    json_close(body, ']');
}

static void answer_batch(struct engine *engine, struct call *call) {
    struct submit_call *batch = submit_call_of(call);
    int64_t winner = find_winner(engine, batch);
    if (winner >= 0)
        call->deadline_us = MIN(call->deadline_us, engine->now_us + STOP_WAIT_MS * US_PER_MS);
    bool is_finished = all_are_over(engine, batch);
    if (!is_finished && !call_is_out_of_time(engine, call)) {
        submit_drop_inputs(batch);
        return;
    }
    struct buffer *body = &call->reply.body;
    json_open(body, NULL, '{');
    append_tasks(engine, body, call);
    if (winner >= 0)
        json_put_integer(body, "winner", winner);
    else if (batch->mode == BATCH_ANY)
        json_put_null(body, "winner");
    json_close(body, '}');
    call->reply.status = is_finished ? 200 : 202;
}

const struct operation OPERATION_SUBMIT_BATCH = {decide_batch, answer_batch, NULL, submit_release};
