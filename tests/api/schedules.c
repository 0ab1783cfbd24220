/* Schedules, with the daemon's wall clock set to the dates that matter. */
#include "support/api.h"

#include "base/timestamp.h"

#define NOOP "task: {handler: noop}"

static void set_clock(const char *time) {
    int64_t wall_ms = 0;
    assert_true(timestamp_parse(time, &wall_ms));
    move_clock((wall_ms - clock_wall_ms()) / SECOND_MS + 1);
}

/* Serves one schedule, called `job`, from the given time on. */
static void serve_at(const char *time, const char *schedule) {
    serve("", .fault = "clock");
    set_clock(time);
    reload_with(format("schedules: {job: {%s}}", schedule));
}

PRINTF_LIKE(1) static struct reply *await_schedule(const char *pattern, ...) {
    FORMAT_ARGUMENTS(wanted, format_json_list, pattern);
    return await_json("/v1/schedules", "{'schedules': [%s]}", wanted);
}

/* Moves the clock to each run in turn, which must be the next that is planned. The list ends in NULL. */
static void assert_runs_at(const char *const *times) {
    for (int runs = 0; times[runs]; runs++) {
        await_schedule("{'next_run': '%s:00.000Z', 'runs': %d}", times[runs], runs);
        set_clock(format("%s:00Z", times[runs]));
        await_metrics("default", "{'succeeded': %d, 'submitted': %d}", runs + 1, runs + 1);
    }
}

TEST(a_cron_schedule_submits_its_task_and_shows_what_it_did) {
    serve("", .fault = "clock");
    set_clock("2031-01-10T12:00:00Z");
    reload_with("pools: {night: {}}\n"
                "schedules:\n"
                "  report:\n"
                "    cron: 30 2 * * mon-fri\n"
                "    timezone: Europe/Berlin\n"
                "    task: {handler: echo, pool: night, priority: 2, key: r, input: {all: true, n: 1.10}}\n");
    await_schedule(
        "{'name': 'report', 'cron': '30 2 * * mon-fri', 'timezone': 'Europe/Berlin', 'every': null,"
        " 'overlap': false, 'handler': 'echo', 'pool': 'night', 'next_run': '2031-01-13T01:30:00.000Z',"
        " 'last_run': null, 'last_success': null, 'last_task': null, 'runs': 0, 'skips': 0}");
    set_clock("2031-01-13T01:30:00Z");
    const char *id = text_at(await_schedule("{'runs': 1}"), "schedules.0.last_task");
    struct reply *task = await_state(id, "succeeded");
    assert_json(task, "{'schedule': 'report', 'pool': 'night', 'priority': 2, 'key': 'r',"
                      " 'result': {'all': true, 'n': 1.10}}");
    await_schedule("{'next_run': '2031-01-14T01:30:00.000Z', 'last_run': '%s', 'last_success': '%s'}",
                   text_at(task, "created_at"), text_at(task, "finished_at"));
    assert_contains(daemon_log(), "schedule report has succeeded");
    assert_contains(expect(200, "GET /metrics")->body, "taskpoold_schedule_runs_total{name=\"report\"} 1\n");
}

TEST(a_cron_schedule_wakes_an_idle_daemon_and_is_in_utc_by_default) {
    serve("schedules: {job: {cron: '@yearly', " NOOP "}}", .fault = "clock", .variables = {"TZ=Asia/Tokyo"});
    const char *next_run = text_at(await_schedule("{'timezone': 'UTC'}"), "schedules.0.next_run");
    assert_contains(next_run, "-01-01T00:00:00.000Z");
    move_clock((time_at(await_schedule("{}"), "schedules.0.next_run") - clock_wall_ms()) / SECOND_MS);
    await_metrics("default", "{'succeeded': 1}");
}

TEST(a_daily_time_that_spring_skips_fires_once) {
    serve_at("2031-03-08T00:00:00Z", "cron: '30 2 * * *', timezone: America/New_York, " NOOP);
    assert_runs_at((const char *[]){"2031-03-08T07:30", "2031-03-09T07:30", "2031-03-10T06:30", NULL});
}

TEST(a_daily_time_that_autumn_repeats_fires_once) {
    serve_at("2031-11-01T00:00:00Z", "cron: '30 1 * * *', timezone: America/New_York, " NOOP);
    assert_runs_at((const char *[]){"2031-11-01T05:30", "2031-11-02T05:30", "2031-11-03T06:30", NULL});
}

TEST(runs_missed_while_down_fire_once_on_return) {
    serve_at("2031-01-01T00:10:00Z", "cron: '@hourly', overlap: true, " NOOP);
    daemon_kill();
    set_clock("2031-01-05T07:10:00Z");
    daemon_start();
    await_metrics("default", "{'submitted': 1, 'succeeded': 1}");
    daemon_restart();
    await_schedule("{'runs': 1, 'next_run': '2031-01-05T08:00:00.000Z'}");
}

TEST(a_clock_that_goes_back_an_hour_repeats_no_run) {
    serve_at("2031-01-01T08:50:00Z", "cron: '0 9 * * *', " NOOP);
    assert_runs_at((const char *[]){"2031-01-01T09:00", NULL});
    set_clock("2031-01-01T08:00:00Z");
    daemon_restart();
    set_clock("2031-01-01T09:00:00Z");
    await_schedule("{'runs': 1, 'next_run': '2031-01-02T09:00:00.000Z'}");
}

