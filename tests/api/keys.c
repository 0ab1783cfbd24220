/* Tasks that share a key: their order, key_concurrency, key_capacity and on_key_failure. */
#include "support/api.h"

/* `note` appends its input to the file `notes`, and fails if a file of that name and ".bad" exists. */
#define NOTE                                                                                                 \
    "handlers:\n  note: {command: [sh, -c, 'printf %s \"$1\" >> notes; [ ! -e \"$1.bad\" ]', sh, "           \
    "'{{input}}']}\n"

static const char *note(const char *text, const char *options) {
    return submit("{'handler': 'note', 'input': '%s', 'key': 'k'%s}", text, options);
}

static const char *take_key(void) {
    return submit("{" ENDLESS ", 'key': 'k'}");
}

static void assert_queued(const char *id) {
    assert_json(run_task("{'handler': 'noop', 'key': 'bystander'}"), "{'state': 'succeeded'}");
    assert_json(get_task(id), "{'state': 'queued'}");
}

TEST(tasks_of_a_key_start_in_order_whatever_their_priority_and_across_a_crash) {
    serve("pools: {default: {paused: true}}\n" NOTE);
    for (int i = 0; i < 8; i++)
        note(format("%d", i), format(", \"priority\": %d", (int)random_below(9)));
    daemon_kill();
    daemon_start();
    expect(200, "PATCH /v1/pools/default {'paused': false}");
    await_metrics("default", "{'succeeded': 8}");
    assert_string_equal(read_file("notes"), "01234567");
}

TEST(tasks_of_many_keys_never_overlap_or_overtake) {
    enum { TASKS = 200, KEYS = 5 };
    serve(NULL);
    const char *tasks = "";
    for (int i = 0; i < TASKS; i++)
        tasks =
            format("%s%s{\"handler\": \"sleep\", \"input\": {\"ms\": 2}, \"key\": \"%d\", \"priority\": %d}",
                   tasks, i ? "," : "", (int)random_below(KEYS), (int)random_below(3));
    struct reply *batch = expect(200, "POST /v1/batches {'mode': 'all', 'tasks': [%s]}", tasks);
    int64_t free_at[KEYS] = {0};
    for (int i = 0; i < TASKS; i++) {
        struct reply *task = json_document(json_at(batch, format("tasks.%d", i)));
        int key = text_at(task, "key")[0] - '0';
        assert_true(time_at(task, "started_at") >= free_at[key]);
        free_at[key] = time_at(task, "finished_at");
    }
}

TEST(a_busy_key_counts_as_queued_and_holds_up_no_other_key_or_pool) {
    serve("pools: {default: {core_size: 2}, other: {}}");
    await_state(take_key(), "running");
    const char *behind = submit("{'handler': 'noop', 'key': 'k', 'priority': 9}");
    assert_queued(behind);
    run_task("{'handler': 'noop'}");
    run_task("{'handler': 'noop', 'key': 'K'}");
    run_task("{'handler': 'noop', 'key': 'k', 'pool': 'other'}");
    await_metrics("default", "{'queued': 1, 'active': 1, 'waiting': 0}");
}

TEST(in_one_batch_each_key_of_each_pool_starts_one_task_unless_it_is_busy) {
    serve("pools: {other: {}}");
    await_state(take_key(), "running");
    expect(202, "POST /v1/batches {'tasks': [{" ENDLESS ", 'key': 'new'}, {" ENDLESS ", 'key': 'k'},"
                " {" ENDLESS ", 'key': 'new'}, {" ENDLESS ", 'key': 'k', 'pool': 'other'},"
                " {" ENDLESS ", 'key': 'k', 'pool': 'other', 'idempotency_key': 'k'}]}");
    await_metrics("default", "{'active': 2, 'queued': 2}");
    await_metrics("other", "{'active': 1, 'queued': 1}");
}

TEST(a_task_behind_its_key_needs_room_in_the_queue_even_if_threads_are_idle) {
    serve("pools: {default: {queue_capacity: 1, policy: caller_runs}}");
    take_key();
    take_key();
    assert_json(expect(429, "POST /v1/tasks {'handler': 'noop', 'key': 'k'}"), "{'code': 'pool_saturated'}");
    run_task("{'handler': 'noop', 'key': 'free'}");
}

TEST(a_delayed_task_takes_its_place_when_it_comes_due) {
    serve(NOTE, .fault = "clock");
    const char *holder = take_key();
    note("d", ", \"delay\": \"2h\", \"priority\": 9");
    note("c", ", \"delay\": \"1h\"");
    note("a", "");
    note("b", "");
    move_clock(9000);
    note("e", "");
    cancel_task(holder);
    await_metrics("default", "{'succeeded': 5}");
    assert_string_equal(read_file("notes"), "abcde");
}

