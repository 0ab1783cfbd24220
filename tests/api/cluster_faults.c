/* Nodes die and freeze, and the database goes away. */
#include "support/cluster.h"

#include <unistd.h>

#define ONCE SCRIPT("once", "echo \"$1\" >> starts; sleep 0.05") ", at_most_once: true}"
#define CONFIG "lease: 3s\nhandlers: {" MARK ", " GATE ", " ONCE "}"

static void set_off(const char *fault, const struct daemon *node) {
    write_file(format("%s.%d", fault, node->pid), "now");
}

static bool is_frozen(const struct daemon *node) {
    return strstr(read_file(format("/proc/%d/status", node->pid)), "State:\tT") != NULL;
}

static void assert_counts_agree(void) {
    await_metrics("default", "{'queued': 0, 'active': 0, 'waiting': 0, 'scheduled': 0, 'dead_letters': %s}",
                  sql("SELECT count(*) FROM task WHERE state = 10"));
    const char *wanted = format("\ntaskpoold_store_finished_tasks %s\n", sql("SELECT count(*) FROM task"));
    WAIT_UNTIL(strstr(expect(200, "GET /metrics")->body, wanted));
}

TEST(a_frozen_nodes_late_result_is_refused) {
    struct daemon *frozen = join("lease: 2s\nhandlers: {" GATE "}");
    const char *id = submit("{'handler': 'gate', 'input': 'go'}");
    pid_t first_run = await_gate("go");
    await_state(id, "running");
    daemon_signal(SIGSTOP);
    write_file("go", "open");
    WAIT_UNTIL(!process_is_alive(first_run));

    struct daemon *heir = join("handlers: {gate: {command: [echo, heir]}}");
    const char *result = expect(200, "GET /v1/tasks/%s?wait=30s", id)->body;
    assert_contains(result, "heir");
    ON(frozen, daemon_signal(SIGCONT));
    WAIT_UNTIL(request("POST /v1/tasks?wait=10s {'handler': 'noop'}")->status == 200);
    assert_counts_agree();
    assert_string_equal(get_task(id)->body, result);
    assert_json(expect(200, "GET /v1/pools/default/metrics"), "{'failed': 0}");
    assert_string_equal(ON(heir, get_task(id))->body, result);
    assert_counts_agree();
}

TEST(a_thawed_node_stops_what_was_taken_from_it) {
    struct daemon *frozen = join("lease: 2s\nhandlers: {" GATE "}");
    const char *id = submit("{'handler': 'gate', 'input': 'never'}");
    pid_t process = await_gate("never");
    daemon_signal(SIGSTOP);
    join("handlers: {gate: {command: [echo]}}");
    await_state(id, "succeeded");
    ON(frozen, daemon_signal(SIGCONT));
    WAIT_UNTIL(!process_is_alive(process));
}

TEST(a_node_that_cannot_renew_stops_its_tasks_and_recovers_unaided) {
    join(CONFIG);
    const char *id = submit("{'handler': 'gate', 'input': 'go'}");
    const char *doomed = occupy("default");
    pid_t process = await_gate("go");
    postgres_stop(MAIN_DATABASE);
    assert_json(expect(503, "POST /v1/tasks {'handler': 'noop'}"), "{'code': 'store_unavailable'}");
    expect(503, "GET /readyz");
    expect(200, "GET /metrics");
    WAIT_UNTIL(!process_is_alive(process));

    write_file("go", "open");
    postgres_start(MAIN_DATABASE);
    WAIT_UNTIL(request("POST /v1/tasks/%s/cancel", doomed)->status != 503);
    await_state(doomed, "cancelled");
    assert_json(await_state(id, "succeeded"), "{'attempts': 1}");
    expect(200, "GET /readyz");
}

TEST(a_short_restart_of_the_database_stops_no_task) {
    struct daemon *runner = join("lease: 1m\nhandlers: {" GATE "}");
    const char *id = submit("{'handler': 'gate', 'input': 'go'}");
    const char *doomed = submit("{'handler': 'gate', 'input': 'never'}");
    pid_t process = await_gate("go");
    pid_t doomed_process = await_gate("never");
    struct daemon *other = join("lease: 1m");
    postgres_stop(MAIN_DATABASE);
    write_file("go", "open");
    WAIT_UNTIL(!process_is_alive(process));
    unlink("go");
    /* It is still away when the cancel is acknowledged. */
    ON(runner, daemon_signal(SIGSTOP));
    postgres_start(MAIN_DATABASE);
    WAIT_UNTIL(ON(other, request("POST /v1/tasks/%s/cancel", doomed))->status != 503);
    ON(runner, daemon_signal(SIGCONT));
    ON(other, await_state(id, "succeeded"));
    await_state(doomed, "cancelled");
    assert_false(process_is_alive(doomed_process));
}

