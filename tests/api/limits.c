/* Each limit, just under and far over. Tests of memory and of thousands of connections use the release build,
 * since the sanitizers would be what they measured. */
#include "support/api.h"

#include <sys/resource.h>

static void assert_peak_memory_under(int64_t bytes) {
    int64_t peak = process_status(daemon_current()->pid, "VmHWM") * KIB;
    print_message("peak memory %ld MB\n", peak / 1000000);
    assert_in_range(peak, 1, bytes);
}

/* `opening`, as many of `item` as fit, and `closing`, padded to exactly 16 MiB. */
static struct span largest_body(const char *opening, const char *item, const char *closing) {
    char *body = keep(memset(xmalloc(16 * MIB + 1), ' ', 16 * MIB + 1));
    char *at = mempcpy(body, opening, strlen(opening));
    size_t length = strlen(item);
    for (size_t count = (16 * MIB - strlen(opening) - strlen(closing)) / length; count > 0; count--)
        at = mempcpy(at, item, length);
    mempcpy(at, closing, strlen(closing));
    return (struct span){body, 16 * MIB};
}

TEST(sixteen_mib_of_zeros_are_run_in_under_256_mb_and_one_byte_more_is_refused) {
    serve("handlers: {count: {command: [wc, -c]}}", .binary = RELEASE);
    struct span body = largest_body("{\"handler\":\"echo\",\"input\":[", "0,", "0]}");
    with_body(body);
    assert_in_range(expect(200, "POST /v1/tasks?wait=30s&fail=true")->length, 16 * MIB - 64, 17 * MIB);
    with_body(largest_body("[", "0,", "0]"));
    expect(200, "POST /v1/handlers/count/tasks?wait=30s&fail=true");
    body.length++;
    with_body(body);
    assert_problem(expect(413, "POST /v1/tasks"), NULL, "16777216");
    assert_peak_memory_under(256000000);
}

