/* What the JDK's traces do not show: the replies of each policy, priorities, and long queues. */
#include "support/api.h"

/* `note` appends its input to the file `order`; `gated` runs until the file `open` exists. */
static void serve_pool(const char *settings) {
    serve(format("pools: {default: {%s}}\n"
                 "handlers:\n"
                 "  note: {command: [sh, -c, 'cat >>order']}\n"
                 "  gated: {command: [sh, -c, 'touch started; until [ -e open ]; do sleep 0.01; done']}\n",
                 settings));
}

TEST(abort_says_why_and_when_and_stores_nothing) {
    serve_pool("core_size: 1, queue_capacity: 0");
    const char *id = occupy("default");
    struct reply *refusal = expect(429, "POST /v1/tasks {'handler': 'noop'}");
    assert_json(refusal, "{'code': 'pool_saturated'}");
    const char *words[] = {"default", "size", "active", "queued", "completed"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_problem(refusal, NULL, words[i]);
    assert_true(strtol(reply_header(refusal, "Retry-After"), NULL, 10) >= 1);
    assert_string_equal(list_ids("limit=10"), format("%s ", id));
    await_metrics("default", "{'rejected': 1, 'submitted': 1}");
}

TEST(caller_runs_holds_only_its_own_request_up_to_the_limit) {
    serve_pool("core_size: 1, queue_capacity: 0, policy: caller_runs");
    occupy("default");
    struct reply *caller = request_begin("POST /v1/tasks {'handler': 'gated'}");
    WAIT_UNTIL(file_exists("started"));
    await_metrics("default", "{'size': 1, 'active': 1}");
    assert_json(expect(429, "POST /v1/tasks {'handler': 'noop'}"), "{'code': 'pool_saturated'}");
    assert_false(reply_is_complete(caller));
    write_file("open", "\n");
    assert_json(reply_await(200, caller), "{'state': 'succeeded'}");
    await_metrics("default", "{'caller_ran': 1, 'completed': 0, 'largest': 1}");
}

TEST(a_policy_change_applies_to_the_next_task) {
    serve_pool("core_size: 1, queue_capacity: 0");
    occupy("default");
    expect(429, "POST /v1/tasks {'handler': 'noop'}");
    expect(200, "PATCH /v1/pools/default {'policy': 'discard'}");
    const char *id = text_at(expect(200, "POST /v1/tasks {'handler': 'noop'}"), "id");
    assert_json(get_task(id), "{'state': 'discarded', 'attempts': 0}");
    expect(424, "POST /v1/tasks?fail=true {'handler': 'noop'}");
    await_metrics("default", "{'discarded': 2}");
}

TEST(discard_oldest_drops_the_oldest_of_the_lowest_priority) {
    serve_pool("core_size: 1, queue_capacity: 3, policy: discard_oldest");
    occupy("default");
    submit("{'handler': 'noop', 'priority': 5}");
    const char *victim = submit("{'handler': 'noop', 'priority': -1}");
    submit("{'handler': 'noop', 'priority': -1}");
    struct reply *waiter = request_begin("GET /v1/tasks/%s?wait=1h", victim);
    submit("{'handler': 'noop'}");
    assert_json(reply_await(200, waiter), "{'state': 'discarded'}");
    await_metrics("default", "{'queued': 3, 'discarded': 1}");
}

TEST(the_queue_is_by_priority_and_then_first_in_first_out) {
    serve_pool("core_size: 1");
    const char *blocker = occupy("default");
    const int priorities[] = {0, 5, -3, 5, 0, 9};
    for (size_t i = 0; i < COUNT_OF(priorities); i++)
        submit("{'handler': 'note', 'input': %zu, 'priority': %d}", i, priorities[i]);
    cancel_task(blocker);
    await_metrics("default", "{'succeeded': 6}");
    assert_string_equal(read_file("order"), "513042");
}

TEST(a_long_backlog_keeps_its_order_across_a_restart) {
    enum { FILLERS = 2500 };
    serve_pool("core_size: 1, queue_capacity: unbounded");
    const char *blocker = submit("{" ENDLESS ", 'priority': 9}");
    for (int round = 0; round < 2; round++) {
        submit("{'handler': 'note', 'input': %d}", 2 + round);
        request_many(FILLERS, 64, "POST /v1/tasks {'handler': 'noop'}");
    }
    submit("{'handler': 'note', 'input': 5, 'priority': -1}");
    cancel_task(submit("{'handler': 'note', 'input': 0}"));
    submit("{'handler': 'note', 'input': 4}");
    daemon_restart();
    await_metrics("default", "{'active': 1, 'queued': %d}", 2 * FILLERS + 4);
    submit("{'handler': 'note', 'input': 1, 'priority': 1}");
    cancel_task(blocker);
    await_metrics("default", "{'queued': 0, 'succeeded': %d}", 2 * FILLERS + 5);
    assert_string_equal(read_file("order"), "12345");
}

TEST(shrinking_the_queue_drops_nothing) {
    serve_pool("core_size: 1, queue_capacity: 5");
    const char *blocker = occupy("default");
    request_many(5, 1, "POST /v1/tasks {'handler': 'noop'}");
    expect(200, "PATCH /v1/pools/default {'queue_capacity': 1}");
    expect(429, "POST /v1/tasks {'handler': 'noop'}");
    cancel_task(blocker);
    await_metrics("default", "{'succeeded': 5}");
}

TEST(racing_submissions_fill_the_pool_exactly) {
    serve_pool("core_size: 2, max_size: 5, queue_capacity: 7, policy: discard");
    request_many(100, 100, "POST /v1/tasks {" ENDLESS "}");
    await_metrics("default", "{'size': 5, 'active': 5, 'queued': 7, 'discarded': 88}");
}

TEST(spare_threads_exit_after_keep_alive_and_core_ones_if_allowed) {
    serve_pool("core_size: 1, max_size: 2, queue_capacity: 0, keep_alive: 20ms");
    const char *first = occupy("default");
    cancel_task(occupy("default"));
    cancel_task(first);
    await_metrics("default", "{'size': 1, 'active': 0, 'largest': 2}");
    expect(200, "PATCH /v1/pools/default {'core_timeout': true}");
    await_metrics("default", "{'size': 0}");
    assert_json(run_task("{'handler': 'noop'}"), "{'state': 'succeeded'}");
}
