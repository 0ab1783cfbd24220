/* Throws a seeded mix of submissions, cancels, changes and shutdowns at each type of pool, several requests
 * at a time, and then checks the books. TEST_SEED gives another mix. */
#include "support/api.h"

enum { STEPS = 300, IN_FLIGHT = 8, THREADS_MOST = 6, QUEUE_MOST = 6, LOOPS = 3, TASKS_MOST = 4 * STEPS };

static const char *const POLICIES[] = {"abort", "caller_runs", "discard", "discard_oldest", "block"};
static const char *const FINAL_STATES[] = {"succeeded", "failed", "cancelled", "discarded"};

struct seen_task {
    const char *id;
    const char *final_state; /* the first that any reply showed */
};

struct stress {
    const char *type;
    struct seen_task tasks[TASKS_MOST];
    size_t task_count;
    int64_t refused; /* tasks that got 429 */
};

struct step {
    struct reply *reply;
    int64_t offered; /* tasks in the request */
};

static bool has_type(const struct stress *stress, const char *type) {
    return strcmp(stress->type, type) == 0;
}

static int between(int low, int high) {
    return low + (int)random_below((uint64_t)high - (uint64_t)low + 1);
}

static const char *random_descriptor(void) {
    static const char *const OTHERS[] = {"noop", "noop", "worker", "worker", "command"};
    size_t kind = random_below(3 * COUNT_OF(OTHERS));
    const char *work = format("\"handler\": \"%s\"", OTHERS[kind % COUNT_OF(OTHERS)]);
    if (kind >= COUNT_OF(OTHERS))
        work =
            format("\"handler\": \"sleep\", \"input\": {\"ms\": %d}, \"timeout\": \"12ms\"", between(0, 15));
    const char *key = between(0, 3) == 0 ? format(", \"key\": \"k%d\"", between(0, 2)) : "";
    return format("{%s, \"pool\": \"p\", \"priority\": %d%s}", work, between(0, 2), key);
}

static struct step begin_batch(void) {
    static const char *const MODES[] = {"submit", "all", "any"};
    int count = between(1, 4);
    const char *tasks = random_descriptor();
    for (int i = 1; i < count; i++)
        tasks = format("%s, %s", tasks, random_descriptor());
    const char *mode = MODES[between(0, 2)];
    return (struct step){
        request_begin("POST /v1/batches?wait=10ms {'mode': '%s', 'timeout': '%dms', 'tasks': [%s]}", mode,
                      between(1, 40), tasks),
        count};
}

static struct reply *begin_resize(const struct stress *stress) {
    int max_size = between(1, THREADS_MOST);
    if (between(0, 3) == 0 || has_type(stress, "single") || has_type(stress, "event_loop"))
        return request_begin("POST /v1/pools/p/recycle");
    if (has_type(stress, "fixed") || has_type(stress, "thread_per_task"))
        return request_begin("PATCH /v1/pools/p {'max_size': %d}", max_size);
    int core_size = between(0, max_size);
    return request_begin("PATCH /v1/pools/p {'core_size': %d, 'max_size': %d, 'growth': '%s'}", core_size,
                         max_size, between(0, 1) ? "eager" : "queue_first");
}

static struct reply *begin_policy_change(void) {
    const char *policy = POLICIES[random_below(COUNT_OF(POLICIES))];
    int capacity = between(strcmp(policy, "discard_oldest") == 0, QUEUE_MOST);
    const char *paused = between(0, 7) == 0 ? "true" : "false";
    const char *rate = between(0, 7) == 0 ? "\"500/s\"" : "null";
    return request_begin("PATCH /v1/pools/p {'policy': '%s', 'queue_capacity': %d, 'paused': %s, "
                         "'rate_limit': %s, 'core_timeout': %s}",
                         policy, capacity, paused, rate, between(0, 1) ? "true" : "false");
}