TEST(sixteen_mib_in_the_wrong_place_are_refused_in_under_256_mb) {
    serve(NULL, .binary = RELEASE);
    const char *cases[][4] = {
        {"POST /v1/tasks", "[", "0,", "0]"},
        {"POST /v1/tasks", "{\"handler\":\"noop\",\"after\":[", "\"a\",", "0]}"},
        {"POST /v1/tasks", "{", "\"a\":0,", "\"a\":0}"},
        {"POST /v1/tasks", "{\"", "a", "\":0}"},
        {"POST /v1/tasks", "{\"handler\":\"", "a", "\"}"},
        {"POST /v1/tasks", "{\"handler\":\"noop\",\"priority\":", "9", "}"},
        {"POST /v1/tasks", "{\"handler\":\"noop\",\"delay\":\"", "1d", "\"}"},
        {"POST /v1/tasks", "", "[", ""},
        {"POST /v1/batches", "{\"tasks\":[", "{\"handler\":\"noop\"},", "{}]}"},
        {"POST /v1/tasks/cancel", "{\"state\":\"", "a", "\"}"},
        {"PUT /v1/pools/p", "{\"on_terminate\":[", "0,", "0]}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        with_body(largest_body(cases[i][1], cases[i][2], cases[i][3]));
        assert_in_range(expect(400, "%s", cases[i][0])->length, 1, 2 * KIB);
    }
    assert_peak_memory_under(256000000);
}

static struct connection *begin_post(const char *target, const char *headers) {
    struct connection *client = raw_connect();
    raw_send(client, "POST %s HTTP/1.1\r\nHost: localhost\r\n%s\r\n\r\n", target, headers);
    return client;
}

TEST(an_endless_chunked_body_is_cut_off) {
    serve(NULL, .binary = RELEASE);
    struct connection *client = begin_post("/v1/tasks", "Transfer-Encoding: chunked");
    struct span chunk = span_of(format("100000\r\n%1048576s\r\n", ""));
    for (int sent = 0; !raw_is_readable(client) && raw_offer(client, chunk); sent++)
        assert_in_range(sent, 0, 1024);
    assert_contains(raw_receive(client, NULL), "HTTP/1.1 413");
    assert_peak_memory_under(64 * MIB);
}

/* Leaves bodies of 16 MiB all but sent. */
static void begin_uploads(struct connection **clients, size_t count, const char *target, const char *proof) {
    struct span body = largest_body("", " ", "");
    for (size_t i = 0; i < count; i++) {
        clients[i] = begin_post(target, format("%s\r\nContent-Length: %zu", proof, body.length));
        raw_offer(clients[i], (struct span){body.data, body.length - 1});
    }
}

static size_t count_answered(struct connection **clients, size_t count) {
    size_t answered = 0;
    for (size_t i = 0; i < count; i++)
        answered += raw_is_readable(clients[i]);
    return answered;
}

TEST(bodies_in_flight_are_limited_and_strangers_get_only_half) {
    serve("tokens: [{name: a, role: admin, secret: a}, {name: hub, role: submit, secret: b, verify: github}]",
          .binary = RELEASE);
    use_token("a");
    struct connection *strangers[12];
    struct connection *members[12];
    begin_uploads(strangers, 12, "/v1/handlers/noop/tasks?token=hub", "X-Hub-Signature-256: sha256=0");
    WAIT_UNTIL(count_answered(strangers, 12) >= 4);
    begin_uploads(members, 12, "/v1/tasks", "Authorization: Bearer a");
    WAIT_UNTIL(count_answered(members, 12) >= 4);
    assert_int_equal(count_answered(strangers, 12), 4);
    assert_int_equal(count_answered(members, 12), 4);
    const char *large = format("POST /v1/tasks {\"handler\": \"noop\"}%1000000s", "");
    struct reply *refusal = NULL;
    WAIT_UNTIL((refusal = request("%s", large))->status == 503);
    assert_problem(refusal, NULL, "256 MiB");
    assert_string_equal(reply_header(refusal, "Retry-After"), "1");
    run_task("{'handler': 'noop'}");
    assert_peak_memory_under(320 * MIB);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        raw_close(members[i]);
    WAIT_UNTIL(request("%s", large)->status == 202);
}

/* Gives 200 tasks of a paused pool a result of 1 MiB as their input. */
static struct reply *fan_out(bool after_it_has_finished) {
    serve("pools: {first: {paused: true}, held: {paused: true}}", .binary = RELEASE);
    const char *parent = submit("{'handler': 'echo', 'pool': 'first', 'input': '%s'}", repeat("x", MIB));
    if (after_it_has_finished) {
        expect(200, "PATCH /v1/pools/first {'paused': false}");
        await_state(parent, "succeeded");
    }
    const char *child = format("{\"handler\": \"noop\", \"pool\": \"held\", \"after\": [\"%s\"]}", parent);
    struct reply *batch =
        expect(202, "POST /v1/batches {'tasks': [%s%s]}", repeat(format("%s,", child), 199), child);
    expect(200, "PATCH /v1/pools/first {'paused': false}");
    await_metrics("held", "{'queued': 200}");
    return batch;
}

TEST(a_large_result_reaches_many_waiting_dependents_in_bounded_memory) {
    fan_out(false);
    assert_peak_memory_under(100 * MIB);
}

TEST(a_large_result_reaches_many_late_dependents_in_bounded_memory) {
    fan_out(true);
    assert_peak_memory_under(100 * MIB);
}

TEST(large_reads_that_share_a_turn_take_no_more_memory_than_their_replies) {
    struct reply *batch = fan_out(false);
    struct connection *clients[200];
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        clients[i] = raw_connect();
        raw_send(clients[i], "GET /v1/tasks/%s/input HTTP/1.1\r\nHost: localhost\r\n",
                 text_at(batch, format("tasks.%zu.id", i)));
    }
    expect(200, "GET /healthz");
    daemon_signal(SIGSTOP);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        raw_send(clients[i], "\r\n");
    daemon_signal(SIGCONT);
    WAIT_UNTIL(count_answered(clients, COUNT_OF(clients)) == COUNT_OF(clients));
    assert_peak_memory_under(280 * MIB);
}

TEST(replies_that_nobody_reads_take_bounded_memory) {
    serve(NULL, .binary = RELEASE);
    with_body(largest_body("\"", "x", "\""));
    const char *id = text_at(expect(200, "POST /v1/handlers/noop/tasks?wait=30s"), "id");
    struct connection *clients[60];
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        clients[i] = raw_connect();
        raw_send(clients[i], "GET /v1/tasks/%s/input HTTP/1.1\r\nHost: localhost\r\n\r\n", id);
    }
    WAIT_UNTIL(count_answered(clients, COUNT_OF(clients)) == COUNT_OF(clients));
    run_task("{'handler': 'noop'}");
    assert_peak_memory_under(400 * MIB);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        raw_close(clients[i]);
    WAIT_UNTIL(request("GET /v1/tasks/%s/input", id)->status == 200);
}

