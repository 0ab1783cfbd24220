/* Pools over JSON: creating, changing and removing them, and what is kept across a restart. */
#include "support/api.h"

TEST(the_default_pool_has_the_documented_settings) {
    serve(NULL);
    assert_json(
        expect(200, "GET /v1/pools"),
        "{'pools': [{'name': 'default', 'state': 'not_started', 'type': 'thread_pool', 'core_size': 4,"
        " 'max_size': 4, 'keep_alive': '60s', 'core_timeout': false, 'queue_capacity': 10000,"
        " 'policy': 'abort', 'overridden': [], 'metrics': {'size': 0, 'submitted': 0}}]}");
    run_task("{'handler': 'noop'}");
    await_json("/v1/pools/default", "{'state': 'running', 'metrics': {'size': 1}}");
}

TEST(put_creates_and_then_replaces) {
    serve(NULL);
    assert_json(expect(201, "PUT /v1/pools/p {'core_size': 2, 'policy': 'discard'}"),
                "{'name': 'p', 'core_size': 2, 'max_size': 2, 'policy': 'discard'}");
    assert_json(expect(200, "PUT /v1/pools/p {'max_size': 7}"),
                "{'core_size': 7, 'max_size': 7, 'policy': 'abort'}");
    assert_json(run_task("{'handler': 'noop', 'pool': 'p'}"), "{'thread': 'p-1'}");
    assert_int_equal(length_at(expect(200, "GET /v1/pools"), "pools"), 2);
}

TEST(sizes_change_together_or_not_at_all) {
    serve("pools: {p: {core_size: 2, max_size: 4}}");
    expect(200, "PATCH /v1/pools/p {'core_size': 10, 'max_size': 20}");
    expect(200, "PATCH /v1/pools/p {'core_size': 1, 'max_size': 1}");
    assert_problem(expect(400, "PATCH /v1/pools/p {'policy': 'discard', 'core_size': 5, 'max_size': 3}"),
                   NULL, "max_size");
    assert_json(expect(200, "GET /v1/pools/p"), "{'core_size': 1, 'max_size': 1, 'policy': 'abort'}");
    assert_int_equal(length_at(expect(200, "GET /v1/pools/p/changes"), "changes"), 2);
}

TEST(the_api_forgives_spellings) {
    serve(NULL);
    assert_json(expect(201, "PUT /v1/pools/p {'coreSize': '2', 'MAX-SIZE': 3, 'Policy': 'CALLER-RUNS',"
                            " 'queueCapacity': 'Unbounded', 'keep_alive': '90m'}"),
                "{'core_size': 2, 'max_size': 3, 'policy': 'caller_runs', 'queue_capacity': 'unbounded',"
                " 'keep_alive': '1h30m'}");
}

