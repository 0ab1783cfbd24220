/* HTTP as it comes off the wire: where a request ends, and how long it may take to arrive. */
#include "support/api.h"

#define POST "POST /v1/tasks HTTP/1.1\r\nHost: localhost\r\n"
#define NOOP "{\"handler\":\"noop\"}" /* 18 bytes */
#define CHUNKED_NOOP "12\r\n" NOOP "\r\n0\r\n\r\n"
#define HEALTH "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"

static struct connection *open_with(const char *bytes) {
    struct connection *client = raw_connect();
    raw_send(client, "%s", bytes);
    return client;
}

/* If a proxy and the daemon could disagree on where a request ends, what follows must not be served. */
TEST(ambiguous_framing_is_refused_and_ends_the_connection) {
    serve(NULL);
    const char *requests[] = {
        POST "Content-Length: 18\r\nContent-Length: 0\r\n\r\n" NOOP,
        POST "Content-Length: 0\r\ncontent-length: 18\r\n\r\n" NOOP,
        POST "Content-Length: 18, 18\r\n\r\n" NOOP,
        POST "Content-Length: +18\r\n\r\n" NOOP,
        POST "Content-Length: -1\r\n\r\n" NOOP,
        POST "Content-Length: 0x12\r\n\r\n" NOOP,
        POST "Content-Length:\r\n\r\n" NOOP,
        POST "Content-Length: 18446744073709551634\r\n\r\n" NOOP,
        POST "Content-Length : 18\r\n\r\n" NOOP,
        POST "Content-Length: 1\r\n 8\r\n\r\n" NOOP,
        POST "Content-Leng: 18\r\n th\r\n\r\n" NOOP,
        POST "Content-Length: 18\r\nAccept: text/plain,\r\n\tapplication/json\r\n\r\n" NOOP,
        POST "Content-Length: 18\r\nAccept: a\rTransfer-Encoding: chunked\r\n\r\n" NOOP,
        POST "Content-Length: 18\r\nTransfer-Encoding: chunked\r\n\r\n" CHUNKED_NOOP,
        POST "Transfer-Encoding: gzip, chunked\r\n\r\n" CHUNKED_NOOP,
        POST "Transfer-Encoding: identity\r\n\r\n" NOOP,
        POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: identity\r\n\r\n" CHUNKED_NOOP,
        POST "Transfer-Encod: chunked\r\n ing\r\n\r\n" CHUNKED_NOOP,
        POST "Transfer-Encoding: chunked\r\n\r\n0x12\r\n" NOOP "\r\n0\r\n\r\n",
        POST "Transfer-Encoding: chunked\r\n\r\n10000000000000012\r\n" NOOP "\r\n0\r\n\r\n",
        POST "Transfer-Encoding: chunked\r\n\r\n12\r\n" NOOP "xx0\r\n\r\n",
        POST "Content-Length: 18\r\nHost: other.example\r\n\r\n" NOOP,
        POST "Content-Length: 18\r\nno colon\r\n\r\n" NOOP,
        POST "Content-Length: 18\r\n: no name\r\n\r\n" NOOP,
        POST ":\r\n",
        "POST /v1/tasks HTTP/1.1\r\n Content-Length: 18\r\nHost: localhost\r\n\r\n" NOOP,
        "POST /v1/tasks HTTP/1.0\r\nConnection: keep-alive\r\nTransfer-Encoding: "
        "chunked\r\n\r\n" CHUNKED_NOOP,
    };
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        const char *replies = raw_receive(open_with(format("%s" HEALTH, requests[i])), "\"ok\"");
        if (strncmp(replies, "HTTP/1.1 4", 10) != 0 || strstr(replies, "HTTP/1.1 2"))
            test_fail("%s\ngot:\n%s", requests[i], replies);
    }
    await_metrics("default", "{'submitted': 0}");
}

TEST(unusual_but_plain_framing_is_served) {
    serve(NULL);
    const char *requests[] = {
        "\r\n" POST "Content-Length: 18\r\n\r\n" NOOP,
        POST "content-length:018\r\nX-Empty:\r\nContent-Length-Hint: 1\r\n\r\n" NOOP,
        POST
        "Transfer-Encoding: Chunked\r\n\r\n1;a=b\r\n{\r\n11\r\n\"handler\":\"noop\"}\r\n0\r\nA: b\r\n\r\n",
        POST "Content-Length: 18\r\nExpect: 100-continue\r\n\r\n" NOOP,
        "POST /v1/tasks HTTP/1.0\r\nContent-Length: 18\r\n\r\n" NOOP,
        "POST /v1/tasks HTTP/1.1\nHost: localhost\nContent-Length: 18\n\n" NOOP,
        "POST http://localhost/v1/tasks HTTP/1.1\r\nHost: localhost\r\nContent-Length: 18\r\n\r\n" NOOP,
    };
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        assert_contains(raw_receive(open_with(requests[i]), "}\n"), "HTTP/1.1 202");
}

