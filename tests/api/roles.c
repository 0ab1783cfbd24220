/* What each role may do, and that a submit token keeps to its own tasks and handlers. */
#include "support/api.h"

#include <fnmatch.h>
#include <stdio.h>

static const char CONFIG[] =
    "pools: {default: {core_size: 8}}\n"
    "handlers:\n"
    "  talk: {command: [sh, -c, 'echo said; echo \"{\\\"progress\\\": 7}\" >&3']}\n"
    "  fail: {command: ['false']}\n"
    "  audited: {command: ['true'], on_finish: echo}\n"
    "  copy: {command: [cat]}\n"
    "  warm: {worker: [sh, worker.sh]}\n"
    "tokens:\n"
    "  - {name: root, role: admin, secret: admin}\n"
    "  - {name: graphs, role: monitor, secret: monitor}\n"
    "  - {name: alice, role: submit, secret: alice}\n"
    "  - {name: bob, role: submit, secret: bob}\n"
    "  - {name: narrow, role: submit, secret: narrow, handlers: [audited, noop]}\n"
    "  - {name: hub, role: submit, secret: signing-key, verify: github, handlers: [echo, copy]}\n";

static void serve_as(const char *secret) {
    write_file("worker.sh", "echo '{\"ready\": true}' >&3\n"
                            "while read -r task; do\n"
                            "    echo logged; echo \"${task%%%%,*}, \\\"result\\\": 1}\" >&3\n"
                            "done\n");
    serve(CONFIG);
    use_token(secret);
}

static const char *signature_of(const char *body, const char *key) {
    write_file("signed", "%s", body);
    return format("sha256=%.64s", shell("openssl dgst -sha256 -hmac %s -r signed", key).output);
}

enum { ADMIN = 1, MONITOR = 2, SUBMIT = 4, SIGNER = 8, ANYONE = -1 };

/* Who may use each route, written apart from the daemon's own table. The first match counts. */
static const struct {
    const char *pattern;
    int callers;
} POLICY[] = {
    {"POST /v1/handlers/{name}/tasks", ADMIN | SUBMIT | SIGNER},
    {"* /v1/tasks*", ADMIN | SUBMIT},
    {"POST /v1/batches", ADMIN | SUBMIT},
    {"GET /v1/pools*", ADMIN | MONITOR},
    {"* /v1/pools*", ADMIN},
    {"GET /v1/schedules", ADMIN | MONITOR},
    {"GET /v1/nodes", ADMIN | MONITOR},
    {"GET /metrics", ADMIN | MONITOR},
    {"GET /v1/handlers", ADMIN | MONITOR | SUBMIT},
    {"GET /v1/caller", ADMIN | MONITOR | SUBMIT},
    {"GET /v1/events", ADMIN | MONITOR | SUBMIT},
    {"GET /healthz", ANYONE},
    {"GET /readyz", ANYONE},
    {"GET /openapi.yaml", ANYONE},
    {"GET /", ANYONE},
    {"GET /dashboard/*", ANYONE},
};

struct route {
    const char *method, *path; /* with a value for its placeholder */
    int callers;
};

static int callers_of(const char *route) {
    for (size_t i = 0; i < COUNT_OF(POLICY); i++)
        if (fnmatch(POLICY[i].pattern, route, 0) == 0)
            return POLICY[i].callers;
    test_fail("%s is new: add who may use it to POLICY", route);
}

/* Reads the daemon's route table from its source. The list ends with {0}. */
static const struct route *read_routes(const char *name, const char *id) {
    const char *table = strstr(read_file(repository_path("api/routes.c")), "ROUTES[] = {");
    table = format("%.*s", (int)(strstr(table, "{0}") - table), table);
    size_t count = count_of(table, "handle_");
    assert_in_range(count, 30, 1000);
    assert_int_equal(count_of(table, "{\""), count);
    struct route *routes = keep(xcalloc(count + 1, sizeof *routes));
    for (struct route *route = routes; (table = strstr(table, "{\"")); route++, table++) {
        char method[16];
        char path[128];
        assert_int_equal(sscanf(table, "{\"%15[A-Z]\", \"%127[^\"]\"", method, path), 2);
        const char *hole = strchr(path, '{');
        *route = (struct route){format("%s", method), format("%s", path),
                                callers_of(format("%s %s", method, path))};
        if (hole)
            route->path = format("%.*s%s%s", (int)(hole - path), path, strstr(path, "{id}") ? id : name,
                                 strchr(hole, '}') + 1);
    }
    return routes;
}