TEST(reads_that_hang_do_not_keep_a_node_from_stopping_its_tasks) {
    join(CONFIG);
    const char *finished = text_at(run_task("{'handler': 'noop'}"), "id");
    await_state(submit("{'handler': 'gate', 'input': 'never'}"), "running");
    pid_t process = await_gate("never");
    WAIT_UNTIL(strcmp(sql("SELECT count(*) FROM blob"), "1") == 0);
    sql_in_lasting_session("BEGIN; LOCK task, lease");
    /* So that they share a turn. */
    daemon_signal(SIGSTOP);
    for (int i = 0; i < 5; i++)
        request_begin("GET /v1/tasks/%s", finished);
    daemon_signal(SIGCONT);
    WAIT_UNTIL(!process_is_alive(process));
    sql_in_lasting_session("COMMIT");
}

TEST(a_node_that_was_away_during_a_recycle_replaces_its_workers) {
    struct daemon *away = join("lease: 1m\npools: {default: {core_size: 1, prestart: true}}\n"
                               "handlers: {work: {worker: [sh, -c, 'echo >> starts;"
                               " echo {\\\"ready\\\":true} >&3; read end']}}");
    WAIT_UNTIL(file_exists("starts"));
    join("lease: 1m\npools: {default: {core_size: 1, prestart: true}}");
    kill(away->pid, SIGSTOP);
    postgres_stop(MAIN_DATABASE);
    postgres_start(MAIN_DATABASE);
    WAIT_UNTIL(request("POST /v1/pools/default/recycle")->status == 200);
    kill(away->pid, SIGCONT);
    WAIT_UNTIL(strcmp(read_file("starts"), "\n\n") == 0);
}

TEST(an_old_snapshot_holds_nothing_up) {
    struct daemon *first = join("pools: {default: {queue_capacity: unbounded}}");
    sql_in_lasting_session("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM task");
    join("pools: {default: {queue_capacity: unbounded, paused: true}}");
    request_many(10, 2, "POST /v1/batches {'tasks': [%s{'handler': 'noop'}]}",
                 repeat("{\"handler\": \"noop\"},", 499));
    ON(first, expect(200, "PATCH /v1/pools/default {'paused': false}"));
    WAIT_UNTIL(strcmp(sql("SELECT count(*) FROM task WHERE state = 9"), "5000") == 0);
    assert_counts_agree();
}

/* Under load */

enum { NODES = 3, KEYS = 3, TASKS_BETWEEN_FAULTS = 30, TASKS_MAX = 4096 };

static struct load {
    struct daemon *nodes[NODES];
    const struct daemon *absent;
    const char *ids[TASKS_MAX];
    struct reply *seen_final[TASKS_MAX];
    int count;
} load;

static void use_any_node(void) {
    do
        daemon_use(load.nodes[random_below(NODES)]);
    while (daemon_current() == load.absent);
}

/* Task N has key N % (KEYS + 1), but for the last of those, which are at_most_once. */
static const char *descriptor_of(int n) {
    int key = n % (KEYS + 1);
    return key == KEYS
               ? format("{\"handler\": \"once\", \"input\": %d, \"idempotency_key\": \"%d\"}", n, n)
               : format(
                     "{\"handler\": \"mark\", \"input\": %d, \"idempotency_key\": \"%d\", \"key\": \"k%d\"}",
                     n, n, key);
}

static bool try_to_submit(void) {
    use_any_node();
    struct reply *reply = request("POST /v1/tasks %s", descriptor_of(load.count));
    if (reply->status == 503)
        return false;
    assert_in_range(reply->status, 200, 202);
    load.ids[load.count++] = text_at(reply, "id");
    return true;
}