TEST(tasks_that_came_due_while_their_pool_was_shut_down_keep_their_order) {
    serve(NOTE, .fault = "clock");
    note("a", ", \"delay\": \"1h\"");
    note("b", ", \"delay\": \"2h\", \"priority\": 5");
    note("c", ", \"delay\": \"3h\", \"priority\": 9");
    expect(200, "POST /v1/pools/default/shutdown?wait=30s");
    move_clock(14400);
    await_metrics("default", "{'scheduled': 3, 'completed': 0}");
    expect(200, "POST /v1/pools/default/start");
    await_metrics("default", "{'succeeded': 3}");
    assert_string_equal(read_file("notes"), "abc");
}

TEST(a_task_that_backs_off_keeps_its_place) {
    serve(NOTE, .fault = "clock");
    write_file("a.bad", "\n");
    const char *first = note("a", ", \"retry\": {\"max_attempts\": 2, \"backoff\": \"10m\"}");
    const char *second = note("b", "");
    await_state(first, "scheduled");
    assert_queued(second);
    move_clock(3600);
    await_state(second, "succeeded");
    assert_string_equal(read_file("notes"), "aab");
}

TEST(cancelling_in_the_line_or_at_its_head_lets_the_rest_go_on) {
    serve("pools: {default: {paused: true}}\n" NOTE);
    const char *ids[] = {note("a", ""), note("b", ""), note("c", ""), note("d", "")};
    cancel_task(ids[2]);
    cancel_task(ids[0]);
    expect(200, "PATCH /v1/pools/default {'paused': false}");
    await_state(ids[3], "succeeded");
    assert_string_equal(read_file("notes"), "bd");
}

TEST(key_concurrency_bounds_a_key_and_can_be_changed_while_it_runs) {
    serve("pools: {default: {core_size: 8, key_concurrency: 2}}");
    const char *ids[6];
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        ids[i] = take_key();
    await_state(ids[1], "running");
    assert_queued(ids[2]);
    expect(200, "PATCH /v1/pools/default {'key_concurrency': 4}");
    await_state(ids[3], "running");
    assert_queued(ids[4]);

    expect(200, "PATCH /v1/pools/default {'key_concurrency': 1}");
    for (size_t i = 0; i < 3; i++)
        cancel_task(ids[i]);
    assert_queued(ids[4]);
    cancel_task(ids[3]);
    await_state(ids[4], "running");
    assert_queued(ids[5]);
}

TEST(key_capacity_refuses_one_key_under_any_policy_and_no_other) {
    serve("pools: {default: {key_capacity: 2, policy: discard}}");
    const char *running = take_key();
    await_state(running, "running");
    const char *next = take_key();
    take_key();
    struct reply *refused = expect(429, "POST /v1/tasks {'handler': 'noop', 'key': 'k'}");
    assert_json(refused, "{'code': 'key_saturated', 'field': 'key'}");
    assert_string_not_equal(reply_header(refused, "Retry-After"), "");
    assert_problem(
        expect(429, "POST /v1/batches {'tasks': [{'handler': 'noop'}, {'handler': 'noop', 'key': 'k'}]}"),
        "tasks[1].key", "key_capacity");
    assert_queued(next);
    cancel_task(running);
    await_state(next, "running");
    take_key();
    expect(429, "POST /v1/tasks {'handler': 'noop', 'key': 'k'}");
    expect(200, "PATCH /v1/pools/default {'key_capacity': 'none'}");
    take_key();
}

TEST(key_capacity_counts_only_queued_tasks_after_key_concurrency_is_lowered) {
    serve("pools: {default: {key_capacity: 1, key_concurrency: 4}}");
    for (int i = 0; i < 4; i++)
        await_state(take_key(), "running");
    expect(200, "PATCH /v1/pools/default {'key_concurrency': 1}");
    take_key();
    expect(429, "POST /v1/tasks {'handler': 'noop', 'key': 'k'}");
}

TEST(by_default_a_key_goes_on_after_a_failure_and_the_retried_task_goes_last) {
    serve(NOTE);
    write_file("a.bad", "\n");
    const char *failed = note("a", "");
    await_state(note("b", ""), "succeeded");
    const char *holder = take_key();
    note("c", "");
    expect(202, "POST /v1/tasks/%s/retry", failed);
    cancel_task(holder);
    await_state(failed, "failed");
    assert_string_equal(read_file("notes"), "abca");
}

#define HOLDING "pools: {default: {on_key_failure: hold}}\n" NOTE

