#include "config/pool_settings.h"

#include "base/json_write.h"

#include <stdio.h>

enum { BOTH_SIZES = SETTING_CORE_SIZE | SETTING_MAX_SIZE, LONG_QUEUE = 1000 };

static const char *const TYPES[] = {"thread_pool", "fixed",           "single", "cached",
                                    "event_loop",  "thread_per_task", NULL};
static const char *const POLICIES[] = {"abort", "caller_runs", "discard", "discard_oldest", "block", NULL};
static const char *const GROWTHS[] = {"queue_first", "eager", NULL};
static const char *const KEY_FAILURES[] = {"continue", "hold", NULL};

#define SETTING(name, type, member) FIELD(name, type, struct pool_settings, member)

const struct field POOL_FIELDS[] = {
    {SETTING("type", FIELD_ENUM, type), .choices = TYPES},
    {SETTING("core_size", FIELD_INTEGER, core_size), .min = 0, .max = THREADS_MAX},
    {SETTING("max_size", FIELD_INTEGER, max_size), .min = 1, .max = THREADS_MAX},
    {SETTING("keep_alive", FIELD_DURATION, keep_alive_ms)},
    {SETTING("core_timeout", FIELD_BOOL, core_timeout)},
    {SETTING("prestart", FIELD_BOOL, prestart)},
    {SETTING("queue_capacity", FIELD_CAPACITY, queue_capacity), .min = 0, .max = 1000000000000},
    {SETTING("policy", FIELD_ENUM, policy), .choices = POLICIES},
    {SETTING("growth", FIELD_ENUM, growth), .choices = GROWTHS},
    {SETTING("caller_limit", FIELD_LIMIT, caller_limit), .min = 1, .max = THREADS_MAX},
    {SETTING("paused", FIELD_BOOL, paused)},
    {SETTING("rate_limit", FIELD_RATE, rate_limit)},
    {SETTING("burst", FIELD_INTEGER, burst), .min = 1, .max = 1000000},
    {SETTING("key_concurrency", FIELD_INTEGER, key_concurrency), .min = 1, .max = THREADS_MAX},
    {SETTING("key_capacity", FIELD_LIMIT, key_capacity), .min = 1},
    {SETTING("on_key_failure", FIELD_ENUM, on_key_failure), .choices = KEY_FAILURES},
    {SETTING("max_deferred", FIELD_CAPACITY, max_deferred), .min = 0},
    {SETTING("thread_prefix", FIELD_NAME, thread_prefix)},
    {SETTING("nice", FIELD_INTEGER, nice), .min = -20, .max = 19},
    {SETTING("daemon", FIELD_BOOL, daemon)},
    {SETTING("on_terminate", FIELD_NAME_LIST, on_terminate)},
    {0},
};

bool pool_patch_decode(const cJSON *object, struct pool_patch *patch, struct fault *fault) {
    return fields_decode(POOL_FIELDS, object, &patch->values, &patch->presence, fault);
}

static bool decode_stored_patch(const struct field *field, const cJSON *node, void *value,
                                struct fault *fault) {
    (void)field;
    struct pool_patch *patch = value;
    bool decoded = pool_patch_decode(node, patch, fault);
    patch->presence = (struct presence){.given = patch->presence.given | patch->presence.nulled};
    return decoded;
}

static void encode_stored_patch(const struct field *field, const void *value, struct buffer *out) {
    (void)field;
    const struct pool_patch *patch = value;
    json_open(out, NULL, '{');
    fields_encode(POOL_FIELDS, patch->presence.given, &patch->values, out);
    json_close(out, '}');
}

const struct field_type FIELD_POOL_PATCH = {decode_stored_patch, encode_stored_patch};

static bool has_one_size(enum pool_type type) {
    return type == POOL_FIXED || type == POOL_SINGLE || type == POOL_EVENT_LOOP;
}

static void give_both_sizes(struct pool_patch *patch) {
    uint64_t given = patch->presence.given & BOTH_SIZES;
    if (given == SETTING_CORE_SIZE)
        patch->values.max_size = patch->values.core_size;
    if (given == SETTING_MAX_SIZE)
        patch->values.core_size = patch->values.max_size;
    if (given)
        patch->presence.given |= BOTH_SIZES;
}

