#include "runner/worker.h"

#include "base/clock.h"
#include "runner/answer.h"
#include "runner/lines.h"
#include "runner/outcome.h"
#include "runner/process.h"

#include <sys/ioctl.h>

enum { STDERR_END_MAX = 1024 };

struct worker {
    struct worker *next;
    struct handler *handler;
    struct process process;
    struct lines lines;
    int64_t tasks;
    struct buffer stderr_end; /* up to its first answer, to explain a failed start */
};

/* One wait for a worker: for its greeting or, when the reader has a report, for an answer. */
struct exchange {
    struct process_reader reader;
    struct worker *worker;
    enum answer answer;
    bool listening; /* whether a line can still decide the answer */
};

static void read_lines(struct exchange *exchange, struct span bytes) {
    struct lines *lines = &exchange->worker->lines;
    struct report *report = exchange->reader.report;
    /* Lines after the answer belong to no task. */
    for (struct span line; lines_next(lines, &bytes, &line);) {
        if (!exchange->listening)
            continue;
        exchange->answer = report ? answer_read(report, line, lines->cut) : answer_read_greeting(line);
        exchange->listening = exchange->answer == ANSWER_PENDING;
    }
}

static void receive(struct process_reader *reader, enum process_fd from, struct span bytes) {
    struct exchange *exchange = CONTAINER_OF(reader, struct exchange, reader);
    if (from == PROCESS_MESSAGES) {
        read_lines(exchange, bytes.length > 0 ? bytes : span_of("\n"));
        reader->done = exchange->answer != ANSWER_PENDING || bytes.length == 0;
    } else if (reader->report) {
        report_output(reader->report, from == PROCESS_STDOUT ? STREAM_STDOUT : STREAM_STDERR, bytes);
    }
    if (from == PROCESS_STDERR && exchange->worker->tasks == 0) {
        struct buffer *end = &exchange->worker->stderr_end;
        buffer_append(end, bytes.data, bytes.length);
        buffer_consume(end, end->length - MIN(end->length, STDERR_END_MAX));
    }
}

/* Ends the worker's session. Until `patience_us` it may exit by itself. Returns its wait status. */
static int dismiss(struct exchange *exchange, int64_t patience_us) {
    struct worker *worker = exchange->worker;
    exchange->listening = false;
    process_close_stdin(&worker->process);
    do
        exchange->reader.done = false;
    while (process_wait(&worker->process, &exchange->reader, -1, patience_us) == PROCESS_READER_DONE &&
           clock_steady_us() < patience_us);
    process_stop(&worker->process, &exchange->reader);
    return process_reap(&worker->process, &exchange->reader);
}

/* Takes a dismissed worker off the list and frees it. */
static void forget(struct worker **workers, struct worker *worker) {
    while (*workers != worker)
        workers = &(*workers)->next;
    *workers = worker->next;
    handler_release(worker->handler);
    buffer_free(&worker->lines.partial);
    buffer_free(&worker->stderr_end);
    free(worker);
}

static int64_t grace_from_now(const struct worker *worker) {
    return clock_deadline(worker->process.kill_grace_ms);
}

static void retire(struct worker **workers, struct worker *worker, int64_t patience_us) {
    struct exchange exchange = {.reader = {receive}, .worker = worker};
    dismiss(&exchange, patience_us);
    forget(workers, worker);
}

void workers_retire(struct worker **workers) {
    int64_t start_us = clock_steady_us();
    for (struct worker *worker = *workers; worker; worker = worker->next)
        process_close_stdin(&worker->process);
    while (*workers)
        retire(workers, *workers, start_us + (*workers)->process.kill_grace_ms * US_PER_MS);
}

/* Whether the wait ended because the worker exited or closed descriptor 3, with nothing said. */
static bool fell_silent(const struct exchange *exchange, enum process_event event) {
    return exchange->answer == ANSWER_PENDING && (event == PROCESS_EXITED || event == PROCESS_READER_DONE);
}

static void fail_to_start(struct attempt *attempt, struct exchange *exchange, enum process_event event,
                          int status, const char *missed_step) {
    char *end = process_describe_end(status);
    const char *cause = event == PROCESS_TIMED_OUT          ? "reached start_timeout"
                        : exchange->answer == ANSWER_BROKEN ? "wrote something else"
                                                            : end;
    struct buffer *log = &exchange->worker->stderr_end;
    while (log->length > 0 && log->data[log->length - 1] == '\n')
        buffer_truncate(log, log->length - 1);
    outcome_fail(attempt, OUTCOME_NOT_STARTED, "worker_start_failed", "the worker %s before it %s%s%s", cause,
                 missed_step, log->length > 0 ? "; its stderr ends: " : "", buffer_span(log).data);
    free(end);
}

static bool await_greeting(struct worker **workers, struct worker *worker, struct attempt *attempt,
                           int wake_fd) {
    struct exchange exchange = {.reader = {receive}, .worker = worker, .listening = true};
    int64_t timeout_ms = attempt->handler->start_timeout_ms;
    enum process_event event = process_wait(&worker->process, &exchange.reader, wake_fd,
                                            timeout_ms > 0 ? clock_deadline(timeout_ms) : NEVER);
    bool ready = exchange.answer == ANSWER_GIVEN;
    if (!ready) {
        int status = dismiss(&exchange, fell_silent(&exchange, event) ? grace_from_now(worker) : 0);
        if (event == PROCESS_INTERRUPTED)
            attempt->outcome.kind = OUTCOME_INTERRUPTED;
        else
            fail_to_start(attempt, &exchange, event, status, "wrote {\"ready\": true} to descriptor 3");
        forget(workers, worker);
    }
    return ready;
}

