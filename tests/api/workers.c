/* The `worker` handler: warm processes, their replacement, and what a broken one does to the queue. */
#include "support/api.h"

#include <unistd.h>

/* Notes its pid in `starts`, and in `exits` at the end of its input. The task's input says what to do; the
 * usual answer is the pid and the contents that `version` had at the start. */
static const char WORKER[] =
    "echo $$ >>starts; version=$(cat version 2>/dev/null)\n"
    "[ -e broken ] && { echo 'no module named model' >&2; exit 1; }\n"
    "while [ -e slow ]; do sleep 0.02; done\n"
    "echo '{\"ready\": true}' >&3\n"
    "[ -e stillborn ] && { echo 'no licence file' >&2; exit 1; }\n"
    "say() { printf '{\"id\": \"%s\", %s}\\n' \"$id\" \"$1\" >&3; }\n"
    "while read -r task; do\n"
    "  id=${task#*:\\\"}; id=${id%%\\\"*}\n"
    "  case $task in\n"
    "    *'\"die\"'*) exit 3;;\n"
    "    *'\"babble\"'*) echo nonsense >&3; continue;;\n"
    "    *'\"hang\"'*) sleep 60 & echo $! >child; wait;;\n"
    "    *'\"fail\"'*) say '\"error\": \"try later\"'; continue;;\n"
    "    *'\"refuse\"'*) say '\"error\": \"never\", \"retry\": false'; continue;;\n"
    "    *'\"mirror\"'*|*base64*) say \"\\\"result\\\": $task\"; continue;;\n"
    "    *'\"gate\"'*) say '\"progress\": {\"done\": 0.50}'; until [ -e open ]; do sleep 0.02; done;;\n"
    "  esac\n"
    "  echo stray text; echo stray warning >&2\n"
    "  say \"\\\"result\\\": {\\\"pid\\\": $$, \\\"version\\\": \\\"$version\\\"}\"\n"
    "done\n"
    "while [ -e linger-$$ ]; do sleep 0.02; done\n"
    "echo $$ >>exits\n";

static const char *config_with(const char *pool, const char *handler) {
    write_file("worker.sh", "%s", WORKER);
    return format("pools: {default: {%s}}\nhandlers:\n  work: {worker: [sh, worker.sh], %s}\n", pool,
                  handler);
}

static struct reply *work(const char *input) {
    return run_task("{'handler': 'work', 'input': '%s'}", input);
}

static pid_t worker_pid(void) {
    return (pid_t)number_at(work("plain"), "result.pid");
}

static size_t lines_in(const char *path) {
    return count_of(read_file(path), "\n");
}

static void create(const char *path) {
    write_file(path, "%s", "");
}

static void await_idle_threads(size_t count) {
    WAIT_UNTIL(count_of(expect(200, "GET /v1/pools/default/threads")->body, "\"idle\"") == count);
}

TEST(a_worker_stays_warm_and_its_stray_text_is_only_a_log) {
    serve(config_with("core_size: 1", ""));
    pid_t pid = worker_pid();
    struct reply *task = work("plain");
    assert_json(task, "{'state': 'succeeded', 'result': {'pid': %d}}", pid);
    assert_string_equal(expect(200, "GET /v1/tasks/%s/output", text_at(task, "id"))->body, "stray text\n");
    task = work("mirror");
    assert_json(task, "{'result': {'id': %s, 'attempt': 1, 'input': 'mirror'}}", json_at(task, "id"));
    daemon_stop();
    assert_string_equal(read_file("exits"), format("%d\n", pid));
}

TEST(bytes_reach_a_worker_as_base64) {
    serve(config_with("", ""));
    with_header("Content-Type: image/png");
    with_body((struct span){"\0\377\n", 3});
    assert_json(expect(200, "POST /v1/handlers/work/tasks?wait=30s"),
                "{'result': {'input_base64': 'AP8K', 'media_type': 'image/png'}}");
}

TEST(progress_shows_while_the_task_runs) {
    serve(config_with("", ""));
    const char *id = submit("{'handler': 'work', 'input': 'gate'}");
    await_json(format("/v1/tasks/%s", id), "{'state': 'running', 'progress': {'done': 0.50}}");
    create("open");
    await_state(id, "succeeded");
}

TEST(an_error_is_retried_unless_the_worker_says_otherwise_and_keeps_the_worker) {
    serve(config_with("core_size: 1", "retry: {max_attempts: 2, backoff: 1ms}"));
    assert_json(work("fail"), "{'attempts': 2, 'error': {'code': 'worker_error', 'message': 'try later'}}");
    assert_json(work("refuse"), "{'state': 'failed', 'attempts': 1, 'error': {'message': 'never'}}");
    assert_int_equal(lines_in("starts"), 1);
}