TEST(metrics_that_nobody_reads_count_toward_the_limit_on_replies) {
    /* Long names make the reply larger than a socket's buffer. */
    struct buffer config = {0};
    buffer_append_text(&config, "pools:\n");
    for (int i = 1; i < 1000; i++)
        buffer_printf(&config, "  p%063d: {}\n", i);
    serve(keep(buffer_take(&config)), .binary = RELEASE);
    struct connection *clients[64];
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        clients[i] = raw_connect();
        raw_send(clients[i], "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n");
    }
    WAIT_UNTIL(count_answered(clients, COUNT_OF(clients)) == COUNT_OF(clients));
    assert_json(expect(503, "GET /metrics"), "{'code': 'overloaded'}");
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        raw_close(clients[i]);
    WAIT_UNTIL(request("GET /metrics")->status == 200);
}

TEST(json_may_be_200_deep) {
    serve(NULL);
    expect(202, "POST /v1/handlers/noop/tasks %s%s", repeat("[", 200), repeat("]", 200));
    assert_problem(expect(400, "POST /v1/handlers/noop/tasks %s%s", repeat("[", 201), repeat("]", 201)), NULL,
                   "200");
    assert_problem(expect(400, "PATCH /v1/pools/default %s", repeat("{\"a\":", 1000000)), NULL, "200");
}

static struct reply *post_batch(int status, size_t count) {
    return expect(status, "POST /v1/batches {'tasks': [%s{'handler': 'noop'}]}",
                  repeat("{\"handler\": \"noop\"},", count - 1));
}

TEST(a_batch_may_hold_10000_tasks) {
    serve(NULL);
    assert_problem(post_batch(400, 10001), "tasks", "10000");
    assert_int_equal(length_at(post_batch(202, 10000), "tasks"), 10000);
    await_metrics("default", "{'submitted': 10000, 'succeeded': 10000}");
}

TEST(a_task_may_follow_1000_others) {
    serve(NULL);
    const char *parent = format("\"%s\",", text_at(run_task("{'handler': 'noop'}"), "id"));
    const char *last = format("%.*s", (int)strlen(parent) - 1, parent);
    assert_json(run_task("{'handler': 'noop', 'after': [%s%s]}", repeat(parent, 999), last),
                "{'state': 'succeeded'}");
    const size_t counts[] = {1000, 100000};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        assert_problem(expect(400, "POST /v1/tasks {'handler': 'noop', 'after': [%s%s]}",
                              repeat(parent, counts[i]), last),
                       "after", i == 0 ? "1000" : "more");
}

static const char *pools_section(size_t count) {
    struct buffer text = {0};
    buffer_append_text(&text, "pools:\n");
    for (size_t i = 0; i < count; i++)
        buffer_printf(&text, "  p%zu: {}\n", i);
    return keep(buffer_take(&text));
}

TEST(there_may_be_1000_pools) {
    serve(pools_section(998));
    expect(201, "PUT /v1/pools/last {}");
    assert_problem(expect(400, "PUT /v1/pools/more {}"), NULL, "1000");
    expect(200, "PUT /v1/pools/last {'core_size': 1}");
    run_task("{'handler': 'noop', 'pool': 'last'}");
    expect(204, "DELETE /v1/pools/last");
    expect(201, "PUT /v1/pools/more {}");
    struct outcome outcome = run_to_exit(pools_section(5000), .arguments = {"--check"});
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.output, "1000");
}

TEST(a_pool_may_have_4096_threads) {
    serve(NULL, .binary = RELEASE);
    assert_problem(expect(400, "PUT /v1/pools/p {'max_size': 4097}"), "max_size", "4096");
    assert_problem(expect(400, "PUT /v1/pools/p {'core_size': 1e30}"), "core_size", "");
    expect(201, "PUT /v1/pools/p {'core_size': 4096, 'prestart': true}");
    await_metrics("p", "{'size': 4096}");
    run_task("{'handler': 'noop', 'pool': 'p'}");
    assert_peak_memory_under(256 * MIB);
}

TEST(a_wait_may_last_an_hour) {
    serve(NULL);
    expect(200, "POST /v1/tasks?wait=1h {'handler': 'noop'}");
    assert_problem(expect(400, "POST /v1/tasks?wait=1h1ms {'handler': 'noop'}"), "wait", "1h");
    assert_problem(expect(400, "POST /v1/tasks?wait=%sd {'handler': 'noop'}", repeat("9", 40)), "wait", "");
    with_header("Prefer: wait=%s", repeat("9", 40));
    expect(200, "POST /v1/tasks {'handler': 'noop'}");
}

