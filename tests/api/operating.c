/* What an operator does to a running daemon: reloading it, reading its log, and backing it up. */
#include "support/api.h"

/* Returns the line that says how it went. */
static const char *reload(const char *config) {
    size_t before = strlen(daemon_log());
    daemon_reload(config);
    WAIT_UNTIL(strstr(daemon_log() + before, "reloaded"));
    return daemon_log() + before;
}

TEST(sighup_reloads_pools_handlers_schedules_and_tokens) {
    serve("handlers: {job: {command: [sh, -c, 'read line <gate; echo old']}, gone: {command: ['true']}}\n"
          "tokens: [{name: a, role: admin, secret: old}]");
    shell("mkfifo gate");
    use_token("old");
    const char *running = submit("{'handler': 'job'}");
    await_state(running, "running");
    assert_contains(reload("pools: {added: {core_size: 3}}\n"
                           "handlers: {job: {command: [echo, new]}}\n"
                           "schedules: {nightly: {cron: '@daily', task: {handler: noop}}}\n"
                           "tokens: [{name: a, role: admin, secret: new}]"),
                    "is reloaded");
    expect(401, "GET /v1/pools");
    use_token("new");
    assert_json(expect(200, "GET /v1/pools/added"), "{'core_size': 3}");
    assert_json(expect(200, "GET /v1/schedules"), "{'schedules': [{'name': 'nightly'}]}");
    assert_json(run_task("{'handler': 'job'}"), "{'result': {'stdout': 'new\\n'}}");
    expect(400, "POST /v1/tasks {'handler': 'gone'}");
    write_file("gate", "\n");
    assert_json(await_state(running, "succeeded"), "{'attempts': 1, 'result': {'stdout': 'old\\n'}}");
}

TEST(a_bad_file_changes_nothing) {
#define OLD_TOKEN "tokens: [{name: a, role: admin, secret: old}]\n"
#define CHANGES "tokens: [{name: a, role: admin, secret: new}]\npools:\n  added: {}\n"
    struct daemon *daemon = serve(OLD_TOKEN "pools: {p: {type: fixed}}");
    use_token("old");
    const char *cases[][2] = {{CHANGES "  p: {core_sise: 1}", "taskpoold.yaml:4"},
                              {CHANGES "  p: {type: cached}", "type"},
                              {CHANGES "handlers: {job: {command: [no-such-program]}}", "no-such-program"},
                              {CHANGES "handlers: {job: {url: '{{env.UNSET}}'}}", "UNSET"},
                              {CHANGES "  p: {", "taskpoold.yaml:"},
                              {"", "token"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *verdict = reload(cases[i][0]);
        assert_contains(verdict, "not reloaded");
        assert_contains(verdict, cases[i][1]);
        expect(404, "GET /v1/pools/added");
    }
    shell("rm %s", daemon->config_path);
    daemon_signal(SIGHUP);
    WAIT_UNTIL(strstr(daemon_log(), "No such file"));
    use_token(NULL);
    expect(401, "GET /v1/pools");
}

#define JOB "handlers: {job: {command: [sh, -c, 'echo before; read line <gate; echo after']}}\n"

TEST(a_revoked_token_loses_its_streams_its_waits_and_the_body_it_was_sending) {
    serve(JOB "tokens: [{name: a, role: submit, secret: old}, {name: b, role: admin, secret: kept}]");
    shell("mkfifo gate");
    use_token("kept");
    struct reply *kept = request_begin("GET /v1/events");
    reply_await_text(kept, ": live");
    use_token("old");
    struct connection *sending = raw_connect();
    raw_send(sending, "POST /v1/tasks HTTP/1.1\r\nAuthorization: Bearer old\r\nContent-Length: 18\r\n\r\n{");
    const char *id = submit("{'handler': 'job'}");
    struct reply *waiting = request_begin("GET /v1/tasks/%s?wait=1h", id);
    struct reply *events = request_begin("GET /v1/events");
    reply_await_text(events, ": live");
    struct reply *output = request_begin("GET /v1/tasks/%s/output?follow=true", id);
    reply_await_text(output, "before");

    reload(JOB "tokens: [{name: a, role: submit, secret: new}, {name: b, role: admin, secret: kept}]");
    write_file("gate", "\n");
    raw_send(sending, "\"handler\":\"noop\"}");
    assert_contains(raw_receive(sending, "}\n"), "HTTP/1.1 401");
    assert_lacks(reply_await(0, events)->body, "succeeded");
    assert_lacks(reply_await(0, output)->body, "after");
    assert_lacks(reply_await(401, waiting)->body, "after");
    reply_await_text(kept, "succeeded");
    use_token("new");
    await_state(id, "succeeded");
}

TEST(a_demoted_admin_loses_its_wait_for_anothers_task) {
    serve(JOB "tokens: [{name: a, role: admin, secret: a}, {name: b, role: submit, secret: b}]");
    shell("mkfifo gate");
    use_token("b");
    const char *id = submit("{'handler': 'job'}");
    struct reply *owner = request_begin("GET /v1/tasks/%s?wait=1h", id);
    use_token("a");
    struct reply *demoted = request_begin("GET /v1/tasks/%s?wait=1h", id);
    await_state(id, "running");

    reload(JOB "tokens: [{name: a, role: submit, secret: a}, {name: b, role: submit, secret: b}]");
    write_file("gate", "\n");
    assert_lacks(reply_await(403, demoted)->body, "after");
    assert_contains(reply_await(200, owner)->body, "after");
}

TEST(reloads_under_load_lose_no_request) {
    serve("handlers: {job: {command: ['true']}}\n" OLD_TOKEN);
    use_token("old");
    struct reply *replies[100];
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        replies[i] = request_begin("POST /v1/tasks?wait=30s {'handler': '%s'}", i % 4 ? "noop" : "job");
        daemon_signal(SIGHUP);
    }
    for (size_t i = 0; i < COUNT_OF(replies); i++)
        assert_json(reply_await(200, replies[i]), "{'state': 'succeeded', 'attempts': 1}");
}

