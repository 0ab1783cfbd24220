/* Replays runs recorded from the JDK's ThreadPoolExecutor. A line of the file is {name, pool, steps}; each
 * step is an operation and, in `then`, the state once everything has settled. A task that blocks until it
 * is told to finish is here an endless sleep, which finishes by being cancelled. */
#include "support/api.h"

enum { TRACE_COUNT = 62, MOST_TASKS = 128 };

struct replay {
    const char *pool;
    const char *ids[MOST_TASKS]; /* by task number */
    int steps_done;
};

static void replay_submit(struct replay *replay, const struct reply *step) {
    static const struct {
        const char *outcome;
        int status;
        const char *pattern;
    } REPLIES[] = {{"accepted", 202, "{}"},
                   {"rejected", 429, "{\"code\": \"pool_saturated\"}"},
                   {"refused", 503, "{\"code\": \"pool_shutdown\"}"},
                   {"discarded", 200, "{\"state\": \"discarded\"}"},
                   {"caller_ran", 200, "{\"state\": \"succeeded\"}"}};
    const char *outcome = text_at(step, "outcome");
    size_t row = 0;
    while (strcmp(REPLIES[row].outcome, outcome) != 0)
        assert_true(++row < COUNT_OF(REPLIES));
    const char *work = strcmp(outcome, "caller_ran") == 0 ? "\"handler\": \"echo\"" : ENDLESS;
    struct reply *reply =
        expect(REPLIES[row].status, "POST /v1/tasks {%s, 'pool': '%s'}", work, replay->pool);
    assert_json(reply, "%s", REPLIES[row].pattern);
    assert_in_range(number_at(step, "task"), 1, MOST_TASKS - 1);
    if (reply->status == 202)
        replay->ids[number_at(step, "task")] = text_at(reply, "id");
    if (has_value(step, "evicts"))
        assert_json(get_task(replay->ids[number_at(step, "evicts")]), "{'state': 'discarded'}");
}

/* The trace lists tasks oldest first, and the API newest first. */
static void await_tasks(const struct replay *replay, const struct reply *numbers, const char *state) {
    const char *tasks = "";
    for (size_t i = 0; i < length_at(numbers, ""); i++)
        tasks = format("{\"id\": \"%s\"}%s%s", replay->ids[number_at(numbers, format("%zu", i))],
                       i ? "," : "", tasks);
    await_json(format("/v1/tasks?pool=%s&state=%s", replay->pool, state), "{'tasks': [%s]}", tasks);
}

static void await_settled(const struct replay *replay, const struct reply *then) {
    const char *path = format("/v1/pools/%s", replay->pool);
    const char *metrics =
        format("{\"size\": %s, \"active\": %s, \"queued\": %s, \"completed\": %s, \"largest\": %s}",
               json_at(then, "size"), json_at(then, "active"), json_at(then, "queued"),
               json_at(then, "completed"), json_at(then, "largest"));
    await_tasks(replay, json_document(json_at(then, "running")), "running");
    await_tasks(replay, json_document(json_at(then, "queue")), "queued");
    if (json_matches(then, "{'terminated': true}"))
        await_json(path, "{'state': 'terminated', 'metrics': %s}", metrics);
    else
        assert_string_not_equal(text_at(await_json(path, "{'metrics': %s}", metrics), "state"), "terminated");
}

static void replay_step(struct replay *replay, const struct reply *step) {
    const char *op = text_at(step, "op");
    const struct reply *then = json_document(json_at(step, "then"));
    if (strcmp(op, "submit") == 0) {
        replay_submit(replay, step);
    } else if (strcmp(op, "finish") == 0 || strcmp(op, "remove") == 0) {
        assert_json(cancel_task(replay->ids[number_at(step, "task")]), "{'state': 'cancelled'}");
    } else if (strcmp(op, "patch") == 0) {
        expect(200, "PATCH /v1/pools/%s %s", replay->pool, json_at(step, "set"));
    } else if (strcmp(op, "expire") == 0) {
        expect(200, "PATCH /v1/pools/%s {'keep_alive': '5ms'}", replay->pool);
        await_settled(replay, then);
        expect(200, "PATCH /v1/pools/%s {'keep_alive': '1h'}", replay->pool);
    } else {
        assert_contains(op, "shutdown");
        expect(200, "POST /v1/pools/%s/shutdown {%s}", replay->pool,
               strstr(op, "now") ? "\"now\": true" : "");
    }
    await_settled(replay, then);
    replay->steps_done++;
}

static void say_where(void *argument) {
    const struct replay *replay = argument;
    if (test_has_failed() && replay->pool)
        print_error("in step %d of the trace %s\n", replay->steps_done + 1, replay->pool);
}

TEST(every_step_of_every_trace_is_reproduced) {
    serve(NULL);
    struct replay *replay = keep(xcalloc(1, sizeof *replay));
    defer(say_where, replay);
    char *rest = keep(xstrdup(read_file(repository_path("tests/data/jdk-traces.jsonl"))));
    int replayed = 0;
    for (const char *line; (line = strtok_r(rest, "\n", &rest)); replayed++) {
        const struct reply *trace = json_document(line);
        *replay = (struct replay){.pool = text_at(trace, "name")};
        expect(201, "PUT /v1/pools/%s %s", replay->pool, json_at(trace, "pool"));
        for (size_t i = 0, count = length_at(trace, "steps"); i < count; i++)
            replay_step(replay, json_document(json_at(trace, format("steps.%zu", i))));
    }
    assert_int_equal(replayed, TRACE_COUNT);
}