static struct reply *begin_shutdown(void) {
    static const char *const BODIES[] = {"{\"now\": true}", "{\"timeout\": \"5ms\"}",
                                         "{\"quiet_period\": \"2ms\", \"timeout\": \"20ms\"}"};
    return request_begin("POST /v1/pools/p/shutdown %s", BODIES[random_below(COUNT_OF(BODIES))]);
}

/* The requests drawn depend on the seed alone; which task a cancel finds also depends on timing. */
static struct step begin_step(const struct stress *stress) {
    int roll = between(0, 99);
    size_t age = random_below(8);
    if (roll < 50)
        return (struct step){request_begin("POST /v1/tasks?wait=%dms %s", (int)age + 1, random_descriptor()),
                             1};
    if (roll < 58)
        return begin_batch();
    if (roll < 70 && age < stress->task_count)
        return (struct step){
            request_begin("POST /v1/tasks/%s/cancel", stress->tasks[stress->task_count - 1 - age].id)};
    if (roll < 74)
        return (struct step){request_begin("GET /v1/pools/p")};
    if (roll < 82)
        return (struct step){begin_resize(stress)};
    if (roll < 90)
        return (struct step){begin_policy_change()};
    return (struct step){roll < 92 ? begin_shutdown() : request_begin("POST /v1/pools/p/start")};
}

static bool is_final(const char *state) {
    for (size_t i = 0; i < COUNT_OF(FINAL_STATES); i++)
        if (strcmp(state, FINAL_STATES[i]) == 0)
            return true;
    return false;
}

static void note_task(struct stress *stress, const struct reply *task) {
    const char *id = text_at(task, "id");
    const char *state = text_at(task, "state");
    size_t index = 0;
    while (index < stress->task_count && strcmp(stress->tasks[index].id, id) != 0)
        index++;
    struct seen_task *seen = &stress->tasks[index];
    stress->task_count += index == stress->task_count;
    seen->id = id;
    assert_in_range(number_at(task, "attempts"), 0, 1);
    if (strcmp(state, "failed") == 0)
        assert_json(task, "{'error': {'code': 'timeout'}}");
    if (!is_final(state))
        return;
    seen->final_state = seen->final_state ?: state;
    assert_string_equal(state, seen->final_state);
}

static void check_bounds(const struct stress *stress, const struct reply *pool) {
    bool has_loops = has_type(stress, "event_loop");
    int64_t threads_most = has_loops ? LOOPS : has_type(stress, "single") ? 1 : THREADS_MOST;
    int64_t size = number_at(pool, "metrics.size");
    assert_in_range(number_at(pool, "metrics.largest"), size, threads_most);
    assert_in_range(number_at(pool, "metrics.active"), 0, size);
    assert_in_range(number_at(pool, "metrics.queued"), 0, has_loops ? LOOPS * QUEUE_MOST : QUEUE_MOST);
    if (json_matches(pool, "{'state': 'terminated'}"))
        assert_json(pool, "{'metrics': {'size': 0, 'queued': 0}}");
}

static void finish_step(struct stress *stress, struct step step) {
    struct reply *reply = step.reply;
    WAIT_UNTIL(reply_is_complete(reply));
    if (reply->status == 429)
        stress->refused += step.offered;
    else if (reply->status == 503 && step.offered > 0)
        assert_json(reply, "{'code': 'pool_shutdown'}");
    else if (reply->status / 100 != 2)
        assert_json(reply, "{'code': 'pool_not_terminated'}");
    else if (has_value(reply, "metrics"))
        check_bounds(stress, reply);
    else if (has_value(reply, "id"))
        note_task(stress, reply);
    else
        for (int64_t i = 0; i < step.offered; i++)
            note_task(stress, json_document(json_at(reply, format("tasks.%ld", i))));
}

