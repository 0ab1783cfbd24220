/* Idempotency keys. */
#include "support/api.h"

#define ORDER "\"handler\": \"echo\", \"input\": {\"order\": 7}, \"idempotency_key\": \"k\""

static const char *id_of(const struct reply *reply) {
    assert_in_range(reply->status, 200, 202);
    return text_at(reply, "id");
}

TEST(a_repeat_gets_the_same_task_as_it_now_is) {
    serve("pools: {default: {paused: true}}");
    const char *id = submit("{" ORDER "}");
    struct reply *repeated = expect(202, "POST /v1/tasks {" ORDER "}");
    assert_json(repeated, "{'id': '%s', 'state': 'queued', 'idempotency_key': 'k'}", id);
    assert_string_equal(reply_header(repeated, "Location"), format("/v1/tasks/%s", id));
    struct reply *waiter = request_begin("POST /v1/tasks?wait=1h {" ORDER "}");
    expect(200, "PATCH /v1/pools/default {'paused': false}");
    assert_json(reply_await(200, waiter), "{'id': '%s', 'result': {'order': 7}}", id);
    assert_json(expect(200, "POST /v1/tasks {" ORDER "}"), "{'id': '%s', 'result': {'order': 7}}", id);
    await_metrics("default", "{'submitted': 1, 'completed': 1}");
}

TEST(the_spelling_of_a_descriptor_does_not_matter) {
    serve(NULL);
    const char *id = submit("{" ORDER ", 'delay': '1h', 'retry': {'max_attempts': 2, 'backoff': '60s'}}");
    with_header("Idempotency-Key: k");
    assert_string_equal(
        submit("{'retry': {'backoff': '1m', 'maxAttempts': '2'}, 'delay': '60m', 'priority': 0,"
               " 'pool': 'default', 'input': { 'order':7 }, 'handler': 'echo'}"),
        id);
    with_header("Idempotency-Key: \"k\"");
    assert_json(expect(202, "POST /v1/handlers/echo/tasks?delay=1h&max_attempts=2&backoff=1m {'order': 7}"),
                "{'id': '%s'}", id);
}

TEST(another_descriptor_under_the_same_key_is_refused) {
    serve("pools: {other: {}}");
    const char *id = submit("{" ORDER "}");
    const char *extras[] = {"\"pool\": \"other\"",     "\"priority\": 1",
                            "\"key\": \"a\"",          "\"delay\": \"1s\"",
                            "\"on_finish\": \"noop\"", "\"retry\": {\"max_attempts\": 2}"};
    for (size_t i = 0; i < COUNT_OF(extras); i++)
        assert_problem(expect(422, "POST /v1/tasks {" ORDER ", %s}", extras[i]), "idempotency_key", id);
    expect(422, "POST /v1/handlers/noop/tasks?idempotency_key=k {'order': 7}");
    expect(422, "POST /v1/handlers/echo/tasks?idempotency_key=k {'order': 7.0}");
    with_header("Content-Type: text/plain");
    expect(422, "POST /v1/handlers/echo/tasks?idempotency_key=k {'order':7}");
    assert_string_equal(list_ids("limit=9"), format("%s ", id));

    submit("{'handler': 'noop', 'idempotency_key': 'placed', 'pool': 'other', 'key': 'a'}");
    expect(422, "POST /v1/tasks {'handler': 'noop', 'idempotency_key': 'placed', 'key': 'a'}");
    expect(422, "POST /v1/tasks {'handler': 'noop', 'idempotency_key': 'placed', 'pool': 'other'}");
}

TEST(a_large_input_is_compared_whole) {
    serve(NULL);
    const char *text = repeat("x", 100000);
    const char *id = id_of(request("POST /v1/handlers/noop/tasks?idempotency_key=k '%sa'", text));
    assert_string_equal(id_of(request("POST /v1/handlers/noop/tasks?idempotency_key=k '%sa'", text)), id);
    expect(422, "POST /v1/handlers/noop/tasks?idempotency_key=k '%sb'", text);
}

TEST(a_bad_key_is_refused) {
    serve(NULL);
    submit("{'handler': 'noop', 'idempotency_key': '%s'}", repeat("k", 256));
    assert_problem(
        expect(400, "POST /v1/tasks {'handler': 'noop', 'idempotency_key': '%s'}", repeat("k", 257)),
        "idempotency_key", "256");
    assert_problem(expect(400, "POST /v1/tasks {'handler': 'noop', 'idempotency_key': ''}"),
                   "idempotency_key", "empty");
    with_header("Idempotency-Key: other");
    assert_problem(expect(400, "POST /v1/tasks {" ORDER "}"), "idempotency_key", "header");
}

TEST(fifty_racing_submissions_make_one_task) {
    serve(NULL);
    struct reply **replies = request_many(50, 50, "POST /v1/tasks {" ORDER "}");
    for (size_t i = 1; i < 50; i++)
        assert_string_equal(id_of(replies[i]), id_of(replies[0]));
    await_metrics("default", "{'submitted': 1, 'succeeded': 1}");
}