TEST(names_may_have_64_characters_and_keys_256_bytes) {
    const char *name = repeat("Az9_.-xy", 8);
    serve(format("handlers: {%s: {command: ['true']}}", name));
    expect(201, "PUT /v1/pools/%s {}", name);
    const char *key = repeat("é", 128);
    assert_json(run_task("{'handler': '%s', 'pool': '%s', 'key': '%s', 'idempotency_key': '%s'}", name, name,
                         key, key),
                "{'state': 'succeeded', 'handler': '%s', 'pool': '%s', 'key': '%s'}", name, name, key);
    const char *excesses[] = {"x", repeat("x", 5000)};
    for (size_t i = 0; i < COUNT_OF(excesses); i++) {
        const char *excess = excesses[i];
        assert_problem(expect(400, "PUT /v1/pools/%s%s {}", name, excess), "name", "64");
        expect(404, "GET /v1/pools/%s%s", name, excess);
        expect(404, "DELETE /v1/pools/%s%s", name, excess);
        expect(404, "POST /v1/handlers/%s%s/tasks", name, excess);
        assert_problem(expect(400, "POST /v1/tasks {'handler': '%s%s'}", name, excess), "handler", "64");
        assert_problem(expect(400, "POST /v1/tasks {'handler': 'noop', 'key': '%s%s'}", key, excess), "key",
                       "256");
        with_header("Idempotency-Key: %s%s", key, excess);
        assert_problem(expect(400, "POST /v1/tasks {'handler': 'noop'}"), "idempotency_key", "256");
    }
    assert_problem(expect(400, "PUT /v1/pools/a%%20b {}"), "name", "");
}

static struct connection **connect_many(size_t count, const char *bytes) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    if (files.rlim_max < count * 4 / 3 + 100)
        test_skip("the limit on descriptors is too low");
    struct connection **clients = keep(xcalloc(count, sizeof(struct connection *)));
    for (size_t i = 0; i < count; i++) {
        clients[i] = raw_connect();
        raw_offer(clients[i], span_of(bytes));
    }
    return clients;
}

enum { CROWD = 5000 };

static void check_others_are_served(void) {
    WAIT_UNTIL(process_descriptor_count(daemon_current()->pid) > CROWD);
    request_many(100, 10, "POST /v1/tasks?wait=30s&fail=true {'handler': 'noop'}");
    assert_peak_memory_under(160 * MIB);
}

#define HEALTH "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"

TEST(five_thousand_idle_connections_stop_nobody) {
    serve(NULL, .binary = RELEASE);
    connect_many(CROWD, HEALTH);
    check_others_are_served();
}

TEST(five_thousand_trickling_connections_stop_nobody) {
    serve(NULL, .binary = RELEASE);
    struct connection **clients = connect_many(CROWD, "POST /v1/tasks HTTP/1.1\r\nHost: localhost\r\n");
    for (size_t i = 0; i < CROWD; i++)
        raw_offer(clients[i], span_of(i % 2 ? "Content-Length: 99\r\n\r\n{" : "A"));
    check_others_are_served();
    WAIT_UNTIL(process_descriptor_count(daemon_current()->pid) < 100);
}

TEST(five_thousand_waiting_connections_stop_nobody_and_are_all_answered) {
    serve(NULL, .binary = RELEASE);
    const char *id = occupy("default");
    struct connection **clients =
        connect_many(CROWD, format("GET /v1/tasks/%s?wait=1h HTTP/1.1\r\nHost: localhost\r\n\r\n", id));
    check_others_are_served();
    cancel_task(id);
    for (size_t i = 0; i < CROWD; i++)
        assert_contains(raw_receive(clients[i], "}\n"), "\"cancelled\"");
}

TEST(there_may_be_10000_connections) {
    serve(NULL, .binary = RELEASE);
    struct connection **clients = connect_many(10050, HEALTH);
    for (size_t i = 0; i < 10050; i++)
        assert_contains(raw_receive(clients[i], "}"), i < 10000 ? "HTTP/1.1 200" : "\"overloaded\"");
    raw_close(clients[0]);
    WAIT_UNTIL(request("GET /healthz")->status == 200);
}
