/* handler.h - what the configuration file says may run, and how.
 *
 * The configuration fills the settings and calls handler_prepare. From then on a handler is immutable,
 * so any thread that holds a reference may read it. It owns everything it points to. */
#ifndef RUNNER_HANDLER_H
#define RUNNER_HANDLER_H

#include "base/buffer.h"
#include "base/fault.h"
#include "base/strings.h"

enum handler_kind { HANDLER_BUILTIN, HANDLER_COMMAND, HANDLER_WORKER, HANDLER_URL };

/* As the API shows each kind, and the setting that chooses it. Ends with NULL. */
extern const char *const HANDLER_KIND_NAMES[];

/* A field that was not given is -1. */
struct retry_policy {
    int64_t max_attempts, backoff_ms, max_backoff_ms;
};

/* 0 is no limit. */
struct process_limits {
    int64_t memory_bytes, cpu_time_ms;
};

struct handler {
    atomic_int references;
    char *name;
    enum handler_kind kind;

    /* Every kind. */
    struct strings pools; /* the first is the default; empty allows any */
    int64_t timeout_ms;   /* 0 is none */
    struct retry_policy retry;
    char *on_finish;
    char *key; /* a template */
    bool at_most_once;
    int64_t max_output;
    bool truncate;
    struct pairs params; /* a path in the input, and the pattern its value must match */

    /* command and worker. */
    struct strings argv;
    struct pairs env;
    char *cwd; /* absolute */
    struct process_limits limits;
    int64_t kill_grace_ms;
    char *stdin_template;     /* command only */
    int64_t start_timeout_ms; /* worker only */
    int64_t max_tasks;        /* worker only; 0 is no limit */

    /* url. */
    char *url;
    char *method;
    struct pairs headers;
    char *signing_secret;
    char *ca_file; /* absolute; NULL trusts the system's authorities */

    struct handler_plan *plan; /* what handler_prepare compiled; private to the runners */
};

/* A handler with every default and one reference. A built-in one is known by its name. */
NEVER_NULL struct handler *handler_create(const char *name, enum handler_kind kind);
struct handler *handler_retain(struct handler *handler);
/* Accepts NULL. */
void handler_release(struct handler *handler);

/* Compiles templates and patterns, finds the program, and refuses settings that are unsafe or cannot
 * work. `folder` is the configuration file's, for relative programs. The fault's field is the
 * setting as the file names it: "command[2]", "env.NAME", "url". */
bool handler_prepare(struct handler *handler, const char *folder, struct fault *fault);

/* A task's input: compact JSON, or any bytes when it has a media type. */
struct input {
    struct span content;
    const char *media_type; /* NULL for JSON */
};

/* Whether the handler could run with this input. The fault's field is a path such as "input.src". */
bool handler_check_input(const struct handler *handler, struct input input, struct fault *fault);

/* Appends the key that the handler gives a task with this input. Requires handler->key. */
bool handler_render_key(const struct handler *handler, struct input input, struct buffer *key,
                        struct fault *fault);

#endif
