/* The kinds of pool, and how their threads come to be. */
#include "support/api.h"

#include <sys/resource.h>
#include <unistd.h>

#define NOOP "\"handler\": \"noop\", \"pool\": \"p\""

static const char *thread_of(const char *members) {
    return text_at(run_task("{" NOOP "%s}", members), "thread");
}

/* The names that the system has for the daemon's threads, one a line. */
static const char *system_thread_names(void) {
    return shell("cat /proc/%d/task/*/comm", daemon_current()->pid).output;
}

TEST(each_type_has_its_defaults) {
    static const char *const CASES[][2] = {
        {"fixed", "\"core_size\": 4, \"max_size\": 4, \"queue_capacity\": \"unbounded\""},
        {"single", "\"core_size\": 1, \"max_size\": 1, \"queue_capacity\": \"unbounded\""},
        {"cached", "\"core_size\": 0, \"max_size\": 1024, \"queue_capacity\": 0, \"keep_alive\": \"60s\""},
        {"event_loop", "\"core_size\": 4, \"max_size\": 4, \"queue_capacity\": \"unbounded\""},
        {"thread_per_task", "\"max_size\": 4, \"queue_capacity\": 10000"},
    };
    serve("");
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        const char *type = CASES[i][0];
        assert_json(expect(201, "PUT /v1/pools/%s {'type': '%s'}", type, type),
                    "{'state': 'not_started', 'hints': [], %s}", CASES[i][1]);
        assert_json(run_task("{'handler': 'noop', 'pool': '%s'}", type), "{'thread': '%s-1'}", type);
        assert_json(expect(200, "GET /v1/pools/%s", type), "{'state': 'running'}");
    }
}

TEST(a_fixed_pool_has_one_size) {
    serve("pools: {p: {type: fixed, core_size: 1}}");
    const char *first = occupy("p");
    const char *second = submit("{" ENDLESS ", 'pool': 'p'}");
    assert_json(expect(200, "PATCH /v1/pools/p {'max_size': 2}"), "{'core_size': 2, 'max_size': 2}");
    await_state(second, "running");
    assert_json(expect(200, "PATCH /v1/pools/p {'core_size': 1}"), "{'core_size': 1, 'max_size': 1}");
    assert_problem(expect(400, "PATCH /v1/pools/p {'core_size': 2, 'max_size': 3}"), "max_size", "one size");
    cancel_task(first);
    await_metrics("p", "{'size': 1, 'active': 1}");
    assert_json(get_task(second), "{'state': 'running'}");
}

TEST(a_single_pool_runs_one_task_after_another_and_cannot_be_resized) {
    serve("pools: {p: {type: single}}\nhandlers: {note: {command: [sh, -c, 'cat >>notes']}}");
    for (int i = 1; i <= 5; i++)
        submit("{'handler': 'note', 'pool': 'p', 'input': %d}", i);
    await_metrics("p", "{'succeeded': 5, 'largest': 1}");
    assert_string_equal(shell("tr -d '\\n' <notes").output, "12345");
    assert_problem(expect(400, "PATCH /v1/pools/p {'max_size': 2}"), NULL, "cannot be resized");
}

TEST(a_cached_pool_reuses_an_idle_thread_and_shrinks_to_nothing) {
    serve("pools: {p: {type: cached, max_size: 3}}");
    assert_string_equal(thread_of(""), "p-1");
    assert_string_equal(thread_of(""), "p-1");
    for (int i = 0; i < 3; i++)
        occupy("p");
    assert_json(expect(429, "POST /v1/tasks {" NOOP "}"), "{'size': 3, 'active': 3, 'queued': 0}");
    expect(200, "POST /v1/tasks/cancel {'pool': 'p'}");
    expect(200, "PATCH /v1/pools/p {'keep_alive': '1ms'}");
    await_metrics("p", "{'size': 0, 'largest': 3}");
    assert_string_equal(thread_of(""), "p-4");
}

