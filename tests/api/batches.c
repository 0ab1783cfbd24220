/* POST /v1/batches: all accepted or none, invokeAll and invokeAny. */
#include "support/api.h"

#define NOOP "{\"handler\": \"noop\"}"
#define BROKEN "{\"handler\": \"broken\"}"
#define WITH_BROKEN "handlers: {broken: {command: ['false']}}"

static const char *copies(const char *descriptor, size_t count) {
    return format("%s%s", repeat(format("%s,", descriptor), count - 1), descriptor);
}

static const char *id_at(const struct reply *batch, int index) {
    return text_at(batch, format("tasks.%d.id", index));
}

TEST(submit_answers_at_once_with_the_tasks_in_order) {
    serve("pools: {p: {}}");
    struct reply *batch = expect(202, "POST /v1/batches {'tasks': [{" ENDLESS "},"
                                      "{'handler': 'echo', 'pool': 'p', 'input': 1.10},"
                                      "{'handler': 'noop', 'delay': '1h'}]}");
    assert_json(batch, "{'tasks': [{'handler': 'sleep'}, {'pool': 'p'}, {'state': 'scheduled'}]}");
    assert_false(has_value(batch, "winner"));
    assert_json(await_state(id_at(batch, 1), "succeeded"), "{'result': 1.10}");
    daemon_kill();
    daemon_start();
    assert_string_equal(list_ids("limit=9"),
                        format("%s %s %s ", id_at(batch, 2), id_at(batch, 1), id_at(batch, 0)));
}

TEST(all_waits_for_every_task_whatever_its_outcome) {
    serve(WITH_BROKEN);
    assert_json(
        expect(200,
               "POST /v1/batches {'mode': 'all', 'tasks': [{'handler': 'sleep', 'input': {'ms': 30}}," BROKEN
               ", {'handler': 'echo', 'input': 9007199254740993}]}"),
        "{'tasks': [{'state': 'succeeded'}, {'state': 'failed', 'result': {'exit_code': 1}},"
        "{'result': 9007199254740993}]}");
}

TEST(the_timeout_cancels_what_is_unfinished) {
    serve("pools: {default: {core_size: 1}}");
    run_task("{'handler': 'noop', 'idempotency_key': 'done'}");
    struct reply *batch =
        request("POST /v1/batches?wait=30s {'mode': 'all', 'timeout': '50ms', 'tasks': ["
                "{'handler': 'noop', 'idempotency_key': 'done'}, {" ENDLESS "}, " NOOP "]}");
    assert_int_equal(batch->status, 200);
    assert_json(batch, "{'tasks': [{'state': 'succeeded'}, {'state': 'cancelled'},"
                       "{'state': 'cancelled', 'attempts': 0, 'error': {'code': 'batch_timeout'}}]}");
}

TEST(the_timeout_holds_after_the_reply_and_after_a_hang_up) {
    serve("");
    expect(202, "POST /v1/batches {'timeout': '50ms', 'tasks': [{" ENDLESS "}]}");
    struct reply *held =
        request_begin("POST /v1/batches {'mode': 'all', 'timeout': '300ms', 'tasks': [{" ENDLESS "}]}");
    await_metrics("default", "{'submitted': 2}");
    reply_hang_up(held);
    await_metrics("default", "{'cancelled': 2, 'active': 0}");
}

TEST(an_expired_wait_cancels_nothing) {
    serve("");
    struct reply *batch = expect(202, "POST /v1/batches?wait=20ms {'mode': 'any', 'tasks': [{" ENDLESS "}]}");
    assert_json(batch, "{'winner': null}");
    assert_json(await_state(id_at(batch, 0), "running"), "{'error': null}");
}

TEST(any_gives_the_first_success_and_cancels_the_rest) {
    serve("pools: {default: {core_size: 2}}\n" WITH_BROKEN);
    struct reply *batch = request("POST /v1/batches {'mode': 'any', 'tasks': [{" ENDLESS "}, " BROKEN
                                  ", {'handler': 'echo', 'input': 7}, {'handler': 'noop', 'delay': '1h'}]}");
    assert_json(batch, "{'winner': 2, 'tasks': [{}, {'state': 'failed'}, {'result': 7},"
                       "{'state': 'cancelled', 'error': {'code': 'batch_won'}}]}");
    await_state(id_at(batch, 0), "cancelled");
}

TEST(any_has_no_winner_if_all_fail_or_time_runs_out) {
    serve(WITH_BROKEN);
    assert_json(expect(200, "POST /v1/batches {'mode': 'any', 'tasks': [" BROKEN ", " BROKEN "]}"),
                "{'winner': null, 'tasks': [{'state': 'failed'}, {'state': 'failed'}]}");
    assert_json(
        expect(200, "POST /v1/batches?wait=30s {'mode': 'any', 'timeout': '20ms', 'tasks': [{" ENDLESS "}]}"),
        "{'winner': null, 'tasks': [{'error': {'code': 'batch_timeout'}}]}");
}

