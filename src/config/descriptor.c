#include "config/descriptor.h"

#include "base/json_write.h"
#include "config/pool_settings.h"

#include <stdio.h>

/* The largest whole number that every JSON reader keeps exact. */
#define PRIORITY_MAX 9007199254740991

static const struct field RETRY_FIELDS[] = {
    {FIELD("max_attempts", FIELD_INTEGER, struct retry_policy, max_attempts), .min = 1, .max = 1000000},
    {FIELD("backoff", FIELD_DURATION, struct retry_policy, backoff_ms)},
    {FIELD("max_backoff", FIELD_DURATION, struct retry_policy, max_backoff_ms)},
    {0},
};

static bool decode_retry(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    (void)field;
    return fields_decode(RETRY_FIELDS, node, value, NULL, fault);
}

static void encode_retry(const struct field *field, const void *value, struct buffer *out) {
    (void)field;
    const struct retry_policy unset = DESCRIPTOR_EMPTY.retry;
    json_open(out, NULL, '{');
    fields_encode(RETRY_FIELDS, fields_differing(RETRY_FIELDS, value, &unset), value, out);
    json_close(out, '}');
}

const struct field_type FIELD_RETRY = {decode_retry, encode_retry};

static bool decode_input(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    (void)field, (void)fault;
    struct buffer json = {0};
    if (!cJSON_IsRaw(node))
        tree_append_json(&json, node);
    *(struct bytes **)value = bytes_copy(json.data ? buffer_span(&json) : span_of(node->valuestring));
    buffer_free(&json);
    return true;
}

static const struct field_type FIELD_INPUT = {decode_input, NULL};

#define MEMBER(name, type, member) FIELD(name, type, struct descriptor, member)

const struct field DESCRIPTOR_FIELDS[] = {
    [DESCRIPTOR_HANDLER] = {MEMBER("handler", FIELD_NAME, handler)},
    [DESCRIPTOR_INPUT] = {"input", &FIELD_INPUT, offsetof(struct descriptor, input)},
    [DESCRIPTOR_POOL] = {MEMBER("pool", FIELD_NAME, pool)},
    [DESCRIPTOR_PRIORITY] = {MEMBER("priority", FIELD_INTEGER, priority), .min = -PRIORITY_MAX,
                             .max = PRIORITY_MAX},
    [DESCRIPTOR_KEY] = {MEMBER("key", FIELD_TEXT, key), .min = 1, .max = KEY_MAX_LENGTH},
    [DESCRIPTOR_IDEMPOTENCY_KEY] = {MEMBER("idempotency_key", FIELD_TEXT, idempotency_key), .min = 1,
                                    .max = KEY_MAX_LENGTH},
    [DESCRIPTOR_DELAY] = {MEMBER("delay", FIELD_DURATION, delay_ms)},
    [DESCRIPTOR_RUN_AT] = {MEMBER("run_at", FIELD_TIME, run_at)},
    [DESCRIPTOR_TIMEOUT] = {MEMBER("timeout", FIELD_DURATION, timeout_ms), .min = 1},
    [DESCRIPTOR_RETRY] = {MEMBER("retry", FIELD_RETRY, retry)},
    [DESCRIPTOR_AFTER] = {MEMBER("after", FIELD_TEXT_LIST, after), .max = AFTER_MAX},
    [DESCRIPTOR_ON_FINISH] = {MEMBER("on_finish", FIELD_NAME, on_finish)},
    {0},
};

bool descriptor_decode(const cJSON *object, struct descriptor *descriptor, struct fault *fault) {
    return fields_decode(DESCRIPTOR_FIELDS, object, descriptor, &descriptor->presence, fault);
}

bool descriptor_decode_json(struct span json, struct descriptor *descriptor, struct fault *fault) {
    cJSON *tree = tree_from_json(json, "input", fault);
    bool decoded = tree && descriptor_decode(tree, descriptor, fault);
    cJSON_Delete(tree);
    return decoded;
}

void descriptor_free(struct descriptor *descriptor) {
    bytes_release(descriptor->input);
    free(descriptor->media_type);
    free(descriptor->key);
    free(descriptor->idempotency_key);
    strings_free(&descriptor->after);
}

