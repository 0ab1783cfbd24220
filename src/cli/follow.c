#include "cli/follow.h"

#include "cli/interrupt.h"
#include "cli/task.h"
#include "cli/terminal.h"
#include "cli/value.h"

#include <stdio.h>

enum { STREAM_COUNT = 2, EXPLAIN_AFTER_MS = SECOND_MS, RESTART_POLL_MS = 200 };

struct stream {
    struct transfer transfer;
    int fd;         /* -1 for nowhere */
    int64_t offset; /* how much has been relayed */
    bool is_complete;
};

struct follower {
    struct follow_plan plan;
    struct stream streams[STREAM_COUNT];
    struct transfer aside; /* for all else */
    struct outage outage;
    int64_t attempt;       /* when the one that the offsets belong to started; 0 if unknown */
    int64_t explain_at_us; /* why nothing happens */
    bool has_asked_attempt, has_cancelled;
};

static void relay(struct transfer *transfer, struct span piece) {
    struct stream *stream = CONTAINER_OF(transfer, struct stream, transfer);
    stream->offset += (int64_t)piece.length;
    if (stream->fd >= 0)
        terminal_relay(stream->fd, piece);
}

static void open_stream(const struct follower *follower, struct stream *stream, const char *name) {
    char offset[24];
    snprintf(offset, sizeof offset, "%ld", stream->offset);
    struct transfer *transfer = &stream->transfer;
    transfer_prepare(transfer, "GET /v1/tasks/{}/output", follower->plan.id);
    target_add_query(&transfer->target, "stream", name);
    target_add_query(&transfer->target, "follow", follower->plan.until_end ? "true" : "false");
    target_add_query(&transfer->target, "offset", offset);
    transfer->receive = relay;
    transfer->is_unhurried = true;
    transfer_start(transfer);
}

static bool has_output(const struct follower *follower) {
    return follower->streams[0].offset > 0 || follower->streams[1].offset > 0;
}

static bool look(struct follower *follower) {
    transfer_prepare(&follower->aside, "GET /v1/tasks/{}", follower->plan.id);
    return transfer_perform(&follower->aside);
}

static bool has_begun(struct span task) {
    return value_is(task, "state", "running") || task_is_final(task);
}

/* Returns false if the task could not be cancelled. */
static bool cancel_if_interrupted(struct follower *follower) {
    if (!interrupt_status() || follower->has_cancelled)
        return true;
    if (terminal_is(STDERR_FILENO))
        complain("cancelling %s; press Ctrl-C again not to wait", follower->plan.id);
    transfer_prepare(&follower->aside, "POST /v1/tasks/{}/cancel", follower->plan.id);
    follower->has_cancelled = transfer_persist(&follower->aside);
    return follower->has_cancelled;
}

static void explain_silence(struct follower *follower) {
    follower->explain_at_us = NEVER;
    if (has_output(follower) || !look(follower) || has_begun(follower->aside.json))
        return;
    /* A script is told only of trouble, and not of an ordinary wait. */
    if (!terminal_is(STDERR_FILENO) && value_is_null(follower->aside.json, "error"))
        return;
    struct buffer fate = {0};
    task_append_fate(&fate, follower->aside.json);
    complain("%s (pool %s)", fate.data, value_excerpt(follower->aside.json, "pool").text);
    buffer_free(&fate);
}

/* Returns the transfer that failed, or NULL once both streams are complete. */
static const struct transfer *relay_streams(struct follower *follower) {
    static const char *const NAMES[STREAM_COUNT] = {"stdout", "stderr"};
    for (int i = 0; i < STREAM_COUNT; i++)
        if (!follower->streams[i].is_complete)
            open_stream(follower, &follower->streams[i], NAMES[i]);
    for (;;) {
        if (follower->plan.owns_task && !cancel_if_interrupted(follower))
            return &follower->aside;
        if (clock_steady_us() >= follower->explain_at_us)
            explain_silence(follower);
        if (has_output(follower) && !follower->has_asked_attempt && follower->plan.until_end) {
            follower->has_asked_attempt = true;
            follower->attempt = look(follower) ? value_time(follower->aside.json, "started_at") : 0;
        }
        bool is_active = false;
        for (struct stream *stream = follower->streams; stream < follower->streams + STREAM_COUNT; stream++) {
            const struct transfer *transfer = &stream->transfer;
            is_active |= transfer->is_active;
            stream->is_complete =
                transfer_succeeded(transfer) || (transfer->status == 403 && follower->plan.is_log);
            if (!transfer->is_active && !stream->is_complete)
                return transfer;
        }
        if (!is_active || (interrupt_status() && !follower->plan.owns_task))
            return NULL;
        client_wait(follower->explain_at_us, -1);
    }
}

/* Each attempt's output starts afresh, so the offsets hold only if the same attempt is still there. Returns
 * the transfer that failed, or NULL. */
static const struct transfer *find_place(struct follower *follower) {
    for (;; client_pause_until(clock_deadline(RESTART_POLL_MS))) {
        if ((follower->plan.owns_task && !cancel_if_interrupted(follower)) || !look(follower))
            return &follower->aside;
        follower->outage = (struct outage){0};
        if (!has_output(follower) || has_begun(follower->aside.json))
            break;
    }
    int64_t attempt = value_time(follower->aside.json, "started_at");
    if (has_output(follower) && attempt && attempt != follower->attempt) {
        complain("%s has started again; its output follows from the start", follower->plan.id);
        follower->has_asked_attempt = false;
        for (int i = 0; i < STREAM_COUNT; i++) {
            follower->streams[i].offset = 0;
            follower->streams[i].is_complete = false;
        }
    }
    return NULL;
}

int follow_task(struct follow_plan plan) {
    struct follower follower = {
        .plan = plan,
        .streams = {{.fd = plan.is_silent ? -1
                           : plan.is_log  ? STDERR_FILENO
                                          : STDOUT_FILENO},
                    {.fd = plan.is_silent ? -1 : STDERR_FILENO}},
        .explain_at_us = plan.until_end ? clock_deadline(EXPLAIN_AFTER_MS) : NEVER,
    };
    const struct transfer *failed = relay_streams(&follower);
    while (failed && plan.until_end && outage_allows_retry(&follower.outage, failed)) {
        for (int i = 0; i < STREAM_COUNT; i++)
            transfer_stop(&follower.streams[i].transfer);
        client_pause_until(follower.outage.retry_at_us);
        failed = find_place(&follower) ?: relay_streams(&follower);
    }
    terminal_relay(STDOUT_FILENO, span_of(""));
    terminal_relay(STDERR_FILENO, span_of(""));
    int status = failed ? transfer_complain(failed, plan.id) : 0;
    for (int i = 0; i < STREAM_COUNT; i++)
        transfer_free(&follower.streams[i].transfer);
    transfer_free(&follower.aside);
    return status;
}