/* Some routes stream for ever, so it does not wait for more than the status. */
static int status_of(const char *method, const char *path, const char *query) {
    struct reply *reply = request_begin("%s %s%s", method, path, query);
    WAIT_UNTIL(reply_is_complete(reply) || reply->status);
    reply_hang_up(reply);
    return reply->status;
}

static void check_route(const struct route *route, const char *method) {
    static const struct {
        const char *secret;
        int role, refusal;
    } CALLERS[] = {{"admin", ADMIN, 403}, {"monitor", MONITOR, 403}, {"alice", SUBMIT, 403}, {NULL, 0, 401},
                   {"wrong", 0, 401},     {"signing-key", 0, 401},   {NULL, SIGNER, 401}};
    for (size_t i = 0; i < COUNT_OF(CALLERS); i++) {
        use_token(CALLERS[i].secret);
        if (CALLERS[i].role == SIGNER) /* the HMAC of an empty body */
            with_header("X-Hub-Signature-256: %s", read_file("signature"));
        int status = status_of(method, route->path, CALLERS[i].role == SIGNER ? "?token=hub" : "");
        bool is_allowed = route->callers == ANYONE || route->callers & CALLERS[i].role;
        bool got_through = status >= 200 && status < 500 && status != 401 && status != 403 && status != 405;
        if (is_allowed ? !got_through : status != CALLERS[i].refusal)
            test_fail("%s %s answers %d to caller %zu, who is%s allowed", method, route->path, status, i,
                      is_allowed ? "" : " not");
    }
}

TEST(every_route_admits_its_roles_and_no_others) {
    serve_as("alice");
    write_file("signature", "%s", signature_of("", "signing-key"));
    const char *id = text_at(run_task("{'handler': 'talk'}"), "id");
    for (const struct route *route = read_routes("echo", id); route->path; route++) {
        check_route(route, route->method);
        if (strcmp(route->method, "GET") == 0)
            check_route(route, "HEAD");
    }
}

TEST(without_a_token_every_guarded_route_refuses_a_foreign_page) {
    serve(NULL);
    for (const struct route *route = read_routes("default", "t_1"); route->path; route++) {
        with_header("Origin: https://other.example");
        assert_int_equal(status_of(route->method, route->path, "") == 403, route->callers != ANYONE);
    }
}

TEST(anothers_task_looks_like_no_task_on_every_route) {
    serve_as("alice");
    const char *ids[] = {occupy("default"), text_at(run_task("{'handler': 'fail'}"), "id")};
    use_token("bob");
    const char *no_task = expect(404, "GET /v1/tasks/t_1")->body;
    size_t tried = 0;
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        for (const struct route *route = read_routes("", ids[i]); route->path; route++) {
            if (strstr(route->path, ids[i])) {
                assert_string_equal(expect(404, "%s %s", route->method, route->path)->body, no_task);
                tried++;
            }
        }
        expect(404, "GET /v1/tasks/%s?wait=1h", ids[i]);
        assert_problem(expect(400, "POST /v1/tasks {'handler': 'echo', 'after': ['%s']}", ids[i]), "after",
                       "there is no task");
        expect(400, "POST /v1/handlers/echo/tasks?after=%s", ids[i]);
        expect(400, "POST /v1/batches {'tasks': [{'handler': 'echo', 'after': ['%s']}]}", ids[i]);
    }
    assert_in_range(tried, 10, 100);
    use_token("admin");
    assert_json(get_task(ids[0]), "{'state': 'running'}");
    assert_json(get_task(ids[1]), "{'state': 'failed', 'attempts': 1}");
}

