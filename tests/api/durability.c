/* An accepted task is never lost: syncs, crashes, and stores that must be left alone. */
#include "support/api.h"

#include <sqlite3.h>
#include <unistd.h>

/* Sends a change while syncs are held, and checks that nothing shows until the sync is let go. */
static struct reply *check_reply_awaits_sync(int status, const char *change) {
    unlink("sync-is-held");
    write_file("hold-syncs", "\n");
    struct reply *reply = request_begin("%s", change);
    WAIT_UNTIL(file_exists("sync-is-held"));
    for (int round = 0; round < 50; round++) {
        expect(200, "GET /healthz");
        expect(200, "GET /v1/pools/default/metrics");
    }
    assert_false(reply_is_complete(reply));
    assert_int_equal(reply->status, 0);
    assert_false(file_exists("ran"));
    unlink("hold-syncs");
    return reply_await(status, reply);
}

TEST(no_2xx_leaves_and_nothing_starts_before_its_sync_returns) {
    serve("pools: {default: {core_size: 1}}\nhandlers: {job: {command: [touch, ran]}}", .store = SQLITE_FILE,
          .fault = "disk");
    const char *id = text_at(check_reply_awaits_sync(202, "POST /v1/tasks {\"handler\": \"job\"}"), "id");
    await_state(id, "succeeded");
    unlink("ran");
    occupy("default");
    id = text_at(check_reply_awaits_sync(202, "POST /v1/tasks {\"handler\": \"noop\"}"), "id");
    check_reply_awaits_sync(200, format("POST /v1/tasks/%s/cancel", id));
    check_reply_awaits_sync(200, "PATCH /v1/pools/default {\"policy\": \"discard\"}");
    check_reply_awaits_sync(201, "PUT /v1/pools/p {}");
    check_reply_awaits_sync(200, "POST /v1/pools/p/shutdown?wait=30s");
    check_reply_awaits_sync(204, "DELETE /v1/pools/p");
}

TEST(a_final_state_is_not_shown_before_it_is_synced) {
    serve("handlers: {job: {command: [sh, -c, 'until [ -e hold-syncs ]; do sleep 0.01; done']}}",
          .store = SQLITE_FILE, .fault = "disk");
    const char *id = submit("{'handler': 'job'}");
    await_state(id, "running");
    assert_json(check_reply_awaits_sync(200, format("GET /v1/tasks/%s?wait=1h", id)),
                "{'state': 'succeeded'}");
}

static void check_outage(const char *trouble) {
    serve(NULL, .store = SQLITE_FILE, .fault = "disk");
    const char *id = text_at(run_task("{'handler': 'echo', 'input': 1}"), "id");
    write_file(trouble, "\n");
    assert_json(expect(503, "POST /v1/tasks {'handler': 'noop'}"), "{'code': 'store_unavailable'}");
    assert_json(get_task(id), "{'result': 1}");
    expect(200, "GET /metrics");
    unlink(trouble);
    WAIT_UNTIL(request("POST /v1/tasks?wait=30s {'handler': 'noop'}")->status == 200);
    daemon_restart();
    assert_json(get_task(id), "{'result': 1}");
}

TEST(a_failed_sync_is_503_and_service_resumes) {
    check_outage("fail-syncs");
}

TEST(a_full_disk_is_503_and_service_resumes) {
    check_outage("disk-full");
}

enum { CLIENTS = 16, KILLS = 6, MOST_REQUESTS_A_LIFE = 500 };

/* Submits numbered tasks, some waited for, and kills the daemon with requests in flight. */
static size_t load_and_kill(struct reply **replies, size_t count) {
    size_t first = count;
    for (size_t last = first + CLIENTS + random_below(MOST_REQUESTS_A_LIFE - CLIENTS); count < last;
         count++) {
        if (count >= first + CLIENTS)
            WAIT_UNTIL(reply_is_complete(replies[count - CLIENTS]));
        replies[count] =
            request_begin("POST /v1/tasks%s {'handler': '%s', 'input': {'ms': 2, 'n': %zu}}",
                          random_below(4) ? "" : "?wait=30s", random_below(4) ? "echo" : "sleep", count);
    }
    usleep((useconds_t)random_below(2000));
    daemon_kill();
    for (size_t i = first; i < count; i++)
        WAIT_UNTIL(reply_is_complete(replies[i]));
    return count;
}