TEST(event_loops_start_one_by_one_and_take_turns) {
    serve("pools: {p: {type: event_loop, core_size: 3}}");
    for (int i = 0; i < 6; i++) {
        assert_string_equal(thread_of(""), format("p-%d", i % 3 + 1));
        await_metrics("p", "{'size': %d}", MIN(i + 1, 3));
    }
    assert_problem(expect(400, "PATCH /v1/pools/p {'core_size': 4}"), "core_size", "cannot be resized");
    assert_problem(expect(400, "PUT /v1/pools/q {'type': 'event_loop', 'core_size': 65}"), "core_size", "64");
}

TEST(a_key_keeps_to_its_loop_however_it_reaches_the_queue) {
    serve("pools: {p: {type: event_loop, core_size: 4}}");
    const char *used = "";
    for (int i = 0; i < 8; i++) {
        const char *key = format(", \"key\": \"user-%d\"", i);
        struct reply *first = run_task("{" NOOP "%s}", key);
        const char *thread = text_at(first, "thread");
        assert_string_equal(thread_of(key), thread);
        assert_string_equal(thread_of(format("%s, \"delay\": \"1ms\"", key)), thread);
        assert_string_equal(thread_of(format("%s, \"after\": [%s]", key, json_at(first, "id"))), thread);
        used = strstr(used, thread) ? used : format("%s %s", used, thread);
    }
    assert_true(count_of(used, "p-") > 1);
}

TEST(each_loop_has_its_own_queue_and_capacity) {
    serve("pools: {p: {type: event_loop, core_size: 2, queue_capacity: 1}}");
    const char *blocker = occupy("p");
    assert_string_equal(thread_of(""), "p-2");
    const char *stuck = submit("{" NOOP "}");
    assert_string_equal(thread_of(""), "p-2");
    expect(429, "POST /v1/tasks {" NOOP "}");
    assert_string_equal(thread_of(""), "p-2");
    assert_json(get_task(stuck), "{'state': 'queued'}");
    cancel_task(blocker);
    assert_json(await_state(stuck, "succeeded"), "{'thread': 'p-1'}");
}

TEST(thread_per_task_never_reuses_a_thread_and_keeps_to_max_size) {
    serve("pools: {p: {type: thread_per_task, max_size: 2}}");
    const char *blocker = occupy("p");
    occupy("p");
    const char *queued[6];
    for (size_t i = 0; i < COUNT_OF(queued); i++)
        queued[i] = submit("{" NOOP "}");
    await_metrics("p", "{'size': 2, 'queued': 6}");
    cancel_task(blocker);
    for (size_t i = 0; i < COUNT_OF(queued); i++)
        assert_json(await_state(queued[i], "succeeded"), "{'thread': 'p-%zu'}", i + 3);
    await_metrics("p", "{'size': 1, 'largest': 2}");
}

TEST(the_prefix_names_threads_for_the_api_and_the_system) {
    serve("pools: {p: {core_size: 1, thread_prefix: resize}}");
    assert_string_equal(thread_of(""), "resize-1");
    assert_contains(system_thread_names(), "\nresize-1\n");
    expect(200, "PATCH /v1/pools/p {'thread_prefix': 'a-very-long-prefix-indeed'}");
    assert_string_equal(thread_of(""), "a-very-long-prefix-indeed-1");
    assert_contains(system_thread_names(), "\na-very-long-p-1\n");
}

static void assert_children_have_nice(const char *pool, int added) {
    assert_json(run_task("{'handler': 'nice', 'pool': '%s'}", pool), "{'result': {'stdout': '%d\\n'}}",
                MIN(getpriority(PRIO_PROCESS, 0) + added, 19));
}

TEST(nice_reaches_the_children_of_that_pool_alone) {
    serve("pools: {p: {core_size: 1, nice: 2}}\nhandlers: {nice: {command: [nice]}}");
    assert_children_have_nice("p", 2);
    assert_children_have_nice("default", 0);
    expect(200, "PATCH /v1/pools/p {'nice': 3}");
    assert_children_have_nice("p", 3);
}