TEST(a_key_outlives_a_crash_and_ends_with_its_task) {
    serve("retention: 1h", .fault = "clock");
    const char *id = text_at(run_task("{" ORDER "}"), "id");
    daemon_kill();
    daemon_start();
    assert_json(expect(200, "POST /v1/tasks {" ORDER "}"), "{'id': '%s'}", id);
    move_clock(7200);
    WAIT_UNTIL(request("GET /v1/tasks/%s", id)->status == 404);
    assert_string_not_equal(submit("{" ORDER ", 'priority': 1}"), id);
}

TEST(a_repeat_is_recognised_after_the_file_gives_its_handler_another_pool_and_key) {
    static const char BODY[] =
        "{\"handler\": \"job\", \"input\": {\"a\": 1, \"b\": 2}, \"idempotency_key\": \"k\"}";
    serve("pools: {other: {}}\nhandlers: {job: {command: ['true'], key: '{{input.a}}'}}");
    const char *id = text_at(run_task("%s", BODY), "id");
    reload_with("pools: {other: {}}\nhandlers: {job: {command: ['true'], key: '{{input.b}}', pool: other}}");
    assert_json(run_task("%s", BODY), "{'id': '%s', 'pool': 'default', 'key': '1'}", id);
}

TEST(a_repeat_skips_admission_and_a_refusal_does_not_use_up_the_key) {
    serve("pools: {default: {core_size: 1, queue_capacity: 0}}");
    const char *id = submit("{" ENDLESS ", 'idempotency_key': 'busy'}");
    assert_string_equal(submit("{" ENDLESS ", 'idempotency_key': 'busy'}"), id);
    expect(429, "POST /v1/tasks {" ORDER "}");
    await_state(id, "running");
    cancel_task(id);
    assert_json(run_task("{" ORDER ", 'priority': 1}"), "{'state': 'succeeded'}");
    expect(200, "POST /v1/pools/default/shutdown?wait=30s");
    assert_json(expect(200, "POST /v1/tasks {" ORDER ", 'priority': 1}"), "{'state': 'succeeded'}");
}

TEST(a_repeat_that_the_block_policy_holds_is_answered_once_the_first_gets_in) {
    serve("pools: {default: {core_size: 1, queue_capacity: 0, policy: block}}");
    const char *blocker = occupy("default");
    struct reply *first = request_begin("POST /v1/tasks {" ENDLESS ", 'idempotency_key': 'k'}");
    struct reply *second = request_begin("POST /v1/tasks {" ENDLESS ", 'idempotency_key': 'k'}");
    expect(429, "POST /v1/tasks?wait=1ms {'handler': 'noop'}");
    cancel_task(blocker);
    assert_string_equal(id_of(reply_await(202, first)), id_of(reply_await(202, second)));
}

TEST(a_batch_may_mix_repeats_and_newcomers_and_only_newcomers_need_room) {
    serve("pools: {default: {paused: true, queue_capacity: 2}}");
    const char *id = submit("{" ORDER "}");
    struct reply *batch =
        expect(202, "POST /v1/batches {'tasks': [{'handler': 'noop', 'idempotency_key': 'n'}, {" ORDER "},"
                    " {'handler': 'noop', 'idempotency_key': 'n'}]}");
    assert_json(batch, "{'tasks': [{}, {'id': '%s'}, {'id': '%s'}]}", id, text_at(batch, "tasks.0.id"));
    await_metrics("default", "{'queued': 2, 'submitted': 2}");
}

TEST(a_conflict_refuses_the_whole_batch_and_leaves_its_other_keys_free) {
    serve("pools: {default: {paused: true}}");
    const char *id = submit("{" ORDER "}");
    assert_problem(expect(422, "POST /v1/batches {'tasks': [{'handler': 'noop', 'idempotency_key': 'n'},"
                               " {" ORDER "}, {" ORDER ", 'priority': 1}]}"),
                   "tasks[2].idempotency_key", id);
    assert_string_equal(list_ids("limit=9"), format("%s ", id));
    submit("{'handler': 'echo', 'idempotency_key': 'n'}");
}

TEST(the_header_makes_a_whole_batch_safe_to_resend) {
    serve(NULL);
    struct reply *replies[2];
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        with_header("Idempotency-Key: import");
        replies[i] = expect(200, "POST /v1/batches {'mode': 'all', 'tasks': [{'handler': 'echo', 'input': 1},"
                                 " {'handler': 'echo', 'after': ['#0']}]}");
    }
    assert_json(replies[0], "{'tasks': [{'idempotency_key': 'import#0'}, {'result': [1]}]}");
    assert_string_equal(replies[1]->body, replies[0]->body);
}

TEST(each_token_has_its_own_keys) {
    serve("tokens: [{name: a, role: submit, secret: secret-of-token-a},"
          " {name: b, role: admin, secret: secret-of-token-b}]");
    use_token("secret-of-token-a");
    const char *id = text_at(run_task("{" ORDER "}"), "id");
    use_token("secret-of-token-b");
    assert_string_not_equal(submit("{" ORDER ", 'priority': 1}"), id);
    use_token("secret-of-token-a");
    assert_json(run_task("{" ORDER "}"), "{'id': '%s'}", id);
}
