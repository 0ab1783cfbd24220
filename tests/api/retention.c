/* How long tasks are kept, and what becomes of those whose handler or pool has left the file. */
#include "support/api.h"

#include <sys/stat.h>

#define DOOMED ENDLESS ", \"timeout\": \"1ms\""

static void await_kept(const char *ids) {
    WAIT_UNTIL(strcmp(list_ids("limit=100"), ids) == 0);
}

TEST(finished_tasks_go_after_seven_days_failed_ones_after_thirty_and_others_never) {
    enum { DAY = 86400 };
    serve("pools: {held: {paused: true, queue_capacity: 1, policy: discard}}", .fault = "clock");
    const char *queued = submit("{'handler': 'noop', 'pool': 'held'}");
    const char *failed = text_at(run_task("{" DOOMED "}"), "id");
    const char *succeeded = text_at(run_task("{'handler': 'noop'}"), "id");
    run_task("{'handler': 'noop', 'pool': 'held'}");
    cancel_task(occupy("default"));
    move_clock(7 * DAY - 600);
    assert_int_equal(count_of(list_ids("limit=9"), " "), 5);
    move_clock(7 * DAY + 1);
    await_kept(format("%s %s ", failed, queued));
    expect(404, "GET /v1/tasks/%s/input", succeeded);
    daemon_restart();
    move_clock(30 * DAY - 600);
    await_metrics("default", "{'dead_letters': 1}");
    move_clock(30 * DAY + 1);
    await_kept(format("%s ", queued));
    await_metrics("default", "{'dead_letters': 0}");
}

TEST(an_idle_daemon_removes_expired_tasks_by_itself) {
    serve("failed_retention: 50ms");
    run_task("{" DOOMED "}");
    await_metrics("default", "{'failed': 1, 'dead_letters': 0}");
}

TEST(with_no_retention_a_waiter_a_dependent_and_a_callback_still_get_the_result) {
    serve("retention: 0\nhandlers: {save: {command: [sh, -c, 'cat > saving; mv saving saved']}}");
    assert_json(expect(200, "POST /v1/batches {'mode': 'all', 'tasks': [{'handler': 'echo', 'input': 1},"
                            " {'handler': 'echo', 'after': ['#0'], 'delay': '300ms', 'on_finish': 'save'}]}"),
                "{'tasks': [{'result': 1}, {'result': [1]}]}");
    await_kept("");
    assert_json(json_document(read_file("saved")), "{'result': [1]}");
}

TEST(retention_max_removes_the_oldest_and_failed_ones_last_and_follows_a_reload) {
    serve("retention_max: 3");
    const char *running = occupy("default");
    const char *failed[] = {text_at(run_task("{" DOOMED "}"), "id"), text_at(run_task("{" DOOMED "}"), "id")};
    request_many(10, 1, "POST /v1/tasks?wait=30s {'handler': 'noop'}");
    const char *newest = text_at(run_task("{'handler': 'noop'}"), "id");
    await_kept(format("%s %s %s %s ", newest, failed[1], failed[0], running));
    reload_with("retention_max: 1");
    await_kept(format("%s %s ", failed[1], running));
}

