/* The daemon as a process: stopping, idling, many connections, being PID 1, and a jumping clock. */
#include "support/api.h"

#include <glob.h>
#include <unistd.h>

static const char GATED[] =
    "pools: {default: {core_size: 1}}\n"
    "handlers: {gated: {command: [sh, -c, 'until [ -e open ]; do sleep 0.01; done']}}\n";

static void begin_stopping(void) {
    daemon_signal(SIGTERM);
    WAIT_UNTIL(request("GET /readyz")->status == 503);
}

TEST(sigterm_lets_running_tasks_finish_and_stores_the_rest) {
    serve(GATED);
    struct reply *running = request_begin("POST /v1/tasks?wait=1h {'handler': 'gated'}");
    await_metrics("default", "{'active': 1}");
    struct reply *queued = request_begin("POST /v1/tasks?wait=1h {'handler': 'noop'}");
    await_metrics("default", "{'queued': 1}");
    begin_stopping();
    expect(200, "GET /healthz");
    submit("{'handler': 'noop'}");
    write_file("open", "\n");
    assert_json(reply_await(200, running), "{'state': 'succeeded'}");
    assert_json(reply_await(202, queued), "{'state': 'queued'}");
    daemon_await_exit();
    daemon_start();
    await_metrics("default", "{'succeeded': 2, 'queued': 0}");
}

TEST(a_task_that_outlasts_the_shutdown_timeout_runs_again_with_its_attempt) {
    serve(format("%sshutdown_timeout: 50ms", GATED));
    const char *id = submit("{'handler': 'gated'}");
    for (int restart = 0; restart < 4; restart++) {
        await_state(id, "running");
        daemon_signal(restart % 2 ? SIGINT : SIGTERM);
        daemon_await_exit();
        daemon_start();
    }
    write_file("open", "\n");
    assert_json(await_state(id, "succeeded"), "{'attempts': 1}");
}

TEST(a_second_signal_ends_the_wait) {
    serve("shutdown_timeout: 1h");
    const char *id = occupy("default");
    begin_stopping();
    daemon_signal(SIGTERM);
    daemon_await_exit();
    daemon_start();
    await_state(id, "running");
}

TEST(the_memory_store_refuses_new_tasks_and_drains_its_queue) {
    serve(GATED, .store = "memory");
    submit("{'handler': 'gated'}");
    struct reply *queued = request_begin("POST /v1/tasks?wait=1h {'handler': 'noop'}");
    await_metrics("default", "{'active': 1, 'queued': 1}");
    begin_stopping();
    assert_problem(expect(503, "POST /v1/tasks {'handler': 'noop'}"), NULL, "");
    write_file("open", "\n");
    assert_json(reply_await(200, queued), "{'state': 'succeeded'}");
    daemon_await_exit();
}

TEST(idle_connections_do_not_delay_the_exit) {
    serve("shutdown_timeout: 1h");
    raw_connect();
    raw_send(raw_connect(), "POST /v1/tasks HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{");
    expect(200, "GET /healthz");
    daemon_signal(SIGTERM);
    daemon_await_exit();
}

static int64_t count_wake_ups(void) {
    glob_t threads;
    assert_int_equal(glob(format("/proc/%d/task/*", daemon_current()->pid), 0, NULL, &threads), 0);
    int64_t count = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        pid_t thread = (pid_t)strtol(strrchr(threads.gl_pathv[i], '/') + 1, NULL, 10);
        count += process_status(thread, "voluntary_ctxt_switches") +
                 process_status(thread, "nonvoluntary_ctxt_switches");
    }
    globfree(&threads);
    return count;
}

static bool sleeps_through(unsigned seconds) {
    int64_t before = count_wake_ups();
    sleep(seconds);
    return count_wake_ups() == before;
}

/* The release build, since the sanitizers bring their own memory and TSan a thread that polls. */
TEST(an_idle_daemon_is_small_and_never_wakes) {
    struct daemon *daemon =
        serve("handlers: {job: {command: ['true']}}", .binary = RELEASE, .store = SQLITE_FILE);
    run_task("{'handler': 'job'}");
    occupy("default");
    WAIT_UNTIL(sleeps_through(3));
    assert_in_range(process_status(daemon->pid, "VmRSS") * KIB, 1, 12 * MIB);
}