void pool_patch_link_sizes(struct pool_patch *patch, enum pool_type type) {
    if (!has_one_size(type) && type != POOL_THREAD_PER_TASK)
        return;
    give_both_sizes(patch);
    if (patch->presence.nulled & BOTH_SIZES)
        patch->presence.nulled |= BOTH_SIZES;
    patch->presence.nulled &= ~patch->presence.given;
}

bool pool_settings_create(const char *name, struct pool_patch *patch, struct pool_settings *settings,
                          struct fault *fault) {
    enum pool_type type = patch->values.type;
    *settings = (struct pool_settings){.type = type,
                                       .core_size = 4,
                                       .max_size = 4,
                                       .keep_alive_ms = MINUTE_MS,
                                       .queue_capacity = has_one_size(type) ? UNBOUNDED : 10000,
                                       .burst = 1,
                                       .key_concurrency = 1,
                                       .max_deferred = 1000000};
    snprintf(settings->thread_prefix, sizeof settings->thread_prefix, "%s", name);
    if (type == POOL_SINGLE)
        settings->core_size = settings->max_size = 1;
    if (type == POOL_CACHED) {
        settings->core_size = settings->queue_capacity = 0;
        settings->max_size = 1024;
    } else {
        give_both_sizes(patch);
    }
    fields_copy(POOL_FIELDS, patch->presence.given, settings, &patch->values);
    return pool_settings_check(settings, fault);
}

bool pool_settings_check(const struct pool_settings *settings, struct fault *fault) {
    if (settings->max_size == 0)
        return fault_set(fault, "core_size", "0 would leave the pool without threads; %s",
                         has_one_size(settings->type) ? "give 1 or more" : "give a max_size beside it");
    if (settings->type == POOL_SINGLE && (settings->core_size != 1 || settings->max_size != 1))
        return fault_set(fault, "core_size",
                         "a single pool has one thread and cannot be resized; use type fixed");
    if (settings->core_size > settings->max_size)
        return fault_set(fault, "core_size",
                         "%ld is above max_size %ld; raise max_size or lower core_size with it",
                         settings->core_size, settings->max_size);
    if (has_one_size(settings->type) && settings->core_size != settings->max_size)
        return fault_set(fault, "max_size",
                         "%ld differs from core_size %ld, but a %s pool has one size; give just one",
                         settings->max_size, settings->core_size, TYPES[settings->type]);
    if (settings->type == POOL_EVENT_LOOP && settings->core_size > LOOPS_MAX)
        return fault_set(fault, "core_size", "%ld is too many loops; the most is %d", settings->core_size,
                         LOOPS_MAX);
    if (settings->policy == POLICY_DISCARD_OLDEST && settings->queue_capacity == 0)
        return fault_set(
            fault, "policy",
            "discard_oldest has nothing to discard with queue_capacity 0; use discard, or add a queue");
    if (settings->core_timeout && settings->keep_alive_ms == 0)
        return fault_set(fault, "keep_alive", "0s cannot go with core_timeout; give a longer time");
    return true;
}

bool pool_settings_check_change(const struct pool_settings *old, const struct pool_settings *wanted,
                                struct fault *fault) {
    if (old->type != wanted->type)
        return fault_set(fault, "type",
                         "is fixed when a pool is created, and this one is %s; create another pool",
                         TYPES[old->type]);
    if (old->type == POOL_EVENT_LOOP && old->core_size != wanted->core_size)
        return fault_set(
            fault, "core_size",
            "an event_loop cannot be resized, since keys would change loops; create another pool");
    return true;
}

struct pool_settings pool_settings_shown(const struct pool_settings *settings) {
    struct pool_settings shown = *settings;
    shown.caller_limit = settings->caller_limit ?: settings->max_size;
    return shown;
}

char *pool_settings_hint(const struct pool_settings *settings) {
    int64_t usual_size = MAX(settings->core_size, 1);
    if (settings->growth == GROWTH_EAGER || settings->type == POOL_THREAD_PER_TASK ||
        settings->max_size <= usual_size || settings->queue_capacity < LONG_QUEUE)
        return NULL;
    return xasprintf(
        "the pool grows from %ld threads toward max_size %ld only when its queue is full, which %s; "
        "set growth: eager to add threads first",
        usual_size, settings->max_size,
        settings->queue_capacity == UNBOUNDED ? "an unbounded queue never is"
                                              : "a queue this long seldom is");
}
