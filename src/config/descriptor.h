/* descriptor.h - what a client or a schedule says about one task. Any thread may call. */
#ifndef CONFIG_DESCRIPTOR_H
#define CONFIG_DESCRIPTOR_H

#include "config/field.h"
#include "runner/handler.h"

enum { KEY_MAX_LENGTH = 256, AFTER_MAX = 1000 };

/* The rows of DESCRIPTOR_FIELDS. */
enum descriptor_field {
    DESCRIPTOR_HANDLER,
    DESCRIPTOR_INPUT,
    DESCRIPTOR_POOL,
    DESCRIPTOR_PRIORITY,
    DESCRIPTOR_KEY,
    DESCRIPTOR_IDEMPOTENCY_KEY,
    /* The rest are rare, and are stored together as the task's options. */
    DESCRIPTOR_DELAY,
    DESCRIPTOR_RUN_AT,
    DESCRIPTOR_TIMEOUT,
    DESCRIPTOR_RETRY,
    DESCRIPTOR_AFTER,
    DESCRIPTOR_ON_FINISH,
};

/* Starts as DESCRIPTOR_EMPTY, and owns what it points to. */
struct descriptor {
    struct presence presence;
    char handler[NAME_SIZE], pool[NAME_SIZE], on_finish[NAME_SIZE];
    struct bytes *input; /* compact JSON, unless there is a media type; NULL if it was not given */
    char *media_type;
    char *key, *idempotency_key;
    int64_t priority, delay_ms, run_at, timeout_ms;
    struct retry_policy retry;
    struct strings after;
};

#define DESCRIPTOR_EMPTY ((struct descriptor){.retry = {-1, -1, -1}})

extern const struct field DESCRIPTOR_FIELDS[];
/* A struct retry_policy. */
extern const struct field_type FIELD_RETRY;

/* Free the descriptor also after a failure. `json` must have passed json_check. */
bool descriptor_decode(const cJSON *object, struct descriptor *descriptor, struct fault *fault);
bool descriptor_decode_json(struct span json, struct descriptor *descriptor, struct fault *fault);
void descriptor_free(struct descriptor *descriptor);

/* Checks it against its handler, and fills in the pool and the key that the handler implies. */
bool descriptor_resolve(struct descriptor *descriptor, const struct handler *handler, struct fault *fault);

/* Checks an input against the handler, and replaces `*key` if the handler gives its tasks one. */
bool descriptor_check_input(const struct handler *handler, struct input input, char **key,
                            struct fault *fault);

/* Whether its input is to be the list of its parents' results. */
static inline bool descriptor_inherits_input(const struct descriptor *descriptor) {
    return !descriptor->input && descriptor->after.count > 0;
}

/* Whether the submitter gave the field, rather than descriptor_resolve. */
static inline bool descriptor_has(const struct descriptor *descriptor, enum descriptor_field field) {
    return descriptor->presence.given & FIELD_BIT(field);
}

/* The options as a JSON object, or NULL if there are none. The caller releases it. */
struct bytes *descriptor_options(const struct descriptor *descriptor);

/* The pool in which a handler's tasks run unless they say otherwise. */
const char *handler_default_pool(const struct handler *handler);

/* Each field from the first of these that gives it: the task, its handler, the defaults. */
struct retry_policy retry_policy_merge(struct retry_policy task, struct retry_policy handler);

#endif
