/* A handler's ways in and out: bodies posted to it, output followed live, and what binds its processes. */
#include "support/api.h"

static void serve_script(const char *script, const char *settings) {
    write_file("job.sh", "gate() { until [ -e $1 ]; do sleep 0.02; done; }\n%s\n", script);
    serve(format("pools: {p: {paused: true}}\nhandlers: {job: {command: [sh, job.sh], %s}}", settings));
}

static void open_gate(const char *name) {
    write_file(name, "%s", "");
}

static struct reply *follow(const char *id, const char *query) {
    return request_begin("GET /v1/tasks/%s/output?follow=true%s", id, query);
}

TEST(a_json_form_or_untyped_body_is_the_input) {
    static const char *const TYPES[] = {" application/json", " application/vnd.api+JSON; charset=utf-8",
                                        " application/x-www-form-urlencoded", ""};
    serve("");
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        with_header("Content-Type:%s", TYPES[i]);
        assert_json(expect(200, "POST /v1/handlers/echo/tasks?wait=30s [1.10, {'handler': 'x'}]"),
                    "{'handler': 'echo', 'result': [1.10, {'handler': 'x'}]}");
        with_header("Content-Type:%s", TYPES[i]);
        assert_problem(expect(400, "POST /v1/handlers/echo/tasks a=b"), NULL, "Content-Type");
    }
    assert_json(expect(200, "POST /v1/handlers/echo/tasks?wait=30s"),
                "{'state': 'succeeded', 'result': null}");
    assert_problem(expect(404, "POST /v1/handlers/ecko/tasks {}"), NULL, "echo");
}

TEST(any_other_body_is_kept_as_bytes_across_a_restart) {
    serve_script("cat", "");
    static char bytes[70000];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)random_below(256);
    static const size_t LENGTHS[] = {0, 3, sizeof bytes};
    const char *ids[COUNT_OF(LENGTHS)];
    for (size_t i = 0; i < COUNT_OF(LENGTHS); i++) {
        with_header("Content-Type: application/pdf");
        with_body((struct span){bytes, LENGTHS[i]});
        ids[i] = text_at(expect(202, "POST /v1/handlers/job/tasks?pool=p"), "id");
    }
    daemon_restart();
    expect(200, "PATCH /v1/pools/p {'paused': false}");
    for (size_t i = 0; i < COUNT_OF(LENGTHS); i++) {
        assert_json(await_state(ids[i], "succeeded"), "{'media_type': 'application/pdf'}");
        struct reply *copies[] = {expect(200, "GET /v1/tasks/%s/input", ids[i]),
                                  expect(200, "GET /v1/tasks/%s/output", ids[i])};
        for (size_t c = 0; c < COUNT_OF(copies); c++)
            assert_true(span_equals((struct span){copies[c]->body, copies[c]->length},
                                    (struct span){bytes, LENGTHS[i]}));
    }
}

TEST(echo_keeps_to_max_output) {
    serve("handlers: {echo: {max_output: 5}}");
    assert_json(run_task("{'handler': 'echo', 'input': 12345}"), "{'result': 12345}");
    struct reply *task = run_task("{'handler': 'echo', 'input': 123456}");
    assert_json(task, "{'state': 'failed', 'error': {'code': 'output_too_large'}}");
    assert_string_equal(expect(200, "GET /v1/tasks/%s/output", text_at(task, "id"))->body, "12345");
    reload_with("handlers: {echo: {max_output: 5, truncate: true}}");
    assert_json(run_task("{'handler': 'echo', 'input': 123456}"), "{'result': '12345'}");
}

TEST(bytes_cannot_fill_a_template) {
    serve("handlers: {show: {command: [echo, '{{input.name}}']}}");
    with_header("Content-Type: text/plain");
    assert_problem(expect(400, "POST /v1/handlers/show/tasks {'name': 'x'}"), NULL, "JSON");
}

TEST(the_query_holds_the_options) {
    serve_script("exit 1", "");
    const char *parent = occupy("default");
    struct reply *task =
        expect(202,
               "POST /v1/handlers/job/tasks?pool=p&priority=-3&key=a%%20b&timeout=5s&after=%s"
               "&max_attempts=4&retry.backoff=2s&on_finish=noop&idempotency_key=once {}",
               parent);
    assert_json(task,
                "{'pool': 'p', 'priority': -3, 'key': 'a b', 'timeout': '5s', 'after': ['%s'], 'on_finish': "
                "'noop', 'retry': {'max_attempts': 4, 'backoff': '2s'}, 'idempotency_key': 'once'}",
                parent);
    assert_string_equal(reply_header(task, "Location"), format("/v1/tasks/%s", text_at(task, "id")));
    assert_json(expect(202, "POST /v1/handlers/job/tasks?delay=1h {}"), "{'state': 'scheduled'}");
    expect(424, "POST /v1/handlers/job/tasks?wait=30s&fail=true {}");
    assert_problem(expect(400, "POST /v1/handlers/job/tasks?prority=1 {}"), NULL, "priority");
    assert_problem(expect(400, "POST /v1/handlers/job/tasks?handler=noop {}"), "handler", "path");
}