static int64_t count_task_events(const char *events, const char *state) {
    int64_t count = 0;
    for (const char *line = events; (line = strstr(line, "data: {")); line++) {
        struct reply *event =
            json_document(format("%.*s", (int)strcspn(line, "\n"), line) + strlen("data: "));
        count += json_matches(event, "{'type': 'task', 'state': '%s'}", state);
    }
    return count;
}

static void check_books(struct stress *stress, const char *events) {
    struct reply *pool = expect(200, "GET /v1/pools/p");
    check_bounds(stress, pool);
    assert_json(pool, "{'metrics': {'submitted': %zu, 'rejected': %ld, 'scheduled': 0, 'waiting': 0}}",
                stress->task_count, stress->refused);
    assert_int_equal(count_of(list_ids("limit=1000"), " "), stress->task_count);
    size_t ended = 0;
    for (size_t s = 0; s < COUNT_OF(FINAL_STATES); s++) {
        const char *state = FINAL_STATES[s];
        const char *ids = list_ids("limit=1000&state=%s", state);
        assert_int_equal(count_of(ids, " "), number_at(pool, format("metrics.%s", state)));
        assert_int_equal(count_of(ids, " "), count_task_events(events, state));
        ended += count_of(ids, " ");
        for (const struct seen_task *seen = stress->tasks; seen < stress->tasks + stress->task_count; seen++)
            if (seen->final_state && strcmp(seen->final_state, state) == 0)
                assert_contains(ids, format("%s ", seen->id));
    }
    assert_int_equal(ended, stress->task_count);
    assert_true(number_at(pool, "metrics.succeeded") > 0);
    /* A caller's task may be cancelled before it runs. */
    int64_t runs = count_task_events(events, "running");
    assert_in_range(runs - number_at(pool, "metrics.completed"), 0, number_at(pool, "metrics.caller_ran"));
}

static void stress_pool(const char *type, const char *sizes) {
    write_file("worker.sh", "%s",
               "echo '{\"ready\": true}' >&3\n"
               "while read -r task; do echo \"${task%%,*}, \\\"result\\\": 1}\" >&3; done");
    serve(format("pools: {p: {type: %s, queue_capacity: 2, keep_alive: 2ms, %s}}\n"
                 "handlers: {worker: {worker: [sh, worker.sh], pool: p}, command: {command: [echo]}}",
                 type, sizes));
    struct reply *events = request_begin("GET /v1/events?pool=p");
    WAIT_UNTIL(!reply_is_complete(events) && events->status == 200);
    struct stress *stress = keep(xcalloc(1, sizeof *stress));
    stress->type = type;
    struct step steps[STEPS];
    for (size_t i = 0; i < STEPS + IN_FLIGHT; i++) {
        if (i >= IN_FLIGHT)
            finish_step(stress, steps[i - IN_FLIGHT]);
        if (i < STEPS)
            steps[i] = begin_step(stress);
    }
    expect(200, "PATCH /v1/pools/p {'paused': false}");
    assert_json(expect(200, "POST /v1/pools/p/shutdown?wait=15s"), "{'state': 'terminated'}");
    /* Events come in order, so this one is the last. */
    expect(200, "PATCH /v1/pools/p {'thread_prefix': 'the-end'}");
    reply_await_text(events, "the-end");
    check_books(stress, events->body);
}

TEST(a_thread_pool_keeps_its_books) {
    stress_pool("thread_pool", "core_size: 1, max_size: 3");
}

TEST(a_fixed_pool_keeps_its_books) {
    stress_pool("fixed", "core_size: 2, prestart: true");
}

TEST(a_single_pool_keeps_its_books) {
    stress_pool("single", "");
}

TEST(a_cached_pool_keeps_its_books) {
    stress_pool("cached", "max_size: 4");
}

TEST(an_event_loop_keeps_its_books) {
    stress_pool("event_loop", format("core_size: %d, prestart: true", LOOPS));
}

TEST(a_thread_per_task_pool_keeps_its_books) {
    stress_pool("thread_per_task", "max_size: 3");
}