/* libmicrohttpd takes 128 events at a time, and its own loop stalls when exactly that many are ready. */
static void check_burst(size_t count) {
    static const char BODY[] = "{\"handler\": \"noop\"}";
    struct connection *clients[256];
    for (size_t i = 0; i < count; i++) {
        clients[i] = raw_connect();
        raw_send(clients[i], "GET /v1/tasks?pool=none HTTP/1.1\r\nHost: localhost\r\n\r\n");
        raw_receive(clients[i], "}");
    }
    daemon_signal(SIGSTOP);
    WAIT_UNTIL(strstr(read_file(format("/proc/%d/status", daemon_current()->pid)), "State:\tT"));
    for (size_t i = 0; i < count; i++)
        raw_send(clients[i], "POST /v1/tasks HTTP/1.1\r\nHost: localhost\r\nContent-Length: %zu\r\n\r\n%s",
                 strlen(BODY), BODY);
    daemon_signal(SIGCONT);
    for (size_t i = 0; i < count; i++)
        assert_contains(raw_receive(clients[i], "\r\n"), "HTTP/1.1 202");
}

TEST(exactly_128_or_256_requests_at_once_do_not_stall) {
    serve(NULL);
    check_burst(128);
    check_burst(256);
    request_many(1024, 128, "POST /v1/tasks?wait=30s {'handler': 'noop'}");
    request_many(1024, 256, "POST /v1/tasks?wait=30s {'handler': 'noop'}");
    await_metrics("default", "{'succeeded': %d}", 128 + 256 + 2 * 1024);
}

static struct daemon *serve_as_pid_1(const char *config) {
    if (shell("unshare --map-root-user --pid --fork --mount-proc true").status != 0)
        test_skip("this system allows no PID namespace");
    return serve(config, .wrapper = {"unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc"});
}

static bool has_zombie(pid_t parent) {
    pid_t children[128];
    for (size_t count = process_children(parent, children, COUNT_OF(children)); count > 0; count--)
        if (!process_is_alive(children[count - 1]) || has_zombie(children[count - 1]))
            return true;
    return false;
}

TEST(as_pid_1_it_leaves_no_zombies) {
    struct daemon *daemon = serve_as_pid_1(
        "pools: {default: {core_size: 20}}\n"
        "handlers: {job: {command: [sh, -c, '(sleep 60 &); sleep 60 & sleep 60'], timeout: 300ms}}");
    request_many(20, 20, "POST /v1/tasks?wait=30s {'handler': 'job'}");
    await_metrics("default", "{'failed': 20}");
    WAIT_UNTIL(!has_zombie(daemon->pid));
}

TEST(a_container_that_returns_with_the_same_pid_recovers_its_tasks) {
    serve_as_pid_1(GATED);
    const char *id = submit("{'handler': 'gated'}");
    await_state(id, "running");
    daemon_kill();
    write_file("open", "\n");
    daemon_start();
    await_state(id, "succeeded");
}

TEST(a_clock_that_jumps_forward_expires_nothing) {
    serve("pools: {default: {core_size: 0, max_size: 3, queue_capacity: 0, keep_alive: 30m}}",
          .fault = "clock");
    const char *id = submit("{" ENDLESS ", 'timeout': '30m'}");
    struct reply *waiter = request_begin("GET /v1/tasks/%s?wait=30m", id);
    int64_t before_ms = time_at(run_task("{'handler': 'noop'}"), "created_at");
    await_metrics("default", "{'size': 2, 'active': 1}");
    move_clock(3600);
    struct reply *later = run_task("{'handler': 'sleep', 'input': {'ms': 50}}");
    assert_true(time_at(later, "created_at") >= before_ms + HOUR_MS);
    assert_false(reply_is_complete(waiter));
    await_metrics("default", "{'size': 2, 'active': 1, 'failed': 0}");
}

TEST(a_clock_that_jumps_back_delays_nothing_and_repeats_no_id) {
    serve("pools: {default: {keep_alive: 300ms, core_timeout: true}}", .fault = "clock");
    const char *first = submit("{" ENDLESS ", 'timeout': '300ms'}");
    move_clock(-3600);
    await_state(first, "failed");
    await_metrics("default", "{'size': 0}");
    const char *second = submit("{'handler': 'noop'}");
    daemon_restart();
    const char *third = submit("{'handler': 'noop'}");
    assert_string_equal(list_ids("limit=10"), format("%s %s %s ", third, second, first));
}
