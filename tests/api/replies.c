/* Draws the fullest form of each reply, so that the check of openapi.yaml sees every member. */
#include "support/api.h"

static const char CONFIG[] =
    "pools: {p: {core_size: 1, max_size: 2, rate_limit: 1000/s, key_capacity: 9, on_terminate: [noop]}}\n"
    "handlers:\n"
    "  failing: {command: ['false'], pool: [p], timeout: 1m, retry: {max_attempts: 2, backoff: 1ms}, "
    "on_finish: noop}\n"
    "  warm: {worker: [cat], key: '{{input.k}}', at_most_once: true}\n"
    "  hook: {url: 'http://127.0.0.1/never-called'}\n"
    "schedules:\n"
    "  yearly: {cron: '0 0 1 1 *', timezone: Europe/Berlin, task: {handler: noop}}\n"
    "  often: {every: 1d, task: {handler: noop}}\n";

TEST(configuration_is_listed) {
    serve(CONFIG);
    assert_int_equal(length_at(expect(200, "GET /v1/handlers"), "handlers"), 6);
    assert_int_equal(length_at(expect(200, "GET /v1/schedules"), "schedules"), 2);
    assert_json(expect(200, "GET /v1/caller"), "{'token': null, 'role': 'admin'}");
    assert_json(expect(200, "POST /v1/pools/p/recycle"), "{'name': 'p', 'rate_limit': '1000/s'}");
}

TEST(a_task_shows_the_options_it_was_given) {
    serve(CONFIG);
    const char *parent = submit("{'handler': 'noop', 'run_at': '2999-01-01T01:00:00+01:00'}");
    assert_json(get_task(parent), "{'state': 'scheduled', 'run_at': '2999-01-01T00:00:00.000Z'}");
    const char *options =
        format("\"key\": \"k\", \"idempotency_key\": \"i\", \"after\": [\"%s\"], \"on_finish\": \"echo\","
               " \"retry\": {\"max_attempts\": 3}",
               parent);
    assert_json(get_task(submit("{'handler': 'noop', %s}", options)), "{'state': 'waiting', %s}", options);
    assert_json(get_task(submit("{'handler': 'noop', 'delay': '1h'}")), "{'state': 'scheduled'}");
    assert_json(expect(200, "POST /v1/tasks/cancel {'state': 'scheduled'}"), "{'count': 2}");
}

TEST(a_failed_task_shows_its_history_and_can_be_retried) {
    serve(CONFIG);
    const char *id = text_at(run_task("{'handler': 'failing'}"), "id");
    assert_json(get_task(id),
                "{'state': 'failed', 'attempts': 2, 'history': [{'attempt': 1}, {'attempt': 2}]}");
    assert_json(expect(202, "POST /v1/tasks/%s/retry", id), "{'id': '%s', 'finished_at': null}", id);
    await_state(id, "failed");
    assert_json(expect(200, "POST /v1/tasks/retry {'handler': 'failing'}"), "{'count': 1}");
}

TEST(events_stream_until_the_daemon_stops) {
    serve(NULL);
    struct reply *events = request_begin("GET /v1/events");
    reply_await_text(events, "\n\n");
    const char *id = submit("{'handler': 'noop'}");
    reply_await_text(events, "\"succeeded\"");
    daemon_signal(SIGTERM);
    assert_contains(reply_await(200, events)->body, id);
    daemon_await_exit();
}

TEST(a_batch_lists_its_tasks) {
    serve(NULL);
    assert_json(expect(202, "POST /v1/batches {'tasks': [{" ENDLESS "}]}"),
                "{'tasks': [{'handler': 'sleep'}]}");
    assert_json(request("POST /v1/batches {'mode': 'any', 'tasks': [{" ENDLESS
                        "}, {'handler': 'echo', 'input': 1}]}"),
                "{'winner': 1, 'tasks': [{}, {'result': 1}]}");
}