TEST(the_tasks_run_on_if_the_accepting_process_dies) {
    serve("");
    struct reply *batch = expect(202, "POST /v1/batches {'timeout': '1h', 'tasks': [{" ENDLESS "}]}");
    daemon_kill();
    daemon_start();
    await_state(id_at(batch, 0), "running");
}

TEST(a_held_batch_is_answered_when_the_daemon_stops) {
    serve("shutdown_timeout: 1ms");
    struct reply *held = request_begin("POST /v1/batches {'mode': 'any', 'tasks': [{" ENDLESS "}]}");
    await_metrics("default", "{'active': 1}");
    daemon_signal(SIGTERM);
    assert_json(reply_await(202, held), "{'winner': null, 'tasks': [{'state': 'queued'}]}");
    daemon_await_exit();
}

TEST(one_bad_descriptor_is_named_and_nothing_is_stored) {
    static const char *const CASES[][2] = {
        {"{\"handler\": \"nope\"}", "tasks[1].handler"},
        {"{\"handler\": \"noop\", \"pool\": \"nope\"}", "tasks[1].pool"},
        {"{\"handler\": \"noop\", \"priority\": \"high\"}", "tasks[1].priority"},
        {"{\"handler\": \"noop\", \"after\": [\"#1\"]}", "tasks[1].after"},
        {"7", "tasks[1]"},
    };
    serve("handlers: {touch: {command: [touch, ran]}}");
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_problem(expect(400, "POST /v1/batches {'tasks': [{'handler': 'touch'}, %s]}", CASES[i][0]),
                       CASES[i][1], "");
    assert_problem(expect(400, "POST /v1/batches {'tasks': []}"), "tasks", "1 to 10000");
    assert_problem(expect(400, "POST /v1/batches {}"), "tasks", "1 to 10000");
    assert_problem(expect(400, "POST /v1/batches {'tasks': [" NOOP "], 'mode': 'some'}"), "mode", "any");
    assert_problem(expect(400, "POST /v1/batches {'tasks': [%s]}", copies(NOOP, 10001)), "tasks", "split");
    assert_string_equal(list_ids("limit=9"), "");
    await_json("/v1/pools/default", "{'state': 'not_started', 'metrics': {'submitted': 0}}");
    assert_false(file_exists("ran"));
}

TEST(a_batch_needs_room_for_all_whatever_the_policy) {
    static const char *const POLICIES[] = {"abort", "caller_runs", "discard", "discard_oldest", "block"};
    serve("pools: {default: {core_size: 1, max_size: 2, queue_capacity: 2}}");
    for (size_t i = 0; i < COUNT_OF(POLICIES); i++) {
        expect(200, "PATCH /v1/pools/default {'policy': '%s'}", POLICIES[i]);
        struct reply *refusal = expect(429, "POST /v1/batches {'tasks': [%s]}", copies("{" ENDLESS "}", 5));
        assert_json(refusal, "{'code': 'pool_saturated', 'size': 0, 'queued': 0}");
        assert_string_not_equal(reply_header(refusal, "Retry-After"), "");
    }
    await_metrics("default", "{'largest': 0, 'submitted': 0, 'rejected': 25}");
    expect(202, "POST /v1/batches {'tasks': [%s]}", copies("{" ENDLESS "}", 4));
    await_metrics("default", "{'active': 2, 'queued': 2}");
}

TEST(a_refused_batch_keeps_no_key_no_idempotency_key_and_no_rate_token) {
    serve("pools: {p: {rate_limit: 1/h}, full: {paused: true, queue_capacity: 0}}");
    static const char TASK[] = "{\"handler\": \"noop\", \"pool\": \"p\", \"key\": \"k\"}";
    expect(429,
           "POST /v1/batches {'tasks': [%s, %s, {'handler': 'noop', 'idempotency_key': 'once'},"
           "{'handler': 'noop', 'pool': 'full'}]}",
           TASK, TASK);
    assert_json(run_task("%s", TASK), "{'state': 'succeeded'}");
    assert_json(run_task("{'handler': 'echo', 'idempotency_key': 'once'}"), "{'state': 'succeeded'}");
}

TEST(a_repeated_batch_gets_the_same_tasks) {
    serve("");
    const char *replies[2];
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        with_header("Idempotency-Key: import-7");
        replies[i] = expect(200, "POST /v1/batches {'mode': 'all', 'tasks': [{'handler': 'echo', 'input': 1},"
                                 "{'handler': 'echo', 'after': ['#0']}]}")
                         ->body;
    }
    assert_json(json_document(replies[0]), "{'tasks': [{'result': 1}, {'result': [1]}]}");
    assert_string_equal(replies[0], replies[1]);
}

TEST(a_batch_larger_than_a_slice_runs_whole) {
    serve("");
    struct reply *batch = expect(200, "POST /v1/batches {'mode': 'all', 'tasks': [%s]}", copies(NOOP, 2500));
    assert_int_equal(count_of(batch->body, "\"succeeded\""), 2500);
    await_metrics("default", "{'submitted': 2500, 'succeeded': 2500, 'largest': 4}");
}