TEST(an_input_that_kills_the_worker_fails_alone_after_its_attempts) {
    serve(config_with("core_size: 1", "retry: {max_attempts: 3, backoff: 1ms}"));
    assert_json(
        expect(200, "POST /v1/batches {'mode': 'all', 'tasks': [{'handler': 'work'},"
                    "{'handler': 'work', 'input': 'die'}, {'handler': 'work', 'input': 'babble'},"
                    "{'handler': 'work'}]}"),
        "{'tasks': [{'state': 'succeeded'}, {'attempts': 3, 'error': {'code': 'worker_died'}},"
        "{'attempts': 3, 'error': {'code': 'worker_protocol'}}, {'state': 'succeeded', 'attempts': 1}]}");
}

TEST(a_cancel_or_a_timeout_ends_the_worker_and_its_children) {
    serve(config_with("core_size: 1", ""));
    pid_t first = worker_pid();
    const char *id = submit("{'handler': 'work', 'input': 'hang'}");
    WAIT_UNTIL(lines_in("child") == 1);
    assert_json(cancel_task(id), "{'state': 'cancelled'}");
    assert_false(process_is_alive(first));
    assert_false(process_is_alive((pid_t)strtol(read_file("child"), NULL, 10)));

    pid_t second = worker_pid();
    assert_json(run_task("{'handler': 'work', 'input': 'hang', 'timeout': '30ms'}"),
                "{'error': {'code': 'timeout'}}");
    assert_false(process_is_alive(second));
    assert_json(work("plain"), "{'state': 'succeeded'}");
}

TEST(a_worker_that_is_killed_while_idle_fails_no_task) {
    serve(config_with("core_size: 1", ""));
    pid_t pid = worker_pid();
    kill(pid, SIGKILL);
    WAIT_UNTIL(!process_is_alive(pid));
    assert_json(work("plain"), "{'state': 'succeeded', 'attempts': 1}");
}

TEST(workers_do_not_outlive_a_daemon_that_is_killed) {
    serve(config_with("", ""));
    pid_t pid = worker_pid();
    create(format("linger-%d", pid));
    daemon_kill();
    WAIT_UNTIL(!process_is_alive(pid));
}

TEST(a_tasks_timeout_starts_after_the_handshake) {
    create("slow");
    serve(config_with("", ""));
    const char *id = submit("{'handler': 'work', 'timeout': '1ms', 'input': 'hang'}");
    await_state(id, "running");
    assert_json(expect(200, "GET /v1/tasks/%s?wait=100ms", id), "{'state': 'running'}");
    unlink("slow");
    assert_json(await_state(id, "failed"), "{'error': {'code': 'timeout'}}");
}

/* While `cause` exists the worker is broken, and the waiting tasks give `reason`. */
static void assert_backlog_survives(const char *cause, const char *reason, const char *settings) {
    create(cause);
    serve(config_with("core_size: 2", settings));
    struct reply **tasks = request_many(20, 1, "POST /v1/tasks {'handler': 'work'}");
    struct reply *last = await_state(text_at(tasks[19], "id"), "waiting");
    assert_json(last, "{'attempts': 0, 'error': {'code': 'worker_start_failed'}}");
    assert_contains(text_at(last, "error.message"), reason);
    assert_json(run_task("{'handler': 'noop'}"), "{'state': 'succeeded'}");
    size_t starts = lines_in("starts");
    WAIT_UNTIL(lines_in("starts") > starts);
    unlink(cause);
    await_metrics("default", "{'succeeded': 21, 'failed': 0, 'retried': 0, 'waiting': 0}");
    assert_int_equal(count_of(expect(200, "GET /v1/tasks")->body, "\"attempts\":1"), 21);
}

TEST(a_worker_that_cannot_start_does_not_burn_the_backlog) {
    assert_backlog_survives("broken", "no module named model", "");
}

TEST(a_worker_that_exits_right_after_the_handshake_does_not_burn_the_backlog) {
    assert_backlog_survives("stillborn", "no licence file", "");
}

TEST(a_worker_that_never_gets_ready_does_not_burn_the_backlog) {
    assert_backlog_survives("slow", "start_timeout", "start_timeout: 300ms");
}

TEST(a_trial_start_behind_a_single_use_thread_is_not_stranded) {
    create("broken");
    serve(config_with("type: thread_per_task, max_size: 1", ""));
    const char *id = submit("{'handler': 'work'}");
    await_state(id, "waiting");
    run_task("{'handler': 'sleep', 'input': {'ms': 400}}");
    unlink("broken");
    await_state(id, "succeeded");
}

TEST(max_tasks_replaces_the_worker) {
    serve(config_with("core_size: 1", "max_tasks: 2"));
    pid_t first = worker_pid();
    assert_int_equal(worker_pid(), first);
    assert_int_not_equal(worker_pid(), first);
    assert_string_equal(read_file("exits"), format("%d\n", first));
}

