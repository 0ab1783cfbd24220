#include "engine/pool_records.h"

#include "base/json_scan.h"
#include "base/json_write.h"
#include "engine/pool.h"
#include "engine/rate_limit.h"

static const char *const ORIGINS[] = {"absent", "file", "api", NULL};
static const char *const PHASES[] = {"open", "quiescing", "shutdown", "stopping", "terminated", NULL};

#define MEMBER(name, type, member) FIELD(name, type, struct pool_record, member)

static const struct field RECORD_FIELDS[] = {
    {MEMBER("origin", FIELD_ENUM, origin), .choices = ORIGINS},
    {MEMBER("base", FIELD_POOL_PATCH, base)},
    {MEMBER("last_given", FIELD_POOL_PATCH, last_given)},
    {MEMBER("overrides", FIELD_POOL_PATCH, overrides)},
    {MEMBER("phase", FIELD_ENUM, phase), .choices = PHASES},
    {MEMBER("quiet_period", FIELD_DURATION, quiet_period_ms)},
    {MEMBER("stop_at", FIELD_INTEGER, stop_at)},
    {MEMBER("hooks_started", FIELD_INTEGER, hooks_started)},
    {MEMBER("hook_task", FIELD_INTEGER, hook_task)},
    {0},
};

struct pool_settings pool_record_settings(const struct pool_record *record) {
    struct pool_settings settings = record->base.values;
    fields_copy(POOL_FIELDS, record->overrides.presence.given, &settings, &record->overrides.values);
    return settings;
}

static void read_pool(void *context, const char *name, struct span json) {
    struct engine *engine = context;
    struct pool *pool = pool_obtain(engine, name);
    struct fault fault;
    if (!json_check(&json, &fault) || !fields_decode_json(RECORD_FIELDS, json, &pool->record, NULL, &fault)) {
        log_error("the stored settings of pool %s are damaged, and are dropped: %s: %s", name, fault.field,
                  fault.message);
        pool->record = (struct pool_record){0};
        return;
    }
    pool->settings = pool_record_settings(&pool->record);
    pool->stop_at_us = engine_steady_us(engine, pool->record.stop_at ?: NEVER);
    pool->last_activity_us = pool->last_activity_us ?: engine->now_us;
    pool_lane(pool, pool_lanes_in_use(pool) - 1);
}

static void read_lane_counts(struct lane *lane, struct span json) {
    struct json_cursor cursor = json_enter(json);
    struct span number;
    for (int state = 0; state < TASK_STATE_COUNT && json_next(&cursor, NULL, &number); state++) {
        int64_t count = strtoll(number.data, NULL, 10);
        lane->counts[state] = count;
        lane->pool->counts[state] += count;
        lane->pool->engine->counts[state] += count;
    }
}

/* {"next_start": wall time, "lanes": [[a count for each stored state], ...]} */
static void read_counts(void *context, const char *name, struct span json) {
    struct engine *engine = context;
    struct pool *pool = pool_obtain(engine, name);
    struct span lanes;
    struct span value;
    if (!json_check(&json, &(struct fault){0}) || !json_member(json, span_of("lanes"), &lanes))
        return;
    int64_t index = 0;
    for (struct json_cursor cursor = json_enter(lanes); json_next(&cursor, NULL, &value);)
        read_lane_counts(pool_lane(pool, index++), value);
    if (json_member(json, span_of("next_start"), &value))
        pool->next_start_us = engine_steady_us(engine, strtoll(value.data, NULL, 10));
    rate_limit_adjust(pool);
}

void pool_records_load(struct engine *engine) {
    memset(engine->counts, 0, sizeof engine->counts);
    for (struct pool *pool = engine->pools; pool; pool = pool->hh.next) {
        pool->record = (struct pool_record){0};
        memset(pool->counts, 0, sizeof pool->counts);
        for (int64_t i = 0; i < pool->lane_count; i++)
            memset(pool->lanes[i]->counts, 0, sizeof pool->lanes[i]->counts);
    }
    store_scan_records(engine->store, RECORD_POOL, read_pool, engine);
    store_scan_records(engine->store, RECORD_QUEUE, read_counts, engine);
    for (struct pool *pool = engine->pools; pool; pool = pool->hh.next) {
        pool->record_changed = true; /* for the view's sake */
        pool_touch(pool);
    }
}

static void append_counts(struct buffer *json, const struct pool *pool) {
    if (pool->settings.rate_limit.count && pool->next_start_us > pool->engine->now_us)
        json_put_integer(json, "next_start", engine_wall_ms(pool->engine, pool->next_start_us));
    json_open(json, "lanes", '[');
    for (int64_t i = 0; i < pool->lane_count; i++) {
        json_open(json, NULL, '[');
        for (int state = 0; state < TASK_STATE_COUNT; state++)
            json_put_integer(json, NULL, pool->lanes[i]->counts[state]);
        json_close(json, ']');
    }
    json_close(json, ']');
}

static void save(struct engine *engine, const struct pool *pool, enum record_kind kind, bool is_needed) {
    if (!is_needed) {
        store_delete_record(engine->store, kind, pool->name->data);
        return;
    }
    struct buffer json = {0};
    json_open(&json, NULL, '{');
    if (kind == RECORD_POOL)
        fields_encode(RECORD_FIELDS, ALL_FIELDS, &pool->record, &json);
    else
        append_counts(&json, pool);
    json_close(&json, '}');
    store_put_record(engine->store, kind, pool->name->data, buffer_span(&json));
    buffer_free(&json);
}

void pool_records_save(struct engine *engine) {
    for (const struct pool *pool = engine->touched; pool; pool = pool->next_touched) {
        /* A pool that left the file keeps its record, for when it is back; a deleted one has no base. */
        if (pool->record_changed)
            save(engine, pool, RECORD_POOL, pool->record.base.presence.given != 0);
        if (pool->counts_changed)
            save(engine, pool, RECORD_QUEUE, count_states(pool->counts, 0, TASK_STATE_COUNT - 1) > 0);
    }
}
