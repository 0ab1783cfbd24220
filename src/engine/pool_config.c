#include "engine/pool_config.h"

#include "base/json_write.h"
#include "engine/ledger.h"
#include "engine/outages.h"
#include "engine/pool.h"
#include "engine/pool_records.h"
#include "engine/rate_limit.h"
#include "engine/sweep.h"

/* `caller` is NULL for the file. */
static void log_change(struct engine *engine, struct pool *pool, const struct pool_settings *old,
                       const struct caller *caller) {
    uint64_t changed = fields_differing(POOL_FIELDS, old, &pool->settings);
    if (!changed)
        return;
    struct pool_settings before = pool_settings_shown(old);
    struct pool_settings after = pool_settings_shown(&pool->settings);
    struct buffer json = {0};
    json_open(&json, NULL, '{');
    for (const struct field *field = POOL_FIELDS; field->name; field++) {
        if (changed & FIELD_BIT(field - POOL_FIELDS)) {
            json_open(&json, field->name, '{');
            field_encode(field, "old", &before, &json);
            field_encode(field, "new", &after, &json);
            json_close(&json, '}');
        }
    }
    json_close(&json, '}');
    struct bytes *changes = bytes_copy(buffer_span(&json));

    buffer_truncate(&json, 0);
    json_open(&json, NULL, '{');
    json_put_time(&json, "time", engine->now_ms);
    json_put_string(&json, "source", caller ? "api" : "file");
    json_put_string(&json, "token", caller && caller->name[0] ? caller->name : NULL);
    json_put_raw(&json, "changes", bytes_span(changes));
    json_close(&json, '}');
    store_add_change(engine->store, pool->name->data, ledger_next_id(engine), buffer_span(&json));
    log_info("pool %s is changed by %s: %s", pool->name->data,
             !caller           ? "the file"
             : caller->name[0] ? caller->name
                               : "the API",
             changes->data);
    pool_announce(pool, changes);
    bytes_release(changes);
    buffer_free(&json);
}

static void start_afresh(struct engine *engine, struct pool *pool) {
    pool->counters = (struct pool_counters){0};
    pool->thread_numbers = pool->caller_numbers = pool->next_lane = 0;
    pthread_mutex_lock(&engine->view_mutex);
    free(pool->wait_timing);
    free(pool->run_timing);
    pool->wait_timing = pool->run_timing = NULL;
    pthread_mutex_unlock(&engine->view_mutex);
}

/* Gives the pool a record whose settings have been checked, and sets off what follows from them. */
static void adopt(struct engine *engine, struct pool *pool, const struct pool_record *record,
                  const struct caller *caller) {
    struct pool_settings old = pool->settings;
    bool is_new = pool->record.origin == ORIGIN_ABSENT;
    int64_t old_lanes = pool_lanes_in_use(pool);
    pool->record = *record;
    pool->settings = pool_record_settings(record);
    pool->record_changed = true;
    pool->wants_prestart |= is_new || !old.prestart || pool->settings.core_size > old.core_size;
    pool_lane(pool, pool_lanes_in_use(pool) - 1);
    rate_limit_adjust(pool);
    pool_touch(pool);
    if (is_new) {
        pool_announce(pool, NULL);
        sweep_pool(pool, SWEEP_HELD_BACK);
    } else {
        log_change(engine, pool, &old, caller);
    }
    if (old_lanes != pool_lanes_in_use(pool))
        sweep_pool(pool, SWEEP_QUEUED);
    if (old.key_concurrency < pool->settings.key_concurrency ||
        old.on_key_failure != pool->settings.on_key_failure)
        sweep_keys(pool);
}

static void set_base(struct pool_record *record, const struct pool_settings *settings) {
    record->base = (struct pool_patch){*settings, {.given = ALL_FIELDS}};
}

static bool is_valid(const struct pool_record *record, struct fault *fault) {
    struct pool_settings settings = pool_record_settings(record);
    return pool_settings_check(&settings, fault);
}