static void assert_new_code_goes_live_between_tasks(bool by_signal) {
    write_file("version", "old");
    const char *config = config_with("core_size: 1", "");
    serve(config);
    const char *running = submit("{'handler': 'work', 'input': 'gate'}");
    const char *queued = submit("{'handler': 'work'}");
    await_json(format("/v1/tasks/%s", running), "{'progress': {}}");
    write_file("version", "new");
    if (by_signal) {
        daemon_reload(format("%s  marker: {command: ['true']}", config));
        WAIT_UNTIL(strstr(expect(200, "GET /v1/handlers")->body, "marker"));
    } else {
        expect(200, "POST /v1/pools/default/recycle");
    }
    create("open");
    assert_json(await_state(running, "succeeded"), "{'attempts': 1, 'result': {'version': 'old'}}");
    assert_json(await_state(queued, "succeeded"), "{'result': {'version': 'new'}}");
    assert_int_equal(lines_in("exits"), 1);
}

TEST(recycle_replaces_workers_between_tasks) {
    assert_new_code_goes_live_between_tasks(false);
}

TEST(sighup_replaces_workers_between_tasks) {
    assert_new_code_goes_live_between_tasks(true);
}

TEST(prestart_warms_every_thread_also_after_a_recycle) {
    create("slow");
    serve(config_with("core_size: 3, prestart: true", ""));
    await_json("/v1/pools/default/threads",
               "{'threads': [{'state': 'starting'}, {'state': 'starting'}, {'state': 'starting'}]}");
    unlink("slow");
    await_idle_threads(3);
    assert_int_equal(lines_in("starts"), 3);

    /* One thread is slow to lose its old worker, and the others must not take its turn. */
    const char *linger = format("linger-%ld", strtol(read_file("starts"), NULL, 10));
    create(linger);
    expect(200, "POST /v1/pools/default/recycle");
    WAIT_UNTIL(lines_in("starts") >= 5);
    await_idle_threads(3);
    unlink(linger);
    WAIT_UNTIL(lines_in("starts") == 6);
    await_metrics("default", "{'size': 3, 'active': 0, 'completed': 0}");
}

TEST(one_broken_worker_does_not_keep_another_from_being_prestarted) {
    config_with("", "");
    serve("pools: {default: {core_size: 1, prestart: true}}\n"
          "handlers: {broken: {worker: ['false']}, work: {worker: [sh, worker.sh]}}");
    WAIT_UNTIL(lines_in("starts") == 1);
    WAIT_UNTIL(strstr(daemon_log(), "handler broken cannot start"));
    assert_json(work("plain"), "{'state': 'succeeded'}");
}

TEST(keep_alive_ends_spare_workers) {
    serve(config_with("core_size: 0, max_size: 1, keep_alive: 1ms", ""));
    pid_t pid = worker_pid();
    WAIT_UNTIL(!process_is_alive(pid));
    assert_int_equal(lines_in("exits"), 1);
}

TEST(a_key_always_meets_the_same_worker_in_an_event_loop) {
    serve(config_with("type: event_loop, core_size: 3", "key: '{{input}}'"));
    int64_t pids[6];
    for (size_t i = 0; i < 3 * COUNT_OF(pids); i++) {
        int64_t pid = number_at(work(format("user-%zu", i % COUNT_OF(pids))), "result.pid");
        if (i < COUNT_OF(pids))
            pids[i] = pid;
        assert_int_equal(pid, pids[i % COUNT_OF(pids)]);
    }
    assert_in_range(lines_in("starts"), 2, 3);
}

TEST(thread_per_task_has_a_new_process_for_each_task_and_at_most_max_size) {
    serve(config_with("type: thread_per_task, max_size: 1", "kill_grace: 1h"));
    submit("{'handler': 'work', 'input': 'gate'}");
    const char *next = submit("{'handler': 'work'}");
    WAIT_UNTIL(lines_in("starts") == 1);
    const char *linger = format("linger-%ld", strtol(read_file("starts"), NULL, 10));
    create(linger);
    create("open");
    assert_json(expect(200, "GET /v1/tasks/%s?wait=150ms", next), "{'state': 'queued'}");
    unlink(linger);
    await_state(next, "succeeded");
    assert_int_equal(lines_in("starts"), 2);
}

TEST(caller_runs_acts_as_abort_for_a_worker) {
    serve(config_with("core_size: 1, queue_capacity: 0, policy: caller_runs", ""));
    occupy("default");
    expect(429, "POST /v1/tasks {'handler': 'work'}");
}

TEST(the_example_workers_count_words) {
    static const char *const EXAMPLES[][2] = {{"python3", "py"}, {"node", "js"}, {"sh", "sh"}};
    for (size_t i = 0; i < COUNT_OF(EXAMPLES); i++) {
        serve(format("pools: {default: {core_size: 1}}\nhandlers: {count: {worker: [%s, '%s.%s']}}",
                     EXAMPLES[i][0], repository_path("examples/workers/worker"), EXAMPLES[i][1]));
        assert_json(run_task("{'handler': 'count', 'input': 7}"), "{'error': {'code': 'worker_error'}}");
        assert_json(run_task("{'handler': 'count', 'input': {'text': 'one two\\nthree'}}"),
                    "{'result': {'words': 3}}");
        daemon_stop();
    }
}
