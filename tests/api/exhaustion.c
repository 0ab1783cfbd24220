/* Running out of descriptors, threads and processes: a clear error, nothing lost, and recovery unaided. */
#include "support/api.h"

#include <unistd.h>

static const char CONFIG[] = "handlers: {gated: {command: [cat, gate]}, job: {command: ['true']}}";

/* Root is exempt from the limit on processes. This user is not, yet can still reach root's files. */
#define AS_ANOTHER_USER "setpriv", "--reuid=65534", "--inh-caps=+dac_override", "--ambient-caps=+dac_override"

static void serve_unprivileged(const char *config) {
    if (geteuid() == 0)
        serve(config, .wrapper = {AS_ANOTHER_USER});
    else
        serve(config);
}

/* Changes a soft limit of the running daemon, and returns what it was. */
static const char *set_limit(const char *resource, const char *soft) {
    const char *prlimit =
        format("%s prlimit --pid %d", geteuid() == 0 ? "setpriv --reuid=65534" : "", daemon_current()->pid);
    struct outcome outcome =
        shell("%s --%s --output SOFT --noheadings --raw | tr -d '\\n' && %s --%s=%s:", prlimit, resource,
              prlimit, resource, soft);
    assert_int_equal(outcome.status, 0);
    return outcome.output;
}

/* A loop that spins would use all of the time. */
static void assert_calm(void) {
    pid_t pid = daemon_current()->pid;
    size_t lines = count_of(daemon_log(), "\n");
    int64_t before_ms = process_cpu_ms(pid);
    sleep(1);
    assert_in_range(process_cpu_ms(pid) - before_ms, 0, 150);
    assert_in_range(count_of(daemon_log(), "\n") - lines, 0, 5);
}

TEST(a_hundred_connections_with_64_descriptors_leave_room_for_tasks) {
    serve(CONFIG, .wrapper = {"prlimit", "--nofile=64"});
    shell("mkfifo gate");
    const char *running = submit("{'handler': 'gated'}");
    await_state(running, "running");
    struct connection *clients[100];
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        clients[i] = raw_connect();
    const char *refusal = raw_receive(clients[99], NULL);
    assert_contains(refusal, "HTTP/1.1 503");
    assert_contains(refusal, "overloaded");
    assert_int_equal(count_of(daemon_log(), "ulimit -n"), 1);
    assert_calm();
    assert_json(run_task("{'handler': 'job'}"), "{'state': 'succeeded', 'attempts': 1}");
    write_file("gate", "unharmed");
    assert_json(await_state(running, "succeeded"), "{'attempts': 1, 'result': {'stdout': 'unharmed'}}");
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        raw_close(clients[i]);
    WAIT_UNTIL(shell("curl -sf --noproxy '*' %s/healthz", daemon_current()->address).status == 0);
}

TEST(more_commands_than_descriptors_all_run_in_the_end) {
    serve("pools: {default: {core_size: 30}}\nhandlers: {job: {command: [sleep, '0.05']}}",
          .wrapper = {"prlimit", "--nofile=64"});
    struct reply *batch = expect(200, "POST /v1/batches {'mode': 'all', 'tasks': [%s{'handler': 'job'}]}",
                                 repeat("{\"handler\": \"job\"},", 29));
    for (int i = 0; i < 30; i++)
        assert_json(json_document(json_at(batch, format("tasks.%d", i))),
                    "{'state': 'succeeded', 'attempts': 1}");
}

static void check_commands_wait_for(const char *resource, const char *reason) {
    const char *before = set_limit(resource, "1");
    const char *id = submit("{'handler': 'job'}");
    assert_contains(text_at(await_state(id, "waiting"), "error.message"), reason);
    assert_contains(daemon_log(), reason);
    assert_json(run_task("{'handler': 'noop'}"), "{'state': 'succeeded'}");
    assert_calm();
    assert_lacks(daemon_log(), "can start again");
    set_limit(resource, before);
    assert_json(await_state(id, "succeeded"), "{'attempts': 1, 'error': null}");
}

TEST(with_no_descriptor_left_commands_wait_without_using_an_attempt) {
    serve_unprivileged(CONFIG);
    run_task("{'handler': 'job'}");
    check_commands_wait_for("nofile", "ulimit -n");
}

TEST(with_no_process_left_commands_wait_without_using_an_attempt) {
    serve_unprivileged(format("%s\npools: {default: {core_size: 1}}", CONFIG));
    run_task("{'handler': 'job'}");
    check_commands_wait_for("nproc", "ulimit -u");
}

TEST(with_no_descriptor_left_new_clients_wait_their_turn) {
    serve_unprivileged(CONFIG);
    run_task("{'handler': 'noop'}");
    const char *before = set_limit("nofile", "1");
    struct connection *client = raw_connect();
    raw_send(client, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n");
    WAIT_UNTIL(strstr(daemon_log(), "Too many open files"));
    assert_calm();
    expect(200, "GET /metrics");
    set_limit("nofile", before);
    assert_contains(raw_receive(client, "}\n"), "HTTP/1.1 200");
}

TEST(with_no_thread_left_pools_carry_on_with_those_they_have) {
    serve_unprivileged("pools: {empty: {}, handoff: {type: cached}}");
    run_task("{'handler': 'noop'}");
    const char *before = set_limit("nproc", "1");
    request_many(50, 10, "POST /v1/tasks?wait=30s {'handler': 'noop'}");
    await_metrics("default", "{'size': 1, 'succeeded': 51}");
    const char *ids[] = {submit("{'handler': 'noop', 'pool': 'empty'}"),
                         submit("{'handler': 'noop', 'pool': 'handoff'}")};
    assert_contains(daemon_log(), "cannot create a thread");
    assert_calm();
    set_limit("nproc", before);
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        assert_json(await_state(ids[i], "succeeded"), "{'attempts': 1}");
}
