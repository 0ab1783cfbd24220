#include "support/api.h"

const char *submit(const char *descriptor, ...) {
    FORMAT_ARGUMENTS(body, format_json_list, descriptor);
    return text_at(expect(202, "POST /v1/tasks %s", body), "id");
}

struct reply *run_task(const char *descriptor, ...) {
    FORMAT_ARGUMENTS(body, format_json_list, descriptor);
    return expect(200, "POST /v1/tasks?wait=30s %s", body);
}

const char *occupy(const char *pool) {
    const char *id = submit("{" ENDLESS ", 'pool': '%s'}", pool);
    await_state(id, "running");
    return id;
}

struct reply *get_task(const char *id) {
    return expect(200, "GET /v1/tasks/%s", id);
}

struct reply *await_state(const char *id, const char *state) {
    return await_json(format("/v1/tasks/%s", id), "{'state': '%s'}", state);
}

struct reply *cancel_task(const char *id) {
    return expect(200, "POST /v1/tasks/%s/cancel?wait=30s", id);
}

struct reply *await_metrics(const char *pool, const char *pattern, ...) {
    FORMAT_ARGUMENTS(wanted, format_json_list, pattern);
    return await_json(format("/v1/pools/%s/metrics", pool), "%s", wanted);
}

const char *list_ids(const char *query, ...) {
    FORMAT_ARGUMENTS(filters, format_list, query);
    const char *ids = "";
    for (const char *cursor = "";;) {
        struct reply *page = expect(200, "GET /v1/tasks?%s%s", filters, cursor + (*cursor && !*filters));
        for (size_t i = 0, count = length_at(page, "tasks"); i < count; i++)
            ids = format("%s%s ", ids, text_at(page, format("tasks.%zu.id", i)));
        if (json_matches(page, "{'next_cursor': null}"))
            return ids;
        cursor = format("&cursor=%s", text_at(page, "next_cursor"));
    }
}

void move_clock(int64_t seconds) {
    assert_int_equal(shell("ln -sfn -- %ld clock-offset", seconds).status, 0);
    /* The kernel would wake the engine for a real jump; here a request must. */
    if (daemon_current()->pid)
        expect(200, "GET /v1/tasks?limit=1");
}

void reload_with(const char *config) {
    static const char MARK[] = "the configuration is reloaded";
    size_t before = count_of(daemon_log(), MARK);
    daemon_reload(config);
    WAIT_UNTIL(count_of(daemon_log(), MARK) > before);
}
