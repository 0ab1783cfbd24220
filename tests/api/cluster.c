/* Several nodes are one service. */
#include "support/cluster.h"

#include <unistd.h>

#define ONE_THREAD "pools: {default: {core_size: 1}}\n"

static pid_t runner_of(const struct reply *task) {
    return (pid_t)strtol(text_at(task, "result.stdout"), NULL, 10);
}

static struct reply *await_end(const char *id) {
    return expect(200, "GET /v1/tasks/%s?wait=30s&fail=true", id);
}

TEST(a_lone_daemon_lists_itself) {
    struct daemon *daemon = serve(NULL);
    occupy("default");
    await_json("/v1/nodes", "{'nodes': [{'pid': %d, 'self': true, 'threads': 1, 'active': 1}]}", daemon->pid);
}

TEST(nodes_are_listed_until_they_leave) {
    struct daemon *a = join(NULL);
    occupy("default");
    struct daemon *b = join(NULL);
    await_json("/v1/nodes", "{'nodes': [{'pid': %d, 'self': true}, {'pid': %d, 'self': false, 'active': 1}]}",
               b->pid, a->pid);
    daemon_stop();
    assert_int_equal(length_at(ON(a, expect(200, "GET /v1/nodes")), "nodes"), 1);
}

TEST(nodes_that_start_together_make_one_schema) {
    const char *command[] = {repository_path("build/taskpoold"), "--listen", "127.0.0.1:0", "--store",
                             postgres_url(MAIN_DATABASE),        NULL};
    for (int i = 0; i < 6; i++)
        process_start(command, (const char *[]){NULL}, "together.log");
    WAIT_UNTIL(count_of(read_file("together.log"), "\n") >= 6);
    assert_int_equal(count_of(read_file("together.log"), "listening on"), 6);
    assert_string_equal(sql("SELECT count(*) FROM format"), "1");
}

TEST(an_idle_node_takes_what_a_busy_one_has_queued) {
    struct daemon *idle = join(ONE_THREAD "handlers: {" PID "}");
    join(ONE_THREAD "handlers: {" PID "}");
    /* Quick tasks first, so that the busy node expects to be free soon. */
    run_task("{'handler': 'noop'}");
    occupy("default");
    for (int i = 0; i < 3; i++)
        assert_int_equal(runner_of(run_task("{'handler': 'pid', 'input': 0}")), idle->pid);
}

TEST(other_nodes_grow_only_for_a_full_queue) {
    const char *config = "pools: {default: {core_size: 1, max_size: 2, queue_capacity: 2}}";
    struct daemon *other = join(config);
    occupy("default");
    struct daemon *accepting = join(config);
    occupy("default");
    submit("{" ENDLESS "}");
    ON(other, await_metrics("default", "{'size': 1, 'queued': 1}"));
    ON(accepting, submit("{" ENDLESS "}"));
    ON(other, await_metrics("default", "{'size': 2, 'active': 2, 'queued': 1}"));
    ON(accepting, await_metrics("default", "{'size': 1, 'queued': 1}"));
}

TEST(the_queue_its_capacity_and_its_settings_are_shared) {
    const char *config = "pools: {default: {core_size: 1, queue_capacity: 3, paused: true}}\n";
    struct daemon *a = join(format("%shandlers: {" MARK "}", config));
    struct daemon *b = join(config);
    const char *oldest = ON(a, submit("{'handler': 'mark', 'input': 'oldest'}"));
    submit("{'handler': 'mark', 'input': 'second'}");
    const char *urgent = ON(b, submit("{'handler': 'noop', 'priority': 5}"));
    ON(a, expect(429, "POST /v1/tasks {'handler': 'noop'}"));
    ON(b, expect(200, "PATCH /v1/pools/default {'policy': 'discard_oldest'}"));
    ON(a, submit("{'handler': 'mark', 'input': 'first', 'priority': 1}"));
    assert_json(ON(b, get_task(oldest)), "{'state': 'discarded'}");
    assert_int_equal(length_at(ON(a, expect(200, "GET /v1/pools/default/changes")), "changes"), 1);
    ON(b, expect(200, "PATCH /v1/pools/default {'paused': false}"));
    await_end(urgent);
    WAIT_UNTIL(strcmp(read_file("marks"), "first\nsecond\n") == 0);
}

