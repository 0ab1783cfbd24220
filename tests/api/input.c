/* Input arrives as sent, and bad requests are refused clearly without disturbing anything. */
#include "support/api.h"
#include "support/mirror.h"

static const char CAT[] = "handlers: {cat: {command: [cat]}}";

static const char *const FRAGILE[] = {"9007199254740993",
                                      "1.10",
                                      "1e400",
                                      "0",
                                      "-0",
                                      "false",
                                      "null",
                                      "\"\"",
                                      "[]",
                                      "{}",
                                      "\"\\u0000\"",
                                      "\"\\ud800\\/\\u00E9\xc3\xa9\"",
                                      "{\"b\":1,\"a\":2,\"b\":0.30000000000000004}"};

static void assert_kept_exactly(const char *id, const char *text) {
    struct reply *task = get_task(id);
    assert_string_equal(json_at(task, "input"), text);
    assert_string_equal(json_at(task, "result"), text);
    assert_string_equal(expect(200, "GET /v1/tasks/%s/input", id)->body, text);
}

static const char *check_fragile_value(const char *text) {
    assert_string_equal(text_at(run_task("{'handler': 'cat', 'input': %s}", text), "result.stdout"), text);
    struct reply *task = run_task("{'handler': 'echo', 'input': %s}", text);
    assert_string_equal(json_at(task, "result"), text);
    assert_kept_exactly(text_at(task, "id"), text);
    return text_at(task, "id");
}

TEST(values_keep_their_text_in_each_runner_and_after_a_restart) {
    serve(CAT);
    const char *ids[COUNT_OF(FRAGILE)];
    for (size_t i = 0; i < COUNT_OF(FRAGILE); i++)
        ids[i] = check_fragile_value(FRAGILE[i]);
    daemon_restart();
    for (size_t i = 0; i < COUNT_OF(FRAGILE); i++)
        assert_kept_exactly(ids[i], FRAGILE[i]);
}

/* Each handler fails until the second file, so what it gets has been read back from the store. */
TEST(values_keep_their_text_for_commands_workers_and_urls_after_a_retry_and_a_crash) {
    write_file(
        "mirror.sh", "%s",
        "echo '{\"ready\": true}' >&3\n"
        "while read -r task; do printf '%s, \"result\": %s}\\n' \"${task%%,*}\" \"$task\" >&3; done\n");
    struct daemon *daemon = serve("handlers: {cat: &fail {command: ['false']}, warm: *fail, hook: *fail}");
    const char *handlers[] = {"cat", "warm", "hook"};
    const char *ids[COUNT_OF(FRAGILE)][COUNT_OF(handlers)];
    for (size_t i = 0; i < COUNT_OF(FRAGILE); i++)
        for (size_t j = 0; j < COUNT_OF(handlers); j++)
            ids[i][j] = text_at(run_task("{'handler': '%s', 'input': %s}", handlers[j], FRAGILE[i]), "id");
    daemon_kill();
    daemon->launch.config = format("handlers: {cat: {command: [cat]}, warm: {worker: [sh, mirror.sh]},"
                                   " hook: {url: 'http://127.0.0.1:%d/200'}}",
                                   mirror_start(false));
    daemon_start();
    assert_json(expect(200, "POST /v1/tasks/retry {'state': 'failed'}"), "{'count': %zu}",
                COUNT_OF(FRAGILE) * COUNT_OF(handlers));
    for (size_t i = 0; i < COUNT_OF(FRAGILE); i++) {
        assert_string_equal(text_at(await_state(ids[i][0], "succeeded"), "result.stdout"), FRAGILE[i]);
        assert_string_equal(json_at(await_state(ids[i][1], "succeeded"), "result.input"), FRAGILE[i]);
        assert_string_equal(strrchr(text_at(await_state(ids[i][2], "succeeded"), "result.body"), ';') + 1,
                            FRAGILE[i]);
    }
}

TEST(values_keep_their_text_in_the_memory_store) {
    serve(CAT, .store = "memory");
    for (size_t i = 0; i < COUNT_OF(FRAGILE); i++)
        check_fragile_value(FRAGILE[i]);
}

TEST(input_of_any_size_survives_in_the_queue) {
    serve("pools: {default: {core_size: 1}}");
    const char *blocker = occupy("default");
    const size_t sizes[] = {1021, 1022, 1023, 70000, 3 << 20};
    const char *ids[COUNT_OF(sizes)];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        ids[i] = submit("{'handler': 'echo', 'input': '%s'}", repeat("x", sizes[i]));
    daemon_kill();
    daemon_start();
    cancel_task(blocker);
    await_metrics("default", "{'succeeded': 5}");
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_kept_exactly(ids[i], format("\"%s\"", repeat("x", sizes[i])));
}

TEST(json_is_read_whatever_its_media_type_or_framing) {
    serve(NULL);
    const char *headers[] = {"Content-Type: application/json; charset=utf-8", "Content-Type: text/plain",
                             "Content-Type:", "Transfer-Encoding: chunked"};
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        with_header("%s", headers[i]);
        assert_json(run_task("\xef\xbb\xbf{\r\n 'input' : [ 1 ],\n 'handler': 'echo'}\n"), "{'result': [1]}");
    }
}

