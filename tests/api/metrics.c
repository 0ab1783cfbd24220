/* What a monitor sees: metrics as JSON and as Prometheus text, and the service's own routes. */
#include "support/api.h"

#include <unistd.h>

/* One task has succeeded and one failed; one runs, two are queued, and one was rejected. */
static void serve_busy_pool(void) {
    serve("pools: {default: {core_size: 1, queue_capacity: 2}}");
    run_task("{'handler': 'sleep', 'input': {'ms': 40}}");
    run_task("{" ENDLESS ", 'timeout': '1ms'}");
    occupy("default");
    request_many(2, 1, "POST /v1/tasks {'handler': 'noop'}");
    expect(429, "POST /v1/tasks {'handler': 'noop'}");
}

TEST(the_metrics_count_what_happened) {
    serve_busy_pool();
    struct reply *metrics = await_metrics(
        "default",
        "{'size': 1, 'active': 1, 'queued': 2, 'completed': 2, 'largest': 1, 'submitted': 5, 'succeeded': 1,"
        " 'failed': 1, 'cancelled': 0, 'rejected': 1, 'discarded': 0, 'caller_ran': 0, 'retried': 0,"
        " 'scheduled': 0, 'waiting': 0, 'dead_letters': 1}");
    assert_true(number_at(metrics, "run_ms.max") >= 39);
    assert_true(number_at(metrics, "run_ms.p50") <= number_at(metrics, "run_ms.p99"));
    assert_true(number_at(metrics, "run_ms.p99") <= number_at(metrics, "run_ms.max"));
    WAIT_UNTIL(number_at(expect(200, "GET /v1/pools/default/metrics"), "oldest_queued_ms") >= 20);
}

TEST(counters_restart_with_the_process_but_stored_counts_do_not) {
    serve_busy_pool();
    daemon_restart();
    await_metrics("default", "{'active': 1, 'queued': 2, 'dead_letters': 1, 'completed': 0, 'rejected': 0}");
}

TEST(prometheus_text_uses_micrometers_names) {
    serve_busy_pool();
    struct reply *scrape = expect(200, "GET /metrics");
    assert_contains(reply_header(scrape, "Content-Type"), "text/plain");
    const struct {
        const char *name;
        int value;
    } samples[] = {{"active_threads", 1},        {"queued_tasks", 2},         {"queue_remaining_tasks", 0},
                   {"completed_tasks_total", 2}, {"pool_size_threads", 1},    {"pool_core_threads", 1},
                   {"pool_max_threads", 1},      {"pool_largest_threads", 1}, {"rejected_tasks_total", 1},
                   {"seconds_count", 2}};
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        assert_contains(scrape->body,
                        format("\nexecutor_%s{name=\"default\"} %d\n", samples[i].name, samples[i].value));
    assert_contains(scrape->body, "# TYPE executor_seconds histogram\n");
    assert_contains(scrape->body, "# TYPE executor_idle_seconds histogram\n");
    assert_contains(scrape->body, "executor_seconds_bucket{name=\"default\",le=\"+Inf\"} 2\n");
    assert_contains(scrape->body, "\nprocess_resident_memory_bytes ");
}

TEST(threads_show_what_they_run) {
    serve(NULL);
    const char *id = occupy("default");
    assert_json(expect(200, "GET /v1/pools/default/threads"),
                "{'threads': [{'name': 'default-1', 'task': '%s'}]}", id);
}

TEST(the_service_describes_itself) {
    serve("handlers: {job: {command: ['true']}}");
    expect(200, "GET /healthz");
    expect(200, "GET /readyz");
    assert_string_equal(expect(200, "GET /openapi.yaml")->body, read_file(repository_path("openapi.yaml")));
    struct reply *handlers = expect(200, "GET /v1/handlers");
    assert_int_equal(length_at(handlers, "handlers"), 4);
    assert_contains(handlers->body, "\"job\"");
    assert_json(expect(200, "GET /v1/schedules"), "{'schedules': []}");
}

/* It is answered while the engine is stuck in a sync, so it can be reading neither the store nor the queue.
 */
TEST(a_scrape_does_not_depend_on_the_backlog_or_its_keys) {
    enum { KEYS = 2000 };
    serve("pools: {default: {paused: true}}", .store = SQLITE_FILE, .fault = "disk");
    size_t lines = count_of(expect(200, "GET /metrics")->body, "\n");
    struct buffer tasks = {0};
    for (int i = 0; i < KEYS; i++)
        buffer_printf(&tasks, "%s{\"handler\": \"noop\", \"key\": \"%d\"}", i ? "," : "", i);
    expect(202, "POST /v1/batches {'tasks': [%s]}", (char *)keep(buffer_take(&tasks)));
    write_file("hold-syncs", "\n");
    struct reply *held = request_begin("POST /v1/tasks {'handler': 'noop'}");
    WAIT_UNTIL(file_exists("sync-is-held"));
    const char *text = expect(200, "GET /metrics")->body;
    assert_contains(text, format("executor_queued_tasks{name=\"default\"} %d\n", KEYS));
    assert_int_equal(count_of(text, "\n"), lines);
    unlink("hold-syncs");
    reply_await(202, held);
}
