/* Submitting, waiting for, reading, listing and cancelling tasks. */
#include "support/api.h"

static const char ONE_THREAD[] = "pools: {default: {core_size: 1}}";

TEST(a_submitted_task_is_accepted_and_then_runs) {
    serve(NULL);
    struct reply *accepted = expect(202, "POST /v1/tasks {'handler': 'echo', 'input': {'n': 1}}");
    assert_json(accepted,
                "{'handler': 'echo', 'pool': 'default', 'priority': 0, 'error': null, 'result': null,"
                " 'progress': null, 'finished_at': null}");
    const char *id = text_at(accepted, "id");
    assert_string_equal(reply_header(accepted, "Location"), format("/v1/tasks/%s", id));
    assert_contains(reply_header(accepted, "Content-Type"), "application/json");
    assert_false(has_value(accepted, "input"));

    struct reply *task = expect(200, "GET /v1/tasks/%s?wait=30s", id);
    assert_json(task, "{'state': 'succeeded', 'input': {'n': 1}, 'result': {'n': 1}, 'attempts': 1,"
                      " 'error': null, 'thread': 'default-1'}");
    assert_in_range(time_at(task, "started_at"), time_at(task, "created_at"), time_at(task, "finished_at"));
    assert_int_equal(strlen(text_at(task, "created_at")), strlen("2027-01-02T03:04:05.678Z"));
}

TEST(the_built_in_handlers_exist_without_a_file) {
    serve(NULL);
    assert_json(run_task("{'handler': 'noop'}"), "{'state': 'succeeded', 'result': null}");
    assert_json(run_task("{'handler': 'echo', 'input': [1]}"), "{'state': 'succeeded', 'result': [1]}");
    struct reply *slept = run_task("{'handler': 'sleep', 'input': {'ms': 50}}");
    assert_json(slept, "{'state': 'succeeded'}");
    assert_true(time_at(slept, "finished_at") - time_at(slept, "created_at") >= 49);
}

TEST(absent_input_is_null) {
    serve(NULL);
    assert_json(get_task(text_at(run_task("{'handler': 'echo'}"), "id")), "{'input': null, 'result': null}");
}

TEST(prefer_wait_holds_the_request_like_the_query) {
    serve(NULL);
    with_header("Prefer: wait=30");
    with_header("Prefer: return=representation");
    assert_json(expect(200, "POST /v1/tasks {'handler': 'sleep', 'input': {'ms': 30}}"),
                "{'state': 'succeeded'}");
}

TEST(an_expired_wait_returns_the_unfinished_task) {
    serve(NULL);
    const char *id = text_at(expect(202, "POST /v1/tasks?wait=50ms {" ENDLESS "}"), "id");
    assert_json(expect(200, "GET /v1/tasks/%s?wait=50ms", id), "{'finished_at': null}");
}

TEST(fail_turns_failure_and_expiry_into_error_statuses) {
    serve(NULL);
    expect(200, "POST /v1/tasks?wait=30s&fail=true {'handler': 'noop'}");
    struct reply *failed = expect(424, "POST /v1/tasks?wait=30s&fail=true {" ENDLESS ", 'timeout': '10ms'}");
    assert_problem(failed, NULL, "");
    assert_json(failed, "{'state': 'failed', 'handler': 'sleep'}");
    struct reply *late = expect(504, "POST /v1/tasks?wait=20ms&fail=true {" ENDLESS "}");
    assert_problem(late, NULL, "");
    await_state(text_at(late, "id"), "running");
}

TEST(every_waiter_hears_of_the_end) {
    serve(NULL);
    const char *id = occupy("default");
    struct reply *waiters[20];
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        waiters[i] = request_begin("GET /v1/tasks/%s?wait=1h", id);
    expect(200, "GET /healthz");
    assert_false(reply_is_complete(waiters[0]));
    cancel_task(id);
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        assert_json(reply_await(200, waiters[i]), "{'state': 'cancelled'}");
}

TEST(hanging_up_does_not_cancel_the_task) {
    serve(ONE_THREAD);
    const char *blocker = occupy("default");
    struct reply *held = request_begin("POST /v1/tasks?wait=1h {'handler': 'noop'}");
    await_metrics("default", "{'queued': 1}");
    reply_hang_up(held);
    cancel_task(blocker);
    await_metrics("default", "{'succeeded': 1, 'cancelled': 1}");
}

