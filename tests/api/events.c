/* GET /v1/events. A test that expects silence ends with an event that must come, and looks at what came
 * before it. */
#include "support/api.h"

enum { LARGEST_BATCH = 10000 };

#define TOKENS                                                                                               \
    "tokens:\n"                                                                                              \
    "  - {name: ops, role: admin, secret: secret-of-the-admin}\n"                                            \
    "  - {name: watch, role: monitor, secret: secret-of-the-monitor}\n"                                      \
    "  - {name: shop, role: submit, secret: secret-of-the-shop}\n"

static struct reply *subscribe(const char *query) {
    struct reply *stream = request_begin("GET /v1/events%s", query);
    reply_await_text(stream, "\n\n");
    return stream;
}

/* The whole events so far whose line holds `part`, as a JSON array. Lines end as they do for a browser. */
static struct reply *events_with(struct reply *stream, const char *part) {
    reply_is_complete(stream);
    const char *list = "";
    for (const char *line = stream->body, *end; (end = strpbrk(line, "\r\n")); line = end + 1) {
        const char *text = format("%.*s", (int)(end - line), line);
        if (strncmp(text, "data: ", 6) == 0 && strstr(text, part))
            list = format("%s,%s", list, text + 6);
        else if (text[0] && text[0] != ':' && strncmp(text, "data: ", 6) != 0)
            test_fail("a line is neither an event nor a comment: %s", text);
    }
    return json_document(format("[%s]", list + (list[0] == ',')));
}

static struct reply *await_events(struct reply *stream, const char *part, size_t count) {
    WAIT_UNTIL(length_at(events_with(stream, part), "") >= count);
    return events_with(stream, part);
}

static void await_states(struct reply *stream, const char *id, const char *expected) {
    struct reply *events = await_events(stream, format("\"id\":\"%s\"", id), count_of(expected, " ") + 1);
    const char *states = "";
    for (size_t i = 0; i < length_at(events, ""); i++)
        states = format("%s %s", states, text_at(events, format("%zu.state", i)));
    assert_string_equal(states + 1, expected);
}

/* Queues the largest batch in a paused pool: one turn, and an event for each task. */
static void queue_largest_batch(void) {
    expect(202, "POST /v1/batches {'tasks': [%s{'handler': 'noop'}]}",
           repeat("{\"handler\":\"noop\"},", LARGEST_BATCH - 1));
}

TEST(the_stream_is_marked_so_that_nothing_buffers_it) {
    serve(NULL);
    struct reply *stream = subscribe("");
    assert_int_equal(stream->status, 200);
    assert_string_equal(reply_header(stream, "Content-Type"), "text/event-stream");
    assert_string_equal(reply_header(stream, "Cache-Control"), "no-cache");
    assert_string_equal(reply_header(stream, "X-Accel-Buffering"), "no");
}

TEST(each_state_of_a_task_is_told_once_and_in_order) {
    serve("pools: {default: {paused: true}}");
    struct reply *stream = subscribe("");
    const char *id = submit("{" ENDLESS "}");
    expect(200, "PATCH /v1/pools/default {'paused': false}");
    await_state(id, "running");
    cancel_task(id);
    await_states(stream, id, "queued running cancelled");

    struct reply *events = events_with(stream, id);
    assert_json(events, "[{'type': 'task', 'id': '%s', 'handler': 'sleep', 'pool': 'default'}, {}, {}]", id);
    assert_int_equal(time_at(events, "0.time"), time_at(get_task(id), "created_at"));
}

TEST(a_task_too_quick_to_be_seen_running_is_still_told_as_running) {
    serve("pools: {default: {paused: true}}");
    struct reply *stream = subscribe("");
    const char *id = submit("{'handler': 'noop'}");
    expect(200, "PATCH /v1/pools/default {'paused': false}");
    await_states(stream, id, "queued running succeeded");
}

TEST(retries_are_told_with_the_error) {
    serve("pools: {default: {paused: true}}\n"
          "handlers: {failing: {command: ['false'], retry: {max_attempts: 2, backoff: 10ms}}}");
    struct reply *stream = subscribe("");
    const char *id = submit("{'handler': 'failing'}");
    expect(200, "PATCH /v1/pools/default {'paused': false}");
    await_states(stream, id, "queued running scheduled queued running failed");
    assert_json(events_with(stream, "\"failed\""), "[{'error': {'code': 'exit_status'}}]");
}

