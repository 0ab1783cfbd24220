/* config.h - the configuration file, decoded and checked as a whole.
 *
 * A config is immutable and counted: a reload makes another, and any thread that holds a reference
 * may read it. */
#ifndef CONFIG_CONFIG_H
#define CONFIG_CONFIG_H

#include "base/cron.h"
#include "base/log.h"
#include "base/table.h"
#include "config/descriptor.h"
#include "config/pool_settings.h"

enum { BODIES_IN_FLIGHT_MAX = 256 * MIB };

struct config_pool {
    char name[NAME_SIZE];
    struct pool_patch given; /* what the file says */
    struct pool_settings settings;
    UT_hash_handle hh;
};

struct config_handler {
    struct handler *handler;
    struct bytes *name; /* for tasks to share */
    UT_hash_handle hh;
};

struct config_schedule {
    char name[NAME_SIZE];
    char *cron_text, *timezone;
    struct cron *cron; /* NULL with `every` */
    int64_t every_ms;
    bool overlap;
    struct descriptor task;
    UT_hash_handle hh;
};

enum role { ROLE_SUBMIT, ROLE_MONITOR, ROLE_ADMIN };
extern const char *const ROLE_NAMES[];

enum token_proof { PROOF_BEARER, PROOF_GITHUB };

struct config_token {
    char name[NAME_SIZE];
    enum role role;
    char *secret;
    unsigned char digest[32]; /* SHA-256 of the secret, so that comparing reveals not even its length */
    struct strings handlers;  /* empty allows all */
    enum token_proof verify;
    UT_hash_handle hh;
};

struct config_tls {
    char *cert, *key; /* absolute paths; NULL without TLS */
    int line;
};

struct config {
    atomic_int references;
    char *folder;
    char *listen, *store;
    int64_t retention_ms, failed_retention_ms, retention_max;
    int64_t shutdown_timeout_ms, lease_ms, max_body;
    enum log_format log_format;
    struct config_tls tls;

    /* uthash tables, in the file's order. */
    struct config_pool *pools;
    struct config_handler *handlers;
    struct config_schedule *schedules;
    struct config_token *tokens;
};

/* What the flags and the environment say. Each may be NULL. */
struct config_source {
    const char *path, *listen, *store, *admin_token;
};

/* Returns one reference, or NULL. */
struct config *config_load(const struct config_source *source, struct fault *fault);
struct config *config_retain(struct config *config);
/* Accepts NULL. */
void config_release(struct config *config);

/* "FILE:LINE: FIELD: MESSAGE", with the parts that are known. The caller frees it. */
NEVER_NULL char *config_explain(const struct config_source *source, const struct fault *fault);

/* NULL if there is none of that name. */
const struct config_handler *config_find_handler(const struct config *config, const char *name);
/* The same, with a fault at `field` that suggests the nearest of `allowed`, or of all if that is NULL. */
struct handler *config_need_handler(const struct config *config, const char *name,
                                    const struct strings *allowed, const char *field, struct fault *fault);

/* Whether the on_terminate handlers exist and can run with no input of their own. */
bool config_check_hooks(const struct config *config, const struct pool_settings *settings,
                        struct fault *fault);

#endif