TEST(pipelined_requests_are_answered_in_order_whatever_their_fate) {
    serve(NULL);
    const char *round = POST "Content-Length: 18\r\n\r\n" NOOP                             //
                             "POST /nowhere HTTP/1.1\r\nContent-Length: 42\r\n\r\n" HEALTH //
                                 POST "Transfer-Encoding: chunked\r\n\r\n" CHUNKED_NOOP    //
                             "HEAD /v1/pools HTTP/1.1\r\nHost: localhost\r\n\r\n";
    assert_int_equal(strlen(HEALTH), 42);
    const char *replies = raw_receive(open_with(format("%s" HEALTH, repeat(round, 50))), "\"ok\"");
    const char *statuses = "";
    for (const char *at = replies; (at = strstr(at, "HTTP/1.1 ")); at++)
        statuses = format("%s%.4s", statuses, at + 9);
    assert_string_equal(statuses, format("%s200 ", repeat("202 404 202 200 ", 50)));
}

TEST(head_on_a_stream_sends_nothing_after_the_headers) {
    serve(NULL);
    const char *targets[] = {"/v1/events", format("/v1/tasks/%s/output?follow=true", occupy("default"))};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        const char *reply =
            raw_receive(open_with(format("HEAD %s HTTP/1.1\r\n\r\n" HEALTH, targets[i])), "\"ok\"");
        assert_contains(reply, "HTTP/1.1 200");
        assert_contains(reply, "Connection: close");
        assert_string_equal(strstr(reply, "\r\n\r\n"), "\r\n\r\n");
    }
}

TEST(a_request_may_arrive_a_byte_at_a_time) {
    serve(NULL);
    struct connection *client = raw_connect();
    for (const char *at = POST "Transfer-Encoding: chunked\r\n\r\n" CHUNKED_NOOP; *at; at++) {
        raw_send(client, "%c", *at);
        expect(200, "GET /healthz");
    }
    assert_contains(raw_receive(client, "}\n"), "HTTP/1.1 202");
}

TEST(a_client_that_asks_before_sending_is_told_to_go_on_or_to_stop) {
    serve(NULL, .variables = {"TASKPOOLD_TOKEN=secret"});
    const char *head = POST "Content-Length: 18\r\nExpect: 100-continue\r\n";
    const char *refusal = raw_receive(open_with(format("%s\r\n", head)), NULL);
    assert_contains(refusal, "HTTP/1.1 401");
    assert_lacks(refusal, "100 Continue");
    struct connection *client = open_with(format("%sAuthorization: Bearer secret\r\n\r\n", head));
    assert_contains(raw_receive(client, "\r\n\r\n"), "100 Continue");
    raw_send(client, NOOP);
    assert_contains(raw_receive(client, "}\n"), "HTTP/1.1 202");
}

TEST(escapes_cannot_change_the_shape_of_a_path) {
    serve(NULL);
    expect(200, "GET /v1/pools/%%64efault");
    expect(404, "GET /v1/pools/default%%2Fmetrics");
    expect(404, "GET /v1/pools/default%%00x");
    expect(404, "GET /v1/pools/x/../default");
    expect(404, "POST /v1/handlers/noop%%00/tasks");
    expect(400, "PUT /v1/pools/a%%00b {}");
    expect(400, "GET /v1/tasks?key=a%%00b");
    expect(404, "GET /v1/pools/%s", repeat("%41", 1000));
}

TEST(oversize_headers_are_refused) {
    serve(NULL);
    with_header("Cookie: %s", repeat("c", 6000));
    run_task("{'handler': 'noop'}");
    with_header("X-Filler: %s", repeat("c", 13 * KIB));
    run_task("{'handler': 'noop'}");
    with_header("X-Filler: %s", repeat("c", 14 * KIB));
    assert_problem(expect(431, "GET /v1/tasks"), NULL, "14 KiB");
    const char *filler = repeat("c", 100000);
    const char *requests[][2] = {{format(POST "Cookie: %s\r\n\r\n", filler), "HTTP/1.1 431"},
                                 {format(POST "%s\r\n", repeat("A: b\r\n", 10000)), "HTTP/1.1 431"},
                                 {format("GET /%s HTTP/1.1\r\n\r\n", filler), "HTTP/1.1 414"}};
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        struct connection *client = raw_connect();
        raw_offer(client, span_of(requests[i][0]));
        assert_contains(raw_receive(client, NULL), requests[i][1]);
    }
}