static void follow(struct engine *engine, const struct config_pool *entry) {
    struct pool *pool = pool_obtain(engine, entry->name);
    struct pool_record record = pool->record;
    uint64_t *overridden = &record.overrides.presence.given;
    uint64_t given = entry->given.presence.given;
    *overridden &= ~(given & (fields_differing(POOL_FIELDS, &record.last_given.values, &entry->given.values) |
                              ~record.last_given.presence.given));
    fields_copy(POOL_FIELDS, given, &record.last_given.values, &entry->given.values);
    record.last_given.presence.given |= given;
    if (record.base.values.type != entry->settings.type)
        *overridden = 0;
    if (entry->settings.type == POOL_EVENT_LOOP)
        *overridden &= ~(uint64_t)(SETTING_CORE_SIZE | SETTING_MAX_SIZE);
    record.origin = ORIGIN_FILE;
    set_base(&record, &entry->settings);

    struct fault fault;
    if (!is_valid(&record, &fault)) {
        log_warn("pool %s drops changes made through the API, which clash with the file: %s: %s", entry->name,
                 fault.field, fault.message);
        uint64_t all = *overridden;
        *overridden = 0;
        /* Keep each that still fits. */
        for (uint64_t bit = 1; bit && bit <= all; bit <<= 1) {
            *overridden |= all & bit;
            if (!is_valid(&record, &fault))
                *overridden &= ~bit;
        }
    }
    adopt(engine, pool, &record, NULL);
}

static void mark_absent(struct pool *pool) {
    pool->record.origin = ORIGIN_ABSENT;
    pool->record_changed = true;
    pool_touch(pool);
    pool_announce(pool, NULL);
}

void pool_config_follow_file(struct engine *engine) {
    const struct config_pool *entry = NULL;
    for (struct pool *pool = engine->pools; pool; pool = pool->hh.next) {
        HASH_FIND_STR(engine->config->pools, pool->name->data, entry);
        if (!entry && pool->record.origin == ORIGIN_FILE)
            mark_absent(pool);
        if (!entry && pool->record.origin == ORIGIN_ABSENT)
            sweep_pool(pool, SWEEP_QUEUED);
    }
    for (entry = engine->config->pools; entry; entry = entry->hh.next)
        follow(engine, entry);
}

bool pool_config_check_file(const struct engine *engine, const struct config *config, struct fault *fault) {
    for (const struct config_pool *entry = config->pools; entry; entry = entry->hh.next) {
        const struct pool *pool = pool_find(engine, entry->name);
        if (pool && !pool_settings_check_change(&pool->settings, &entry->settings, fault)) {
            fault_set(fault, fault->field, "%s, or restart the daemon", fault->message);
            return fault_within(fault, "pools.%s", entry->name);
        }
    }
    return true;
}

static void append_pool(void *body, const struct pool_view *view) {
    pool_view_append_json(body, view);
}

void pool_answer(struct engine *engine, struct call *call) {
    const char *name = pool_call_of(call)->name;
    call->reply.status = pool_call_of(call)->was_created ? 201 : 200;
    if (engine_visit_pools(engine, name, append_pool, &call->reply.body) == 0)
        reply_refuse_unknown_pool(&call->reply, name);
}

/* `pool` is NULL if it does not exist yet. */
static bool check_record(const struct engine *engine, const struct pool *pool,
                         const struct pool_record *record, const struct pool_patch *patch,
                         struct fault *fault) {
    struct pool_settings wanted = pool_record_settings(record);
    return (!pool || pool_settings_check_change(&pool->settings, &wanted, fault)) &&
           pool_settings_check(&wanted, fault) && config_check_hooks(engine->config, &patch->values, fault);
}

static int64_t count_pools(const struct engine *engine) {
    int64_t count = 0;
    for (const struct pool *pool = engine->pools; pool; pool = pool->hh.next)
        count += pool->record.origin != ORIGIN_ABSENT;
    return count;
}

/* The record that gives exactly the settings of a PUT. */
static bool replace_settings(struct pool_record *record, struct pool_call *put, struct fault *fault) {
    struct pool_settings wanted;
    if (!pool_settings_create(put->name, &put->patch, &wanted, fault))
        return false;
    if (record->origin == ORIGIN_API) {
        struct pool_settings defaults;
        pool_settings_create(put->name, &(struct pool_patch){{.type = wanted.type}}, &defaults, fault);
        set_base(record, &defaults);
    }
    uint64_t differing = fields_differing(POOL_FIELDS, &record->base.values, &wanted);
    record->overrides = (struct pool_patch){wanted, {.given = put->patch.presence.given | differing}};
    return true;
}

