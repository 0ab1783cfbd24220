/* The `url` handler, against servers that the tests start on loopback. */
#include "support/api.h"
#include "support/mirror.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

static const char *hook_config(int port, const char *path, const char *settings) {
    return format("pools: {default: {core_size: 1}}\n"
                  "handlers: {hook: {url: 'http://127.0.0.1:%d%s', %s}}",
                  port, path, settings);
}

static void serve_hook(const char *path, const char *settings) {
    serve(hook_config(mirror_start(false), path, settings));
}

static struct reply *call(const char *input) {
    return run_task("{'handler': 'hook', 'input': %s}", input);
}

static const char *mirrored(const char *input) {
    return text_at(call(input), "result.body");
}

/* The value of a header in a mirrored request. */
static const char *header_in(const char *request, const char *name) {
    const char *label = format(";%s=", name);
    assert_contains(request, label);
    const char *value = strstr(request, label) + strlen(label);
    return format("%.*s", (int)strcspn(value, ";"), value);
}

TEST(the_input_is_sent_as_it_came_over_one_connection) {
    serve_hook("/201/{{input.topic}}", "method: put, headers: {X-Topic: 'on {{input.topic}}'}");
    for (int i = 0; i < 3; i++) {
        struct reply *task = call("{\"topic\": \"a/b?c#d %\", \"n\": 9007199254740993}");
        assert_json(task, "{'state': 'succeeded', 'result': {'status': 201}}");
        const char *request = text_at(task, "result.body");
        assert_contains(request, "PUT /201/a/b?c#d %;");
        assert_contains(request, ";{\"topic\":\"a/b?c#d %\",\"n\":9007199254740993}");
        assert_string_equal(header_in(request, "X-Topic"), "on a/b?c#d %");
        assert_string_equal(header_in(request, "Content-Type"), "application/json");
        assert_string_equal(header_in(request, "webhook-id"), text_at(task, "id"));
        assert_lacks(request, "webhook-signature");
    }
    assert_int_equal(mirror_connections, 1);
}

TEST(at_most_once_never_reuses_a_connection) {
    serve_hook("/200", "at_most_once: true, method: GET");
    assert_lacks(mirrored("\"unsent\""), "unsent");
    mirrored("2");
    assert_int_equal(mirror_connections, 2);
}

TEST(bytes_are_sent_with_their_media_type) {
    serve_hook("/200", "");
    with_header("Content-Type: image/png");
    with_body((struct span){"\0\377", 2});
    struct reply *task = expect(200, "POST /v1/handlers/hook/tasks?wait=30s");
    struct reply *exact = expect(200, "GET /v1/tasks/%s/output", text_at(task, "id"));
    assert_string_equal(header_in(exact->body, "Content-Type"), "image/png");
    assert_memory_equal(exact->body + exact->length - 3, ";\0\377", 3);
}

TEST(a_value_that_would_leave_its_place_is_refused_at_submission) {
    serve_hook("/200/{{input.path}}", "headers: {X-Note: '{{input.note}}'}");
    assert_problem(expect(400, "POST /v1/handlers/hook/tasks {'path': '..', 'note': ''}"), "input.path",
                   "..");
    assert_problem(expect(400, "POST /v1/handlers/hook/tasks {'path': 'a', 'note': 'a\\r\\nX-Admin: 1'}"),
                   "input.note", "line break");
    assert_int_equal(mirror_requests, 0);
}

TEST(the_signature_covers_the_id_the_time_and_the_body) {
    serve_hook("/200", "signing_secret: whsec_c2VjcmV0");
    int64_t before = clock_wall_ms() / SECOND_MS;
    const char *request = mirrored("[1.10]");
    const char *timestamp = header_in(request, "webhook-timestamp");
    assert_in_range(strtoll(timestamp, NULL, 10), before, clock_wall_ms() / SECOND_MS);
    assert_string_equal(
        format("%s\n", header_in(request, "webhook-signature")),
        shell("printf v1,; printf '%s.%s.[1.10]' | openssl dgst -sha256 -hmac secret -binary | base64",
              header_in(request, "webhook-id"), timestamp)
            .output);
}

TEST(only_passing_statuses_are_retried_and_redirects_are_not_followed) {
    static const int CASES[][2] = {{408, 2}, {429, 2}, {500, 2}, {503, 2}, {302, 1}, {400, 1}, {404, 1}};
    serve_hook("/{{input}}", "retry: {max_attempts: 2, backoff: 1ms}");
    int requests = 0;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        assert_json(call(format("%d", CASES[i][0])),
                    "{'attempts': %d, 'result': {'status': %d}, 'error': {'code': 'http_status'}}",
                    CASES[i][1], CASES[i][0]);
        requests += CASES[i][1];
    }
    assert_int_equal(mirror_requests, requests);
}

struct pause {
    int64_t due_at, length_ms;
};

static struct pause pause_after(const char *retry_after) {
    struct reply *task = expect(202, "POST /v1/handlers/hook/tasks '%s'", retry_after);
    task = await_json(reply_header(task, "Location"), "{'state': 'scheduled', 'attempts': 1}");
    int64_t due_at = time_at(task, "due_at");
    return (struct pause){due_at, due_at - time_at(task, "history.0.finished_at")};
}