TEST(a_bad_descriptor_is_named_with_its_fix_and_stores_nothing) {
    serve(NULL);
    const char *cases[][3] = {
        {"", NULL, ""},
        {"{\"handler\": \"noop\",}", NULL, "comma"},
        {"{\"handler\": \"noop\"} x", NULL, "JSON"},
        {"{\"handler\": \"echo\", \"input\": 01}", NULL, "JSON"},
        {"{\"handler\": \"echo\", \"input\": \"\xff\"}", NULL, "UTF-8"},
        {"7", NULL, "handler"},
        {"[]", NULL, "/v1/batches"},
        {"{}", "handler", ""},
        {"{\"handler\": 7}", "handler", ""},
        {"{\"handler\": \"ecoh\"}", "handler", "echo"},
        {"{\"handler\": \"noop\\u0000x\"}", "handler", ""},
        {"{\"handler\": \"noop\", \"handler\": \"echo\"}", "handler", ""},
        {"{\"handler\": \"noop\", \"inptu\": 1}", "inptu", "input"},
        {"{\"handler\": \"noop\", \"command\": [\"true\"]}", "command", ""},
        {"{\"handler\": \"noop\", \"pool\": \"defualt\"}", "pool", "default"},
        {"{\"handler\": \"noop\", \"priority\": 1.5}", "priority", ""},
        {"{\"handler\": \"noop\", \"priority\": 1e30}", "priority", ""},
        {"{\"handler\": \"noop\", \"timeout\": 60}", "timeout", "60s"},
        {"{\"handler\": \"sleep\"}", NULL, "ms"},
        {"{\"handler\": \"sleep\", \"input\": {\"ms\": -1}}", NULL, "ms"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_problem(expect(400, "POST /v1/tasks %s", cases[i][0]), cases[i][1], cases[i][2]);
    assert_string_equal(list_ids("limit=10"), "");
    assert_json(run_task("{'handler': 'noop'}"), "{'state': 'succeeded'}");
}

TEST(a_bad_query_parameter_is_named) {
    serve(NULL);
    const char *cases[][3] = {
        {"POST /v1/tasks?wiat=1s {\"handler\": \"noop\"}", "wiat", "wait"},
        {"POST /v1/tasks?wait=10 {\"handler\": \"noop\"}", "wait", "10s"},
        {"POST /v1/tasks?wait=61m {\"handler\": \"noop\"}", "wait", "1h"},
        {"POST /v1/tasks?fail=maybe {\"handler\": \"noop\"}", "fail", "true"},
        {"GET /v1/tasks?state=faild", "state", "failed"},
        {"GET /v1/tasks?limit=0", "limit", ""},
        {"GET /v1/tasks?cursor=nonsense", "cursor", ""},
        {"GET /v1/tasks?finished_after=yesterday", "finished_after", ""},
        {"GET /v1/pools?verbose=true", "verbose", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_problem(expect(400, "%s", cases[i][0]), cases[i][1], cases[i][2]);
    assert_string_equal(list_ids("limit=10"), "");
}

TEST(an_unknown_path_or_method_is_a_problem_too) {
    serve(NULL);
    assert_problem(expect(404, "GET /v1/taks"), NULL, "");
    assert_problem(expect(404, "GET /v1/%%ff%%00/../pools"), NULL, "");
    struct reply *wrong_method = expect(405, "DELETE /v1/tasks");
    assert_problem(wrong_method, NULL, "");
    assert_contains(reply_header(wrong_method, "Allow"), "POST");
}

TEST(nesting_is_limited) {
    serve(NULL);
    run_task("{'handler': 'noop', 'input': %s%s}", repeat("[", 199), repeat("]", 199));
    assert_problem(expect(400, "POST /v1/tasks {'handler': 'noop', 'input': %s", repeat("[", 100000)), NULL,
                   "200");
}

/* Taking these apart would cost seconds on the loop at the size that a body may have. */
TEST(a_setting_far_deeper_or_longer_than_any_real_one_is_not_taken_apart) {
    serve(NULL);
    assert_contains(expect(400, "POST /v1/tasks {'handler': 'noop', 'retry': [[[[0]]]]}")->body,
                    "nested deeper");
    assert_json(expect(400, "POST /v1/tasks {'handler': 'noop', 'delay': '%s'}", repeat("1s", 51)),
                "{'field': 'delay'}");
}

TEST(an_oversize_body_is_refused) {
    serve("max_body: 1KiB");
    const char *fits = format("%-1024s", "{\"handler\": \"noop\"}");
    submit("%s", fits);
    assert_problem(expect(413, "POST /v1/tasks %s ", fits), NULL, "max_body");
    with_header("Transfer-Encoding: chunked");
    assert_problem(expect(413, "POST /v1/tasks %s ", fits), NULL, "max_body");
}

TEST(a_body_announced_as_oversize_is_refused_before_it_is_sent) {
    serve(NULL);
    struct connection *client = raw_connect();
    raw_send(client, "POST /v1/tasks HTTP/1.1\r\nHost: localhost\r\nContent-Length: 16777217\r\n\r\n");
    assert_contains(raw_receive(client, "\r\n"), "HTTP/1.1 413");
}

TEST(junk_and_half_a_request_disturb_nothing) {
    serve(NULL);
    struct connection *half = raw_connect();
    raw_send(
        half,
        "POST /v1/tasks HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{\"handler\": \"noop\"}");
    struct connection *junk = raw_connect();
    raw_send(junk, "\x16\x03\x01 nonsense\r\n\r\n");
    assert_lacks(raw_receive(junk, NULL), "HTTP/1.1 2");
    raw_close(half);
    run_task("{'handler': 'noop'}");
    await_metrics("default", "{'submitted': 1}");
}