TEST(a_blocked_caller_gets_the_room_that_another_node_makes) {
    const char *config = "pools: {default: {queue_capacity: 1, paused: true, policy: block}}";
    struct daemon *a = join(config);
    const char *queued = submit("{'handler': 'noop'}");
    join(config);
    struct reply *blocked = request_begin("POST /v1/tasks {'handler': 'noop'}");
    expect(200, "GET /v1/nodes");
    assert_false(reply_is_complete(blocked));
    ON(a, cancel_task(queued));
    reply_await(202, blocked);
}

TEST(a_task_goes_to_a_node_that_has_its_handler_and_waits_if_none_has) {
    struct daemon *able = join(ONE_THREAD "handlers: {" PID "}");
    const char *busy = occupy("default");
    const char *id = submit("{'handler': 'pid', 'input': 0}");
    struct daemon *unable = join(ONE_THREAD);
    assert_json(ON(able, run_task("{'handler': 'noop'}")), "{'state': 'succeeded'}");
    assert_json(get_task(id), "{'state': 'queued'}");

    cancel_task(busy);
    assert_int_equal(runner_of(await_end(id)), able->pid);
    occupy("default");
    id = submit("{'handler': 'pid', 'input': 0}");
    daemon_stop();
    ON(unable,
       await_json(format("/v1/tasks/%s", id), "{'state': 'waiting', 'error': {'code': 'handler_missing'}}"));
    ON(able, daemon_start());
    assert_int_equal(runner_of(ON(unable, await_end(id))), able->pid);
}

TEST(a_worker_that_is_broken_on_one_node_holds_up_no_other) {
    struct daemon *broken = join("handlers: {work: {worker: [sh, -c, 'exit 3']}}");
    join(format("handlers: {work: {worker: [sh, '%s']}}", repository_path("examples/workers/worker.sh")));
    for (int i = 0; i < 5; i++)
        assert_json(ON(broken, run_task("{'handler': 'work', 'input': {'text': 'a b'}}")), "{'attempts': 1}");
}

TEST(any_node_waits_for_streams_and_cancels_any_task) {
    struct daemon *runner = join("handlers: {" GATE "}");
    const char *finishing = submit("{'handler': 'gate', 'input': 'one'}");
    const char *doomed = submit("{'handler': 'gate', 'input': 'two'}");
    pid_t process = await_gate("two");
    join(NULL);
    struct reply *waiter = request_begin("GET /v1/tasks/%s?wait=30s", finishing);
    struct reply *output = request_begin("GET /v1/tasks/%s/output?follow=true", finishing);
    reply_await_text(output, "before\n");
    write_file("one", "open");
    assert_string_equal(reply_await(200, output)->body, "before\nafter\n");
    assert_json(reply_await(200, waiter), "{'state': 'succeeded'}");

    assert_json(cancel_task(doomed), "{'state': 'cancelled'}");
    assert_false(process_is_alive(process));
    assert_json(ON(runner, get_task(doomed)), "{'state': 'cancelled'}");
}

TEST(every_piece_of_output_reaches_another_node_while_the_task_runs) {
    write_file("log", "first\n");
    join("handlers: {tail: {command: [tail, -f, log]}}");
    const char *id = submit("{'handler': 'tail'}");
    join(NULL);
    struct reply *output = request_begin("GET /v1/tasks/%s/output?follow=true", id);
    reply_await_text(output, "first\n");
    shell("echo second >> log");
    reply_await_text(output, "second\n");
}

#define GPU_POOL "pools: {gpu: {}}\n"
#define GPU_HANDLER "handlers: {report: {command: [cat], pool: gpu, key: '{{input.pool}}'}}"

static void await_report(const char *key) {
    await_json("/v1/tasks?handler=report", "{'tasks': [{'state': 'succeeded', 'pool': 'gpu', 'key': '%s'}]}",
               key);
}

TEST(a_callback_gets_its_pool_and_key_though_queued_by_a_node_that_lacks_its_handler) {
    join(GPU_POOL GPU_HANDLER);
    const char *id = submit("{'handler': 'noop', 'delay': '1h', 'on_finish': 'report'}");
    join(GPU_POOL);
    cancel_task(id);
    await_report("default");
}

TEST(a_node_skips_no_on_terminate_handler_that_another_has) {
    join(GPU_POOL GPU_HANDLER);
    expect(201, "PUT /v1/pools/work {'on_terminate': ['report']}");
    join(GPU_POOL);
    assert_json(expect(200, "POST /v1/pools/work/shutdown?wait=30s"), "{'state': 'terminated'}");
    await_report("work");
}

