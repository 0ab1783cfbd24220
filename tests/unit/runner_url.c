#include "runner/signature.h"
#include "support/mirror.h"
#include "unit/runner_fixture.h"

#include <unistd.h>

static struct handler *webhook(const char *url) {
    struct handler *handler = draft(HANDLER_URL, NULL);
    handler->url = xstrdup(url);
    return handler;
}

TEST(a_request_carries_the_input_over_one_connection) {
    struct handler *handler = webhook(format("http://127.0.0.1:%d/200/{{input.t}}", mirror_start(false)));
    add_pair(&handler->headers, "X-Topic", "{{input.t}}");
    handler->signing_secret = xstrdup("whsec_c2VjcmV0");
    struct runner_thread *thread = new_thread();
    succeed(thread, prepared(handler), "{\"t\":1}");
    struct run *run = succeed(thread, handler, "{\"t\":\"a b\",\"n\":1.10}");
    for (const char *const *part = WORDS("{\"status\":200,\"body\":\"POST /200/a b;", "X-Topic=a b;",
                                         "Content-Type=application/json;", "webhook-id=t1;",
                                         "webhook-signature=v1,", "\\\"n\\\":1.10}");
         *part; part++)
        assert_contains(run->result, *part);
    assert_int_equal(run->output[STREAM_STDOUT].length, 0);
    assert_int_equal(mirror_connections, 1);
    assert_contains(input_fault(handler, "{\"t\":\"..\"}"), "input.t: ");
    assert_contains(input_fault(handler, "{\"t\":\"a\\nb\"}"), "line break");
}

TEST(the_signature_matches_the_standards_own_library) {
    struct buffer key = {0};
    struct fault fault;
    assert_true(signature_read_secret("whsec_c2VjcmV0IGtleSBmb3IgdGhlIHRlc3Q=", &key, &fault));
    /* From npm's standardwebhooks. */
    assert_string_equal(
        keep(signature_create(buffer_span(&key), "t1", "1700000000", span_of("{\"n\":1.10}"))),
        "v1,KtP6oAywFsmbwL6EPLf2eF3xH5Kh83dlVgM804pk0T4=");
    buffer_free(&key);
}

TEST(the_status_decides_whether_to_retry_and_when) {
    static const struct {
        const char *input;
        enum outcome_kind kind;
        int64_t wait_ms;
    } CASES[] = {
        {"[429,7]", OUTCOME_FAILED, 7000},     {"[503,99999999]", OUTCOME_FAILED, DAY_MS},
        {"[408,\"junk\"]", OUTCOME_FAILED, 0}, {"[500,\"Sun, 06 Nov 1994 08:49:37 GMT\"]", OUTCOME_FAILED, 0},
        {"[404,7]", OUTCOME_REFUSED, 0},       {"[302,7]", OUTCOME_REFUSED, 0},
    };
    struct handler *handler =
        prepared(webhook(format("http://127.0.0.1:%d/{{input.0}}?wait={{input.1}}", mirror_start(false))));
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct run *run =
            finish(new_thread(), new_run(handler, CASES[i].input), CASES[i].kind, "http_status");
        assert_int_equal(run->attempt.outcome.retry_after_ms, CASES[i].wait_ms);
        assert_contains(run->result, format("{\"status\":%.3s,", CASES[i].input + 1));
    }
    assert_int_equal(mirror_requests, COUNT_OF(CASES));
}

TEST(a_reply_that_the_result_cannot_hold_goes_to_the_output) {
    struct handler *handler = prepared(webhook(format("http://127.0.0.1:%d/200", mirror_start(false))));
    struct run *run = new_run(handler, "\377");
    run->attempt.input.media_type = "image/png";
    finish(new_thread(), run, OUTCOME_SUCCEEDED, NULL);
    assert_contains(output_of(run, STREAM_STDOUT), "Content-Type=image/png;");
    assert_contains(output_of(run, STREAM_STDOUT), "\377");
    handler->max_output = 4;
    run = finish(new_thread(), new_run(handler, "0"), OUTCOME_REFUSED, "output_too_large");
    assert_string_equal(output_of(run, STREAM_STDOUT), "POST");
    handler->truncate = true;
    assert_string_equal(succeed(new_thread(), handler, "0")->result,
                        "{\"status\":200,\"body\":\"POST\",\"truncated\":true}");
}

TEST(a_silent_server_times_out_and_an_absent_one_is_a_network_error) {
    int port = 0;
    int listener = listen_on_loopback(&port);
    struct handler *handler = prepared(webhook(format("http://127.0.0.1:%d/hunter2", port)));
    struct runner_thread *thread = new_thread();
    struct run *run = new_run(handler, "0");
    run->attempt.timeout_ms = 20;
    finish(thread, run, OUTCOME_FAILED, "timeout");
    close(listener);
    run = finish(thread, new_run(handler, "0"), OUTCOME_FAILED, "network");
    assert_lacks(run->attempt.outcome.error_message, "hunter2");
}

static struct handler *secure_webhook(const char *host, int port, const char *ca_file) {
    struct handler *handler = webhook(format("https://%s:%d/200", host, port));
    handler->ca_file = xstrdup(ca_file);
    return prepared(handler);
}

TEST(nothing_is_sent_to_a_server_that_is_not_trusted) {
    mirror_make_certificate("other");
    mirror_make_certificate("cert");
    int port = mirror_start(true);
    struct runner_thread *thread = new_thread();
    struct handler *distrustful[] = {secure_webhook("127.0.0.1", port, NULL),
                                     secure_webhook("127.0.0.1", port, "other.pem"),
                                     secure_webhook("localhost", port, "cert.pem")};
    for (size_t i = 0; i < COUNT_OF(distrustful); i++) {
        finish(thread, new_run(distrustful[i], "0"), OUTCOME_FAILED, "network");
        /* This leaves a connection open, which must not vouch for the server to the next handler. */
        succeed(thread, secure_webhook("127.0.0.1", port, "cert.pem"), "0");
        finish(thread, new_run(distrustful[i], "0"), OUTCOME_FAILED, "network");
    }
    assert_int_equal(mirror_requests, COUNT_OF(distrustful));
}

TEST(unsafe_settings_are_refused_without_showing_them) {
    for (const char *const *url = WORDS("{{input.u}}", "file:///hunter2", "http://{{input.h}}/hunter2",
                                        "http://hunter2{{input.p}}", "http://hunter2:{{input.p}}/",
                                        "http:///{{input.h}}", "http://a/hunter2 b", "hunter2/x", "");
         *url; url++) {
        assert_contains(prepare_fault(webhook(*url)), "url: ");
        assert_lacks(prepare_fault(webhook(*url)), "hunter2");
    }
    for (const char *const *secret = WORDS("hunter22", "whsec_", "whsec_hunter2!", "whsec_hunt-er22");
         *secret; secret++) {
        struct handler *handler = webhook("http://127.0.0.1/");
        handler->signing_secret = xstrdup(*secret);
        assert_contains(prepare_fault(handler), "signing_secret: ");
        assert_lacks(prepare_fault(handler), "hunt");
    }
    struct handler *handler = webhook("http://127.0.0.1/");
    add_pair(&handler->headers, "X-Key", "hunter2\n");
    assert_contains(prepare_fault(handler), "headers.X-Key: ");
    assert_lacks(prepare_fault(handler), "hunter2");
}
