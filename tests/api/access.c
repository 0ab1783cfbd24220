/* Who may call: local programs when there is no token, and otherwise whoever has it. */
#include "support/api.h"

TEST(without_a_token_what_a_page_or_proxy_could_send_is_refused) {
    serve(NULL);
    const char *headers[] = {"Origin: https://other.example", "Origin: null",
                             "Origin: http://127.0.0.1:1",    "Sec-Fetch-Site: cross-site",
                             "Sec-Fetch-Site: same-site",     "Host: other.example",
                             "Host: localhost.other.example", "Host: 127.0.0.1.other.example",
                             "Forwarded: for=192.0.2.1",      "X-Forwarded-For: 192.0.2.1",
                             "x-forwarded-proto: https",      "X-Real-IP: 192.0.2.1"};
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        with_header("%s", headers[i]);
        with_header("Content-Type: text/plain");
        assert_problem(expect(403, "POST /v1/tasks {'handler': 'noop'}"), NULL, "token");
        with_header("%s", headers[i]);
        expect(403, "GET /v1/tasks");
    }
    await_metrics("default", "{'submitted': 0}");
}

TEST(without_a_token_local_programs_and_its_own_pages_are_served) {
    struct daemon *daemon = serve(NULL);
    const char *headers[] = {
        format("Origin: %s", daemon->address), format("Host: localhost:%d", daemon->port),
        format("Host: [::1]:%d", daemon->port), "Sec-Fetch-Site: same-origin", "Sec-Fetch-Site: none"};
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        with_header("%s", headers[i]);
        submit("{'handler': 'noop'}");
    }
}

TEST(without_a_token_it_will_not_listen_beyond_loopback) {
    struct outcome outcome = run_to_exit(NULL, .listen = "0.0.0.0:0");
    assert_int_not_equal(outcome.status, 0);
    assert_contains(outcome.output, "TASKPOOLD_TOKEN");
    assert_int_not_equal(run_to_exit(NULL, .listen = "0.0.0.0:0", .variables = {"TASKPOOLD_TOKEN="}).status,
                         0);
}

TEST(without_a_token_it_listens_on_a_unix_socket) {
    serve(NULL, .listen = "unix:taskpoold.sock");
    run_task("{'handler': 'noop'}");
    daemon_kill();
    daemon_start();
    run_task("{'handler': 'noop'}");
}

#define TOKEN "marked-0123456789abcdef"

TEST(the_token_is_needed_everywhere_but_the_open_routes) {
    serve(NULL, .variables = {"TASKPOOLD_TOKEN=" TOKEN});
    const char *wrong[] = {NULL, "wrong", "marked-0123456789abcde", (TOKEN "0")};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        use_token(wrong[i]);
        struct reply *refusal = expect(401, "POST /v1/tasks {'handler': 'noop'}");
        assert_problem(refusal, NULL, "");
        assert_contains(reply_header(refusal, "WWW-Authenticate"), "Bearer");
        expect(401, "GET /v1/pools");
        expect(401, "GET /metrics");
    }
    use_token(NULL);
    expect(200, "GET /healthz");
    expect(200, "GET /readyz");
    expect(200, "GET /openapi.yaml");

    use_token(TOKEN);
    with_header("X-Forwarded-For: 192.0.2.1");
    with_header("Host: tasks.example");
    run_task("{'handler': 'noop'}");
    await_metrics("default", "{'submitted': 1}");
    expect(200, "PATCH /v1/pools/default {'max_size': 5}");
    assert_string_not_equal(text_at(expect(200, "GET /v1/pools/default/changes"), "changes.0.token"), "");
}

TEST(secrets_and_input_stay_out_of_logs_replies_and_metrics) {
    serve("handlers: {job: {command: ['false', '{{env.KEY}}'], env: {KEY: '{{env.KEY}}', OTHER: "
          "marked-literal}}}",
          .variables = {"TASKPOOLD_TOKEN=" TOKEN, "KEY=marked-key"});
    use_token("marked-wrong");
    assert_lacks(expect(401, "GET /v1/tasks")->body, "marked");
    use_token(TOKEN);
    assert_lacks(run_task("{'handler': 'job', 'input': 'marked-input'}")->body, "marked");
    expect(400, "POST /v1/tasks {'handler': 'job', 'input': 'marked-input', 'timeout': 5}");
    assert_lacks(expect(200, "PATCH /v1/pools/default {'max_size': 5}")->body, "marked");
    const char *paths[] = {"/v1/handlers", "/v1/tasks", "/v1/pools/default/changes", "/metrics"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_lacks(expect(200, "GET %s", paths[i])->body, "marked");
    daemon_stop();
    assert_lacks(daemon_log(), "marked");
}
