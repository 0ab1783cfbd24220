/* Retries, backoff and history; delay and run_at; and what a crash or a shutdown does to a running task. */
#include "support/api.h"

#include "base/timestamp.h"

/* The members of a task whose every attempt fails at once. */
#define DOOMED ENDLESS ", \"timeout\": \"1ms\""

static const char HANDLERS[] =
    "pools: {default: {core_size: 1}}\n"
    "handlers:\n"
    "  third_time: {command: [sh, -c, 'echo try $TASKPOOL_ATTEMPT; [ $TASKPOOL_ATTEMPT = 3 ]']}\n"
    "  broken: {command: ['false'], retry: {max_attempts: 3, backoff: 10m}}\n"
    "  charge: {command: [sh, -c, 'echo >> charges; [ -e open ] || exec sleep 3600'], at_most_once: true}\n";

static struct reply *await_backoff(const char *id, int attempts) {
    return await_json(format("/v1/tasks/%s", id), "{'state': 'scheduled', 'attempts': %d}", attempts);
}

/* Less the millisecond by which the daemon rounds a wait up. */
static int64_t backoff_of(const struct reply *task) {
    size_t last = length_at(task, "history") - 1;
    return time_at(task, "due_at") - time_at(task, format("history.%zu.finished_at", last)) - 1;
}

TEST(a_task_is_retried_until_it_succeeds_and_its_history_shows_each_failure) {
    serve(HANDLERS);
    struct reply *done =
        run_task("{'handler': 'third_time', 'retry': {'max_attempts': 5, 'backoff': '20ms'}}");
    assert_json(done,
                "{'state': 'succeeded', 'attempts': 3, 'error': null, 'result': {'stdout': 'try 3\\n'}}");
    assert_false(has_value(done, "history"));
    struct reply *task = get_task(text_at(done, "id"));
    assert_json(task, "{'history': [{'attempt': 1, 'thread': 'default-1', 'error': {'code': 'exit_status'}},"
                      " {'attempt': 2}]}");
    assert_true(time_at(task, "history.1.started_at") >= time_at(task, "history.0.finished_at") + 20);
    assert_true(time_at(task, "started_at") >= time_at(task, "history.1.finished_at") + 40);
    assert_string_equal(expect(200, "GET /v1/tasks/%s/output", text_at(task, "id"))->body, "try 3\n");
    await_metrics("default", "{'retried': 2, 'succeeded': 1, 'failed': 0, 'completed': 3, 'submitted': 1}");
}

TEST(a_task_fails_once_its_attempts_are_spent_and_has_one_by_default) {
    serve(HANDLERS);
    assert_json(run_task("{'handler': 'third_time'}"), "{'state': 'failed', 'attempts': 1}");
    const char *id = submit("{'handler': 'third_time', 'retry': {'max_attempts': 2, 'backoff': 0}}");
    assert_json(await_state(id, "failed"), "{'attempts': 2, 'error': {'code': 'exit_status'},"
                                           " 'result': {'exit_code': 1}, 'history': [{}, {'attempt': 2}]}");
    await_metrics("default", "{'retried': 1, 'failed': 2, 'dead_letters': 2}");
}

TEST(the_backoff_doubles_up_to_its_cap) {
    serve(NULL, .fault = "clock");
    const char *id = submit("{" DOOMED ", 'retry': {'max_attempts': 9, 'backoff': '10m'}}");
    const int64_t minutes[][2] = {{10, 12}, {20, 24}, {40, 48}, {48, 60}, {48, 60}};
    for (int i = 0; i < (int)COUNT_OF(minutes); i++) {
        assert_in_range(backoff_of(await_backoff(id, i + 1)), minutes[i][0] * MINUTE_MS,
                        minutes[i][1] * MINUTE_MS);
        move_clock((int64_t)(i + 1) * 4000);
    }
}

TEST(jitter_spreads_tasks_that_failed_together_even_at_the_cap) {
    serve(NULL);
    const char *backoffs[] = {"30m", "5h"};
    const int64_t lowest_ms[] = {30 * MINUTE_MS, 48 * MINUTE_MS};
    for (size_t i = 0; i < COUNT_OF(backoffs); i++) {
        enum { TASKS = 20 };
        struct reply **accepted = request_many(
            TASKS, 4, "POST /v1/tasks {" DOOMED ", 'retry': {'max_attempts': 2, 'backoff': '%s'}}",
            backoffs[i]);
        int64_t shortest = NEVER;
        int64_t longest = 0;
        for (size_t task = 0; task < TASKS; task++) {
            int64_t backoff = backoff_of(await_backoff(text_at(accepted[task], "id"), 1));
            shortest = MIN(shortest, backoff);
            longest = MAX(longest, backoff);
        }
        assert_in_range(shortest, lowest_ms[i], longest - MINUTE_MS);
        assert_true(longest <= MIN(lowest_ms[i] * 5 / 4, HOUR_MS));
    }
}