TEST(a_clock_that_was_years_ahead_does_not_silence_a_schedule) {
    serve_at("2037-01-01T00:00:00Z", "cron: '0 9 * * *', " NOOP);
    set_clock("2034-01-01T00:00:00Z");
    await_schedule("{'runs': 0, 'next_run': '2034-01-01T09:00:00.000Z'}");
    daemon_stop();
    set_clock("2031-01-01T00:00:00Z");
    daemon_start();
    await_schedule("{'runs': 0, 'next_run': '2031-01-01T09:00:00.000Z'}");
}

TEST(a_run_is_skipped_while_the_last_is_unfinished) {
    serve_at("2031-01-01T00:10:00Z", "cron: '@hourly', task: {" ENDLESS "}");
    set_clock("2031-01-01T01:00:00Z");
    const char *id = text_at(await_schedule("{'runs': 1}"), "schedules.0.last_task");
    daemon_restart();
    set_clock("2031-01-01T02:00:00Z");
    await_schedule("{'runs': 1, 'skips': 1}");
    assert_contains(daemon_log(), "schedule job skips a run");
    assert_contains(expect(200, "GET /metrics")->body, "taskpoold_schedule_skips_total{name=\"job\"} 1\n");
    cancel_task(id);
    set_clock("2031-01-01T03:00:00Z");
    await_schedule("{'runs': 2, 'skips': 1, 'last_success': null}");
}

TEST(overlap_lets_runs_gather_but_only_until_their_pool_is_full) {
    serve("pools: {default: {core_size: 2, queue_capacity: 1}}\n"
          "schedules: {job: {every: 20ms, overlap: true, task: {" ENDLESS "}}}");
    await_metrics("default", "{'active': 2, 'queued': 1}");
    WAIT_UNTIL(number_at(await_schedule("{}"), "schedules.0.skips") > 0);
    await_schedule("{'runs': 3}");
}

TEST(every_keeps_its_interval_while_the_clock_goes_back) {
    serve("schedules: {job: {every: 30ms, " NOOP "}}", .fault = "clock");
    int64_t began_us = clock_steady_us();
    int64_t before = number_at(await_schedule("{'every': '30ms', 'cron': null}"), "schedules.0.runs");
    move_clock(-3600);
    int64_t runs = 0;
    WAIT_UNTIL((runs = number_at(await_schedule("{}"), "schedules.0.runs") - before) >= 6);
    /* Two runs may have been due already: one under way, and one that it made late. */
    assert_true(clock_steady_us() - began_us >= (runs - 3) * 30 * US_PER_MS);
}

TEST(every_ignores_a_clock_that_jumps_forward_and_counts_the_time_that_the_daemon_was_down) {
    serve("schedules: {job: {every: 30m, " NOOP "}}", .fault = "clock");
    int64_t planned_ms = time_at(await_schedule("{}"), "schedules.0.next_run");
    move_clock(3600);
    assert_in_range(time_at(await_schedule("{'runs': 0}"), "schedules.0.next_run") - planned_ms,
                    HOUR_MS - SECOND_MS, HOUR_MS + SECOND_MS);
    daemon_restart();
    await_schedule("{'runs': 0}");
    daemon_stop();
    move_clock(36000);
    daemon_start();
    await_metrics("default", "{'submitted': 1, 'succeeded': 1}");
}

TEST(a_reload_plans_afresh_only_if_the_timing_changed_and_drops_what_has_left) {
    serve("schedules: {job: {every: 1h, " NOOP "}}");
    const char *planned = text_at(await_schedule("{}"), "schedules.0.next_run");
    reload_with("schedules: {job: {every: 60m, task: {handler: echo}}}");
    await_schedule("{'next_run': '%s', 'handler': 'echo'}", planned);
    reload_with("schedules: {job: {every: 10ms, " NOOP "}}");
    WAIT_UNTIL(*list_ids("state=succeeded"));
    reload_with("");
    await_json("/v1/schedules", "{'schedules': []}");
    assert_lacks(expect(200, "GET /metrics")->body, "name=\"job\"");
    reload_with("schedules: {job: {every: 1h, " NOOP "}}");
    await_schedule("{'runs': 0}");
}

TEST(a_bad_schedule_is_refused_with_its_line_and_cause) {
    const char *cases[][2] = {
        {NOOP, "either cron or every"},
        {"cron: '@daily', every: 1h, " NOOP, "exactly one"},
        {"cron: '0 25 * * *', " NOOP, "\"25\" is not a valid hour"},
        {"cron: '@daily', timezone: Europe/Berln, " NOOP, "Europe/Berln"},
        {"every: 1h, timezone: UTC, " NOOP, "only to cron"},
        {"every: 1h", "handler"},
        {"every: 1h, task: {handler: ecko}", "echo"},
        {"every: 1h, task: {handler: noop, pool: defualt}", "default"},
        {"every: 1h, task: {handler: noop, idempotency_key: k}", "every run"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome outcome =
            run_to_exit(format("schedules:\n  job: {%s}", cases[i][0]), .arguments = {"--check"});
        assert_int_equal(outcome.status, 1);
        assert_contains(outcome.output, ":2: schedules.job");
        assert_contains(outcome.output, cases[i][1]);
    }
}
