/* The `command` kind: one process for each task. */
#include "base/json_scan.h"
#include "base/json_write.h"
#include "runner/lines.h"
#include "runner/outcome.h"
#include "runner/plan.h"
#include "runner/process.h"

#include <errno.h>
#include <sys/wait.h>

struct command {
    struct process_reader reader;
    struct report report;
    struct lines messages;
};

/* Anything but {"progress": ...} is ignored, since a program may use descriptor 3 without knowing of us. */
static void read_messages(struct command *command, struct span bytes) {
    struct fault fault;
    struct span progress;
    for (struct span line; lines_next(&command->messages, &bytes, &line);)
        if (!command->messages.cut && json_check(&line, &fault) &&
            json_member(line, span_of("progress"), &progress))
            report_progress(&command->report, progress);
}

static bool is_too_large(const struct report *report) {
    return report->streams[STREAM_STDOUT].cut && !report->attempt->handler->truncate;
}

static void receive(struct process_reader *reader, enum process_fd from, struct span bytes) {
    struct command *command = CONTAINER_OF(reader, struct command, reader);
    if (from == PROCESS_MESSAGES)
        read_messages(command, bytes.length > 0 ? bytes : span_of("\n"));
    else if (bytes.length > 0)
        report_output(&command->report, from == PROCESS_STDOUT ? STREAM_STDOUT : STREAM_STDERR, bytes);
    reader->done = is_too_large(&command->report);
}

static void fail_to_start(struct attempt *attempt, int error) {
    bool passing = error == EAGAIN || error == ENOMEM || error == EMFILE || error == ENFILE;
    outcome_fail(attempt, passing ? OUTCOME_NOT_STARTED : OUTCOME_FAILED, "spawn_failed",
                 "cannot start %s: %s%s", attempt->handler->argv.items[0], strerrordesc_np(error),
                 outcome_start_hint(error));
}

static void set_result(struct attempt *attempt, const struct report *report, int status) {
    const struct capture *out = &report->streams[STREAM_STDOUT];
    const struct capture *err = &report->streams[STREAM_STDERR];
    struct buffer json = {0};
    json_open(&json, NULL, '{');
    json_put_integer(&json, "exit_code", WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    json_put_text(&json, "stdout", buffer_span(&out->kept));
    json_put_text(&json, "stderr", buffer_span(&err->kept));
    json_put_bool(&json, "truncated", out->cut || err->cut);
    json_close(&json, '}');
    outcome_take_result(attempt, &json);
}

static void conclude(struct attempt *attempt, const struct report *report, enum process_event event,
                     int status) {
    if (event == PROCESS_INTERRUPTED) {
        attempt->outcome.kind = OUTCOME_INTERRUPTED;
        return;
    }
    if (is_too_large(report) && event != PROCESS_TIMED_OUT) {
        outcome_too_large(attempt, "stdout");
        return;
    }
    set_result(attempt, report, status);
    if (event == PROCESS_TIMED_OUT) {
        outcome_timeout(attempt);
    } else if (status != 0) {
        char *end = process_describe_end(status);
        outcome_fail(attempt, OUTCOME_FAILED, WIFEXITED(status) ? "exit_status" : "signal", "%s %s",
                     attempt->handler->argv.items[0], end);
        free(end);
    }
}

static void supervise(struct attempt *attempt, struct process *process, int wake_fd) {
    struct command command = {.reader = {receive, &command.report}, .messages = {.max_length = PROGRESS_MAX}};
    report_init(&command.report, attempt, false);
    enum process_event event = process_wait(process, &command.reader, wake_fd, attempt_deadline(attempt));
    if (event != PROCESS_EXITED || atomic_load(&attempt->interrupted))
        process_stop(process, &command.reader);
    int status = process_reap(process, &command.reader);
    report_finish(&command.report);
    conclude(attempt, &command.report, event, status);
    report_free(&command.report);
    buffer_free(&command.messages.partial);
}

void command_run(struct attempt *attempt, int wake_fd) {
    struct template_values values = {attempt->input, attempt->task_id};
    struct launch launch;
    struct fault fault;
    if (launch_render(attempt->handler, &values, MAX(attempt->number, 1), &launch, &fault)) {
        struct process process;
        int error = process_launch(&process, &launch, attempt->handler->kill_grace_ms);
        if (error == 0) {
            process_send(&process, launch.stdin_bytes, true);
            supervise(attempt, &process, wake_fd);
        } else {
            fail_to_start(attempt, error);
        }
    } else {
        outcome_invalid_input(attempt, &fault);
    }
    launch_free(&launch);
}