TEST(a_tasks_retry_is_merged_field_by_field_over_its_handlers) {
    serve(HANDLERS);
    assert_json(run_task("{'handler': 'broken', 'retry': {'backoff': '1ms'}}"),
                "{'state': 'failed', 'attempts': 3, 'retry': {'backoff': '1ms'}}");
    assert_json(run_task("{'handler': 'broken', 'retry': {'max_attempts': 1}}"), "{'attempts': 1}");
    const char *id = submit("{'handler': 'broken', 'retry': {'max_attempts': 2}}");
    assert_in_range(backoff_of(await_backoff(id, 1)), 10 * MINUTE_MS, 12 * MINUTE_MS);
    assert_json(expect(200, "POST /v1/handlers/broken/tasks?wait=30s&max_attempts=4&retry.max_backoff=1ms 1"),
                "{'attempts': 4}");
}

TEST(a_task_that_backs_off_holds_no_thread_survives_a_crash_and_can_be_cancelled) {
    serve(HANDLERS);
    const char *id = submit("{'handler': 'broken'}");
    const char *due_at = text_at(await_backoff(id, 1), "due_at");
    run_task("{'handler': 'noop'}");
    daemon_kill();
    daemon_start();
    assert_json(get_task(id), "{'state': 'scheduled', 'due_at': '%s', 'error': {'code': 'exit_status'}}",
                due_at);
    cancel_task(id);
    assert_json(get_task(id), "{'state': 'cancelled', 'attempts': 1, 'history': [{'attempt': 1}]}");
    await_metrics("default", "{'scheduled': 0}");
}

TEST(cancelling_a_running_task_ends_its_retries) {
    serve(NULL);
    const char *id = submit("{" ENDLESS ", 'retry': {'max_attempts': 5, 'backoff': 0}}");
    await_state(id, "running");
    assert_json(cancel_task(id), "{'state': 'cancelled', 'attempts': 1}");
}