TEST(dependents_that_are_released_by_a_node_that_lacks_their_handler_keep_to_their_key) {
    join("handlers: {" GATE "}");
    const char *parent = submit("{'handler': 'gate', 'input': 'go'}");
    struct daemon *able = join("handlers: {alone: {command: [sh, -c, 'mkdir busy; sleep 0.05; rmdir busy'],"
                               " key: '{{input.0.exit_code}}'}}");
    request_many(3, 1, "POST /v1/tasks {'handler': 'alone', 'after': ['%s']}", parent);
    daemon_signal(SIGSTOP);
    write_file("go", "open");
    WAIT_UNTIL(strcmp(sql("SELECT count(*) FROM task WHERE state = 2"), "0") == 0);
    ON(able, daemon_signal(SIGCONT));
    await_json("/v1/tasks?state=succeeded&key=0", "{'tasks': [{}, {}, {}]}");
}

TEST(events_reach_every_node) {
    struct daemon *busy = join(NULL);
    join(NULL);
    struct reply *events = request_begin("GET /v1/events");
    reply_await_text(events, ": live");
    const char *id = text_at(ON(busy, run_task("{'handler': 'noop'}")), "id");
    expect(200, "PATCH /v1/pools/default {'burst': 7}");
    reply_await_text(events, "{\"burst\":{\"old\":1,\"new\":7}}");
    assert_int_equal(count_of(events->body, id), 3);
    assert_contains(events->body, "\"state\":\"succeeded\"");
}

TEST(one_idempotency_key_makes_one_task_in_a_race_of_nodes) {
    struct daemon *nodes[] = {join(NULL), join(NULL)};
    struct reply *replies[50];
    for (size_t i = 0; i < COUNT_OF(replies); i++)
        replies[i] =
            ON(nodes[i % 2], request_begin("POST /v1/tasks {" ENDLESS ", 'idempotency_key': 'once'}"));
    const char *id = text_at(reply_await(202, replies[0]), "id");
    for (size_t i = 1; i < COUNT_OF(replies); i++)
        assert_string_equal(text_at(reply_await(202, replies[i]), "id"), id);
    assert_int_equal(count_of(list_ids("limit=100"), " "), 1);
}

TEST(keys_and_dependencies_keep_their_order_across_nodes) {
    struct daemon *nodes[] = {join("handlers: {" MARK "}"), join("handlers: {" MARK "}")};
    const char *expected = "";
    const char *last = NULL;
    for (int i = 0; i < 30; i++) {
        last = ON(nodes[i % 2], submit("{'handler': 'mark', 'input': %d, 'key': 'k'}", i));
        expected = format("%s%d\n", expected, i);
    }
    await_end(
        text_at(ON(nodes[0], run_task("{'handler': 'mark', 'input': 'end', 'after': ['%s']}", last)), "id"));
    assert_string_equal(read_file("marks"), format("%send\n", expected));
}

TEST(a_rate_limit_holds_for_all_nodes_together) {
    const char *config = "pools: {default: {rate_limit: 20/s}}";
    struct daemon *nodes[] = {join(config), join(config), join(config)};
    const char *ids[13];
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        ids[i] = ON(nodes[i % 3], submit("{'handler': 'noop'}"));
    int64_t first_ms = time_at(await_end(ids[0]), "created_at");
    for (size_t i = 1; i < COUNT_OF(ids); i++)
        assert_true(time_at(await_end(ids[i]), "started_at") - first_ms >= 50 * (int64_t)i - 10);
}

TEST(a_delayed_task_outlives_the_node_that_took_it) {
    struct daemon *stays = join(NULL);
    join(NULL);
    const char *id = submit("{'handler': 'noop', 'delay': '1s'}");
    daemon_kill();
    ON(stays, await_end(id));
}

TEST(a_schedule_fires_once_for_all_nodes) {
    const char *config = "schedules: {tick: {every: 1s, overlap: true, task: {handler: noop}}}";
    join(config);
    join(config);
    join(config);
    WAIT_UNTIL(number_at(expect(200, "GET /v1/schedules"), "schedules.0.runs") >= 3);
    struct reply *list = expect(200, "GET /v1/tasks");
    int64_t first_ms = time_at(expect(200, "GET /v1/nodes"), "nodes.0.started_at");
    for (size_t i = 0; i < 3; i++)
        first_ms = MIN(first_ms, time_at(expect(200, "GET /v1/nodes"), format("nodes.%zu.started_at", i)));
    assert_true((time_at(list, "tasks.0.created_at") - first_ms + 10) / SECOND_MS >=
                (int64_t)length_at(list, "tasks"));
}