/* NULL means that the attempt has its outcome. */
static struct worker *start(struct worker **workers, struct attempt *attempt, int wake_fd) {
    struct handler *handler = attempt->handler;
    struct launch launch;
    struct fault fault;
    struct process process;
    bool started = launch_render(handler, &(struct template_values){0}, 0, &launch, &fault);
    int error = started ? process_launch(&process, &launch, handler->kill_grace_ms) : 0;
    launch_free(&launch);
    if (!started || error != 0) {
        outcome_fail(attempt, OUTCOME_NOT_STARTED, "worker_start_failed", "cannot start %s: %s%s",
                     handler->argv.items[0], started ? strerrordesc_np(error) : fault.message,
                     outcome_start_hint(error));
        return NULL;
    }
    struct worker *worker = xmalloc(sizeof *worker);
    *worker = (struct worker){.next = *workers,
                              .handler = handler_retain(handler),
                              .process = process,
                              .lines = {.max_length = answer_max_length(handler)}};
    *workers = worker;
    return await_greeting(workers, worker, attempt, wake_fd) ? worker : NULL;
}

/* Retires a worker that began under the handler's earlier settings. */
static struct worker *find(struct worker **workers, const struct handler *handler) {
    for (struct worker *worker = *workers; worker; worker = worker->next) {
        if (worker->handler == handler)
            return worker;
        if (strcmp(worker->handler->name, handler->name) == 0) {
            retire(workers, worker, grace_from_now(worker));
            break;
        }
    }
    return NULL;
}

/* Whether all that was sent of the task is still in the pipe. */
static bool is_unread(const struct process *process, size_t task_length) {
    size_t sent = task_length - process->unsent.length;
    int waiting = 0;
    return sent == 0 ||
           (ioctl(process->fds[PROCESS_STDIN], FIONREAD, &waiting) == 0 && (size_t)waiting >= sent);
}

static void fail_unanswered(struct attempt *attempt, enum process_event event, int status) {
    if (event == PROCESS_INTERRUPTED) {
        attempt->outcome.kind = OUTCOME_INTERRUPTED;
    } else if (event == PROCESS_TIMED_OUT) {
        outcome_timeout(attempt);
    } else {
        char *end = process_describe_end(status);
        outcome_fail(attempt, OUTCOME_FAILED, "worker_died", "the worker %s before it answered", end);
        free(end);
    }
}

/* Returns false, with no outcome, if a worker that `was_idle` turns out to have died before the task came.
 * Finding that out here spares every task a check beforehand. */
static bool serve(struct worker **workers, struct worker *worker, bool was_idle, struct span task,
                  struct report *report, int wake_fd) {
    struct attempt *attempt = report->attempt;
    struct process *process = &worker->process;
    struct exchange exchange = {.reader = {receive, report}, .worker = worker, .listening = true};
    process_send(process, task, false);
    enum process_event event = PROCESS_EXITED;
    if (process->fds[PROCESS_MESSAGES] >= 0 && !process->stdin_broken)
        event = process_wait(process, &exchange.reader, wake_fd, attempt_deadline(attempt));
    bool silent = fell_silent(&exchange, event);
    if (silent && is_unread(process, task.length)) {
        /* The task is not to blame. A new worker that goes so soon would fail every task in the queue. */
        int status = dismiss(&exchange, was_idle ? 0 : grace_from_now(worker));
        if (!was_idle)
            fail_to_start(attempt, &exchange, event, status, "read its first task");
        forget(workers, worker);
        return !was_idle;
    }

    bool in_step = exchange.answer == ANSWER_GIVEN && process->unsent.length == 0;
    bool worn_out = ++worker->tasks == attempt->handler->max_tasks;
    buffer_free(&worker->stderr_end);
    if (in_step && !worn_out)
        return true;
    int status = dismiss(&exchange, in_step || silent ? grace_from_now(worker) : 0);
    forget(workers, worker);
    if (exchange.answer == ANSWER_PENDING)
        fail_unanswered(attempt, event, status);
    return true;
}

void worker_run(struct worker **workers, struct attempt *attempt, int wake_fd) {
    struct buffer task = {0};
    answer_write_task(&task, attempt);
    struct report report;
    report_init(&report, attempt, true);
    struct worker *worker = find(workers, attempt->handler);
    if (!worker || !serve(workers, worker, true, buffer_span(&task), &report, wake_fd)) {
        worker = start(workers, attempt, wake_fd);
        if (worker)
            serve(workers, worker, false, buffer_span(&task), &report, wake_fd);
    }
    report_finish(&report);
    report_free(&report);
    buffer_free(&task);
}

void worker_warm_up(struct worker **workers, struct attempt *attempt, int wake_fd) {
    if (!find(workers, attempt->handler))
        start(workers, attempt, wake_fd);
}