TEST(lists_and_bulk_actions_keep_to_the_callers_tasks) {
    serve_as("alice");
    const char *running = submit("{" ENDLESS ", 'key': 'hers'}");
    const char *failed = text_at(run_task("{'handler': 'fail'}"), "id");
    use_token("bob");
    const char *own = occupy("default");
    assert_string_equal(list_ids("limit=1"), format("%s ", own));
    const char *filters[] = {"key=hers", "state=failed", "handler=fail", "error_code=exit_status",
                             "finished_after=2000-01-01T00:00:00Z"};
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        assert_string_equal(list_ids("%s", filters[i]), "");
    assert_json(expect(200, "POST /v1/tasks/retry {'pool': 'default'}"), "{'count': 0}");
    assert_json(expect(200, "POST /v1/tasks/cancel {'key': 'hers'}"), "{'count': 0}");
    assert_json(expect(200, "POST /v1/tasks/cancel {'pool': 'default'}"), "{'count': 1}");
    use_token("admin");
    assert_string_equal(list_ids("limit=10"), format("%s %s %s ", own, failed, running));
    await_state(running, "running");
    assert_json(expect(200, "POST /v1/tasks/retry {'pool': 'default'}"), "{'count': 1}");
    use_token("alice");
    await_state(failed, "failed");
}

TEST(idempotency_keys_are_per_token) {
    serve_as("alice");
    const char *hers = submit("{'handler': 'echo', 'input': 1, 'idempotency_key': 'k'}");
    use_token("bob");
    assert_string_not_equal(submit("{'handler': 'echo', 'input': 2, 'idempotency_key': 'k'}"), hers);
}

static struct reply *subscribe(const char *secret, const char *query) {
    use_token(secret);
    struct reply *events = request_begin("GET /v1/events%s", query);
    reply_await_text(events, ": live");
    return events;
}

TEST(events_reach_only_those_who_may_see_their_subject) {
    serve_as("alice");
    const char *endless = occupy("default");
    struct reply *admin = subscribe("admin", "");
    struct reply *monitor = subscribe("monitor", "");
    struct reply *bob = subscribe("bob", "");
    struct reply *prying = subscribe("bob", format("?task=%s", endless));
    struct reply *alice = subscribe("alice", "");
    const char *id = text_at(run_task("{'handler': 'talk'}"), "id");
    cancel_task(endless);
    use_token("admin");
    expect(200, "PATCH /v1/pools/default {'max_size': 9}");
    daemon_stop();
    assert_contains(reply_await(200, admin)->body, id);
    assert_contains(reply_await(200, alice)->body, id);
    assert_lacks(alice->body, "max_size");
    assert_contains(reply_await(200, monitor)->body, "max_size");
    assert_lacks(monitor->body, "\"id\"");
    assert_lacks(reply_await(200, bob)->body, "data:");
    assert_lacks(reply_await(200, prying)->body, "data:");
}

TEST(a_monitor_sees_no_task_data) {
    serve_as("alice");
    const char *id = submit("{" ENDLESS ", 'key': 'marked-key'}");
    await_state(id, "running");
    use_token("admin");
    assert_contains(expect(200, "GET /v1/pools/default/threads")->body, id);
    use_token("monitor");
    for (const struct route *route = read_routes("default", id); route->path; route++) {
        if (route->callers & MONITOR && !strstr(route->path, "events")) {
            const char *body = request("%s %s", route->method, route->path)->body;
            assert_lacks(body, id);
            assert_lacks(body, "marked-key");
        }
    }
}

TEST(a_token_keeps_to_its_handlers_and_learns_of_no_others) {
    serve_as("narrow");
    run_task("{'handler': 'noop'}");
    assert_problem(expect(403, "POST /v1/tasks {'handler': 'talk'}"), "handler", "narrow");
    assert_problem(expect(403, "POST /v1/tasks {'handler': 'noop', 'on_finish': 'talk'}"), "on_finish",
                   "talk");
    expect(403, "POST /v1/handlers/talk/tasks");
    expect(403, "POST /v1/handlers/noop/tasks?on_finish=talk");
    expect(403, "POST /v1/batches {'tasks': [{'handler': 'noop'}, {'handler': 'talk'}]}");
    assert_lacks(expect(400, "POST /v1/tasks {'handler': 'talc'}")->body, "talk");
    assert_lacks(expect(404, "POST /v1/handlers/talc/tasks")->body, "talk");
    assert_int_equal(length_at(expect(200, "GET /v1/handlers"), "handlers"), 2);
    use_token("monitor");
    await_metrics("default", "{'submitted': 1}");
}

