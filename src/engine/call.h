/* call.h - a request to the engine, and its reply.
 *
 * The sender makes one of the structs below with CALL_CREATE, fills it and gives it to engine_send.
 * From then on it is the engine's, until it comes back through the `replied` hook; the sender then
 * frees it with call_free, which also frees what its fields point to. */
#ifndef ENGINE_CALL_H
#define ENGINE_CALL_H

#include "base/heap.h"
#include "config/config.h"
#include "engine/reply.h"
#include "runner/runner.h"
#include "store/store.h"

enum { WAIT_MAX_MS = HOUR_MS, BATCH_MAX = 10000 };

struct engine;
struct call;

struct operation {
    /* Inside a turn's transaction; NULL if the call only reads. It may refuse the call. */
    void (*decide)(struct engine *engine, struct call *call);
    /* After the commit. A call that it leaves without a reply is held, and asked again when woken. */
    void (*answer)(struct engine *engine, struct call *call);
    /* Each may be NULL. On the engine's thread as the call leaves it; then, on any, to free its fields. */
    void (*leave)(struct call *call);
    void (*release)(struct call *call);
};

struct caller {
    char name[NAME_SIZE]; /* the token's; empty if there is none */
    enum role role;
};

/* A time at which the engine does something. */
struct alarm {
    struct heap_node node;
    void (*ring)(struct engine *engine, struct alarm *alarm);
};

struct call {
    const struct operation *operation;
    void *sender; /* the sender's own */
    struct caller caller;
    int64_t wait_ms;
    atomic_bool is_abandoned; /* set it, then call engine_nudge, to end a wait early */
    atomic_bool is_stored;    /* the engine has committed its inputs, and holds them no longer */
    struct reply reply;

    /* The engine's own. */
    struct call *prev, *next, **list;
    bool is_internal; /* the engine made it itself */
    bool needs_decision;
    size_t reply_charge; /* what it counts toward the limit on replies in flight */
    int64_t deadline_us;
    struct alarm alarm;
    struct watch *watches;
    size_t watch_count;
};

#define CALL_CREATE(type, operation) ((type *)call_create(sizeof(type), &(operation)))
NEVER_NULL struct call *call_create(size_t size, const struct operation *operation);
void call_free(struct call *call);

enum batch_mode { BATCH_SUBMIT, BATCH_ALL, BATCH_ANY };

/* The descriptors have passed descriptor_resolve. */
extern const struct operation OPERATION_SUBMIT, OPERATION_SUBMIT_BATCH;
struct submit_call {
    struct call call;
    struct descriptor *descriptors;
    size_t count;
    bool fail;            /* one task only: answer 424 or 504 unless it succeeds */
    enum batch_mode mode; /* batches only, like the timeout */
    int64_t timeout_ms;

    /* The engine's own. */
    struct lane *blocked_in;
    struct submit_call *prev_blocked, *next_blocked;
    size_t finished_count;
};

extern const struct operation OPERATION_GET_TASK, OPERATION_GET_INPUT, OPERATION_GET_OUTPUT,
    OPERATION_CANCEL_TASK, OPERATION_RETRY_TASK;
struct task_call {
    struct call call;
    int64_t id;
    bool fail;

    /* GET_OUTPUT replies with what follows `offset`, and moves it on. It waits if there is nothing yet,
     * so sending the same call again and again reads the stream, or follows it. */
    enum stream stream;
    bool follows; /* the sender's own */
    int64_t offset;
    int64_t attempt_started_at; /* tells when a new attempt has begun the stream afresh */
    bool is_caught_up;          /* with what is stored */
    bool has_ended;             /* and the task is finished */

    struct bytes *media_type; /* keeps the reply's alive */
};

extern const struct operation OPERATION_LIST_TASKS, OPERATION_CANCEL_TASKS, OPERATION_RETRY_TASKS;
struct search_call {
    struct call call;
    char pool[NAME_SIZE], handler[NAME_SIZE];
    char *key, *error_code;
    bool has_state;
    unsigned state; /* an index in TASK_STATE_NAMES */
    int64_t finished_after, finished_before;
    int64_t limit, cursor; /* lists only */

    /* The engine's own. */
    struct task_search search;
    int64_t count;
    bool has_begun, has_ended;
};

extern const struct operation OPERATION_PUT_POOL, OPERATION_PATCH_POOL, OPERATION_DELETE_POOL,
    OPERATION_POOL_CHANGES, OPERATION_SHUT_DOWN_POOL, OPERATION_START_POOL, OPERATION_RECYCLE_POOL;
struct pool_call {
    struct call call;
    char name[NAME_SIZE];
    struct pool_patch patch;
    bool now;
    int64_t quiet_period_ms;
    int64_t timeout_ms; /* -1 is none */

    /* The engine's own. */
    bool was_created;
    struct buffer unrun;
};

/* Each is a plain struct call. */
extern const struct operation OPERATION_LIST_NODES, OPERATION_LISTEN;

/* Replies 200 once the engine has taken the configuration. */
extern const struct operation OPERATION_RELOAD;
struct reload_call {
    struct call call;
    struct config *config; /* comes back as the one in force, which a later reload may have brought */

    bool was_taken; /* the engine's own */
};

#endif
