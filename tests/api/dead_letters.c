/* Finding tasks by filter, and retrying and cancelling them, singly and in bulk. */
#include "support/api.h"

/* `flaky` fails until the file `fixed` exists. */
static const char CONFIG[] = "pools: {held: {paused: true, queue_capacity: 1, policy: discard}, other: {}}\n"
                             "handlers: {flaky: {command: [test, -e, fixed]}}\n";

static const char *run_to_end(const char *descriptor) {
    return text_at(run_task("%s", descriptor), "id");
}

static int64_t in_bulk(const char *action, const char *filters) {
    return number_at(expect(200, "POST /v1/tasks/%s %s", action, filters), "count");
}

static void assert_lists(const char *query, const char *id) {
    assert_string_equal(list_ids("%s", query), id ? format("%s ", id) : "");
}

TEST(each_state_lists_its_own_tasks) {
    serve(CONFIG);
    const char *scheduled = submit("{'handler': 'noop', 'delay': '1h'}");
    const char *cancelled = submit("{'handler': 'noop', 'delay': '1h'}");
    cancel_task(cancelled);
    assert_lists("state=cancelled", cancelled);
    assert_lists("state=scheduled", scheduled);
    assert_lists("state=waiting", submit("{'handler': 'noop', 'after': ['%s']}", scheduled));
    assert_lists("state=queued", submit("{'handler': 'noop', 'pool': 'held'}"));
    assert_lists("state=discarded", run_to_end("{\"handler\": \"noop\", \"pool\": \"held\"}"));
    assert_lists("state=running", occupy("default"));
    assert_lists("state=succeeded", run_to_end("{\"handler\": \"noop\"}"));
    assert_lists("state=FAILED", run_to_end("{\"handler\": \"flaky\"}"));
    assert_lacks(expect(200, "GET /v1/tasks")->body, "history");
}

TEST(key_error_code_and_finishing_time_narrow_a_list) {
    serve(CONFIG, .fault = "clock");
    struct reply *early = run_task("{'handler': 'flaky', 'key': 'a b&é'}");
    move_clock(3600);
    struct reply *middle = run_task("{" ENDLESS ", 'timeout': '1ms', 'key': '%%'}");
    move_clock(7200);
    struct reply *late = run_task("{'handler': 'noop'}");
    submit("{'handler': 'noop', 'delay': '1h'}");
    assert_lists("key=a%20b%26%C3%A9", text_at(early, "id"));
    assert_lists("key=%25", text_at(middle, "id"));
    assert_lists("key=a", NULL);
    assert_lists("error_code=exit_status", text_at(early, "id"));
    assert_lists(format("finished_before=%s", text_at(middle, "finished_at")), text_at(early, "id"));
    assert_lists(format("finished_after=%s", text_at(middle, "finished_at")), text_at(late, "id"));
    assert_lists(format("finished_after=%s&finished_before=%s", text_at(early, "finished_at"),
                        text_at(late, "finished_at")),
                 text_at(middle, "id"));
    assert_lists("state=scheduled&finished_before=2999-01-01T00:00:00Z", NULL);
}