TEST(every_acknowledged_task_finishes_despite_sigkill_at_random_moments) {
    serve(NULL);
    static struct reply *replies[KILLS * MOST_REQUESTS_A_LIFE];
    size_t count = 0;
    for (int kill = 0; kill < KILLS; kill++) {
        count = load_and_kill(replies, count);
        daemon_start();
    }
    size_t acknowledged = 0;
    for (size_t n = 0; n < count; n++) {
        if (replies[n]->status == 0)
            continue;
        acknowledged++;
        struct reply *task = expect(200, "GET /v1/tasks/%s?wait=30s", text_at(replies[n], "id"));
        assert_json(task, "{'input': {'n': %zu}}", n);
        if (!json_matches(task, "{'state': 'failed', 'error': {'code': 'interrupted'}}"))
            assert_json(task, "{'state': 'succeeded'}");
        if (replies[n]->status == 200)
            assert_json(task, "%s", replies[n]->body);
    }
    assert_in_range(acknowledged, MAX(count - KILLS * CLIENTS, 1), count);
    await_metrics("default", "{'active': 0, 'queued': 0}");
}

TEST(a_task_keeps_its_place_through_two_crashes_and_fails_at_the_third) {
    serve("pools: {default: {core_size: 1}}");
    const char *id = occupy("default");
    const char *next = submit("{'handler': 'noop'}");
    for (int crash = 0; crash < 3; crash++) {
        assert_json(await_state(id, "running"), "{'attempts': 1}");
        assert_json(get_task(next), "{'state': 'queued'}");
        daemon_kill();
        daemon_start();
    }
    assert_json(await_state(id, "failed"), "{'error': {'code': 'interrupted'}}");
    await_state(next, "succeeded");
}

TEST(tasks_wait_for_a_handler_that_has_left_the_file) {
    static const char WITH_JOB[] = "pools: {default: {core_size: 1}}\nhandlers: {job: {command: ['true']}}";
    struct daemon *daemon = serve(WITH_JOB);
    const char *blocker = occupy("default");
    const char *id = submit("{'handler': 'job'}");
    daemon->launch.config = "";
    daemon_restart();
    cancel_task(blocker);
    assert_contains(text_at(await_state(id, "waiting"), "error.message"), "job");
    daemon->launch.config = WITH_JOB;
    daemon_restart();
    assert_json(await_state(id, "succeeded"), "{'error': null}");
}

TEST(the_memory_store_writes_no_file_and_reuses_no_id) {
    serve(NULL, .store = "memory");
    const char *id = text_at(run_task("{'handler': 'noop'}"), "id");
    daemon_restart();
    run_task("{'handler': 'noop'}");
    expect(404, "GET /v1/tasks/%s", id);
    assert_string_equal(shell("ls").output, "shell.log\ntaskpoold.log\n");
}

TEST(a_second_daemon_on_the_same_file_refuses_to_start) {
    serve(NULL, .store = SQLITE_FILE);
    const char *id = occupy("default");
    shell("ln -s %s alias.db", SQLITE_FILE);
    const char *names[] = {SQLITE_FILE, "alias.db"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct outcome second = run_to_exit(NULL, .store = names[i]);
        assert_int_equal(second.status, 1);
        assert_contains(second.output, ".db");
    }
    assert_json(cancel_task(id), "{'state': 'cancelled'}");
}

static void execute_sql(const char *statements) {
    sqlite3 *database = NULL;
    assert_int_equal(sqlite3_open(SQLITE_FILE, &database), SQLITE_OK);
    assert_int_equal(sqlite3_exec(database, statements, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
}

static void check_refused_untouched(const char *reason) {
    struct span before = read_bytes(SQLITE_FILE);
    struct outcome outcome = run_to_exit(NULL, .store = SQLITE_FILE);
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.output, SQLITE_FILE);
    assert_contains(outcome.output, reason);
    assert_true(span_equals(read_bytes(SQLITE_FILE), before));
}

TEST(a_file_that_is_not_a_database_is_refused_untouched) {
    write_file(SQLITE_FILE, "%s", repeat("my notes\n", 500));
    check_refused_untouched("not");
}

TEST(another_programs_database_is_refused_untouched) {
    execute_sql("CREATE TABLE task(name); INSERT INTO task VALUES ('mine')");
    check_refused_untouched("not");
}

TEST(a_newer_format_is_refused_untouched) {
    serve(NULL, .store = SQLITE_FILE);
    daemon_stop();
    execute_sql("PRAGMA user_version = 9999");
    check_refused_untouched("newer");
}

TEST(a_store_in_a_missing_folder_is_named) {
    struct outcome outcome = run_to_exit(NULL, .store = "missing/tasks.db");
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.output, "missing/tasks.db");
}