TEST(a_timeout_fails_the_task_and_frees_its_thread) {
    serve(ONE_THREAD);
    assert_json(run_task("{" ENDLESS ", 'timeout': '20ms'}"),
                "{'state': 'failed', 'error': {'code': 'timeout'}, 'timeout': '20ms'}");
    assert_json(run_task("{'handler': 'noop'}"), "{'state': 'succeeded'}");
    await_metrics("default", "{'failed': 1, 'dead_letters': 1, 'succeeded': 1, 'completed': 2}");
}

TEST(a_queued_task_that_is_cancelled_never_runs) {
    serve(ONE_THREAD);
    const char *blocker = occupy("default");
    const char *id = submit("{'handler': 'noop'}");
    assert_json(cancel_task(id), "{'state': 'cancelled'}");
    cancel_task(blocker);
    run_task("{'handler': 'noop'}");
    assert_json(get_task(id), "{'state': 'cancelled', 'attempts': 0, 'started_at': null}");
    await_metrics("default", "{'queued': 0, 'cancelled': 2, 'completed': 2}");
}

TEST(cancel_is_safe_to_repeat_and_leaves_a_finished_task_alone) {
    serve(NULL);
    const char *id = occupy("default");
    int64_t finished_ms = time_at(cancel_task(id), "finished_at");
    assert_int_equal(time_at(cancel_task(id), "finished_at"), finished_ms);
    id = text_at(run_task("{'handler': 'echo', 'input': 7}"), "id");
    assert_json(cancel_task(id), "{'state': 'succeeded', 'result': 7}");
    await_metrics("default", "{'cancelled': 1, 'succeeded': 1}");
}

TEST(an_unknown_task_is_not_found_on_any_route) {
    serve(NULL);
    const char *ids[] = {"t_19f3a0c2b7e000", "t_", "nonsense", "t_ffffffffffffffffffffffff", "%00"};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        assert_problem(expect(404, "GET /v1/tasks/%s?wait=1h", ids[i]), NULL, "");
        expect(404, "GET /v1/tasks/%s/input", ids[i]);
        expect(404, "GET /v1/tasks/%s/output", ids[i]);
        expect(404, "POST /v1/tasks/%s/cancel", ids[i]);
    }
}

TEST(the_list_is_newest_first_and_leaves_out_input_and_result) {
    serve(NULL);
    assert_json(expect(200, "GET /v1/tasks"), "{'tasks': [], 'next_cursor': null}");
    const char *ids = "";
    for (int i = 0; i < 7; i++)
        ids = format("%s %s", text_at(run_task("{'handler': 'echo', 'input': %d}", i), "id"), ids);
    assert_string_equal(list_ids("limit=3"), ids);
    struct reply *page = expect(200, "GET /v1/tasks?limit=1");
    assert_json(page, "{'tasks': [{'state': 'succeeded'}]}");
    assert_false(has_value(page, "tasks.0.input") || has_value(page, "tasks.0.result"));
}

TEST(the_list_filters_combine) {
    serve("pools: {other: {}}");
    const char *echo = text_at(run_task("{'handler': 'echo', 'pool': 'other'}"), "id");
    const char *failed = text_at(run_task("{" ENDLESS ", 'timeout': '1ms'}"), "id");
    const char *running = occupy("other");
    assert_string_equal(list_ids("pool=other"), format("%s %s ", running, echo));
    assert_string_equal(list_ids("handler=sleep&limit=1"), format("%s %s ", running, failed));
    assert_string_equal(list_ids("state=running"), format("%s ", running));
    assert_string_equal(list_ids("pool=other&state=succeeded"), format("%s ", echo));
    assert_string_equal(list_ids("error_code=timeout"), format("%s ", failed));
    assert_string_equal(list_ids("finished_after=2001-01-01T00:00:00Z"), format("%s %s ", failed, echo));
    assert_string_equal(list_ids("finished_before=2001-01-01T00:00:00Z"), "");
    assert_string_equal(list_ids("pool=other&state=failed"), "");
}

TEST(a_handler_takes_its_input_as_the_body) {
    serve("pools: {other: {}}");
    assert_json(expect(200, "POST /v1/handlers/echo/tasks?wait=30s&pool=other&priority=3 {'a': 1.10}"),
                "{'result': {'a': 1.10}, 'pool': 'other', 'priority': 3}");
}

TEST(a_handler_is_kept_to_its_pools) {
    serve("pools: {a: {}, b: {}}\nhandlers: {job: {command: ['true'], pool: [a, b]}}");
    assert_json(run_task("{'handler': 'job'}"), "{'pool': 'a'}");
    assert_json(run_task("{'handler': 'job', 'pool': 'b'}"), "{'pool': 'b'}");
    assert_problem(expect(400, "POST /v1/tasks {'handler': 'job', 'pool': 'default'}"), "pool", "");
}