static void carry_on(void) {
    for (int i = 0; i < TASKS_BETWEEN_FAULTS; i++) {
        WAIT_UNTIL(try_to_submit());
        int earlier = (int)random_below((uint64_t)load.count);
        struct reply *reply = request("GET /v1/tasks/%s", load.ids[earlier]);
        if (reply->status == 200 && !json_matches(reply, "{'finished_at': null}") &&
            !load.seen_final[earlier])
            load.seen_final[earlier] = reply;
    }
}

static void await_takeover(void) {
    use_any_node();
    WAIT_UNTIL(
        strcmp(sql("SELECT count(*) FROM lease WHERE expires > now() AND description LIKE '%%\"pid\":%d,%%'",
                   load.absent->pid),
               "0") == 0);
}

static void freeze_holding_the_lock(const char *fault, struct daemon *node) {
    set_off(fault, node);
    ON(node, request_begin("POST /v1/tasks %s", descriptor_of(load.count)));
    WAIT_UNTIL(is_frozen(node));
    load.absent = node;
    carry_on();
    await_takeover();
    ON(node, daemon_signal(SIGCONT));
    load.absent = NULL;
}

static void assert_nothing_lost_or_changed(void) {
    for (int n = 0; n < load.count; n++) {
        struct reply *task = NULL;
        use_any_node();
        WAIT_UNTIL((task = request("GET /v1/tasks/%s?wait=10s", load.ids[n]))->status == 200 &&
                   !json_matches(task, "{'finished_at': null}"));
        if (load.seen_final[n])
            assert_string_equal(task->body, load.seen_final[n]->body);
        const char *line = format("\n%d\n", n);
        bool is_once = n % (KEYS + 1) == KEYS;
        size_t runs = count_of(format("\n%s", read_file(is_once ? "starts" : "marks")), line);
        assert_lacks(read_file("starts"), format("%s%d\n", line, n));
        if (is_once && json_matches(task, "{'state': 'failed', 'error': {'code': 'interrupted'}}")) {
            assert_in_range(runs, 0, 1);
        } else {
            assert_json(task, "{'state': 'succeeded'}");
            assert_in_range(runs, 1, is_once ? 1 : SIZE_MAX);
        }
    }
    assert_string_equal(sql("SELECT count(*) FROM task"), format("%d", load.count));
}

/* A task may run again, but never for the first time before the one ahead of it. */
static void assert_key_order(void) {
    long next[KEYS] = {0, 1, 2};
    for (const char *line = read_file("marks"); *line; line = strchr(line, '\n') + 1) {
        long n = strtol(line, NULL, 10);
        assert_true(n <= next[n % (KEYS + 1)]);
        next[n % (KEYS + 1)] = MAX(next[n % (KEYS + 1)], n + KEYS + 1);
    }
}

static void begin_load(void) {
    load = (struct load){0};
    for (int i = 0; i < NODES; i++)
        load.nodes[i] = join(CONFIG, .fault = "database");
    carry_on();
}

static void end_load(void) {
    carry_on();
    assert_nothing_lost_or_changed();
    assert_key_order();
    for (int i = 0; i < NODES; i++)
        ON(load.nodes[i], assert_counts_agree());
}

TEST(three_nodes_under_load_survive_a_kill_and_a_restart_of_the_database) {
    begin_load();
    ON(load.nodes[0], daemon_kill());
    load.absent = load.nodes[0];
    carry_on();
    ON(load.nodes[0], daemon_start());
    load.absent = NULL;
    carry_on();
    postgres_stop(MAIN_DATABASE);
    assert_false(try_to_submit());
    postgres_start(MAIN_DATABASE);
    end_load();
}

TEST(three_nodes_under_load_survive_nodes_that_freeze_holding_the_lock) {
    begin_load();
    freeze_holding_the_lock("freeze-before-commit", load.nodes[0]);
    carry_on();
    freeze_holding_the_lock("freeze-amid-commit", load.nodes[1]);
    end_load();
}

TEST(three_nodes_under_load_survive_connections_cut_during_commit) {
    begin_load();
    for (int round = 0; round < 6; round++) {
        const char *fault = round % 2 ? "cut-before-commit" : "cut-after-commit";
        const struct daemon *node = load.nodes[round % NODES];
        set_off(fault, node);
        do
            carry_on();
        while (file_exists(format("%s.%d", fault, node->pid)));
    }
    end_load();
}