/* Leaves a failed task that holds its key, and another behind it. */
static const char *hold_key(const char **behind) {
    serve(HOLDING);
    write_file("a.bad", "\n");
    const char *failed = note("a", "");
    *behind = note("b", "");
    await_state(failed, "failed");
    assert_queued(*behind);
    return failed;
}

TEST(hold_parks_a_key_across_a_restart_until_the_failed_task_is_retried) {
    const char *behind = NULL;
    const char *failed = hold_key(&behind);
    daemon_restart();
    assert_json(expect(200, "POST /v1/tasks/%s/retry?wait=30s", failed), "{'state': 'failed'}");
    assert_queued(behind);
    shell("rm a.bad");
    assert_json(expect(200, "POST /v1/tasks/retry {'key': 'k'}"), "{'count': 1}");
    await_state(behind, "succeeded");
    assert_string_equal(read_file("notes"), "aaab");
}

TEST(hold_ends_when_the_failed_task_is_cancelled_which_stays_failed) {
    const char *behind = NULL;
    assert_json(cancel_task(hold_key(&behind)), "{'state': 'failed'}");
    await_state(behind, "succeeded");
}

TEST(hold_ends_when_failed_tasks_are_cancelled_in_bulk) {
    const char *behind = NULL;
    hold_key(&behind);
    assert_json(expect(200, "POST /v1/tasks/cancel {'state': 'failed'}"), "{'count': 1}");
    await_state(behind, "succeeded");
}

TEST(hold_ends_when_the_failed_task_expires) {
    const char *behind = NULL;
    hold_key(&behind);
    reload_with("failed_retention: 1ms\n" HOLDING);
    await_state(behind, "succeeded");
}

TEST(hold_ends_when_the_pool_stops_holding_even_if_key_concurrency_falls_with_it) {
    serve("pools: {default: {on_key_failure: hold, key_concurrency: 3}}");
    const char *running[] = {take_key(), take_key()};
    await_state(submit("{" ENDLESS ", 'key': 'k', 'timeout': '1ms'}"), "failed");
    const char *behind = submit("{'handler': 'noop', 'key': 'k'}");
    assert_queued(behind);
    expect(200, "PATCH /v1/pools/default {'on_key_failure': 'continue', 'key_concurrency': 1}");
    assert_queued(behind);
    cancel_task(running[0]);
    cancel_task(running[1]);
    await_state(behind, "succeeded");
}

TEST(a_handlers_template_makes_the_key_from_any_kind_of_input) {
    serve("handlers: {sync: {command: ['true'], key: 'user-{{input.0.id}}'}}");
    await_state(submit("{" ENDLESS ", 'key': 'user-7'}"), "running");
    assert_queued(submit("{'handler': 'sync', 'input': [{'id': 7}]}"));
    assert_json(run_task("{'handler': 'sync', 'input': [{'id': 'x'}]}"),
                "{'key': 'user-x', 'state': 'succeeded'}");

    const char *parent = submit("{'handler': 'echo', 'input': {'id': 7}}");
    const char *child = submit("{'handler': 'sync', 'after': ['%s']}", parent);
    await_json(format("/v1/tasks/%s", child), "{'key': 'user-7'}");
    assert_queued(child);

    assert_problem(expect(400, "POST /v1/tasks {'handler': 'sync', 'input': [{'id': 7}], 'key': 'mine'}"),
                   "key", "cannot be overridden");
    assert_problem(expect(400, "POST /v1/tasks {'handler': 'sync', 'input': [{}]}"), NULL, "id");
    assert_problem(
        expect(400, "POST /v1/tasks {'handler': 'sync', 'input': [{'id': '%s'}]}", repeat("x", 252)),
        "input.0.id", "256");
}

TEST(a_retried_callback_whose_input_gives_no_key_does_not_run_without_one) {
    serve("handlers: {sync: {command: ['true'], key: '{{input.result.id}}'}}");
    run_task("{'handler': 'noop', 'on_finish': 'sync'}");
    const char *id = text_at(expect(200, "GET /v1/tasks?handler=sync"), "tasks.0.id");
    assert_json(get_task(id), "{'state': 'failed', 'error': {'code': 'invalid_input'}}");
    assert_json(expect(200, "POST /v1/tasks/%s/retry?wait=30s", id),
                "{'state': 'failed', 'error': {'code': 'invalid_input'}}");
    reload_with("handlers: {sync: {command: ['true'], key: '{{input.handler}}'}}");
    assert_json(expect(200, "POST /v1/tasks/%s/retry?wait=30s", id), "{'state': 'succeeded', 'key': 'noop'}");
}
