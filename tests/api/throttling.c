/* The pool settings paused, rate_limit and burst. */
#include "support/api.h"

static void change(const char *settings) {
    expect(200, "PATCH /v1/pools/default %s", settings);
}

static struct reply *submit_noops(size_t count, const char *mode) {
    return request("POST /v1/batches {'mode': '%s', 'tasks': [%s{'handler': 'noop'}]}", mode,
                   repeat("{\"handler\": \"noop\"},", count - 1));
}

/* A task in another pool gives this one time to start what it should not. */
static void assert_stays(const char *pattern) {
    await_metrics("default", "%s", pattern);
    run_task("{'handler': 'sleep', 'input': {'ms': 20}, 'pool': 'other'}");
    assert_json(expect(200, "GET /v1/pools/default/metrics"), "%s", pattern);
}

TEST(pausing_lets_running_tasks_finish_and_starts_nothing_until_it_is_undone) {
    serve("pools: {default: {core_size: 1}, other: {}}");
    const char *running = occupy("default");
    submit("{'handler': 'noop'}");
    change("{\"paused\": true}");
    submit("{'handler': 'noop'}");
    submit("{'handler': 'noop', 'delay': '1ms'}");
    assert_json(get_task(running), "{'state': 'running'}");
    cancel_task(running);
    assert_stays("{\"queued\": 3, \"succeeded\": 0}");
    daemon_restart();
    assert_stays("{\"queued\": 3, \"succeeded\": 0}");
    change("{\"paused\": false}");
    await_metrics("default", "{'queued': 0, 'succeeded': 3}");
}

TEST(a_task_that_may_not_start_has_only_the_queue_and_no_caller_runs_it) {
    serve("pools: {default: {paused: true, queue_capacity: 1, max_size: 8, core_size: 1, policy: "
          "caller_runs}}");
    submit("{'handler': 'noop'}");
    assert_json(expect(429, "POST /v1/tasks {'handler': 'noop'}"), "{'code': 'pool_saturated', 'size': 0}");
    change("{\"paused\": false, \"rate_limit\": \"1/h\"}");
    await_metrics("default", "{'succeeded': 1}");
    submit("{'handler': 'noop'}");
    struct reply *refused = expect(429, "POST /v1/tasks {'handler': 'noop'}");
    assert_in_range(strtol(reply_header(refused, "Retry-After"), NULL, 10), 3000, 3601);
}

TEST(starts_are_spaced_by_the_rate_limit) {
    serve("pools: {default: {rate_limit: 50/s}}");
    struct reply *batch = submit_noops(10, "all");
    for (int i = 0; i < 10; i++)
        assert_true(time_at(batch, format("tasks.%d.started_at", i)) >=
                    time_at(batch, "tasks.0.created_at") + (int64_t)i * 20);
}

TEST(burst_starts_so_many_at_once_and_both_settings_change_live) {
    serve("pools: {default: {rate_limit: 1/h, burst: 3}, other: {}}");
    submit_noops(9, "submit");
    assert_stays("{\"succeeded\": 3, \"queued\": 6}");
    change("{\"burst\": 5}");
    assert_stays("{\"succeeded\": 5, \"queued\": 4}");
    change("{\"rate_limit\": \"1000/s\"}");
    await_metrics("default", "{'succeeded': 9}");
}

TEST(a_limit_can_be_put_on_a_backlog_and_taken_off_and_keeps_priorities) {
    serve("pools: {default: {core_size: 1}, other: {}}");
    const char *blocker = occupy("default");
    submit_noops(3, "submit");
    const char *urgent = submit("{'handler': 'noop', 'priority': 1}");
    change("{\"rate_limit\": \"1/h\"}");
    cancel_task(blocker);
    await_state(urgent, "succeeded");
    assert_stays("{\"succeeded\": 1, \"queued\": 3}");
    change("{\"rate_limit\": \"none\"}");
    await_metrics("default", "{'succeeded': 4}");
}

TEST(each_attempt_is_a_start) {
    serve("pools: {default: {rate_limit: 1/h, burst: 2}, other: {}}");
    submit("{" ENDLESS ", 'timeout': '1ms', 'retry': {'max_attempts': 9, 'backoff': 0}}");
    assert_stays("{\"completed\": 2, \"queued\": 1}");
}

TEST(a_refused_batch_uses_up_no_start) {
    serve("pools: {default: {rate_limit: 1/h, burst: 2, queue_capacity: 0}}");
    assert_int_equal(submit_noops(3, "all")->status, 429);
    assert_int_equal(submit_noops(2, "all")->status, 200);
}

TEST(a_blocked_caller_gets_in_with_the_next_start) {
    serve("pools: {default: {rate_limit: 20/s, queue_capacity: 0, policy: block}}");
    request_many(4, 4, "POST /v1/tasks {'handler': 'noop'}");
    await_metrics("default", "{'succeeded': 4, 'rejected': 0}");
}

TEST(the_loops_of_an_event_loop_take_turns_at_one_limit) {
    serve("pools: {default: {type: event_loop, core_size: 2, rate_limit: 1/h}, other: {}}");
    submit_noops(12, "submit");
    for (int burst = 1; burst <= 4; burst++) {
        change(format("{\"burst\": %d}", burst));
        await_metrics("default", "{'succeeded': %d, 'active': 0}", burst);
    }
    assert_stays("{\"succeeded\": 4}");
    assert_int_equal(count_of(expect(200, "GET /v1/tasks?pool=default")->body, "default-2"), 2);
}

TEST(the_wall_clock_has_no_say_in_a_rate_limit) {
    serve("pools: {default: {rate_limit: 1/h}, other: {rate_limit: 20/s}}", .fault = "clock");
    submit_noops(2, "submit");
    move_clock(7200);
    assert_stays("{\"succeeded\": 1, \"queued\": 1}");
    move_clock(-3600);
    assert_stays("{\"succeeded\": 1, \"queued\": 1}");
}
