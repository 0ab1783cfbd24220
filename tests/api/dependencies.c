/* Tasks that follow others: after, and on_finish. */
#include "support/api.h"

/* `flaky` fails until the file `fixed` exists. Tasks wait in `held` until it is opened. */
static const char CONFIG[] = "pools: {held: {paused: true}}\n"
                             "handlers:\n"
                             "  flaky: {command: [test, -e, fixed]}\n"
                             "  audited: {command: ['true'], on_finish: audit}\n"
                             "  audit: {command: ['true'], pool: held, on_finish: noop}\n"
                             "  convert: {command: [echo, '{{input.0.file}}']}\n";

static void open_held_pool(void) {
    expect(200, "PATCH /v1/pools/held {'paused': false}");
}

static const char *task_id(const struct reply *batch, int index) {
    return text_at(batch, format("tasks.%d.id", index));
}

static struct reply *only_task_of(const char *handler) {
    return get_task(task_id(await_json(format("/v1/tasks?handler=%s", handler), "{'tasks': [{}]}"), 0));
}

TEST(a_task_waits_across_a_crash_for_all_it_is_after_and_gets_their_results_in_order) {
    serve(CONFIG);
    const char *slow = submit("{'handler': 'echo', 'input': 1.10, 'pool': 'held'}");
    const char *done = text_at(run_task("{'handler': 'echo', 'input': '%s'}", repeat("x", 2000)), "id");
    const char *empty = submit("{'handler': 'noop'}");
    const char *id =
        submit("{'handler': 'echo', 'after': ['%s', '%s', '%s', '%s']}", slow, done, empty, slow);
    await_state(empty, "succeeded");
    daemon_kill();
    daemon_start();
    assert_json(get_task(id), "{'state': 'waiting', 'after': ['%s', '%s', '%s', '%s']}", slow, done, empty,
                slow);
    await_metrics("default", "{'waiting': 1, 'queued': 0}");
    open_held_pool();
    assert_json(await_state(id, "succeeded"), "{'result': [1.10, '%s', null, 1.10]}", repeat("x", 2000));
}

TEST(an_input_of_its_own_is_kept_even_if_it_is_null) {
    serve(NULL);
    assert_json(
        expect(200, "POST /v1/batches {'mode': 'all', 'tasks': [{'handler': 'echo', 'input': 1},"
                    " {'handler': 'echo', 'after': ['#0'], 'input': false},"
                    " {'handler': 'echo', 'after': ['#0'], 'input': null},"
                    " {'handler': 'echo', 'after': []}, {'handler': 'echo', 'after': ['#0', '#1']}]}"),
        "{'tasks': [{}, {'result': false}, {'result': null}, {'result': null}, {'result': [1, false]}]}");
}

TEST(a_failure_cancels_everything_downstream_and_retrying_both_kinds_resumes_it) {
    serve(CONFIG);
    struct reply *batch = expect(
        200,
        "POST /v1/batches {'mode': 'all', 'tasks': [{'handler': 'flaky'}, {'handler': 'echo', 'input': 2},"
        " {'handler': 'noop', 'after': ['#0', '#1']}, {'handler': 'echo', 'after': ['#1', '#2']}]}");
    assert_json(batch, "{'tasks': [{'state': 'failed'}, {'state': 'succeeded'}, {'state': 'cancelled'},"
                       " {'state': 'cancelled', 'attempts': 0, 'error': {'code': 'dependency_failed'}}]}");
    assert_contains(text_at(batch, "tasks.2.error.message"), task_id(batch, 0));
    assert_json(expect(200, "POST /v1/tasks/%s/retry", task_id(batch, 2)), "{'state': 'cancelled'}");

    write_file("fixed", "\n");
    expect(200, "POST /v1/tasks/%s/retry?wait=30s", task_id(batch, 0));
    assert_json(get_task(task_id(batch, 2)), "{'state': 'cancelled'}");
    assert_json(expect(200, "POST /v1/tasks/retry {'state': 'cancelled', 'error_code': 'dependency_failed'}"),
                "{'count': 2}");
    assert_json(await_state(task_id(batch, 3), "succeeded"), "{'result': [2, null], 'error': null}");
}