TEST(a_json_log_stays_json_whatever_goes_into_it) {
    serve("log_format: json\npools: {p: {core_size: 1, max_size: 9}}\nhandlers: {w: {worker: [sh, w.sh]}}");
    write_file("w.sh", "printf 'one\\n\"two\" \\377\\033[2J' >&2");
    await_state(submit("{'handler': 'w'}"), "waiting");
    reload("log_format: json\n\"bad\\nname\\\"\": 1");
    reload(format("log_format: json\n%s: 1", repeat("é", 400)));
    daemon_stop();
    assert_contains(daemon_log(), "two");
    struct outcome check = shell("python3 -c 'import json\nfor line in open(\"taskpoold.log\", \"rb\"):\n"
                                 " assert list(json.loads(line)) == [\"time\", \"level\", \"message\"]'");
    assert_string_equal(check.output, "");
}

TEST(a_text_log_has_one_line_for_each_event) {
    serve("");
    const char *verdict = reload("\"bad\\nforged \\e[2J\": 1");
    assert_contains(verdict, "forged");
    assert_int_equal(count_of(verdict, "\n"), 1);
    assert_lacks(verdict, "\033");
}

TEST(a_log_that_nobody_reads_any_more_stops_nothing) {
    serve("handlers: {job: {command: ['false']}}",
          .wrapper = {"bash", "-c", "exec \"$@\" 2> >(head -n 1)", "bash"});
    for (int i = 0; i < 3; i++)
        assert_json(run_task("{'handler': 'job'}"), "{'state': 'failed'}");
}