TEST(stopping_a_pool_stops_it_on_every_node) {
    const char *config = "pools: {work: {core_size: 1, on_terminate: [mark]}}\nhandlers: {" GATE
                         ", mark: {command: [sh, -c, 'echo x >> marks']}}";
    struct daemon *a = join(config);
    const char *id = submit("{'handler': 'gate', 'input': 'never', 'pool': 'work'}");
    pid_t process = await_gate("never");
    join(config);
    assert_json(expect(200, "POST /v1/pools/work/shutdown?wait=30s {'now': true}"),
                "{'state': 'terminated'}");
    assert_false(process_is_alive(process));
    assert_json(get_task(id), "{'state': 'cancelled'}");
    assert_string_equal(read_file("marks"), "x\n");
    ON(a, expect(503, "POST /v1/tasks {'handler': 'noop', 'pool': 'work'}"));
    expect(200, "POST /v1/pools/work/start");
    run_task("{'handler': 'noop', 'pool': 'work'}");
}

TEST(a_node_that_is_told_to_stop_hands_over_without_waiting_for_its_lease) {
    struct daemon *leaving = join("lease: 1h\nshutdown_timeout: 0\nhandlers: {" GATE "}");
    const char *id = submit("{'handler': 'gate', 'input': 'go'}");
    await_gate("go");
    struct daemon *heir = join("handlers: {" GATE "}");
    ON(leaving, daemon_signal(SIGTERM));
    daemon_await_exit();
    write_file("go", "open");
    assert_json(ON(heir, await_end(id)), "{'attempts': 1, 'history': []}");
}

#define OLDER "pools: {default: {core_size: 2}}\nschedules: {gone: {every: 1h, task: {handler: noop}}}"
#define NEWER                                                                                                \
    "pools: {default: {core_size: 8}, extra: {}}\nschedules: {fresh: {every: 1h, task: {handler: noop}}}"

TEST(an_older_file_undoes_nothing_until_it_is_all_that_is_left) {
    struct daemon *older = join(OLDER);
    struct daemon *newer = join(NEWER);
    expect(200, "PATCH /v1/pools/default {'core_size': 6}");
    ON(older, daemon_restart());
    assert_contains(daemon_log(), "file is older");
    assert_json(expect(200, "GET /v1/pools/default"), "{'core_size': 6, 'max_size': 8}");
    run_task("{'handler': 'noop', 'pool': 'extra'}");
    assert_string_equal(sql("SELECT DISTINCT ON (name) value IS NULL FROM record WHERE name = 'gone' ORDER "
                            "BY name, serial DESC"),
                        "t");

    ON(newer, daemon_stop());
    ON(older, await_json("/v1/pools/default", "{'core_size': 2}"));
    expect(404, "GET /v1/pools/extra");
}

TEST(a_node_that_merely_outlasts_a_newer_one_undoes_nothing) {
    struct daemon *older = join(OLDER);
    join(NEWER);
    daemon_stop();
    postgres_stop(MAIN_DATABASE);
    postgres_start(MAIN_DATABASE);
    WAIT_UNTIL(ON(older, request("POST /v1/tasks?wait=10s {'handler': 'noop'}"))->status == 200);
    assert_json(expect(200, "GET /v1/pools/default"), "{'core_size': 8}");
}

TEST(time_is_the_databases) {
    assert_int_equal(symlink("7200", "clock-offset"), 0);
    int64_t before_ms = clock_wall_ms();
    join(NULL, .fault = "clock");
    struct reply *task = run_task("{'handler': 'noop'}");
    assert_in_range(time_at(task, "created_at"), before_ms, clock_wall_ms());
    assert_in_range(time_at(task, "finished_at"), before_ms, clock_wall_ms() + 1);
}

