/* The ways in: TLS, IPv6, a Unix socket, and nginx in front. */
#include "support/api.h"

#include <sys/stat.h>
#include <unistd.h>

#define TLS "tls: {cert: cert.pem, key: key.pem}\n"

static void make_certificate(const char *name) {
    assert_int_equal(shell("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
                           "-subj /CN=%s -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem",
                           name)
                         .status,
                     0);
}

static struct outcome handshake(const char *options) {
    return shell("openssl s_client -connect 127.0.0.1:%d -cipher DEFAULT@SECLEVEL=0 %s </dev/null",
                 daemon_current()->port, options);
}

TEST(tls_carries_tasks_streams_and_refusals) {
    make_certificate("first");
    struct daemon *daemon = serve(TLS "max_body: 2MiB");
    assert_contains(daemon->address, "https://");
    struct reply *events = request_begin("GET /v1/events");
    reply_await_text(events, ": live");
    const char *input = repeat("x", MIB);
    with_header("Origin: %s", daemon->address);
    struct reply *task = run_task("{'handler': 'echo', 'input': '%s'}", input);
    assert_string_equal(text_at(task, "result"), input);
    reply_await_text(events, text_at(task, "id"));
    request_many(200, 8, "POST /v1/tasks {'handler': 'noop'}");
    assert_problem(expect(413, "POST /v1/tasks %s%s%s", input, input, input), NULL, "max_body");
    with_header("Transfer-Encoding: chunked");
    assert_problem(expect(413, "POST /v1/tasks %s%s%s", input, input, input), NULL, "max_body");
}

TEST(tls_before_1_2_and_plain_http_are_refused) {
    make_certificate("first");
    serve(TLS);
    assert_int_equal(handshake("-tls1_3").status, 0);
    assert_int_equal(handshake("-tls1_2").status, 0);
    const char *old[] = {"-tls1_1", "-tls1"};
    for (size_t i = 0; i < COUNT_OF(old); i++) {
        struct outcome outcome = handshake(format("%s -msg", old[i]));
        assert_contains(outcome.output, "ClientHello");
        assert_lacks(outcome.output, "ServerHello");
    }
    struct connection *client = raw_connect();
    raw_send(client, "GET /healthz HTTP/1.1\r\n\r\n");
    assert_lacks(raw_receive(client, NULL), "HTTP");
}

TEST(a_stalled_handshake_costs_no_processor_time_and_is_cut) {
    make_certificate("first");
    struct daemon *daemon = serve(TLS);
    struct connection *silent = raw_connect();
    struct connection *stalled = raw_connect();
    raw_send(stalled, "\x16\x03\x01\x01");
    int64_t before_ms = process_cpu_ms(daemon->pid);
    raw_receive(stalled, NULL);
    raw_receive(silent, NULL);
    assert_in_range(process_cpu_ms(daemon->pid) - before_ms, 0, SECOND_MS);
}

TEST(sighup_takes_a_new_certificate_and_keeps_the_old_if_it_is_bad) {
    make_certificate("first");
    serve(TLS);
    struct reply *events = request_begin("GET /v1/events");
    reply_await_text(events, ": live");
    shell("cp key.pem first-key.pem");
    make_certificate("second");
    assert_contains(handshake("").output, "CN = first");
    daemon_signal(SIGHUP);
    WAIT_UNTIL(strstr(daemon_log(), "is reloaded"));
    assert_contains(handshake("").output, "CN = second");

    shell("cp first-key.pem key.pem");
    daemon_reload(TLS "pools: {added: {}}");
    WAIT_UNTIL(strstr(daemon_log(), "not reloaded: tls"));
    daemon_reload("pools: {added: {}}");
    WAIT_UNTIL(strstr(daemon_log(), "takes a restart"));
    expect(404, "GET /v1/pools/added");
    reply_await_text(events, submit("{'handler': 'noop'}"));
}