TEST(follow_streams_output_from_before_the_start_to_the_end) {
    serve_script("printf one; gate a; printf ' two'; printf warning >&2; gate b; printf ' three'", "");
    const char *id = submit("{'handler': 'job', 'pool': 'p'}");
    struct reply *out = follow(id, "");
    struct reply *errors = follow(id, "&stream=stderr");
    WAIT_UNTIL(!reply_is_complete(out) && out->status == 200);
    assert_string_equal(reply_header(out, "X-Accel-Buffering"), "no");
    expect(200, "PATCH /v1/pools/p {'paused': false}");
    reply_await_text(out, "one");
    struct reply *resumed = follow(id, "&offset=2");
    reply_hang_up(follow(id, ""));
    open_gate("a");
    reply_await_text(out, "one two");
    reply_await_text(errors, "warning");
    assert_false(reply_is_complete(out));
    open_gate("b");
    assert_string_equal(reply_await(200, out)->body, "one two three");
    assert_string_equal(reply_await(200, resumed)->body, "e two three");
    assert_string_equal(reply_await(200, errors)->body, "warning");
    assert_string_equal(reply_await(200, follow(id, ""))->body, "one two three");
    expect(404, "GET /v1/tasks/t_0/output?follow=true");
}

TEST(follow_gives_megabytes_exactly) {
    serve_script("seq 300000; gate a; seq 300000", "");
    struct reply *out = follow(submit("{'handler': 'job'}"), "");
    reply_await_text(out, "\n300000\n");
    open_gate("a");
    assert_string_equal(reply_await(200, out)->body, repeat(shell("seq 300000").output, 2));
}

TEST(follow_goes_on_with_the_next_attempt_and_ends_at_a_cancel) {
    serve_script("echo attempt $TASKPOOL_ATTEMPT; gate gate$TASKPOOL_ATTEMPT; exit 1",
                 "retry: {max_attempts: 2, backoff: 1ms}");
    const char *id = submit("{'handler': 'job'}");
    struct reply *out = follow(id, "");
    reply_await_text(out, "attempt 1\n");
    open_gate("gate1");
    reply_await_text(out, "attempt 2\n");
    cancel_task(id);
    assert_string_equal(reply_await(200, out)->body, "attempt 1\nattempt 2\n");
    assert_string_equal(expect(200, "GET /v1/tasks/%s/output", id)->body, "attempt 2\n");
}

TEST(a_follower_does_not_hold_up_the_daemons_exit) {
    serve_script("echo up; gate never", "");
    struct reply *out = follow(submit("{'handler': 'job'}"), "");
    reply_await_text(out, "up");
    daemon_stop();
    WAIT_UNTIL(reply_is_complete(out));
}

TEST(limits_memory_fails_the_allocation_and_spares_the_daemon) {
    serve_script("dd if=/dev/zero of=/dev/null count=1 bs=$(cat)M", "limits: {memory: 32MiB}");
    assert_json(run_task("{'handler': 'job', 'input': 1}"), "{'state': 'succeeded'}");
    struct reply *task = run_task("{'handler': 'job', 'input': 64}");
    assert_json(task, "{'state': 'failed', 'error': {'code': 'exit_status'}}");
    assert_contains(text_at(task, "result.stderr"), "memory");
}

TEST(limits_cpu_time_ends_a_busy_loop) {
    serve_script("ulimit -c 0; while :; do :; done", "limits: {cpu_time: 1s}");
    assert_contains(text_at(run_task("{'handler': 'job'}"), "error.message"), "limits.cpu_time");
}

/* 0 if the daemon has none. */
static pid_t find_guardian(void) {
    pid_t children[8];
    for (size_t i = process_children(daemon_current()->pid, children, COUNT_OF(children)); i-- > 0;)
        if (process_is_alive(children[i]) &&
            strcmp(read_file(format("/proc/%d/comm", children[i])), "task-guardian\n") == 0)
            return children[i];
    return 0;
}

TEST(a_guardian_that_is_killed_is_replaced_and_its_successor_knows_the_tasks) {
    serve_script("sleep 60 & echo $!; wait", "");
    struct reply *out = follow(submit("{'handler': 'job'}"), "");
    reply_await_text(out, "\n");
    pid_t grandchild = (pid_t)strtol(out->body, NULL, 10);
    for (size_t round = 1; round <= 2; round++) {
        pid_t guardian = find_guardian();
        assert_true(guardian > 0);
        kill(guardian, SIGKILL);
        WAIT_UNTIL(count_of(daemon_log(), "guardian process is replaced") == round);
        assert_false(file_exists(format("/proc/%d", guardian)));
    }
    assert_true(process_is_alive(grandchild));
    daemon_kill();
    WAIT_UNTIL(!process_is_alive(grandchild));
}