TEST(pgbouncer_in_transaction_mode_changes_nothing) {
    const char *host = postgres_host(MAIN_DATABASE);
    write_file("pgbouncer.ini",
               "[databases]\npostgres = host=%s port=%d user=postgres\n[pgbouncer]\nlisten_addr = "
               "%s\nlisten_port = 16432\n"
               "unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = "
               "4\nserver_round_robin = 1\n%s",
               host, POSTGRES_PORT, host, geteuid() == 0 ? "user = postgres\n" : "");
    process_start((const char *[]){"/usr/sbin/pgbouncer", "pgbouncer.ini", NULL}, (const char *[]){NULL},
                  "pgbouncer.log");
    WAIT_UNTIL(strstr(read_file("pgbouncer.log"), "process up"));
    const char *url = format("postgres://postgres@%s:16432/postgres", host);
    struct daemon *a = serve(ONE_THREAD, .store = url);
    const char *id = occupy("default");
    struct daemon *b = serve(ONE_THREAD, .store = url);
    assert_json(cancel_task(id), "{'state': 'cancelled'}");
    expect(200, "PATCH /v1/pools/default {'core_size': 3, 'max_size': 3}");
    ON(a, await_json("/v1/pools/default", "{'core_size': 3}"));
    request_many(300, 8, "POST /v1/tasks?wait=30s&fail=true {'handler': 'echo', 'input': 1.10}");
    assert_json(ON(b, expect(200, "GET /v1/tasks?limit=1")), "{'tasks': [{'state': 'succeeded'}]}");
    assert_lacks(ON(a, daemon_log()), "error");
}

static void copy(const char *from, const char *to, const char *words) {
    assert_contains(run_to_exit(NULL, .store = from, .arguments = {"--copy-to", to}).output, words);
}

TEST(a_store_is_copied_to_postgresql_and_back) {
    const char *config = "handlers: {" MARK "}";
    serve(config, .store = "first.db");
    expect(201, "PUT /v1/pools/made {'paused': true}");
    const char *large = repeat("x", 5000);
    const char *done =
        text_at(run_task("{'handler': 'echo', 'input': [9007199254740993, '\\u0000%s']}", large), "id");
    const char *queued = submit("{'handler': 'mark', 'input': 'a', 'pool': 'made', 'idempotency_key': 'i'}");
    const char *child = submit("{'handler': 'mark', 'input': 'b', 'after': ['%s']}", queued);
    const char *before = get_task(done)->body;
    daemon_stop();

    const char *url = postgres_url(MAIN_DATABASE);
    copy("first.db", url, "copied 3 tasks");
    copy("first.db", url, "not empty");
    join(config);
    assert_string_equal(get_task(done)->body, before);
    copy(url, "second.db", "copied 3 tasks");

    serve(config, .store = "second.db");
    assert_string_equal(get_task(done)->body, before);
    assert_string_equal(submit("{'handler': 'mark', 'input': 'a', 'pool': 'made', 'idempotency_key': 'i'}"),
                        queued);
    expect(200, "PATCH /v1/pools/made {'paused': false}");
    await_end(child);
    assert_string_equal(read_file("marks"), "a\nb\n");
}

static void assert_refused(const char *store, const char *words) {
    struct outcome outcome = run_to_exit(NULL, .store = store);
    assert_int_not_equal(outcome.status, 0);
    assert_contains(outcome.output, words);
    assert_lacks(outcome.output, "SECRET");
}

TEST(a_bad_url_is_refused_without_showing_its_password) {
    const char *host = postgres_host(MAIN_DATABASE);
    assert_refused(format("postgres://nobody:SECRET@%s:%d/postgres", host, POSTGRES_PORT),
                   "\"nobody\" does not exist");
    assert_refused(format("postgres://postgres:a@SECRET@%s:%d/postgres", host, POSTGRES_PORT),
                   "percent-encoded");
    assert_refused(format("postgres://postgres:1/SECRET@%s:%d/postgres", host, POSTGRES_PORT),
                   "percent-encoded");
    assert_refused(format("postgres://postgres:1/SECRET?x@%s:%d/postgres", host, POSTGRES_PORT),
                   "percent-encoded");
    assert_refused(format("postgres://postgres:SECRET%%zz@%s:%d/postgres", host, POSTGRES_PORT),
                   "percent-encoded");
    assert_refused(format("mysql://root:SECRET@%s/tasks", host), "postgres://");
    postgres_stop(MAIN_DATABASE);
    assert_refused(format("postgres://postgres:SECRET@%s:%d/postgres", host, POSTGRES_PORT), "refused");
}

TEST(a_foreign_or_newer_schema_is_refused_untouched) {
    sql("CREATE SCHEMA taskpoold; CREATE TABLE theirs (x int)");
    assert_refused(postgres_url(MAIN_DATABASE), "not a taskpoold store");
    sql("DROP TABLE theirs");
    join(NULL);
    daemon_stop();
    const char *records = sql("UPDATE format SET version = 99; SELECT count(*) FROM record");
    assert_refused(postgres_url(MAIN_DATABASE), "format version 99");
    assert_string_equal(sql("SELECT count(*) FROM record"), records);
}