TEST(a_bad_certificate_is_named_by_check_and_at_start) {
    make_certificate("first");
    write_file("notes.txt", "marked\n");
    const char *cases[][2] = {{"tls: {cert: cert.pem}", "both"},
                              {"tls: {cert: cert.pem, key: missing.pem}", "missing.pem"},
                              {"tls: {cert: key.pem, key: cert.pem}", "PEM"},
                              {"tls: {cert: cert.pem, key: notes.txt}", "PEM"}};
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        struct outcome outcome = run_to_exit(cases[i / 2][0], .arguments = {i % 2 ? "--check" : NULL});
        assert_int_equal(outcome.status, 1);
        assert_contains(outcome.output, ".yaml:1: tls");
        assert_contains(outcome.output, cases[i / 2][1]);
        assert_lacks(outcome.output, "marked");
    }
}

TEST(it_listens_on_ipv6_loopback_without_a_token) {
    assert_contains(run_to_exit(NULL, .listen = "[::]:0", .arguments = {"--check"}).output,
                    "TASKPOOLD_TOKEN");
    if (!strstr(read_file("/proc/net/if_inet6"), " lo\n"))
        test_skip("this system has no IPv6");
    assert_contains(serve(NULL, .listen = "[::1]:0")->address, "http://[::1]:");
    run_task("{'handler': 'noop'}");
    with_header("Host: [2001:db8::1]");
    expect(403, "GET /v1/tasks");
}

TEST(a_unix_socket_is_private_is_never_stolen_and_is_removed) {
    struct daemon *daemon = serve(NULL, .listen = "unix:api.sock");
    struct stat status;
    assert_int_equal(stat("api.sock", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0660);
    write_file("notes.txt", "mine");
    const char *taken[] = {"unix:api.sock", "unix:notes.txt"};
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        assert_contains(run_to_exit(NULL, .listen = taken[i], .store = "memory").output, "cannot listen");
    assert_string_equal(read_file("notes.txt"), "mine");
    daemon_use(daemon);
    run_task("{'handler': 'noop'}");
    with_header("X-Forwarded-For: 192.0.2.1");
    expect(403, "GET /v1/tasks");
    daemon_stop();
    assert_false(file_exists("api.sock"));
}

/* From here on requests go through nginx, which has nothing but proxy_pass. */
static void put_nginx_in_front(struct daemon *daemon) {
    const char *folder = keep(getcwd(NULL, 0));
    write_file("nginx.conf",
               "daemon off; master_process off; pid nginx.pid; events {}\n"
               "http { access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;\n"
               "  uwsgi_temp_path .; scgi_temp_path .;\n"
               "  server { listen unix:%s/nginx.sock; location / { proxy_pass %s; } } }\n",
               folder, daemon->address);
    process_start((const char *[]){"/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr", NULL},
                  (const char *[]){NULL}, daemon->log_path);
    daemon->address = "unix:nginx.sock";
    WAIT_UNTIL(request("GET /healthz")->status == 200);
}

TEST(default_nginx_passes_streams_on_as_they_come) {
    put_nginx_in_front(serve("handlers: {job: {command: [sh, -c, 'echo one; read line <gate; echo two']}}",
                             .variables = {"TASKPOOLD_TOKEN=secret"}));
    shell("mkfifo gate");
    use_token("secret");
    struct reply *events = request_begin("GET /v1/events");
    reply_await_text(events, ": live");
    const char *id = submit("{'handler': 'job'}");
    reply_await_text(events, id);
    struct reply *output = request_begin("GET /v1/tasks/%s/output?follow=true", id);
    reply_await_text(output, "one\n");
    /* This is what keeps nginx from closing a quiet stream after a minute. */
    reply_await_text(events, ": heartbeat");
    struct reply *resumed = request_begin("GET /v1/tasks/%s/output?follow=true&offset=4", id);
    write_file("gate", "\n");
    assert_string_equal(reply_await(200, output)->body, "one\ntwo\n");
    assert_string_equal(reply_await(200, resumed)->body, "two\n");
    reply_await_text(events, "succeeded");
}