static int64_t file_size(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

/* A restart folds the write-ahead log into the file, so the size does not depend on timing. */
static int64_t settled_size(void) {
    daemon_restart();
    return file_size("kept.db") + file_size("kept.db-wal");
}

TEST(the_file_levels_off_while_one_old_failed_task_stays) {
    serve("retention: 0", .store = "kept.db");
    const char *failed = text_at(run_task("{" DOOMED "}"), "id");
    const char *task = format("{\"handler\": \"echo\", \"input\": \"%s\"}", repeat("x", 1500));
    const char *tasks = format("%s%s", repeat(format("%s,", task), 249), task);
    int64_t early_bytes = 0;
    for (int round = 1; round <= 8; round++) {
        expect(202, "POST /v1/batches {'tasks': [%s]}", tasks);
        await_metrics("default", "{'queued': 0, 'active': 0}");
        await_kept(format("%s ", failed));
        early_bytes = round == 2 ? settled_size() : early_bytes;
    }
    assert_in_range(settled_size(), 1, early_bytes * 3 / 2);
}

static const char WITH_JOB[] =
    "pools: {night: {paused: true}}\nhandlers: {job: {command: [sh, -c, 'cat >> notes']}}";

static const char *queue_job(int input, const char *options) {
    return submit("{'handler': 'job', 'pool': 'night', 'input': %d%s}", input, options);
}

static void assert_waits(const char *id, const char *code, const char *name) {
    struct reply *task =
        await_json(format("/v1/tasks/%s", id), "{'state': 'waiting', 'error': {'code': '%s'}}", code);
    assert_contains(text_at(task, "error.message"), name);
}

TEST(tasks_wait_for_a_handler_that_a_reload_removed_and_keep_their_order) {
    serve(WITH_JOB);
    const char *first = queue_job(1, ", \"key\": \"k\"");
    const char *second = queue_job(2, ", \"key\": \"k\", \"priority\": 9");
    const char *unwanted = queue_job(3, "");
    reload_with("pools: {night: {}}");
    assert_waits(first, "handler_missing", "job");
    assert_waits(second, "handler_missing", "job");
    assert_json(cancel_task(unwanted), "{'state': 'cancelled'}");
    assert_json(expect(400, "POST /v1/tasks {'handler': 'job'}"), "{'code': 'unknown_handler'}");
    run_task("{'handler': 'noop', 'pool': 'night'}");
    await_metrics("night", "{'waiting': 2, 'queued': 0}");
    reload_with("pools: {night: {}}\nhandlers: {job: {command: [sh, -c, 'cat >> notes']}}");
    assert_json(await_state(second, "succeeded"), "{'attempts': 1, 'error': null}");
    assert_string_equal(shell("tr -d '\\n' < notes").output, "12");
}

TEST(a_task_waits_across_a_restart_for_a_pool_that_has_left_until_the_api_makes_it) {
    serve(WITH_JOB);
    const char *id = queue_job(1, "");
    reload_with("handlers: {job: {command: ['true']}}");
    assert_waits(id, "pool_missing", "night");
    daemon_restart();
    expect(404, "GET /v1/pools/night");
    assert_string_equal(list_ids("error_code=pool_missing&pool=night"), format("%s ", id));
    expect(201, "PUT /v1/pools/night {}");
    await_metrics("night", "{'succeeded': 1, 'waiting': 0}");
}

TEST(a_task_that_comes_due_while_its_pool_is_gone_waits_for_it) {
    serve(WITH_JOB, .fault = "clock");
    const char *id = queue_job(1, ", \"delay\": \"1h\"");
    reload_with("handlers: {job: {command: ['true']}}");
    move_clock(7200);
    assert_waits(id, "pool_missing", "night");
    reload_with("pools: {night: {}}\nhandlers: {job: {command: ['true']}}");
    await_state(id, "succeeded");
}

TEST(a_task_waits_while_its_handler_may_not_run_in_its_pool) {
    serve(WITH_JOB);
    const char *id = queue_job(1, "");
    reload_with("pools: {night: {}}\nhandlers: {job: {command: ['true'], pool: default}}");
    assert_waits(id, "pool_not_allowed", "night");
    reload_with("pools: {night: {}}\nhandlers: {job: {command: ['true'], pool: [default, night]}}");
    await_state(id, "succeeded");
}

TEST(a_running_task_finishes_as_it_began_and_its_callback_waits_for_its_handler) {
    serve("pools: {night: {}}\n"
          "handlers: {job: {command: [sh, -c, 'until [ -e open ]; do sleep 0.01; done']}, tell: {command: "
          "['true']}}");
    const char *id = queue_job(1, ", \"on_finish\": \"tell\"");
    await_state(id, "running");
    reload_with("");
    write_file("open", "\n");
    await_state(id, "succeeded");
    assert_waits(text_at(expect(200, "GET /v1/tasks?handler=tell"), "tasks.0.id"), "handler_missing", "tell");
}

TEST(a_callback_that_waited_for_its_handler_gets_that_handlers_pool_and_key) {
    static const char WITH_TELL[] =
        "pools: {mail: {}}\nhandlers: {tell: {command: ['true'], pool: mail, key: '{{input.handler}}'}}";
    serve(WITH_TELL);
    const char *id = submit("{" ENDLESS ", 'on_finish': 'tell'}");
    reload_with("");
    cancel_task(id);
    reload_with(WITH_TELL);
    await_json("/v1/tasks?handler=tell",
               "{'tasks': [{'state': 'succeeded', 'pool': 'mail', 'key': 'sleep'}]}");
}