TEST(held_back_and_discarded_tasks_are_told) {
    serve("pools: {full: {paused: true, queue_capacity: 0, policy: discard}}");
    struct reply *stream = subscribe("");
    const char *delayed = submit("{'handler': 'noop', 'delay': '1h'}");
    const char *dependent = submit("{'handler': 'noop', 'after': ['%s']}", delayed);
    cancel_task(delayed);
    await_states(stream, delayed, "scheduled cancelled");
    await_states(stream, dependent, "waiting cancelled");
    await_states(stream, text_at(expect(200, "POST /v1/tasks {'handler': 'noop', 'pool': 'full'}"), "id"),
                 "discarded");
}

TEST(a_refused_batch_is_never_told) {
    serve("pools: {default: {paused: true, queue_capacity: 1}}");
    struct reply *stream = subscribe("");
    expect(429, "POST /v1/batches {'tasks': [{'handler': 'echo'}, {'handler': 'echo'}]}");
    submit("{'handler': 'noop'}");
    assert_json(await_events(stream, "", 1), "[{'handler': 'noop'}]");
}

TEST(progress_keeps_its_text_and_stays_on_one_line) {
    write_file("progress", "{\"progress\": {\"big\":\r9007199254740993, \"text\": \"a\\nb\"}}\n");
    serve("handlers: {reporting: {command: [sh, -c, 'cat progress >&3; sleep 60']}}");
    struct reply *stream = subscribe("");
    const char *id = submit("{'handler': 'reporting'}");
    struct reply *events = await_events(stream, "\"progress\"", 1);
    assert_json(
        events,
        "[{'type': 'progress', 'state': 'running', 'progress': {'big': 9007199254740993, 'text': 'a\\nb'}}]");
    assert_string_equal(text_at(events, "0.id"), id);
}

TEST(a_pool_is_told_from_its_creation_to_its_removal) {
    serve(NULL);
    struct reply *stream = subscribe("");
    expect(201, "PUT /v1/pools/extra");
    expect(200, "PATCH /v1/pools/extra {'policy': 'block'}");
    expect(200, "PATCH /v1/pools/extra {'policy': 'block'}");
    expect(400, "PATCH /v1/pools/extra {'core_size': 9}");
    expect(200, "POST /v1/pools/extra/shutdown?wait=20s");
    expect(204, "DELETE /v1/pools/extra");
    assert_json(await_events(stream, "", 5),
                "[{'type': 'pool', 'pool': 'extra', 'state': 'not_started'},"
                " {'changes': {'policy': {'old': 'abort', 'new': 'block'}}},"
                " {'state': 'shutdown'}, {'state': 'terminated'}, {'state': 'deleted'}]");
}

TEST(a_change_from_the_file_is_told) {
    serve("pools: {default: {burst: 1}}");
    struct reply *stream = subscribe("");
    daemon_reload("pools: {default: {burst: 2}}");
    assert_json(await_events(stream, "", 1),
                "[{'pool': 'default', 'changes': {'burst': {'old': 1, 'new': 2}}}]");
}

TEST(a_pool_filter_passes_that_pool_and_its_tasks) {
    serve("pools: {other: {paused: true}}");
    struct reply *stream = subscribe("?pool=other");
    run_task("{'handler': 'noop'}");
    expect(200, "PATCH /v1/pools/default {'burst': 2}");
    submit("{'handler': 'noop', 'pool': 'other'}");
    expect(200, "PATCH /v1/pools/other {'burst': 2}");
    assert_json(await_events(stream, "", 2),
                "[{'type': 'task', 'pool': 'other'}, {'type': 'pool', 'pool': 'other'}]");
}

