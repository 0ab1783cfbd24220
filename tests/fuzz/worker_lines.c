/* What a worker writes on descriptor 3, after three bytes: the size of each read, max_output and truncate. */
#include "fuzz/fuzz.h"
#include "runner/answer.h"
#include "runner/lines.h"

static void check_progress(struct attempt *attempt, struct span json) {
    (void)attempt;
    REQUIRE(is_json(json));
}

static void check_output(struct attempt *attempt, enum stream stream, struct span bytes) {
    REQUIRE(stream == STREAM_STDOUT && bytes.length <= (size_t)attempt->handler->max_output);
}

static void check_answer(struct handler *handler, struct span line, bool cut) {
    static const struct attempt_listener LISTENER = {check_output, check_progress};
    struct attempt attempt = {.handler = handler, .task_id = "t1", .listener = &LISTENER};
    struct report report;
    report_init(&report, &attempt, true);
    enum answer answer = answer_read(&report, line, cut);
    report_finish(&report);
    const struct outcome *outcome = &attempt.outcome;
    REQUIRE(!cut || answer == ANSWER_BROKEN);
    REQUIRE(answer != ANSWER_PENDING || (!outcome->result && !outcome->error_code));
    REQUIRE(answer != ANSWER_GIVEN || (is_json(line) && memmem(line.data, line.length, "\"t1\"", 4)));
    REQUIRE((outcome->kind == OUTCOME_SUCCEEDED) == !outcome->error_code);
    REQUIRE(!outcome->error_code == !outcome->error_message);
    REQUIRE(!outcome->result || is_json(bytes_span(outcome->result)));
    REQUIRE(handler->truncate || bytes_span(outcome->result).length <= (size_t)handler->max_output);
    REQUIRE(answer_read_greeting(line) != ANSWER_GIVEN || memmem(line.data, line.length, "true", 4));
    bytes_release(outcome->result);
    free(outcome->error_message);
    report_free(&report);
}

/* The line must not depend on how the bytes were split among reads. */
static void check_line(const struct lines *lines, struct span line, struct span *rest) {
    const char *feed = memchr(rest->data, '\n', rest->length);
    size_t length = feed ? (size_t)(feed - rest->data) : rest->length;
    REQUIRE(lines->cut == (length > lines->max_length) && (feed || lines->cut));
    REQUIRE(span_equals(line, (struct span){rest->data, MIN(length, lines->max_length)}));
    length += feed != NULL;
    *rest = (struct span){rest->data + length, rest->length - length};
}

static void fuzz(struct span input) {
    size_t read_size = 1 + (size_t)take_byte(&input);
    struct handler handler = {.kind = HANDLER_WORKER, .max_output = 1 + take_byte(&input)};
    handler.truncate = take_byte(&input) & 1;
    struct lines lines = {.max_length = 2 * (size_t)handler.max_output + 32};
    struct span rest = input;
    for (size_t at = 0; at < input.length; at += read_size) {
        struct span bytes = {input.data + at, MIN(read_size, input.length - at)};
        for (struct span line; lines_next(&lines, &bytes, &line);) {
            check_line(&lines, line, &rest);
            check_answer(&handler, line, lines.cut);
        }
    }
    REQUIRE(!memchr(rest.data, '\n', rest.length));
    buffer_free(&lines.partial);
}
