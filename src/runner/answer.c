#include "runner/answer.h"

#include "base/json_scan.h"
#include "base/json_write.h"
#include "runner/base64.h"
#include "runner/outcome.h"

/* Each is empty if the line does not have it. */
struct members {
    struct span id, result, error, retry, progress;
};

void answer_write_task(struct buffer *out, const struct attempt *attempt) {
    json_open(out, NULL, '{');
    json_put_string(out, "id", attempt->task_id);
    json_put_integer(out, "attempt", attempt->number);
    json_put_raw(out, "input", attempt->input.media_type ? span_of("null") : attempt->input.content);
    if (attempt->input.media_type)
        base64_put_input(out, attempt->input);
    buffer_append_text(out, "}\n");
}

size_t answer_max_length(const struct handler *handler) {
    /* The limit is on compact JSON, and many encoders put a space after each comma. */
    return 2 * (size_t)handler->max_output + PROGRESS_MAX;
}

static bool is_blank(struct span line) {
    return line.length == 0 || span_equals(line, span_of("\r"));
}

enum answer answer_read_greeting(struct span line) {
    struct fault fault;
    struct span ready;
    if (is_blank(line))
        return ANSWER_PENDING;
    bool is_ready = json_check(&line, &fault) && json_member(line, span_of("ready"), &ready) &&
                    span_equals(ready, span_of("true"));
    return is_ready ? ANSWER_GIVEN : ANSWER_BROKEN;
}

static struct members read_members(struct span object) {
    struct members members = {0};
    struct span name;
    struct span value;
    for (struct json_cursor cursor = json_enter(object); json_next(&cursor, &name, &value);) {
        if (span_equals(name, span_of("\"id\"")))
            members.id = value;
        else if (span_equals(name, span_of("\"result\"")))
            members.result = value;
        else if (span_equals(name, span_of("\"error\"")) && !span_equals(value, span_of("null")))
            members.error = value;
        else if (span_equals(name, span_of("\"retry\"")))
            members.retry = value;
        else if (span_equals(name, span_of("\"progress\"")))
            members.progress = value;
    }
    return members;
}

static enum answer refuse(struct attempt *attempt, const char *problem) {
    outcome_fail(attempt, OUTCOME_FAILED, "worker_protocol", "the worker's line on descriptor 3 is wrong: %s",
                 problem);
    return ANSWER_BROKEN;
}

static void take_result(struct report *report, struct span result) {
    struct buffer json = {0};
    json_compact(&json, result);
    if (json.length > (size_t)report->attempt->handler->max_output)
        report_large_result(report, buffer_span(&json));
    else
        outcome_take_result(report->attempt, &json);
    buffer_free(&json);
}

static enum answer read_cut_line(struct report *report, struct span line) {
    static const char NAME[] = "\"result\":";
    const char *name = memmem(line.data, line.length, NAME, sizeof NAME - 1);
    if (!name)
        return refuse(report->attempt, "it is longer than max_output allows, and holds no result");
    size_t start = (size_t)(name - line.data) + sizeof NAME - 1;
    start += start < line.length && line.data[start] == ' ';
    report_large_result(report, (struct span){line.data + start, line.length - start});
    return ANSWER_BROKEN;
}

static void take_error(struct attempt *attempt, struct span error, bool for_good) {
    json_member(error, span_of("message"), &error);
    struct buffer message = {0};
    if (error.data[0] == '"')
        json_unquote(&message, error);
    else
        json_compact(&message, error);
    outcome_fail(attempt, for_good ? OUTCOME_REFUSED : OUTCOME_FAILED, "worker_error", "%s",
                 message.length > 0 ? message.data : "the worker gave an empty error");
    buffer_free(&message);
}

static bool is_id(struct span json, const char *id) {
    return json.length >= 2 && json.data[0] == '"' &&
           span_equals((struct span){json.data + 1, json.length - 2}, span_of(id));
}

enum answer answer_read(struct report *report, struct span line, bool cut) {
    struct attempt *attempt = report->attempt;
    struct fault fault;
    if (cut)
        return read_cut_line(report, line);
    if (is_blank(line))
        return ANSWER_PENDING;
    if (!json_check(&line, &fault))
        return refuse(attempt, fault.message);
    if (line.data[0] != '{')
        return refuse(attempt, "write an object, as in {\"id\": ..., \"result\": ...}");
    struct members members = read_members(line);
    if (!is_id(members.id, attempt->task_id))
        return refuse(attempt, "its id is not the running task's; copy the id, and answer each task once");

    if (members.progress.length > 0)
        report_progress(report, members.progress);
    if (members.error.length > 0)
        take_error(attempt, members.error, span_equals(members.retry, span_of("false")));
    else if (members.result.length > 0)
        take_result(report, members.result);
    else if (members.progress.length > 0)
        return ANSWER_PENDING;
    else
        return refuse(attempt, "it has no result, error or progress; for no result, write \"result\": null");
    return ANSWER_GIVEN;
}