TEST(a_bad_filter_is_named) {
    serve(NULL);
    const char *cases[][3] = {{"state=faild", "state", "failed"},
                              {"status=failed", "status", "state"},
                              {"limit=0", "limit", "1 or more"},
                              {"cursor=2", "cursor", "next_cursor"},
                              {"finished_after=yesterday", "finished_after", "RFC 3339"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_problem(expect(400, "GET /v1/tasks?%s", cases[i][0]), cases[i][1], cases[i][2]);
}

TEST(a_retried_task_keeps_its_id_input_and_history_and_gets_fresh_attempts) {
    serve(CONFIG);
    const char *id = run_to_end("{\"handler\": \"flaky\", \"input\": [1.10, \"\\u0000\"],"
                                " \"retry\": {\"max_attempts\": 2, \"backoff\": 0}}");
    assert_json(expect(200, "POST /v1/tasks/%s/retry?wait=30s", id), "{'state': 'failed', 'attempts': 2}");
    expect(200, "PATCH /v1/pools/default {'paused': true}");
    assert_json(expect(202, "POST /v1/tasks/%s/retry", id),
                "{'id': '%s', 'state': 'queued', 'attempts': 0, 'error': null, 'result': null,"
                " 'started_at': null, 'finished_at': null}",
                id);
    await_metrics("default", "{'dead_letters': 0}");
    write_file("fixed", "\n");
    expect(200, "PATCH /v1/pools/default {'paused': false}");
    struct reply *task = await_state(id, "succeeded");
    assert_json(
        task, "{'attempts': 1, 'history': [{'attempt': 1}, {'attempt': 2}, {'attempt': 1}, {'attempt': 2}]}");
    assert_string_equal(json_at(task, "input"), "[1.10,\"\\u0000\"]");
}

TEST(discarded_and_cancelled_tasks_are_retried_past_the_policy_and_their_delay) {
    serve(CONFIG);
    submit("{'handler': 'noop', 'pool': 'held'}");
    const char *discarded = run_to_end("{\"handler\": \"noop\", \"pool\": \"held\"}");
    const char *cancelled = submit("{'handler': 'noop', 'pool': 'held', 'delay': '1h'}");
    cancel_task(cancelled);
    expect(202, "POST /v1/tasks/%s/retry", discarded);
    expect(202, "POST /v1/tasks/%s/retry", cancelled);
    await_metrics("held", "{'queued': 3}");
}

TEST(only_a_task_that_ended_badly_in_an_open_pool_can_be_retried) {
    serve(CONFIG);
    const char *ids[] = {occupy("default"), run_to_end("{\"handler\": \"noop\"}")};
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        assert_json(expect(409, "POST /v1/tasks/%s/retry", ids[i]), "{'code': 'task_not_retryable'}");
    expect(404, "POST /v1/tasks/t_00000000000001/retry");
    const char *failed = run_to_end("{\"handler\": \"flaky\", \"pool\": \"other\"}");
    expect(200, "POST /v1/pools/other/shutdown?wait=30s");
    assert_json(expect(503, "POST /v1/tasks/%s/retry", failed), "{'code': 'pool_shutdown'}");
    assert_int_equal(in_bulk("retry", "{\"pool\": \"other\"}"), 0);
}

TEST(bulk_retry_takes_the_failed_tasks_that_match_oldest_first) {
    serve("pools: {default: {core_size: 1}}\n"
          "handlers: {note: {command: [sh, -c, 'test -e fixed && cat >> notes']}}");
    for (int i = 1; i <= 3; i++)
        run_task("{'handler': 'note', 'input': %d}", i);
    const char *other = run_to_end("{" ENDLESS ", \"timeout\": \"1ms\"}");
    const char *cancelled = submit("{'handler': 'note', 'delay': '1h'}");
    cancel_task(cancelled);
    write_file("fixed", "\n");
    assert_int_equal(
        in_bulk("retry", "{\"handler\": \"note\", \"finished_before\": \"2001-01-01T00:00:00Z\"}"), 0);
    assert_int_equal(in_bulk("retry", "{\"handler\": \"note\"}"), 3);
    await_metrics("default", "{'succeeded': 3}");
    assert_string_equal(shell("tr -d '\\n' < notes").output, "123");
    assert_lists("state=failed", other);
    assert_lists("state=cancelled", cancelled);
}

TEST(bulk_cancel_takes_unfinished_tasks_in_every_state_and_only_those_that_match) {
    serve("pools: {default: {core_size: 1}, other: {}}");
    const char *done = run_to_end("{\"handler\": \"noop\"}");
    const char *bystander = occupy("other");
    submit("{'handler': 'noop', 'after': ['%s']}", bystander);
    submit("{'handler': 'noop', 'delay': '1h'}");
    occupy("default");
    submit("{'handler': 'noop', 'key': 'k'}");
    submit("{'handler': 'noop', 'key': 'k'}");
    assert_int_equal(in_bulk("cancel", "{\"finished_after\": \"2001-01-01T00:00:00Z\"}"), 0);
    assert_int_equal(in_bulk("cancel", "{\"pool\": \"default\"}"), 5);
    await_metrics("default", "{'cancelled': 5, 'queued': 0, 'waiting': 0, 'scheduled': 0, 'active': 0}");
    assert_int_equal(in_bulk("cancel", "{\"pool\": \"default\"}"), 0);
    assert_lists("state=succeeded", done);
    assert_lists("state=running", bystander);
}

TEST(a_thread_that_a_bulk_cancel_frees_starts_none_of_the_tasks_behind) {
    serve("pools: {default: {core_size: 1}}");
    occupy("default");
    expect(202, "POST /v1/batches {'tasks': [%s{'handler': 'noop'}]}",
           repeat("{\"handler\": \"noop\"},", 199));
    assert_int_equal(in_bulk("cancel", "{\"pool\": \"default\"}"), 201);
    await_metrics("default", "{'cancelled': 201, 'completed': 1}");
}

TEST(bulk_actions_and_pages_go_through_more_tasks_than_one_turn_handles) {
    serve("pools: {default: {paused: true}}");
    expect(202, "POST /v1/batches {'tasks': [%s{'handler': 'echo'}]}",
           repeat("{\"handler\": \"noop\"},", 2100));
    assert_int_equal(length_at(expect(200, "GET /v1/tasks"), "tasks"), 100);
    assert_int_equal(count_of(expect(200, "GET /v1/tasks?limit=5000")->body, "\"id\""), 1000);
    assert_int_equal(in_bulk("cancel", "{\"handler\": \"noop\"}"), 2100);
    await_metrics("default", "{'queued': 1}");
    expect(200, "PATCH /v1/pools/default {'paused': false}");
    assert_int_equal(in_bulk("retry", "{\"state\": \"cancelled\"}"), 2100);
    await_metrics("default", "{'succeeded': 2101}");
}

TEST(a_bulk_action_needs_a_filter_that_means_something) {
    serve(NULL);
    const char *id = occupy("default");
    const char *bodies[] = {"{}", "{\"key\": null, \"pool\": \"default\"}", "{\"key\": \"\"}",
                            "{\"limit\": 1}", "{\"pol\": \"default\"}"};
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        expect(400, "POST /v1/tasks/cancel %s", bodies[i]);
        expect(400, "POST /v1/tasks/retry %s", bodies[i]);
    }
    expect(400, "POST /v1/tasks/cancel?handler=noop {'pool': 'default'}");
    assert_problem(expect(400, "POST /v1/tasks/retry {'state': 'succeeded'}"), "state", "failed");
    assert_lists("state=running", id);
}