TEST(a_parent_that_is_cancelled_or_had_already_failed_cancels_the_task) {
    serve(CONFIG);
    const char *parent = occupy("default");
    const char *child = submit("{'handler': 'noop', 'after': ['%s']}", parent);
    cancel_task(parent);
    assert_json(await_state(child, "cancelled"), "{'error': {'code': 'dependency_failed'}}");
    assert_json(expect(200, "POST /v1/tasks {'handler': 'noop', 'after': ['%s']}", parent),
                "{'state': 'cancelled', 'error': {'code': 'dependency_failed'}}");
}

TEST(a_failed_attempt_that_will_be_retried_cancels_nothing) {
    serve(CONFIG, .fault = "clock");
    const char *parent = submit("{'handler': 'flaky', 'retry': {'max_attempts': 2, 'backoff': '10m'}}");
    const char *child = submit("{'handler': 'noop', 'after': ['%s']}", parent);
    await_state(parent, "scheduled");
    write_file("fixed", "\n");
    move_clock(3600);
    await_state(child, "succeeded");
}

TEST(a_waiting_task_that_is_cancelled_and_retried_counts_each_parent_once) {
    serve(CONFIG);
    const char *first = submit("{'handler': 'noop', 'pool': 'held'}");
    const char *child = submit("{'handler': 'noop', 'after': ['%s', '%s']}", first, occupy("default"));
    cancel_task(child);
    expect(202, "POST /v1/tasks/%s/retry", child);
    open_held_pool();
    await_state(first, "succeeded");
    run_task("{'handler': 'noop'}");
    assert_json(get_task(child), "{'state': 'waiting'}");
}

TEST(a_delay_counts_from_the_submission_and_both_must_be_met) {
    serve(NULL);
    const char *parent = submit("{'handler': 'noop'}");
    struct reply *task =
        await_state(submit("{'handler': 'noop', 'after': ['%s'], 'delay': '1h'}", parent), "scheduled");
    assert_int_equal(time_at(task, "due_at"), time_at(task, "created_at") + HOUR_MS);
}

TEST(a_dependent_task_skips_the_policy) {
    serve("pools: {default: {core_size: 1, queue_capacity: 0}, other: {}}");
    occupy("default");
    await_state(
        submit("{'handler': 'noop', 'after': ['%s']}", submit("{'handler': 'noop', 'pool': 'other'}")),
        "queued");
}

TEST(a_result_is_kept_for_its_dependent_after_its_own_task_expires) {
    serve("retention: 1h\npools: {held: {paused: true}}", .fault = "clock");
    const char *early = text_at(run_task("{'handler': 'echo', 'input': 'early'}"), "id");
    const char *late = submit("{'handler': 'echo', 'input': 'late', 'pool': 'held'}");
    const char *child = submit("{'handler': 'echo', 'after': ['%s', '%s']}", early, late);
    move_clock(7200);
    WAIT_UNTIL(request("GET /v1/tasks/%s", early)->status == 404);
    open_held_pool();
    assert_json(await_state(child, "succeeded"), "{'result': ['early', 'late']}");
}

TEST(results_that_do_not_fit_the_handler_or_max_body_fail_the_task) {
    serve(format("max_body: 4KiB\n%s", CONFIG));
    const char *good = submit("{'handler': 'echo', 'input': {'file': 'a.png'}}");
    const char *bad = submit("{'handler': 'echo', 'input': {'file': '--force'}}");
    const char *large = submit("{'handler': 'echo', 'input': '%s'}", repeat("x", 3000));
    assert_json(run_task("{'handler': 'convert', 'after': ['%s']}", good),
                "{'result': {'stdout': 'a.png\\n'}}");
    assert_json(run_task("{'handler': 'convert', 'after': ['%s']}", bad),
                "{'state': 'failed', 'attempts': 0, 'error': {'code': 'invalid_input'}}");
    assert_contains(
        text_at(run_task("{'handler': 'noop', 'after': ['%s', '%s']}", large, large), "error.message"),
        "max_body");
}

