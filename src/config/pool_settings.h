/* pool_settings.h - a pool's settings: their table, defaults and rules. Plain values; any thread may call. */
#ifndef CONFIG_POOL_SETTINGS_H
#define CONFIG_POOL_SETTINGS_H

#include "base/quantity.h"
#include "config/field.h"

#define DEFAULT_POOL "default"

enum { POOLS_MAX = 1000, THREADS_MAX = 4096, LOOPS_MAX = 64 };

enum pool_type {
    POOL_THREAD_POOL,
    POOL_FIXED,
    POOL_SINGLE,
    POOL_CACHED,
    POOL_EVENT_LOOP,
    POOL_THREAD_PER_TASK
};
enum pool_policy { POLICY_ABORT, POLICY_CALLER_RUNS, POLICY_DISCARD, POLICY_DISCARD_OLDEST, POLICY_BLOCK };
enum pool_growth { GROWTH_QUEUE_FIRST, GROWTH_EAGER };
enum key_failure { KEY_FAILURE_CONTINUE, KEY_FAILURE_HOLD };

struct pool_settings {
    enum pool_type type;
    int64_t core_size, max_size;
    int64_t keep_alive_ms;
    bool core_timeout, prestart;
    int64_t queue_capacity; /* may be UNBOUNDED */
    enum pool_policy policy;
    enum pool_growth growth;
    int64_t caller_limit; /* 0 follows max_size */
    bool paused;
    struct rate rate_limit;
    int64_t burst;
    int64_t key_concurrency;
    int64_t key_capacity; /* 0 is none */
    enum key_failure on_key_failure;
    int64_t max_deferred;
    char thread_prefix[NAME_SIZE];
    int64_t nice;
    bool daemon;
    struct name_list on_terminate;
};

extern const struct field POOL_FIELDS[];

/* The first rows of POOL_FIELDS. */
enum { SETTING_TYPE = FIELD_BIT(0), SETTING_CORE_SIZE = FIELD_BIT(1), SETTING_MAX_SIZE = FIELD_BIT(2) };

/* Some of the settings. Starts as {0}. */
struct pool_patch {
    struct pool_settings values;
    struct presence presence;
};

/* In a struct that a table describes. It keeps nulls, so that it reads back as it was written. */
extern const struct field_type FIELD_POOL_PATCH;

bool pool_patch_decode(const cJSON *object, struct pool_patch *patch, struct fault *fault);

/* Where a type has just one size, makes a patch that touches either size touch both. */
void pool_patch_link_sizes(struct pool_patch *patch, enum pool_type type);

/* The settings of a new pool: its type's defaults under the patch, which gains the sizes that it implies. */
bool pool_settings_create(const char *name, struct pool_patch *patch, struct pool_settings *settings,
                          struct fault *fault);

bool pool_settings_check(const struct pool_settings *settings, struct fault *fault);
/* Refuses what cannot change in a live pool. */
bool pool_settings_check_change(const struct pool_settings *old, const struct pool_settings *wanted,
                                struct fault *fault);

/* With the defaults that follow other settings filled in, as users see them. */
struct pool_settings pool_settings_shown(const struct pool_settings *settings);

/* Advice on settings that are valid but unlikely to do what was meant, or NULL. The caller frees it. */
char *pool_settings_hint(const struct pool_settings *settings);

#endif