TEST(bad_options_are_named) {
    serve(
        "handlers: {quick: {command: ['true'], timeout: 1m}, once: {command: ['true'], at_most_once: true}}");
    const char *cases[][3] = {
        {"\"noop\", \"retry\": {\"max_attempts\": 0}", "retry.max_attempts", "from 1"},
        {"\"noop\", \"retry\": {\"backoff\": 5}", "retry.backoff", "5s"},
        {"\"noop\", \"retry\": {\"max_attemps\": 2}", "retry.max_attemps", "max_attempts"},
        {"\"noop\", \"retry\": 3", "retry", "max_attempts"},
        {"\"once\", \"retry\": {\"max_attempts\": 2}", "retry", "at_most_once"},
        {"\"quick\", \"timeout\": \"2m\"", "timeout", "shorten"},
        {"\"noop\", \"delay\": \"-1s\"", "delay", "30s"},
        {"\"noop\", \"run_at\": \"2030-01-01T09:00:00\"", "run_at", "offset"},
        {"\"noop\", \"run_at\": \"2030-02-30T09:00:00Z\"", "run_at", "RFC 3339"},
        {"\"noop\", \"delay\": \"1s\", \"run_at\": \"2030-01-01T09:00:00Z\"", "run_at", "delay"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_problem(expect(400, "POST /v1/tasks {'handler': %s}", cases[i][0]), cases[i][1], cases[i][2]);
}

TEST(a_delayed_task_starts_by_itself_and_no_sooner) {
    serve(NULL);
    submit("{'handler': 'noop', 'delay': '1h'}");
    struct reply *task = run_task("{'handler': 'noop', 'delay': '80ms'}");
    assert_json(task, "{'state': 'succeeded', 'delay': '80ms'}");
    assert_true(time_at(task, "started_at") >= time_at(task, "created_at") + 80);
    await_metrics("default", "{'scheduled': 1, 'queued': 0}");
}

TEST(run_at_takes_any_offset_and_a_time_in_the_past_runs_now) {
    serve(NULL);
    assert_json(expect(202, "POST /v1/tasks {'handler': 'noop', 'run_at': '9999-06-01T09:00:00.25+02:00'}"),
                "{'state': 'scheduled', 'run_at': '9999-06-01T07:00:00.250Z',"
                " 'due_at': '9999-06-01T07:00:00.250Z'}");
    assert_json(run_task("{'handler': 'noop', 'run_at': '2001-01-01T00:00:00Z'}"), "{'state': 'succeeded'}");
}

TEST(tasks_that_came_due_while_the_daemon_was_down_run_on_its_return) {
    serve(NULL, .fault = "clock");
    struct buffer run_at = {0};
    timestamp_append(&run_at, clock_wall_ms() + HOUR_MS);
    const char *timed = submit("{'handler': 'noop', 'run_at': '%s'}", (char *)keep(buffer_take(&run_at)));
    const char *delayed = submit("{'handler': 'noop', 'delay': '1h'}");
    const char *later = submit("{'handler': 'noop', 'delay': '3h'}");
    daemon_kill();
    move_clock(7200);
    daemon_start();
    await_state(timed, "succeeded");
    await_state(delayed, "succeeded");
    assert_json(get_task(later), "{'state': 'scheduled'}");
}

TEST(delayed_tasks_and_retries_join_even_a_full_queue) {
    serve("pools: {default: {core_size: 1, queue_capacity: 0}}", .fault = "clock");
    await_backoff(submit("{" DOOMED ", 'retry': {'max_attempts': 2, 'backoff': '10m'}}"), 1);
    const char *blocker = occupy("default");
    expect(429, "POST /v1/tasks {'handler': 'noop'}");
    submit("{'handler': 'noop', 'delay': '10m'}");
    move_clock(3600);
    await_metrics("default", "{'queued': 2, 'scheduled': 0}");
    cancel_task(blocker);
    await_metrics("default", "{'succeeded': 1, 'failed': 1}");
}

TEST(more_tasks_than_one_turn_handles_come_due_together) {
    serve(NULL, .fault = "clock");
    const char *task = "{\"handler\": \"noop\", \"delay\": \"1h\"}";
    expect(202, "POST /v1/batches {'tasks': [%s%s]}", repeat(format("%s,", task), 1499), task);
    move_clock(7200);
    await_metrics("default", "{'succeeded': 1500, 'scheduled': 0}");
}

TEST(max_deferred_bounds_scheduled_and_waiting_tasks_together) {
    serve("pools: {default: {max_deferred: 2}}");
    const char *first = submit("{'handler': 'noop', 'delay': '1h'}");
    const char *second = submit("{'handler': 'noop', 'after': ['%s']}", first);
    struct reply *refused = expect(429, "POST /v1/tasks {'handler': 'noop', 'delay': '1h'}");
    assert_json(refused, "{'code': 'too_many_deferred'}");
    assert_string_not_equal(reply_header(refused, "Retry-After"), "");
    run_task("{'handler': 'noop'}");
    cancel_task(second);
    submit("{'handler': 'noop', 'delay': '1h'}");
}

static void check_at_most_once(void (*interrupt)(void)) {
    serve(HANDLERS);
    const char *started = submit("{'handler': 'charge'}");
    const char *queued = submit("{'handler': 'charge'}");
    WAIT_UNTIL(*read_file("charges"));
    interrupt();
    write_file("open", "\n");
    daemon_start();
    await_state(queued, "succeeded");
    assert_json(get_task(started), "{'state': 'failed', 'attempts': 1, 'error': {'code': 'interrupted'},"
                                   " 'history': [{'error': {'code': 'interrupted'}}]}");
    assert_string_equal(read_file("charges"), "\n\n");
    assert_json(expect(200, "POST /v1/tasks/%s/retry?wait=30s", started), "{'state': 'succeeded'}");
}

TEST(at_most_once_fails_what_a_crash_interrupted_and_runs_what_had_not_started) {
    check_at_most_once(daemon_kill);
}

TEST(at_most_once_fails_what_a_shutdown_interrupted) {
    check_at_most_once(daemon_stop);
}

static void crash_during(const char *id, int times) {
    for (int i = 0; i < times; i++) {
        await_state(id, "running");
        daemon_kill();
        daemon_start();
    }
}

TEST(only_crashes_count_towards_the_crash_limit_and_a_retry_starts_the_count_again) {
    serve(NULL);
    const char *id = submit("{" ENDLESS ", 'retry': {'max_attempts': 9}}");
    crash_during(id, 2);
    await_state(id, "running");
    daemon_restart();
    crash_during(id, 1);
    assert_json(get_task(id), "{'state': 'failed', 'attempts': 1, 'error': {'code': 'interrupted'}}");
    expect(202, "POST /v1/tasks/%s/retry", id);
    crash_during(id, 1);
    await_state(id, "running");
}

TEST(an_acknowledged_cancel_survives_a_crash) {
    serve("handlers: {stubborn: {command: [sh, -c, 'trap \"\" TERM; echo > deaf; sleep 3600'], kill_grace: "
          "1h}}");
    const char *id = submit("{'handler': 'stubborn'}");
    WAIT_UNTIL(file_exists("deaf"));
    expect(202, "POST /v1/tasks/%s/cancel", id);
    daemon_kill();
    daemon_start();
    assert_json(get_task(id), "{'state': 'cancelled'}");
}