TEST(after_names_only_tasks_that_exist_or_come_earlier_in_the_batch) {
    serve(NULL);
    const char *wrong[] = {"#1", "#2", "#", "#-1", "#0x", "t_00000000000001", "nonsense"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_problem(expect(400,
                              "POST /v1/batches {'tasks': [{'handler': 'noop'},"
                              " {'handler': 'noop', 'after': ['%s']}]}",
                              wrong[i]),
                       "tasks[1].after", wrong[i]);
    assert_problem(expect(400, "POST /v1/tasks {'handler': 'noop', 'after': ['#0']}"), "after", "batch");
    assert_string_equal(list_ids("limit=9"), "");
}

TEST(a_task_may_follow_a_thousand_others_and_no_more) {
    serve(NULL);
    const char *parents = "\"#0\"";
    for (int i = 1; i < 1000; i++)
        parents = format("%s,\"#%d\"", parents, i);
    const char *tasks = repeat("{\"handler\": \"echo\", \"input\": 1},", 1000);
    struct reply *batch =
        expect(200, "POST /v1/batches {'mode': 'all', 'tasks': [%s{'handler': 'echo', 'after': [%s]}]}",
               tasks, parents);
    assert_int_equal(length_at(batch, "tasks.1000.result"), 1000);
    assert_problem(expect(400, "POST /v1/tasks {'handler': 'noop', 'after': [%s, '#0']}", parents), "after",
                   "1000");
}

TEST(more_dependents_than_one_turn_handles_all_hear_and_so_does_a_long_chain) {
    serve(CONFIG);
    struct buffer tasks = {0};
    for (int i = 0; i < 1100; i++)
        buffer_printf(
            &tasks,
            ",{\"handler\": \"noop\", \"after\": [\"#0\"]}, {\"handler\": \"noop\", \"after\": [\"#%d\"]}",
            i == 0 ? 1 : 2 * i + 1);
    struct reply *batch = expect(202,
                                 "POST /v1/batches {'tasks': [{'handler': 'noop', 'pool': 'held'}, "
                                 "{'handler': 'noop', 'pool': 'held'}%s]}",
                                 (char *)keep(buffer_take(&tasks)));
    cancel_task(task_id(batch, 1));
    open_held_pool();
    await_metrics("default", "{'succeeded': 1100, 'cancelled': 1100, 'waiting': 0}");
}

TEST(a_callback_gets_the_finished_task_once_after_its_last_attempt) {
    serve(CONFIG);
    struct reply *task =
        run_task("{'handler': 'flaky', 'on_finish': 'echo', 'retry': {'max_attempts': 2, 'backoff': 0}}");
    assert_json(task, "{'state': 'failed', 'attempts': 2, 'on_finish': 'echo'}");
    assert_string_equal(json_at(only_task_of("echo"), "input"), json_at(task, ""));
}

TEST(a_callback_follows_a_cancel_and_a_discard_past_the_policy) {
    serve("pools: {default: {paused: true, queue_capacity: 1, policy: discard}}");
    const char *queued = submit("{'handler': 'noop', 'on_finish': 'echo'}");
    assert_json(expect(200, "POST /v1/tasks {'handler': 'noop', 'on_finish': 'echo'}"),
                "{'state': 'discarded'}");
    cancel_task(queued);
    struct reply *callbacks = expect(200, "GET /v1/tasks?handler=echo");
    assert_json(callbacks, "{'tasks': [{'state': 'queued'}, {'state': 'queued'}]}");
    assert_json(get_task(task_id(callbacks, 0)), "{'input': {'id': '%s', 'state': 'cancelled'}}", queued);
    assert_json(get_task(task_id(callbacks, 1)), "{'input': {'state': 'discarded'}}");
}

TEST(both_callbacks_are_stored_with_the_result_and_trigger_no_further_one) {
    serve(CONFIG);
    const char *id = text_at(run_task("{'handler': 'audited', 'on_finish': 'echo'}"), "id");
    daemon_kill();
    daemon_start();
    assert_json(only_task_of("echo"), "{'pool': 'default', 'input': {'id': '%s'}}", id);
    struct reply *audit = only_task_of("audit");
    assert_json(audit, "{'pool': 'held', 'input': {'id': '%s', 'result': {'exit_code': 0}}}", id);
    open_held_pool();
    await_state(text_at(audit, "id"), "succeeded");
    assert_string_equal(list_ids("handler=noop"), "");
}

TEST(a_callback_that_both_name_runs_once_and_an_unknown_one_is_refused) {
    serve(CONFIG);
    run_task("{'handler': 'audited', 'on_finish': 'audit'}");
    only_task_of("audit");
    assert_problem(expect(400, "POST /v1/tasks {'handler': 'noop', 'on_finish': 'audti'}"), "on_finish",
                   "audit");
}