const char *handler_default_pool(const struct handler *handler) {
    return handler->pools.count > 0 ? handler->pools.items[0] : DEFAULT_POOL;
}

bool descriptor_check_input(const struct handler *handler, struct input input, char **key,
                            struct fault *fault) {
    if (!handler_check_input(handler, input, fault))
        return false;
    if (!handler->key)
        return true;
    struct buffer rendered = {0};
    bool valid = handler_render_key(handler, input, &rendered, fault);
    if (valid &&
        (rendered.length == 0 || rendered.length > KEY_MAX_LENGTH || strlen(rendered.data) < rendered.length))
        valid = fault_set(fault, "input",
                          "gives the key %s a value of %zu bytes; it must be 1 to %d, with no NUL",
                          handler->key, rendered.length, KEY_MAX_LENGTH);
    free(*key);
    *key = buffer_take(&rendered);
    return valid;
}

static bool resolve_pool(struct descriptor *descriptor, const struct handler *handler, struct fault *fault) {
    if (!descriptor_has(descriptor, DESCRIPTOR_POOL)) {
        strncpy(descriptor->pool, handler_default_pool(handler), NAME_MAX_LENGTH);
        return true;
    }
    if (handler->pools.count == 0 || strings_contain(&handler->pools, descriptor->pool))
        return true;
    struct suggester suggester = {.typed = descriptor->pool};
    for (size_t i = 0; i < handler->pools.count; i++)
        suggester_offer(&suggester, handler->pools.items[i]);
    return suggester_refuse(&suggester, fault, "pool", "handler \"%s\" may not run in pool \"%s\"",
                            handler->name, descriptor->pool);
}

bool descriptor_resolve(struct descriptor *descriptor, const struct handler *handler, struct fault *fault) {
    if (!resolve_pool(descriptor, handler, fault))
        return false;
    if (descriptor_has(descriptor, DESCRIPTOR_DELAY) && descriptor_has(descriptor, DESCRIPTOR_RUN_AT))
        return fault_set(fault, "run_at", "cannot go with delay; give one of them");
    if (handler->timeout_ms && descriptor->timeout_ms > handler->timeout_ms)
        return fault_set(fault, "timeout",
                         "may only shorten the timeout of handler \"%s\"; give %ldms or less", handler->name,
                         handler->timeout_ms);
    if (handler->at_most_once && descriptor_has(descriptor, DESCRIPTOR_RETRY))
        return fault_set(fault, "retry", "cannot go with handler \"%s\", which is at_most_once; remove it",
                         handler->name);
    if (handler->key && descriptor->key)
        return fault_set(fault, "key", "is set by handler \"%s\" and cannot be overridden; remove it",
                         handler->name);
    if (descriptor_inherits_input(descriptor))
        return true;
    struct input input = {descriptor->input ? bytes_span(descriptor->input) : span_of("null"),
                          descriptor->media_type};
    return descriptor_check_input(handler, input, &descriptor->key, fault);
}

struct bytes *descriptor_options(const struct descriptor *descriptor) {
    uint64_t options = descriptor->presence.given & ~(FIELD_BIT(DESCRIPTOR_DELAY) - 1);
    if (!options)
        return NULL;
    struct buffer json = {0};
    json_open(&json, NULL, '{');
    fields_encode(DESCRIPTOR_FIELDS, options, descriptor, &json);
    json_close(&json, '}');
    struct bytes *text = bytes_copy(buffer_span(&json));
    buffer_free(&json);
    return text;
}

static int64_t first_given(int64_t task, int64_t handler, int64_t fallback) {
    return task >= 0 ? task : handler >= 0 ? handler : fallback;
}

struct retry_policy retry_policy_merge(struct retry_policy task, struct retry_policy handler) {
    return (struct retry_policy){first_given(task.max_attempts, handler.max_attempts, 1),
                                 first_given(task.backoff_ms, handler.backoff_ms, SECOND_MS),
                                 first_given(task.max_backoff_ms, handler.max_backoff_ms, HOUR_MS)};
}
