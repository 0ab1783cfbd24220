/* Netty's graceful shutdown: the quiet period, the timeout, the hooks and the states between. */
#include "support/api.h"

#define NOOP "\"handler\": \"noop\", \"pool\": \"p\""

/* `first` and `second` note their turn and input; `gated` waits for the file `open`, even after TERM. */
static void serve_pool(const char *settings) {
    write_file("note.sh", "echo \"$1 $(cat)\" >>notes");
    write_file("gated.sh", "trap '' TERM; touch entered; until [ -e open ]; do sleep 0.02; done");
    serve(format("pools: {p: {%s}}\n"
                 "handlers:\n"
                 "  first: {command: [sh, note.sh, first]}\n"
                 "  second: {command: [sh, note.sh, second]}\n"
                 "  broken: {command: ['false']}\n"
                 "  elsewhere: {command: [sh, note.sh, elsewhere], pool: default}\n"
                 "  gated: {command: [sh, gated.sh], kill_grace: 1h}",
                 settings));
}

static void assert_state(const char *state) {
    assert_json(expect(200, "GET /v1/pools/p"), "{'state': '%s'}", state);
}

static void await_termination(void) {
    await_json("/v1/pools/p", "{'state': 'terminated', 'metrics': {'size': 0, 'active': 0, 'queued': 0}}");
}

TEST(a_pool_passes_through_all_six_states) {
    serve_pool("");
    assert_state("not_started");
    const char *id = submit("{'handler': 'gated', 'pool': 'p'}");
    WAIT_UNTIL(file_exists("entered"));
    assert_state("running");
    assert_json(expect(200, "POST /v1/pools/p/shutdown {'quiet_period': '1h'}"), "{'state': 'quiescing'}");
    assert_json(expect(200, "POST /v1/pools/p/shutdown"), "{'state': 'shutdown'}");
    assert_json(expect(200, "POST /v1/pools/p/shutdown {'quiet_period': '1h'}"), "{'state': 'shutdown'}");
    assert_json(expect(200, "POST /v1/pools/p/shutdown {'now': true}"), "{'state': 'stopping', 'unrun': []}");
    expect(503, "POST /v1/tasks {" NOOP "}");
    expect(409, "POST /v1/pools/p/start");
    assert_json(get_task(id), "{'state': 'running'}");
    write_file("open", "%s", "");
    await_termination();
    assert_json(get_task(id), "{'state': 'cancelled', 'error': {'code': 'pool_shutdown'}}");
}

TEST(a_running_task_holds_off_the_quiet_period_which_then_starts_afresh) {
    serve_pool("core_size: 2");
    const char *blocker = occupy("p");
    expect(200, "POST /v1/pools/p/shutdown {'quiet_period': '100ms'}");
    assert_json(expect(200, "POST /v1/pools/p/shutdown?wait=200ms {'quiet_period': '100ms'}"),
                "{'state': 'quiescing'}");
    assert_json(run_task("{" NOOP "}"), "{'state': 'succeeded'}");
    int64_t busy_at_us = clock_steady_us();
    cancel_task(blocker);
    await_termination();
    assert_true(clock_steady_us() - busy_at_us >= 100 * US_PER_MS);
}

TEST(an_arriving_task_starts_the_quiet_period_afresh) {
    serve_pool("");
    expect(200, "POST /v1/pools/p/shutdown {'quiet_period': '1h'}");
    run_task("{'handler': 'sleep', 'input': {'ms': 200}}");
    int64_t arrival_us = clock_steady_us();
    submit("{" NOOP ", 'delay': '1h'}");
    assert_json(expect(200, "POST /v1/pools/p/shutdown?wait=30s {'quiet_period': '150ms'}"),
                "{'state': 'terminated'}");
    assert_true(clock_steady_us() - arrival_us >= 150 * US_PER_MS);
}