TEST(a_task_filter_passes_that_task_alone) {
    serve(NULL);
    const char *id = submit("{'handler': 'echo', 'delay': '1h'}");
    struct reply *stream = subscribe(format("?task=%s", id));
    run_task("{'handler': 'noop'}");
    expect(200, "PATCH /v1/pools/default {'burst': 2}");
    cancel_task(id);
    assert_json(await_events(stream, "", 1), "[{'handler': 'echo', 'state': 'cancelled'}]");
}

TEST(a_bad_filter_is_refused) {
    serve(NULL);
    assert_problem(expect(400, "GET /v1/events?task=17"), "task", "not a task's id");
    assert_problem(expect(400, "GET /v1/events?pool=a%%20b"), "pool", "");
    assert_problem(expect(400, "GET /v1/events?pol=default"), NULL, "pool");
}

TEST(each_role_hears_only_what_it_may_read) {
    serve(TOKENS "pools: {default: {paused: true}}");
    expect(401, "GET /v1/events");
    use_token("secret-of-the-monitor");
    struct reply *monitor = subscribe("");
    use_token("secret-of-the-shop");
    struct reply *shop = subscribe("");
    use_token("secret-of-the-admin");
    struct reply *admin = subscribe("");
    submit("{'handler': 'noop'}");
    expect(200, "PATCH /v1/pools/default {'burst': 2}");
    use_token("secret-of-the-shop");
    submit("{'handler': 'echo'}");
    assert_json(await_events(admin, "", 3), "[{'handler': 'noop'}, {'type': 'pool'}, {'handler': 'echo'}]");
    assert_json(await_events(monitor, "", 1), "[{'type': 'pool'}]");
    assert_json(await_events(shop, "", 1), "[{'handler': 'echo'}]");
}

TEST(a_stream_ends_when_its_token_is_withdrawn) {
    serve(TOKENS);
    use_token("secret-of-the-shop");
    struct reply *shop = subscribe("");
    use_token("secret-of-the-admin");
    struct reply *admin = subscribe("");
    daemon_reload("tokens: [{name: ops, role: admin, secret: secret-of-the-admin}]");
    WAIT_UNTIL(reply_is_complete(shop));
    reply_await_text(admin, submit("{'handler': 'noop'}"));
}

TEST(a_silent_stream_gets_heartbeats) {
    serve(NULL);
    reply_await_text(subscribe(""), "\n: heartbeat\n\n");
}

TEST(listeners_that_leave_do_not_disturb_the_others) {
    serve(NULL);
    reply_hang_up(subscribe(""));
    struct reply *stream = subscribe("");
    expect(200, "HEAD /v1/events");
    reply_hang_up(subscribe(""));
    for (int i = 0; i < 3; i++)
        reply_await_text(stream, submit("{'handler': 'noop'}"));
}

/* One batch's events are within the backlog that a listener may have, so the next is still added. */
TEST(a_reader_that_pauses_through_a_burst_misses_nothing) {
    enum { BATCHES = 2 };
    serve("pools: {default: {paused: true, queue_capacity: unbounded}}");
    struct connection *reader = raw_connect();
    raw_send(reader, "GET /v1/events HTTP/1.0\r\n\r\n");
    raw_receive(reader, ": live\n\n");
    for (int i = 0; i < BATCHES; i++)
        queue_largest_batch();
    const char *last = submit("{'handler': 'echo'}");
    assert_int_equal(count_of(raw_receive(reader, last), "\"noop\""), BATCHES * LARGEST_BATCH);
}

TEST(a_reader_that_stops_is_dropped_and_holds_up_no_one) {
    serve("pools: {default: {paused: true, queue_capacity: unbounded}, quiet: {paused: true}}");
    struct reply *filtered = subscribe("?pool=quiet");
    struct connection *stalled = raw_connect();
    raw_send(stalled, "GET /v1/events HTTP/1.0\r\n\r\n");
    raw_receive(stalled, ": live\n\n");
    /* How much a socket takes depends on the system, but it is far less than this. */
    for (int batches = 0; !strstr(daemon_log(), "reads too slowly"); batches++) {
        assert_true(batches < 40);
        queue_largest_batch();
    }
    reply_await_text(filtered, submit("{'handler': 'noop', 'pool': 'quiet'}"));
    assert_contains(raw_receive(stalled, NULL), "\"queued\"");
}