TEST(the_process_does_not_wait_for_a_daemon_pool) {
    serve("shutdown_timeout: 1h\npools: {p: {daemon: true}}");
    const char *id = occupy("p");
    daemon_signal(SIGTERM);
    daemon_await_exit();
    daemon_start();
    assert_json(await_state(id, "running"), "{'attempts': 1}");
}

TEST(prestart_starts_the_core_threads_and_follows_core_size) {
    serve("pools:\n"
          "  p: {core_size: 2, max_size: 9, prestart: true}\n"
          "  loops: {type: event_loop, core_size: 3, prestart: true}\n"
          "  lazy: {core_size: 2}");
    await_json("/v1/pools/p", "{'state': 'running', 'metrics': {'size': 2, 'active': 0, 'completed': 0}}");
    await_metrics("loops", "{'size': 3}");
    assert_json(expect(200, "GET /v1/pools/lazy"), "{'state': 'not_started', 'metrics': {'size': 0}}");
    assert_json(expect(200, "PATCH /v1/pools/lazy {'prestart': true}"), "{'metrics': {'size': 2}}");
    assert_json(expect(200, "PATCH /v1/pools/p {'core_size': 3}"), "{'metrics': {'size': 3}}");
}

TEST(eager_growth_adds_threads_before_it_queues) {
    serve("pools: {p: {core_size: 1, max_size: 2, growth: eager}}");
    thread_of("");
    occupy("p");
    await_metrics("p", "{'size': 1}");
    occupy("p");
    for (int i = 0; i < 3; i++)
        submit("{" ENDLESS ", 'pool': 'p'}");
    await_metrics("p", "{'size': 2, 'queued': 3}");
    expect(200, "PATCH /v1/pools/p {'max_size': 4}");
    await_metrics("p", "{'size': 4, 'active': 4, 'queued': 1}");
}

TEST(a_pool_that_would_never_grow_gets_a_hint) {
    static const char CONFIG[] = "pools: {p: {core_size: 1, max_size: 3}}";
    struct outcome check = run_to_exit(CONFIG, .arguments = {"--check"});
    assert_int_equal(check.status, 0);
    assert_contains(check.output, "growth: eager");
    serve(CONFIG);
    occupy("p");
    const char *queued = submit("{" NOOP "}");
    assert_contains(text_at(expect(200, "GET /v1/pools/p"), "hints.0"), "growth: eager");
    assert_json(get_task(queued), "{'state': 'queued'}");
    assert_json(expect(200, "PATCH /v1/pools/p {'growth': 'eager'}"), "{'hints': []}");
    await_state(queued, "succeeded");
}

TEST(the_thread_list_shows_what_each_runs_and_since_when) {
    serve("pools: {p: {core_size: 2}}");
    assert_json(expect(200, "GET /v1/pools/p/threads"), "{'threads': []}");
    const char *id = occupy("p");
    thread_of("");
    struct reply *list = expect(200, "GET /v1/pools/p/threads");
    assert_json(list,
                "{'threads': [{'name': 'p-1', 'state': 'running', 'task': '%s', 'handler': 'sleep'},"
                "{'name': 'p-2', 'state': 'idle', 'task': null, 'handler': null, 'since': null}]}",
                id);
    assert_true(llabs(time_at(list, "threads.0.since") - time_at(get_task(id), "started_at")) < SECOND_MS);
}

/* Returns once the engine has the request: calls are decided in the order in which they arrive. */
static struct reply *submit_and_block(const char *query) {
    struct reply *held = request_begin("POST /v1/tasks%s {" ENDLESS ", 'pool': 'p'}", query);
    run_task("{'handler': 'noop'}");
    assert_false(reply_is_complete(held));
    return held;
}

TEST(block_holds_requests_in_order_until_there_is_room) {
    serve("pools: {p: {core_size: 1, queue_capacity: 0, policy: block}}");
    const char *running = occupy("p");
    struct reply *held[] = {submit_and_block(""), submit_and_block(""), submit_and_block("")};
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        assert_false(reply_is_complete(held[i]));
        cancel_task(running);
        running = text_at(reply_await(202, held[i]), "id");
    }
    await_metrics("p", "{'submitted': 4, 'rejected': 0}");
}