TEST(the_timeout_stops_the_pool_as_now_does) {
    static const char *const BODIES[] = {"{\"timeout\": \"50ms\"}", "{\"timeout\": 0}",
                                         "{\"timeout\": \"50ms\", \"quiet_period\": \"1h\"}"};
    serve_pool("core_size: 1");
    for (size_t i = 0; i < COUNT_OF(BODIES); i++) {
        const char *running = occupy("p");
        const char *queued = submit("{" NOOP "}");
        assert_json(expect(200, "POST /v1/pools/p/shutdown?wait=30s %s", BODIES[i]),
                    "{'state': 'terminated', 'unrun': ['%s']}", queued);
        assert_json(get_task(running), "{'state': 'cancelled', 'attempts': 1}");
        assert_json(get_task(queued), "{'state': 'cancelled', 'attempts': 0}");
        expect(200, "POST /v1/pools/p/start");
    }
}

TEST(a_pool_that_was_shut_down_refuses_under_every_policy) {
    static const char *const POLICIES[] = {"abort", "caller_runs", "discard", "discard_oldest", "block"};
    serve_pool("core_size: 1, queue_capacity: 1");
    occupy("p");
    submit("{" NOOP "}");
    expect(200, "POST /v1/pools/p/shutdown");
    for (size_t i = 0; i < COUNT_OF(POLICIES); i++) {
        expect(200, "PATCH /v1/pools/p {'policy': '%s'}", POLICIES[i]);
        assert_json(expect(503, "POST /v1/tasks {" NOOP "}"), "{'code': 'pool_shutdown'}");
    }
    expect(503, "POST /v1/batches {'tasks': [{'handler': 'noop'}, {" NOOP "}]}");
    assert_int_equal(length_at(expect(200, "GET /v1/tasks"), "tasks"), 2);
}

TEST(every_type_runs_its_queue_and_then_lets_its_threads_go) {
    static const char *const TYPES[] = {"fixed", "single", "cached", "event_loop", "thread_per_task"};
    serve("");
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        const char *type = TYPES[i];
        expect(201, "PUT /v1/pools/%s {'type': '%s', 'queue_capacity': 20, 'paused': true}", type, type);
        request_many(6, 1, "POST /v1/tasks {'handler': 'noop', 'pool': '%s'}", type);
        request_many(3, 1, "POST /v1/tasks {'handler': 'noop', 'pool': '%s', 'key': 'k'}", type);
        assert_json(expect(200, "POST /v1/pools/%s/shutdown", type), "{'state': 'shutdown'}");
        expect(200, "PATCH /v1/pools/%s {'paused': false}", type);
        assert_json(expect(200, "POST /v1/pools/%s/shutdown?wait=30s", type),
                    "{'state': 'terminated', 'metrics': {'succeeded': 9, 'size': 0}}");
    }
}

TEST(now_lists_the_queues_of_all_loops_and_the_tasks_behind_a_key) {
    serve_pool("type: event_loop, core_size: 3, paused: true");
    request_many(4, 1, "POST /v1/tasks {" NOOP "}");
    request_many(3, 1, "POST /v1/tasks {" NOOP ", 'key': 'k'}");
    struct reply *pool = expect(200, "POST /v1/pools/p/shutdown?wait=30s {'now': true}");
    assert_json(pool, "{'state': 'terminated', 'metrics': {'cancelled': 7, 'completed': 0}}");
    assert_int_equal(length_at(pool, "unrun"), 7);
}

TEST(hooks_run_once_in_order_after_the_last_task_even_if_one_fails) {
    serve_pool("core_size: 4, on_terminate: [first, broken, elsewhere, gated, second]");
    const char *blocker = occupy("p");
    expect(200, "POST /v1/pools/p/shutdown?wait=30ms");
    assert_false(file_exists("notes"));
    cancel_task(blocker);
    WAIT_UNTIL(file_exists("entered"));
    assert_state("shutdown");
    daemon_kill();
    write_file("open", "%s", "");
    daemon_start();
    await_termination();
    daemon_restart();
    expect(200, "POST /v1/pools/p/shutdown?wait=30s");
    assert_string_equal(read_file("notes"),
                        "first {\"pool\":\"p\"}\nelsewhere {\"pool\":\"p\"}\nsecond {\"pool\":\"p\"}\n");
}

