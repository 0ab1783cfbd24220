#include "sim/sim.h"

#include <stdio.h>

/* The last is made through the API, and the one before may leave the file. */
struct sim_pool pools[POOL_COUNT] = {{"default"}, {"a"}, {"b"}, {"api"}};
struct retention retention;

struct sim_pool *pool_named(const char *name) {
    for (struct sim_pool *pool = pools; pool < pools + POOL_COUNT; pool++)
        if (strcmp(pool->name, name) == 0)
            return pool;
    sim_fail("there is a task of an unknown pool %s", name);
}

void settings_begin(void) {
    for (struct sim_pool *pool = pools; pool < pools + POOL_COUNT; pool++) {
        pool->type =
            one_in(2) ? "thread_pool" : ANY_OF("fixed", "single", "cached", "event_loop", "thread_per_task");
        pool->key_concurrency = 1;
    }
    retention.ms = one_in(2) ? 500 : HOUR_MS;
    retention.failed_ms = one_in(2) ? 2000 : HOUR_MS;
    retention.max = one_in(2) ? 1 + below(8) : 40;
}

static void draw_sizes(struct buffer *json, struct sim_pool *pool) {
    int64_t max_size = strcmp(pool->type, "single") == 0 ? 1 : 1 + below(3);
    bool has_range = strcmp(pool->type, "thread_pool") == 0 || strcmp(pool->type, "cached") == 0;
    buffer_printf(json, "\"max_size\": %ld, \"core_size\": %ld, ", max_size,
                  has_range ? below(max_size + 1) : max_size);
    pool->max_size = MAX(pool->max_size, max_size);
}

static void draw_queue(struct buffer *json, struct sim_pool *pool) {
    const char *policy = ANY_OF("abort", "caller_runs", "discard", "discard_oldest", "block");
    bool evicts = strcmp(policy, "discard_oldest") == 0;
    int64_t capacity = (one_in(4) ? 30 : below(5)) + evicts;
    buffer_printf(json, "\"policy\": \"%s\", \"queue_capacity\": %ld, ", policy, capacity);
    pool->queue_capacity = MAX(pool->queue_capacity, capacity);
    pool->may_evict |= evicts;
    pool->may_run_on_caller |= strcmp(policy, "caller_runs") == 0;
}

static void draw_keys(struct buffer *json, struct sim_pool *pool) {
    int64_t concurrency = one_in(5) ? 2 + below(2) : 1;
    buffer_printf(json, "\"key_concurrency\": %ld, \"on_key_failure\": \"%s\", \"key_capacity\": %s, ",
                  concurrency, ANY_OF("continue", "continue", "hold"), ANY_OF("\"none\"", "\"none\"", "3"));
    pool->key_concurrency = MAX(pool->key_concurrency, concurrency);
}

static void draw_rate(struct buffer *json, struct sim_pool *pool) {
    bool is_limited = one_in(pool->start_interval_us ? 20 : 4) != (pool->start_interval_us != 0);
    buffer_printf(json, "\"rate_limit\": \"%s\", \"burst\": 2, ", is_limited ? "10/s" : "none");
    pool->start_interval_us =
        is_limited && (!pool->rate_was_asked || pool->start_interval_us) ? US_PER_SECOND / 10 : 0;
    pool->rate_was_asked = true;
}

static void draw_threads(struct buffer *json, struct sim_pool *pool) {
    (void)pool;
    buffer_printf(json, "\"keep_alive\": \"%s\", ", ANY_OF("1ms", "200ms", "60s"));
    buffer_printf(json, "\"growth\": \"%s\", ", ANY_OF("queue_first", "eager"));
    buffer_printf(json, "\"core_timeout\": %s, ", one_in(4) ? "true" : "false");
    buffer_printf(json, "\"prestart\": %s, ", one_in(4) ? "true" : "false");
    buffer_printf(json, "\"on_terminate\": %s, ", ANY_OF("[]", "[]", "[\"noop\", \"echo\"]"));
}

void settings_draw_pool(struct buffer *json, struct sim_pool *pool, bool whole) {
    static void (*const GROUPS[])(struct buffer *, struct sim_pool *) = {draw_sizes, draw_queue, draw_keys,
                                                                         draw_rate, draw_threads};
    buffer_append_char(json, '{');
    if (whole)
        buffer_printf(json, "\"type\": \"%s\", ", pool->type);
    for (size_t i = 0; i < COUNT_OF(GROUPS); i++)
        if (whole || one_in(4))
            GROUPS[i](json, pool);
    buffer_printf(json, "\"paused\": %s}", one_in(whole ? 10 : 3) ? "true" : "false");
}

static void draw_file(struct buffer *yaml, bool whole) {
    static const char *const HANDLERS[] = {
        "flaky: {command: [\"true\"], retry: {max_attempts: 3, backoff: 50ms}}",
        "once: {command: [\"true\"], at_most_once: true}",
        "keyed: {command: [\"true\"], key: \"{{input.key}}\"}",
        "worker: {worker: [\"true\"]}",
        "note: {command: [\"true\"], pool: a}",
    };
    bool has_b = whole || !one_in(3);
    buffer_printf(
        yaml,
        "retention: %ldms\nfailed_retention: %ldms\nretention_max: %ld\nshutdown_timeout: 100ms\npools:\n",
        retention.ms, retention.failed_ms, retention.max);
    for (int i = 0; i < (has_b ? 3 : 2); i++) {
        buffer_printf(yaml, "  %s: ", pools[i].name);
        settings_draw_pool(yaml, &pools[i], true);
        buffer_append_char(yaml, '\n');
    }
    buffer_printf(yaml, "handlers:\n  tied: {command: [\"true\"], pool: %s}\n",
                  whole || one_in(2) ? "[a, default]" : "a");
    for (size_t i = 0; i < COUNT_OF(HANDLERS); i++)
        if (whole || !one_in(5))
            buffer_printf(yaml, "  %s\n", HANDLERS[i]);
    buffer_append_text(yaml, "schedules:\n  tick: {every: 2s, task: {handler: echo, pool: a, key: k0}}\n");
    if (one_in(2))
        buffer_append_text(
            yaml, "  minutely: {cron: \"* * * * *\", overlap: true, task: {handler: noop, delay: 1s}}\n");
}

struct config *settings_draw_config(bool whole) {
    static const struct config_source SOURCE = {.path = "taskpoold.yaml"};
    struct buffer yaml = {0};
    draw_file(&yaml, whole);
    trace("the file is now:\n%s", yaml.data);
    FILE *file = fopen(SOURCE.path, "we");
    CHECK(file && fputs(yaml.data, file) >= 0 && fclose(file) == 0, "cannot write the file: %m");
    buffer_free(&yaml);
    struct fault fault = {0};
    struct config *drawn = config_load(&SOURCE, &fault);
    CHECK(drawn, "the file is refused: %s: %s", fault.field, fault.message);
    return drawn;
}