TEST(block_gives_up_at_wait_or_when_the_client_does_and_stores_nothing) {
    serve("pools: {p: {core_size: 1, queue_capacity: 0, policy: block}}");
    const char *running = occupy("p");
    assert_json(expect(429, "POST /v1/tasks?wait=20ms {" NOOP "}"), "{'code': 'pool_saturated'}");
    reply_hang_up(submit_and_block(""));
    await_metrics("p", "{'rejected': 2}");
    struct reply *patient = request_begin("POST /v1/tasks?wait=1h {" NOOP "}");
    cancel_task(running);
    assert_json(reply_await(200, patient), "{'state': 'succeeded'}");
    await_metrics("p", "{'submitted': 2}");
}

TEST(a_blocked_request_follows_changes_to_its_pool) {
    serve("pools: {p: {core_size: 1, queue_capacity: 0, policy: block}}");
    occupy("p");
    struct reply *held = submit_and_block("");
    expect(200, "PATCH /v1/pools/p {'queue_capacity': 1}");
    assert_json(reply_await(202, held), "{'state': 'queued'}");

    held = submit_and_block("");
    expect(200, "PATCH /v1/pools/p {'policy': 'discard'}");
    assert_json(reply_await(200, held), "{'state': 'discarded'}");

    expect(200, "PATCH /v1/pools/p {'policy': 'block'}");
    held = submit_and_block("");
    expect(200, "POST /v1/pools/p/shutdown");
    assert_json(reply_await(503, held), "{'code': 'pool_shutdown'}");
}

TEST(a_pool_that_cannot_create_its_first_thread_loses_no_task) {
    static const char *const TYPES[] = {"thread_pool", "fixed",      "single",
                                        "cached",      "event_loop", "thread_per_task"};
    serve("", .fault = "threads");
    write_file("no-threads", "%s", "");
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        expect(201, "PUT /v1/pools/%s {'type': '%s'}", TYPES[i], TYPES[i]);
        submit("{'handler': 'noop', 'pool': '%s'}", TYPES[i]);
        await_metrics(TYPES[i], "{'size': 0, 'active': 0, 'queued': 1, 'largest': 0, 'completed': 0}");
    }
    assert_contains(daemon_log(), "cannot create a thread");
    unlink("no-threads");
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        await_json(format("/v1/tasks?pool=%s", TYPES[i]),
                   "{'tasks': [{'state': 'succeeded', 'attempts': 1, 'thread': '%s-1'}]}", TYPES[i]);
}

TEST(a_pool_that_cannot_grow_carries_on_with_the_threads_it_has) {
    serve("pools: {p: {core_size: 3}}", .fault = "threads");
    const char *blocker = occupy("p");
    write_file("no-threads", "%s", "");
    request_many(5, 5, "POST /v1/tasks {" NOOP "}");
    await_metrics("p", "{'size': 1, 'active': 1, 'queued': 5}");
    cancel_task(blocker);
    await_metrics("p", "{'size': 1, 'largest': 1, 'queued': 0, 'succeeded': 5, 'completed': 6}");
}

TEST(a_callers_task_that_gets_no_thread_joins_the_queue) {
    serve("pools: {p: {core_size: 1, queue_capacity: 0, policy: caller_runs}}", .fault = "threads");
    const char *blocker = occupy("p");
    write_file("no-threads", "%s", "");
    struct reply *held = request_begin("POST /v1/tasks {" NOOP "}");
    await_metrics("p", "{'queued': 1}");
    cancel_task(blocker);
    assert_json(reply_await(200, held), "{'state': 'succeeded', 'thread': 'p-1'}");
}

TEST(prestart_is_completed_once_threads_can_be_created) {
    serve("", .fault = "threads");
    write_file("no-threads", "%s", "");
    assert_json(expect(201, "PUT /v1/pools/p {'core_size': 2, 'prestart': true}"),
                "{'metrics': {'size': 0}}");
    unlink("no-threads");
    await_metrics("p", "{'size': 2}");
}