/* libmicrohttpd keeps what it needs for a reply in the memory that the headers have left. */
TEST(headers_that_nearly_fill_their_buffer_never_get_a_task_stored_without_a_reply) {
    serve(NULL);
    size_t accepted = 0;
    for (size_t length = 13 * KIB; length < 17 * KIB; length += 32) {
        struct connection *client = raw_connect();
        raw_offer(client,
                  span_of(format(POST "Content-Length: 18\r\nA: %s\r\n\r\n" NOOP, repeat("c", length))));
        accepted += strstr(raw_receive(client, "}\n"), "HTTP/1.1 202") != NULL;
        raw_close(client);
    }
    await_metrics("default", "{'submitted': %zu}", accepted);
}

static struct connection *reuse(void) {
    struct connection *client = open_with(HEALTH);
    raw_receive(client, "}\n");
    return client;
}

TEST(trickling_cannot_put_off_a_deadline_and_slow_honest_clients_are_left_alone) {
    struct daemon *daemon = serve(NULL);
    expect(200, "GET /healthz");
    struct connection *idle = reuse();
    struct connection *uploading = open_with(POST "Transfer-Encoding: chunked\r\n\r\n");
    const char *id = occupy("default");
    struct reply *waiting = request_begin("GET /v1/tasks/%s?wait=1h", id);
    size_t descriptors = process_descriptor_count(daemon->pid);

    int64_t began_us = clock_steady_us();
    struct connection *silent = raw_connect();
    raw_close(open_with(POST "Content-Length: 99\r\n\r\n{"));
    struct connection *tricklers[] = {open_with("GET /"),
                                      open_with(POST "A: "),
                                      open_with(POST "Content-Length: 9999\r\n\r\n"),
                                      open_with(POST "Transfer-Encoding: chunked\r\n\r\n1;"),
                                      open_with(POST "Transfer-Encoding: chunked\r\n\r\n0\r\nA: "),
                                      open_with("POST /nowhere HTTP/1.1\r\nContent-Length: 9999\r\n\r\n"),
                                      reuse(),
                                      reuse()};
    raw_send(tricklers[7], POST "A: ");
    for (size_t left = COUNT_OF(tricklers); left > 0;) {
        left = 0;
        for (size_t i = 0; i < COUNT_OF(tricklers); i++)
            left += !raw_is_readable(tricklers[i]) && raw_offer(tricklers[i], span_of("a"));
        assert_true(left == COUNT_OF(tricklers) || clock_steady_us() - began_us > 9900 * US_PER_MS);
        raw_send(uploading, "1000\r\n%4096s\r\n", "");
        test_keep_waiting(began_us, "the trickling connections are closed");
    }
    assert_string_equal(raw_receive(silent, NULL), "");
    WAIT_UNTIL(process_descriptor_count(daemon->pid) <= descriptors);

    raw_send(idle, HEALTH);
    assert_contains(raw_receive(idle, "}\n"), "HTTP/1.1 200");
    raw_send(uploading, CHUNKED_NOOP);
    assert_contains(raw_receive(uploading, "}\n"), "HTTP/1.1 202");
    cancel_task(id);
    reply_await(200, waiting);
}

TEST(a_fast_start_earns_a_body_no_long_stall) {
    serve(NULL, .fault = "clock");
    struct connection *client = open_with(POST "Content-Length: 16000000\r\n\r\n");
    raw_send(client, "%15000000s", "");
    int64_t offset_s = 0;
    /* Each minute that passes for the daemon, the body gains one byte. */
    WAIT_UNTIL(raw_is_readable(client) || !raw_offer(client, span_of(" ")) ||
               shell("ln -sfn %ld steady-offset", offset_s = MIN(offset_s + 60, 3600)).status != 0);
    assert_string_equal(raw_receive(client, NULL), "");
}

TEST(clients_that_hang_up_leave_nothing_behind) {
    struct daemon *daemon = serve(NULL);
    const char *id = occupy("default");
    size_t descriptors = process_descriptor_count(daemon->pid);
    const char *targets[] = {format("/v1/tasks/%s?wait=1h", id),
                             format("/v1/tasks/%s/output?follow=true", id), "/v1/events"};
    for (size_t i = 0; i < 60; i++) {
        struct connection *client = open_with(
            format("GET %s HTTP/1.%d\r\nHost: localhost\r\n\r\n", targets[i % COUNT_OF(targets)], i < 30));
        if (i % 2)
            expect(200, "GET /v1/tasks");
        raw_close(client);
    }
    raw_close(open_with("POST /v1/tasks?wait=1h HTTP/1.1\r\nContent-Length: 18\r\n\r\n" NOOP));
    await_metrics("default", "{'succeeded': 1}");
    WAIT_UNTIL(process_descriptor_count(daemon->pid) <= descriptors);
    assert_json(get_task(id), "{'state': 'running'}");
}