TEST(retry_after_may_be_seconds_a_date_huge_or_junk) {
    serve_hook("/503?wait={{input}}", "retry: {max_attempts: 2, backoff: 100s, max_backoff: 200s}");
    assert_in_range(pause_after("600").length_ms, 600000, 600001);
    assert_in_range(pause_after("99999999").length_ms, DAY_MS, DAY_MS + 1);
    assert_in_range(pause_after("99999999999999999999999").length_ms, DAY_MS, DAY_MS + 1);
    assert_in_range(pause_after("Fri, 31 Dec 9999 23:59:59 GMT").length_ms, DAY_MS, DAY_MS + 1);

    time_t hour_on = time(NULL) + 3600;
    char date[40];
    strftime(date, sizeof date, "%a, %d %b %Y %T GMT", gmtime_r(&hour_on, &(struct tm){0}));
    assert_in_range(pause_after(date).due_at, hour_on * SECOND_MS, hour_on * SECOND_MS + PATIENCE_MS);

    static const char *const IGNORED[] = {"1", "soon", "-600", "Sun, 06 Nov 1994 08:49:37 GMT"};
    for (size_t i = 0; i < COUNT_OF(IGNORED); i++)
        assert_in_range(pause_after(IGNORED[i]).length_ms, 100000, 120001);
}

TEST(an_endless_reply_stops_at_max_output) {
    int port = mirror_start(false);
    serve(hook_config(port, "/200?endless=1", "max_output: 1KiB, retry: {max_attempts: 2}"));
    struct reply *task = call("0");
    assert_json(task, "{'attempts': 1, 'result': null, 'error': {'code': 'output_too_large'}}");
    assert_string_equal(expect(200, "GET /v1/tasks/%s/output", text_at(task, "id"))->body, repeat("x", 1024));
    daemon_stop();
    serve(hook_config(port, "/200?endless=1", "max_output: 4, truncate: true"));
    assert_json(call("0"), "{'state': 'succeeded', 'result': {'body': 'xxxx', 'truncated': true}}");
}

/* Reads what has come. True once the daemon has hung up. */
static bool receive(int connection, struct buffer *request) {
    ssize_t length = recv(connection, buffer_reserve(request, 4096), 4096, MSG_DONTWAIT);
    buffer_advance(request, (size_t)MAX(length, 0));
    return length == 0 || (length < 0 && errno != EAGAIN);
}

TEST(a_cancel_or_a_timeout_hangs_up_on_a_silent_server) {
    int port = 0;
    int listener = listen_on_loopback(&port);
    serve(hook_config(port, "/a/{{input}}?q={{input}}", "timeout: 1h"));
    const char *id = submit("{'handler': 'hook', 'input': 'x/y &z=~'}");
    int connection = -1;
    WAIT_UNTIL((connection = accept(listener, NULL, NULL)) >= 0);
    struct buffer request = {0};
    WAIT_UNTIL(!receive(connection, &request) && strstr(buffer_span(&request).data, "\r\n\r\n"));
    assert_contains(request.data, "POST /a/x%2Fy%20%26z%3D~?q=x%2Fy%20%26z%3D~ HTTP/1.1\r\n");
    assert_json(cancel_task(id), "{'state': 'cancelled'}");
    WAIT_UNTIL(receive(connection, &request));
    buffer_free(&request);
    close(connection);

    assert_json(run_task("{'handler': 'hook', 'input': 1, 'timeout': '20ms'}"),
                "{'error': {'code': 'timeout'}}");
    close(listener);
}

TEST(a_network_error_is_retried_and_shows_no_secret) {
    int port = 0;
    close(listen_on_loopback(&port));
    serve(hook_config(port, "/hunter2", "headers: {X-Key: hunter2}, retry: {max_attempts: 2, backoff: 1ms}"));
    struct reply *task = get_task(text_at(call("0"), "id"));
    assert_json(task, "{'attempts': 2, 'error': {'code': 'network'}}");
    assert_lacks(format("%s%s%s", task->body, expect(200, "GET /v1/handlers")->body, daemon_log()),
                 "hunter2");
}

TEST(a_proxy_variable_is_ignored) {
    int port = mirror_start(false);
    serve(hook_config(port, "/200", ""),
          .variables = {format("http_proxy=http://127.0.0.1:%d", port), "no_proxy=", "NO_PROXY="});
    assert_contains(mirrored("0"), "POST /200;");
}

TEST(tls_checks_the_authority_and_the_name_before_anything_is_sent) {
    mirror_make_certificate("other");
    mirror_make_certificate("cert");
    int port = mirror_start(true);
    serve(format("pools: {default: {core_size: 1}}\n"
                 "handlers:\n"
                 "  hook: {url: 'https://127.0.0.1:%d/200', ca_file: cert.pem}\n"
                 "  public: {url: 'https://127.0.0.1:%d/200'}\n"
                 "  foreign: {url: 'https://127.0.0.1:%d/200', ca_file: other.pem}\n"
                 "  misnamed: {url: 'https://localhost:%d/200', ca_file: cert.pem}",
                 port, port, port, port));
    mirrored("1");
    mirrored("2");
    assert_int_equal(mirror_connections, 1);
    static const char *const DISTRUSTFUL[] = {"public", "foreign", "misnamed"};
    for (size_t i = 0; i < COUNT_OF(DISTRUSTFUL); i++) {
        struct reply *task = run_task("{'handler': '%s'}", DISTRUSTFUL[i]);
        assert_json(task, "{'error': {'code': 'network'}}");
        assert_contains(text_at(task, "error.message"), "certificate");
    }
    assert_int_equal(mirror_requests, 2);
}