static void decide_put(struct engine *engine, struct call *call) {
    struct pool_call *put = pool_call_of(call);
    struct pool *pool = pool_find(engine, put->name);
    if (!pool && count_pools(engine) >= POOLS_MAX) {
        reply_refuse(&call->reply, PROBLEM_INVALID_REQUEST, NULL,
                     "there are %d pools already, which is the limit; delete one first", POOLS_MAX);
        return;
    }
    if (pool && !(put->patch.presence.given & SETTING_TYPE))
        put->patch.values.type = pool->settings.type;
    struct pool_record record = pool ? pool->record : (struct pool_record){.origin = ORIGIN_API};
    struct fault fault;
    if (!replace_settings(&record, put, &fault) ||
        !check_record(engine, pool, &record, &put->patch, &fault)) {
        reply_refuse_fault(&call->reply, PROBLEM_INVALID_REQUEST, &fault);
        return;
    }
    put->was_created = !pool;
    if (!pool) {
        pool = pool_obtain(engine, put->name);
        start_afresh(engine, pool);
        log_info("pool %s is created", put->name);
    }
    adopt(engine, pool, &record, &call->caller);
}

static void decide_patch(struct engine *engine, struct call *call) {
    struct pool_patch *patch = &pool_call_of(call)->patch;
    struct pool *pool = pool_need(engine, pool_call_of(call)->name, call);
    if (!pool)
        return;
    pool_patch_link_sizes(patch, pool->settings.type);
    struct pool_record record = pool->record;
    fields_copy(POOL_FIELDS, patch->presence.given, &record.overrides.values, &patch->values);
    record.overrides.presence.given |= patch->presence.given;
    record.overrides.presence.given &= ~patch->presence.nulled;
    struct fault fault;
    if (check_record(engine, pool, &record, patch, &fault))
        adopt(engine, pool, &record, &call->caller);
    else
        reply_refuse_fault(&call->reply, PROBLEM_INVALID_REQUEST, &fault);
}

static void decide_delete(struct engine *engine, struct call *call) {
    const char *name = pool_call_of(call)->name;
    struct pool *pool = pool_need(engine, name, call);
    if (!pool)
        return;
    int64_t unfinished = count_states(pool->counts, 0, TASK_RUNNING);
    if (pool->record.origin == ORIGIN_FILE) {
        reply_refuse(&call->reply, PROBLEM_POOL_IN_FILE, NULL, "pool \"%s\" %s", name,
                     strcmp(name, DEFAULT_POOL) == 0
                         ? "always exists; shut it down instead"
                         : "is in the configuration file; remove it there and reload");
    } else if (unfinished > 0) {
        reply_refuse(&call->reply, PROBLEM_POOL_NOT_EMPTY, NULL,
                     "pool \"%s\" has %ld unfinished tasks; wait for them, or cancel them first", name,
                     unfinished);
    } else {
        pool->record = (struct pool_record){0};
        mark_absent(pool);
        store_delete_changes(engine->store, name);
        log_info("pool %s is deleted", name);
        call->reply.status = 204;
    }
}

static void append_change(void *body, int64_t id, struct span entry) {
    (void)id;
    json_put_raw(body, NULL, entry);
}

static void answer_changes(struct engine *engine, struct call *call) {
    if (!pool_need(engine, pool_call_of(call)->name, call))
        return;
    buffer_append_text(&call->reply.body, "{\"changes\":[");
    store_scan_changes(engine->store, pool_call_of(call)->name, append_change, &call->reply.body);
    buffer_append_text(&call->reply.body, "]}");
    call->reply.status = 200;
}

static void decide_recycle(struct engine *engine, struct call *call) {
    struct pool *pool = pool_need(engine, pool_call_of(call)->name, call);
    if (pool) {
        pool->record.recycles++;
        pool->record_changed = pool->wants_prestart = true;
        pool_touch(pool);
        outages_clear(engine);
        sweep_all_pools(engine, SWEEP_HELD_BACK);
    }
}

const struct operation OPERATION_PUT_POOL = {decide_put, pool_answer};
const struct operation OPERATION_PATCH_POOL = {decide_patch, pool_answer};
const struct operation OPERATION_DELETE_POOL = {decide_delete};
const struct operation OPERATION_POOL_CHANGES = {NULL, answer_changes};
const struct operation OPERATION_RECYCLE_POOL = {decide_recycle, pool_answer};