TEST(hooks_also_run_after_now_and_again_after_each_start) {
    serve_pool("paused: true, on_terminate: [first]");
    for (size_t round = 1; round <= 2; round++) {
        const char *queued = submit("{" NOOP "}");
        assert_json(expect(200, "POST /v1/pools/p/shutdown?wait=30s {'now': true}"),
                    "{'state': 'terminated', 'unrun': ['%s']}", queued);
        assert_int_equal(count_of(read_file("notes"), "first"), round);
        expect(200, "POST /v1/pools/p/start");
    }
    assert_problem(expect(400, "PATCH /v1/pools/p {'on_terminate': ['frist']}"), NULL, "first");
}

TEST(a_hook_whose_own_pool_is_terminated_is_skipped) {
    serve_pool("on_terminate: [elsewhere, second]");
    expect(200, "POST /v1/pools/default/shutdown?wait=30s");
    expect(200, "POST /v1/pools/p/shutdown");
    await_termination();
    assert_string_equal(read_file("notes"), "second {\"pool\":\"p\"}\n");
    assert_contains(daemon_log(), "skips on_terminate handler elsewhere");
}

TEST(a_shutdown_goes_on_after_a_restart) {
    serve_pool("core_size: 1");
    const char *blocker = occupy("p");
    const char *queued = submit("{" NOOP "}");
    expect(200, "POST /v1/pools/p/shutdown {'quiet_period': '1h'}");
    daemon_restart();
    assert_state("quiescing");
    expect(200, "POST /v1/pools/p/shutdown");
    daemon_restart();
    expect(503, "POST /v1/tasks {" NOOP "}");
    await_state(blocker, "running");
    expect(200, "POST /v1/pools/p/shutdown {'timeout': '300ms'}");
    daemon_kill();
    daemon_start();
    await_termination();
    assert_json(get_task(blocker), "{'state': 'cancelled'}");
    assert_json(get_task(queued), "{'state': 'cancelled'}");
}

TEST(a_quiet_period_starts_afresh_after_a_restart) {
    serve_pool("");
    expect(200, "POST /v1/pools/p/shutdown {'quiet_period': '1m'}");
    daemon_restart();
    assert_json(run_task("{" NOOP "}"), "{'state': 'succeeded'}");
}

TEST(scheduled_and_waiting_tasks_go_on_once_the_pool_is_started) {
    serve_pool("paused: true");
    const char *parent = submit("{'handler': 'gated'}");
    const char *waiting = submit("{" NOOP ", 'after': ['%s']}", parent);
    const char *scheduled = submit("{" NOOP ", 'delay': '1h'}");
    expect(200, "POST /v1/pools/p/shutdown?wait=30s {'now': true}");
    write_file("open", "%s", "");
    await_json(format("/v1/tasks/%s", waiting), "{'state': 'waiting', 'error': {'code': 'pool_shutdown'}}");
    expect(200, "PATCH /v1/pools/p {'paused': false}");
    expect(200, "POST /v1/pools/p/start");
    await_state(waiting, "succeeded");
    assert_json(get_task(scheduled), "{'state': 'scheduled'}");
}

TEST(a_retry_that_falls_due_in_a_terminated_pool_runs_once_it_is_started) {
    serve_pool("paused: true");
    const char *id =
        submit("{'handler': 'broken', 'pool': 'p', 'retry': {'max_attempts': 2, 'backoff': '1ms'}}");
    expect(200, "POST /v1/pools/p/shutdown");
    expect(200, "PATCH /v1/pools/p {'paused': false}");
    await_termination();
    assert_json(expect(200, "GET /v1/tasks/%s?wait=30ms", id), "{'state': 'scheduled', 'attempts': 1}");
    expect(200, "POST /v1/pools/p/start");
    assert_json(await_state(id, "failed"), "{'attempts': 2}");
}

TEST(a_bad_shutdown_request_changes_nothing) {
    serve_pool("");
    assert_problem(expect(400, "POST /v1/pools/p/shutdown {'quiet_period': 5}"), "quiet_period", "5s");
    assert_problem(expect(400, "POST /v1/pools/p/shutdown {'timeot': '5s'}"), NULL, "timeout");
    assert_state("not_started");
}
