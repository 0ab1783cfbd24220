/* options.h - the command line. An option means the same in every command that takes it. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "base/buffer.h"

enum option_name {
    OPTION_POOL,
    OPTION_HANDLER,
    OPTION_STATE,
    OPTION_KEY,
    OPTION_ERROR_CODE,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_LIMIT,
    OPTION_PRIORITY,
    OPTION_DELAY,
    OPTION_AT,
    OPTION_TIMEOUT,
    OPTION_ATTEMPTS,
    OPTION_AFTER,
    OPTION_ON_FINISH,
    OPTION_IDEMPOTENCY_KEY,
    OPTION_TYPE,
    OPTION_JOBS,
    OPTION_TEXT,
    OPTION_RAW,
    OPTION_HALT,
    OPTION_QUIET,
    OPTION_FOLLOW,
    OPTION_CREATE,
    OPTION_NOW,
    OPTION_QUIET_PERIOD,
    OPTION_WAIT,
    OPTION_INTERVAL,
    OPTION_PATIENCE,
    OPTION_JSON,
    OPTION_URL,
    OPTION_CACERT,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT,
};

/* Sets of options are masks of these. */
#define TAKES(name) ((uint64_t)1 << OPTION_##name)

#define FILTER_OPTIONS                                                                                       \
    (TAKES(POOL) | TAKES(HANDLER) | TAKES(STATE) | TAKES(KEY) | TAKES(ERROR_CODE) | TAKES(SINCE) |           \
     TAKES(UNTIL))
/* Those that are plain members of a descriptor. */
#define TASK_OPTIONS                                                                                         \
    (TAKES(POOL) | TAKES(KEY) | TAKES(PRIORITY) | TAKES(DELAY) | TAKES(AT) | TAKES(TIMEOUT) |                \
     TAKES(ON_FINISH))
#define SUBMIT_OPTIONS (TASK_OPTIONS | TAKES(ATTEMPTS) | TAKES(AFTER) | TAKES(IDEMPOTENCY_KEY))
#define SHUTDOWN_OPTIONS (TAKES(NOW) | TAKES(QUIET_PERIOD) | TAKES(TIMEOUT))

/* Borrows from argv. */
struct invocation {
    const char *options[OPTION_COUNT]; /* NULL if not given, and "true" for a flag */
    uint64_t given;
    char **operands;
    size_t operand_count;
};

/* These four die if the command line is wrong. */
struct invocation options_parse(int argc, char **argv);
void options_allow(const struct invocation *invocation, uint64_t allowed, const char *command);
int64_t options_duration(const struct invocation *invocation, enum option_name name, int64_t default_ms);
int64_t options_count(const struct invocation *invocation, enum option_name name, int64_t default_count);

/* Append those of `wanted` that were given, under the API's names: to a URL's query, or to a JSON object. */
void options_append_query(const struct invocation *invocation, uint64_t wanted, struct buffer *target);
void options_append_members(const struct invocation *invocation, uint64_t wanted, struct buffer *object);

void options_append_help(uint64_t wanted, struct buffer *out);

#endif