TEST(a_bad_setting_is_named_with_its_fix) {
    serve(NULL);
    const char *cases[][3] = {
        {"{\"core_sise\": 2}", "core_sise", "core_size"},
        {"{\"core_size\": -1}", "core_size", ""},
        {"{\"core_size\": 1.5}", "core_size", ""},
        {"{\"core_size\": [1]}", "core_size", ""},
        {"{\"max_size\": 4097}", "max_size", "4096"},
        {"{\"max_size\": 0}", "max_size", ""},
        {"{\"core_size\": 0}", NULL, "max_size"},
        {"{\"keep_alive\": 60}", "keep_alive", "60s"},
        {"{\"policy\": \"abrot\"}", "policy", "abort"},
        {"{\"core_timeout\": \"flase\"}", "core_timeout", "false"},
        {"{\"queue_capacity\": \"lots\"}", "queue_capacity", "unbounded"},
        {"{\"core_size\": 1, \"coreSize\": 2}", NULL, ""},
        {"{\"policy\": \"discard_oldest\", \"queue_capacity\": 0}", NULL, "queue"},
        {"[]", NULL, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_problem(expect(400, "PUT /v1/pools/p %s", cases[i][0]), cases[i][1], cases[i][2]);
    expect(404, "GET /v1/pools/p");
}

TEST(a_name_has_at_most_64_plain_characters) {
    serve(NULL);
    expect(201, "PUT /v1/pools/A.z-0_%s {}", repeat("n", 58));
    const char *names[] = {repeat("n", 65), "a%20b", "a%2Fb", "a%00b", "%C3%A9", "a%22%0Ab"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_problem(expect(400, "PUT /v1/pools/%s {}", names[i]), NULL, "");
    assert_int_equal(length_at(expect(200, "GET /v1/pools"), "pools"), 2);
}

TEST(the_type_is_fixed_at_creation) {
    serve(NULL);
    assert_problem(expect(400, "PATCH /v1/pools/default {'type': 'cached'}"), "type", "");
}

TEST(an_unknown_pool_is_not_found_on_any_route) {
    serve(NULL);
    const char *requests[] = {"GET /v1/pools/p",         "PATCH /v1/pools/p {}",
                              "DELETE /v1/pools/p",      "GET /v1/pools/p/metrics",
                              "GET /v1/pools/p/changes", "POST /v1/pools/p/shutdown {}",
                              "POST /v1/pools/p/start"};
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        assert_problem(expect(404, "%s", requests[i]), NULL, "");
}

TEST(delete_needs_a_pool_that_is_idle_and_not_in_the_file) {
    serve("pools: {filed: {}}");
    assert_problem(expect(409, "DELETE /v1/pools/filed"), NULL, "file");
    expect(409, "DELETE /v1/pools/default");
    expect(201, "PUT /v1/pools/p {}");
    const char *id = occupy("p");
    assert_problem(expect(409, "DELETE /v1/pools/p"), NULL, "");
    cancel_task(id);
    expect(204, "DELETE /v1/pools/p");
    expect(400, "POST /v1/tasks {'handler': 'noop', 'pool': 'p'}");
    daemon_restart();
    expect(404, "GET /v1/pools/p");
    assert_json(get_task(id), "{'pool': 'p'}");
    expect(201, "PUT /v1/pools/p {}");
}

TEST(changes_are_listed_newest_first_and_outlive_a_crash) {
    serve("pools: {p: {core_size: 2}}");
    expect(200, "PATCH /v1/pools/p {'policy': 'discard'}");
    expect(200, "PATCH /v1/pools/p {'max_size': 5}");
    expect(201, "PUT /v1/pools/made {'core_size': 3}");
    assert_contains(daemon_log(), "discard");
    daemon_kill();
    daemon_start();
    assert_json(expect(200, "GET /v1/pools/made"), "{'core_size': 3}");
    assert_json(expect(200, "GET /v1/pools/p"), "{'core_size': 2, 'max_size': 5, 'policy': 'discard'}");
    assert_json(expect(200, "GET /v1/pools/p/changes"),
                "{'changes': [{'changes': {'max_size': {'old': 2, 'new': 5}}},"
                " {'changes': {'policy': {'old': 'abort', 'new': 'discard'}}}]}");
}

TEST(null_returns_a_setting_to_the_file) {
    serve("pools: {p: {queue_capacity: 5}}");
    assert_json(expect(200, "PATCH /v1/pools/p {'queue_capacity': 9}"), "{'overridden': ['queue_capacity']}");
    assert_json(expect(200, "PATCH /v1/pools/p {'queue_capacity': null}"),
                "{'queue_capacity': 5, 'overridden': []}");
}

TEST(a_change_stands_until_the_file_changes_that_setting) {
    struct daemon *daemon = serve("pools: {p: {queue_capacity: 5, keep_alive: 1s}}");
    expect(200, "PATCH /v1/pools/p {'queue_capacity': 9, 'keep_alive': '9s'}");
    daemon->launch.config = "pools: {p: {queue_capacity: 5, keep_alive: 2s}}";
    daemon_restart();
    assert_json(expect(200, "GET /v1/pools/p"),
                "{'queue_capacity': 9, 'keep_alive': '2s', 'overridden': ['queue_capacity']}");
}

TEST(shutdown_refuses_new_tasks_and_runs_the_queue) {
    serve("pools: {p: {core_size: 1, policy: caller_runs}}");
    const char *blocker = occupy("p");
    const char *queued = submit("{'handler': 'noop', 'pool': 'p'}");
    assert_json(expect(200, "POST /v1/pools/p/shutdown"), "{'state': 'shutdown', 'unrun': []}");
    assert_json(expect(503, "POST /v1/tasks {'handler': 'noop', 'pool': 'p'}"), "{'code': 'pool_shutdown'}");
    assert_json(request("POST /v1/pools/p/shutdown?wait=20ms"), "{'state': 'shutdown'}");
    assert_problem(expect(409, "POST /v1/pools/p/start"), NULL, "");

    struct reply *waiter = request_begin("POST /v1/pools/p/shutdown?wait=1h");
    cancel_task(blocker);
    assert_json(reply_await(200, waiter), "{'state': 'terminated'}");
    assert_json(get_task(queued), "{'state': 'succeeded'}");
    await_metrics("p", "{'size': 0}");
}

TEST(shutdown_now_cancels_everything_and_lists_what_never_ran) {
    serve("pools: {p: {core_size: 1}}");
    const char *running = occupy("p");
    const char *first = submit("{'handler': 'noop', 'pool': 'p'}");
    const char *second = submit("{'handler': 'noop', 'pool': 'p'}");
    assert_json(expect(200, "POST /v1/pools/p/shutdown?wait=30s {'now': true}"),
                "{'state': 'terminated', 'unrun': ['%s', '%s']}", first, second);
    assert_string_equal(list_ids("state=cancelled"), format("%s %s %s ", second, first, running));
}

TEST(a_terminated_pool_stays_so_until_it_is_started) {
    serve("pools: {p: {}}");
    assert_json(expect(200, "POST /v1/pools/p/shutdown?wait=30s {}"), "{'state': 'terminated'}");
    daemon_restart();
    assert_json(expect(200, "GET /v1/pools/p"), "{'state': 'terminated'}");
    expect(503, "POST /v1/tasks {'handler': 'noop', 'pool': 'p'}");
    expect(200, "POST /v1/pools/p/start");
    assert_json(run_task("{'handler': 'noop', 'pool': 'p'}"), "{'state': 'succeeded'}");
}