TEST(a_handler_taken_from_a_token_cannot_be_run_again_by_a_retry) {
    serve_as("alice");
    const char *id = text_at(run_task("{'handler': 'fail'}"), "id");
    reload_with("handlers: {fail: {command: ['false']}}\n"
                "tokens: [{name: alice, role: submit, secret: alice, handlers: [noop]}]");
    assert_problem(expect(403, "POST /v1/tasks/%s/retry", id), NULL, "fail");
    assert_json(expect(200, "POST /v1/tasks/retry {'state': 'failed'}"), "{'count': 0}");
    assert_json(get_task(id), "{'state': 'failed'}");
}

TEST(a_callback_belongs_to_whoever_asked_for_it) {
    serve_as("alice");
    run_task("{'handler': 'noop', 'on_finish': 'copy'}");
    assert_int_equal(count_of(list_ids("handler=copy"), " "), 1);
    use_token("bob");
    assert_string_equal(list_ids("handler=copy"), "");
    use_token("narrow");
    run_task("{'handler': 'audited'}");
    assert_string_equal(list_ids("handler=echo"), "");
    use_token("admin");
    assert_int_equal(count_of(list_ids("handler=echo"), " "), 1);
}

TEST(only_an_admin_reads_a_workers_output) {
    serve_as("alice");
    struct reply *task = run_task("{'handler': 'warm'}");
    assert_json(task, "{'result': 1}");
    const char *id = text_at(task, "id");
    assert_problem(expect(403, "GET /v1/tasks/%s/output", id), NULL, "admin");
    expect(403, "GET /v1/tasks/%s/output?stream=stderr&follow=true", id);
    assert_lacks(get_task(id)->body, "logged");
    use_token("admin");
    assert_string_equal(expect(200, "GET /v1/tasks/%s/output", id)->body, "logged\n");
    daemon_current()->launch.config = "handlers: {warm: {command: ['true']}}\n"
                                      "tokens: [{name: alice, role: submit, secret: alice}]";
    daemon_restart();
    use_token("alice");
    expect(403, "GET /v1/tasks/%s/output", id);
}

TEST(a_workers_log_does_not_reach_a_submitter_through_an_error) {
    serve_as("alice");
    write_file("worker.sh", "echo '{\"ready\": true}' >&3; read -r task; echo logged >&2; exit 1\n");
    struct reply *task = run_task("{'handler': 'warm'}");
    assert_json(task, "{'state': 'failed'}");
    assert_lacks(get_task(text_at(task, "id"))->body, "logged");
}

static struct reply *deliver(int status, const char *target, const char *body, const char *signature) {
    with_header("X-Hub-Signature-256: %s", signature);
    with_header("X-GitHub-Delivery: 72d3162e");
    return expect(status, "POST /v1/handlers/%s %s", target, body);
}

TEST(a_github_delivery_is_proved_by_its_signature_and_runs_once) {
    serve_as(NULL);
    const char *body = "{ \"ref\": \"main\" }";
    const char *signature = signature_of(body, "signing-key");
    const char *wrong[] = {
        signature_of(body, "other-key"),     signature_of("{}", "signing-key"), "sha256=",
        format("%.70s", signature),          format("%s00", signature),         signature + 7,
        format("sha256=%s", repeat("z", 64))};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        deliver(401, "echo/tasks?token=hub", body, wrong[i]);
    deliver(401, "echo/tasks?token=alice", body, signature_of(body, "alice"));
    deliver(401, "echo/tasks", body, signature);
    deliver(403, "noop/tasks?token=hub", body, signature);
    const char *id = text_at(deliver(202, "echo/tasks?token=hub", body, signature), "id");
    use_token("admin");
    assert_json(await_state(id, "succeeded"), "{'result': {'ref': 'main'}, 'idempotency_key': '72d3162e'}");
    use_token(NULL);
    assert_json(deliver(200, "echo/tasks?token=hub", body, signature), "{'id': '%s'}", id);
    use_token("admin");
    assert_string_equal(list_ids("limit=10"), format("%s ", id));
}

TEST(a_github_delivery_sent_as_a_form_is_told_what_to_change) {
    serve_as(NULL);
    const char *body = "payload=%7B%22ref%22%3A+%22a%2Bb%22%7D";
    with_header("Content-Type: application/x-www-form-urlencoded");
    assert_problem(deliver(400, "echo/tasks?token=hub", body, signature_of(body, "signing-key")), NULL,
                   "application/json");
}