TEST(a_bad_file_is_explained_without_its_secrets) {
    const char *files[] = {
        "tokens: [marked]",
        "tokens: marked",
        "tokens: {shop: marked}",
        "tokens: [{name: a, role: admin, secret: [marked]}]",
        "tokens: [{name: a, role: admin, secret: marked}, {name: b, role: admin, secret: marked}]",
        "tokens: [{name: a, role: admin, secret: \"marked}]",
        "tokens: [{name: a, role: admin, secret:marked}]",
        "tokens: [{name: a, role: admin, secret: 'marked{{'}, x]",
        "tokens: [{name: a, role: '{{env.KEY}}', secret: b}]",
        "tokens: [{name: '{{env.KEY}}!', role: admin, secret: b}]",
        "handlers: {h: {url: 'http://localhost/', signing_secret: marked}}",
        "handlers: {h: {url: 'http://localhost/', signing_secret: whsec_marked!}}",
        "handlers: {h: {url: 'http://localhost/', headers: {Authorization: \"marked\\n\"}}}",
        "handlers: {h: {url: 'http://localhost/', headers: 'Authorization: marked'}}",
        "handlers: {h: {url: 'http://localhost/', headers: ['Authorization: marked']}}",
        "handlers: {h: {url: 'ftp://user:marked@localhost/'}}",
        "handlers: {h: {url: 'http://user:{{env.KEY}}@{{input.host}}/'}}",
        "handlers: {h: {command: ['true'], env: [KEY=marked]}}",
        "handlers: {h: {command: ['true'], env: KEY=marked}}",
        "handlers: {h: {command: 'tool --key {{env.KEY}}'}}",
        "handlers: {h: {command: [sh, -c, 'tool {{env.KEY}} {{input.a}}']}}",
        "handlers: {h: {command: ['true'], timeout: '{{env.KEY}}'}}",
        "store: 'mysql://user:marked@localhost/tasks'",
        "store: 'postgres://user:marked@/tasks?host=/nonexistent'",
        "store: 'postgres://user:marked%zz@/tasks?host=/nonexistent'",
        "store: 'postgres:///tasks?host=/nonexistent&password=marked&nonsense'",
    };
    const char *leaks = "";
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct outcome outcome = run_to_exit(files[i], .store = NO_FLAG, .variables = {"KEY=marked"});
        assert_int_equal(outcome.status, 1);
        if (strstr(outcome.output, "marked"))
            leaks = format("%s%s\n    %s", leaks, files[i], outcome.output);
    }
    assert_string_equal(leaks, "");
}

TEST(failing_handlers_give_away_no_secret) {
    shell("echo 'exit 1' >job.sh; chmod +x job.sh");
    /* This daemon only stands for a server that refuses, and then for one that is down. */
    struct daemon *peer = serve(NULL, .store = "memory");
    struct daemon *daemon =
        serve(format("handlers:\n"
                     "  hook: {url: 'http://user:marked@127.0.0.1:%d/marked?key={{env.KEY}}', "
                     "headers: {X-Key: marked}, signing_secret: whsec_bWFya2Vk}\n"
                     "  job: {command: [./job.sh, '{{env.KEY}}', '{{input.a}}'], env: {KEY: marked}}\n"
                     "  warm: {worker: [sh, -c, 'exit 1', '{{env.KEY}}'], env: {KEY: marked}}\n"
                     "schedules: {s: {every: 1h, task: {handler: noop, input: marked}}}\n"
                     "tokens: [{name: a, role: admin, secret: marked}]",
                     peer->port),
              .variables = {"KEY=marked"});
    use_token("marked");
    run_task("{'handler': 'job', 'input': {'a': 1}}");
    assert_lacks(expect(400, "POST /v1/tasks {'handler': 'job'}")->body, "marked");
    await_state(submit("{'handler': 'warm'}"), "waiting");
    assert_json(run_task("{'handler': 'hook'}"), "{'state': 'failed'}");
    daemon_use(peer);
    daemon_stop();
    daemon_use(daemon);
    assert_json(run_task("{'handler': 'hook'}"), "{'state': 'failed'}");
    const char *paths[] = {"/v1/tasks", "/v1/handlers", "/v1/schedules",
                           "/v1/pools", "/v1/caller",   "/metrics"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const char *body = expect(200, "GET %s", paths[i])->body;
        assert_lacks(body, "marked");
        assert_lacks(body, "bWFya2Vk");
    }
    daemon_stop();
    assert_lacks(daemon_log(), "marked");
    assert_int_equal(shell("cat taskpoold.db* | grep -a 'bWFya2Vk\\|user:marked'").status, 1);
}

