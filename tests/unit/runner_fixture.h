/* runner_fixture.h - builds handlers and runs attempts on the test's thread, for the runner_*.c tests. */
#ifndef UNIT_RUNNER_FIXTURE_H
#define UNIT_RUNNER_FIXTURE_H

/* The harness has a struct outcome of its own. */
#define outcome shell_outcome
#include "support/system.h"
#undef outcome

#include "runner/runner.h"

#include <signal.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct run {
    struct attempt attempt;
    struct buffer output[STREAM_COUNT], progress;
    const char *interrupt_on; /* interrupts the attempt once stdout holds this */
    const char *result;       /* "" if there is none */
};

static inline void release_handler(void *handler) {
    handler_release(handler);
}

static inline struct handler *draft(enum handler_kind kind, const char *const *words) {
    struct handler *handler = handler_create("job", kind);
    defer(release_handler, handler);
    for (; words && *words; words++)
        strings_add(&handler->argv, xstrdup(*words));
    return handler;
}

static inline void add_pair(struct pairs *pairs, const char *name, const char *value) {
    strings_add(&pairs->names, xstrdup(name));
    strings_add(&pairs->values, xstrdup(value));
}

static inline struct handler *prepared(struct handler *handler) {
    struct fault fault;
    if (!handler_prepare(handler, ".", &fault))
        test_fail("%s: %s", fault.field, fault.message);
    return handler;
}

/* These two give "field: message", or "" if all is well. */
static inline const char *prepare_fault(struct handler *handler) {
    struct fault fault;
    return handler_prepare(handler, ".", &fault) ? "" : format("%s: %s", fault.field, fault.message);
}

static inline const char *input_fault(const struct handler *handler, const char *json) {
    struct fault fault;
    return handler_check_input(handler, (struct input){span_of(json)}, &fault)
               ? ""
               : format("%s: %s", fault.field, fault.message);
}

static inline void destroy_thread(void *thread) {
    runner_thread_destroy(thread);
}

static inline struct runner_thread *new_thread(void) {
    signal(SIGPIPE, SIG_IGN);
    struct runner_thread *thread = runner_thread_create();
    defer(destroy_thread, thread);
    return thread;
}

static inline void record_output(struct attempt *attempt, enum stream stream, struct span bytes) {
    struct run *run = CONTAINER_OF(attempt, struct run, attempt);
    assert_in_range(bytes.length, 1, MIB);
    buffer_append(&run->output[stream], bytes.data, bytes.length);
    if (run->interrupt_on && strstr(buffer_span(&run->output[STREAM_STDOUT]).data, run->interrupt_on))
        attempt_interrupt(attempt);
}

static inline void record_progress(struct attempt *attempt, struct span json) {
    struct run *run = CONTAINER_OF(attempt, struct run, attempt);
    buffer_truncate(&run->progress, 0);
    buffer_append(&run->progress, json.data, json.length);
}

static inline void free_run(void *memory) {
    struct run *run = memory;
    bytes_release(run->attempt.outcome.result);
    free(run->attempt.outcome.error_message);
    buffer_free(&run->output[STREAM_STDOUT]);
    buffer_free(&run->output[STREAM_STDERR]);
    buffer_free(&run->progress);
    free(run);
}

static inline struct run *new_run(struct handler *handler, const char *input) {
    static const struct attempt_listener LISTENER = {record_output, record_progress};
    struct run *run = xcalloc(1, sizeof *run);
    defer(free_run, run);
    run->attempt = (struct attempt){.handler = handler,
                                    .task_id = "t1",
                                    .number = 1,
                                    .input = {span_of(input)},
                                    .timeout_ms = PATIENCE_MS,
                                    .listener = &LISTENER};
    return run;
}

/* Runs it, and checks how it ended. `code` is NULL where there should be none. */
static inline struct run *finish(struct runner_thread *thread, struct run *run, enum outcome_kind kind,
                                 const char *code) {
    runner_run(thread, &run->attempt);
    const struct outcome *outcome = &run->attempt.outcome;
    const char *given = outcome->error_code ? outcome->error_code : "";
    if (outcome->kind != kind || strcmp(given, code ? code : "") != 0)
        test_fail("outcome %d (%s: %s), expected %d", outcome->kind, given,
                  outcome->error_message ? outcome->error_message : "", kind);
    run->result = bytes_span(outcome->result).data;
    return run;
}

static inline struct run *succeed(struct runner_thread *thread, struct handler *handler, const char *input) {
    return finish(thread, new_run(handler, input), OUTCOME_SUCCEEDED, NULL);
}

static inline const char *output_of(const struct run *run, enum stream stream) {
    return buffer_span(&run->output[stream]).data;
}

#endif