static struct outcome copy(const char *from, const char *to) {
    return run_to_exit(NULL, .store = from, .arguments = {"--copy-to", to});
}

TEST(a_backup_taken_under_load_holds_all_that_was_acknowledged) {
    const char *config = "handlers: {job: {command: [sh, -c, 'cat; exit 1']}}";
    serve(config, .store = SQLITE_FILE);
    expect(201, "PUT /v1/pools/held {'paused': true}");
    const char *input = repeat("x", 100 * KIB);
    const char *failed = text_at(run_task("{'handler': 'job', 'input': '%s'}", input), "id");
    const char *shown = get_task(failed)->body;
    const char *parent = submit("{'handler': 'echo', 'pool': 'held', 'input': 7, 'idempotency_key': 'k'}");
    const char *child = submit("{'handler': 'echo', 'after': ['%s']}", parent);
    const char *running = occupy("default");

    const char *binary = keep(realpath(format("/proc/%d/exe", daemon_current()->pid), NULL));
    size_t count = 2000;
    request_many(count / 100, 4, "POST /v1/batches {'tasks': [%s{'handler': 'noop'}]}",
                 repeat("{\"handler\": \"noop\"},", 99));
    pid_t copier =
        process_start((const char *[]){binary, "--store", SQLITE_FILE, "--copy-to", "backup.db", NULL},
                      (const char *[]){NULL}, "copy.log");
    int status = 0;
    while (!process_has_exited(copier, &status))
        run_task("{'handler': 'noop'}");
    assert_int_equal(status, 0);
    assert_contains(read_file("copy.log"), "copied");
    /* The one file is the whole backup, and is its owner's alone. */
    assert_string_equal(shell("mv backup.db restored.db; stat -c %%a restored.db").output, "600\n");

    serve(config, .store = "restored.db");
    assert_string_equal(get_task(failed)->body, shown);
    assert_int_equal(expect(200, "GET /v1/tasks/%s/output", failed)->length, strlen(input) + 2);
    await_state(running, "running");
    await_metrics("default", "{'queued': 0, 'waiting': 1, 'dead_letters': 1}");
    assert_in_range(count_of(list_ids("handler=noop&limit=1000"), " "), count, INT32_MAX);
    assert_string_equal(submit("{'handler': 'echo', 'pool': 'held', 'input': 7, 'idempotency_key': 'k'}"),
                        parent);
    expect(200, "PATCH /v1/pools/held {'paused': false}");
    assert_json(await_state(child, "succeeded"), "{'result': [7]}");
}

TEST(a_copy_overwrites_nothing_and_invents_nothing) {
    serve(NULL, .store = SQLITE_FILE);
    const char *id = text_at(run_task("{'handler': 'noop'}"), "id");
    assert_int_equal(copy(SQLITE_FILE, "backup.db").status, 0);
    write_file("notes.txt", "%s", repeat("mine\n", 200));
    const char *cases[][3] = {
        {SQLITE_FILE, "backup.db", "not empty"},    {SQLITE_FILE, "notes.txt", "not a taskpoold"},
        {SQLITE_FILE, SQLITE_FILE, "in use"},       {"missing.db", "new.db", "missing.db"},
        {"notes.txt", "new.db", "not a taskpoold"}, {"memory", "new.db", "memory"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome outcome = copy(cases[i][0], cases[i][1]);
        assert_int_equal(outcome.status, 1);
        assert_contains(outcome.output, cases[i][2]);
    }
    assert_false(file_exists("missing.db") || file_exists("new.db"));
    assert_string_equal(read_file("notes.txt"), repeat("mine\n", 200));
    get_task(id);
    run_task("{'handler': 'noop'}");
}
