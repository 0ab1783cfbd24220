/* task_row.h - a task as it is stored. The numbers of the states, flags and slots are part of the format. */
#ifndef STORE_TASK_ROW_H
#define STORE_TASK_ROW_H

#include "base/buffer.h"

/* The states that users see as one are neighbours, so that a range selects them. */
enum task_state {
    TASK_SCHEDULED, /* scheduled: until `due` */
    TASK_OVERDUE,   /* scheduled: due, but its pool is shut down */
    TASK_DEPENDENT, /* waiting: for the tasks in its `after` */
    TASK_PARKED,    /* waiting: for its handler or its pool */
    TASK_BLOCKED,   /* queued: behind its key */
    TASK_READY,     /* queued: in the store alone */
    TASK_CLAIMED,   /* queued: also in the window of `node` */
    TASK_HANDED,    /* queued: promised to a thread of `node`, which has not yet said that it began */
    TASK_RUNNING,
    TASK_SUCCEEDED,
    TASK_FAILED,
    TASK_CANCELLED,
    TASK_DISCARDED,
    TASK_STATE_COUNT
};

static inline bool task_state_is_final(int64_t state) {
    return state >= TASK_SUCCEEDED;
}

enum task_flag {
    TASK_CANCELLING = 1 << 0,     /* a cancel was acknowledged while a thread had it */
    TASK_LARGE_INPUT = 1 << 1,    /* the input is a blob */
    TASK_LARGE_RESULT = 1 << 2,   /* the result is a blob */
    TASK_HAS_OUTPUT = 1 << 3,     /* there are stdout or stderr blobs */
    TASK_HAS_HISTORY = 1 << 4,    /* there are history blobs */
    TASK_HAS_DEPENDENTS = 1 << 5, /* other tasks are linked to it */
    TASK_AWAITS_PARENTS = 1 << 6, /* its `after` has not yet been met */
    TASK_INHERITS_INPUT = 1 << 7, /* its input is the list of its parents' results */
    TASK_CALLBACK = 1 << 8,       /* made by on_finish */
    TASK_HOOK = 1 << 9,           /* made by on_terminate */
    TASK_AT_MOST_ONCE = 1 << 10,  /* as its handler was when it started */
    TASK_WORKER_OUTPUT = 1 << 11, /* the output may hold lines of other tasks */
    TASK_NAMED_POOL = 1 << 12,    /* its descriptor gave the pool, rather than its handler */
    TASK_NAMED_KEY = 1 << 13,     /* and likewise the key */
};

enum key_slot { KEY_NONE, KEY_HOLDER, KEY_IN_LINE };

/* INTEGER columns are int64_t. TEXT (UTF-8 without NUL) and BLOB columns are struct bytes, or NULL.
 * Times are milliseconds since 1970, and 0 when unset. */
#define TASK_COLUMNS(COLUMN)                                                                                 \
    COLUMN(INTEGER, id)                                                                                      \
    COLUMN(INTEGER, state)                                                                                   \
    COLUMN(TEXT, pool)                                                                                       \
    COLUMN(INTEGER, lane) /* which of an event_loop's queues */                                              \
    COLUMN(INTEGER, rank) /* the priority, negated, so that the queue is in (rank, seq) order */             \
    COLUMN(INTEGER, seq)                                                                                     \
    COLUMN(TEXT, handler)                                                                                    \
    COLUMN(TEXT, token) /* the submitter's name; empty if it had none */                                     \
    COLUMN(INTEGER, flags)                                                                                   \
    COLUMN(TEXT, key)                                                                                        \
    COLUMN(INTEGER, key_slot)                                                                                \
    COLUMN(TEXT, idempotency_key)                                                                            \
    COLUMN(INTEGER, due) /* when a scheduled task is due, or a finished one owes its dependents the news */  \
    COLUMN(INTEGER, parents) /* how many of them have yet to succeed */                                      \
    COLUMN(INTEGER, attempts)                                                                                \
    COLUMN(INTEGER, crashes)                                                                                 \
    COLUMN(INTEGER, node) /* the process that claimed it */                                                  \
    COLUMN(INTEGER, run)  /* counts claims; an outcome applies only to its own (id, node, run) */            \
    COLUMN(INTEGER, created_at)                                                                              \
    COLUMN(INTEGER, queued_at)                                                                               \
    COLUMN(INTEGER, started_at)                                                                              \
    COLUMN(INTEGER, finished_at)                                                                             \
    COLUMN(TEXT, thread)                                                                                     \
    COLUMN(TEXT, error_code)                                                                                 \
    COLUMN(TEXT, error)      /* JSON */                                                                      \
    COLUMN(TEXT, progress)   /* JSON */                                                                      \
    COLUMN(TEXT, options)    /* JSON: the rarer fields of its descriptor */                                  \
    COLUMN(TEXT, schedule)   /* the one that made it */                                                      \
    COLUMN(TEXT, media_type) /* of an input that is not JSON */                                              \
    COLUMN(BLOB, input)                                                                                      \
    COLUMN(BLOB, result)

#define DECLARE_INTEGER(name) int64_t name;
#define DECLARE_TEXT(name) struct bytes *name;
#define DECLARE_BLOB(name) struct bytes *name;
#define DECLARE_COLUMN(type, name) DECLARE_##type(name)

/* A row holds one reference to each of its bytes. */
struct task_row {
    TASK_COLUMNS(DECLARE_COLUMN)
};

/* Makes `row` equal to `from`, sharing its bytes. */
void task_row_assign(struct task_row *row, const struct task_row *from);
void task_row_release(struct task_row *row);

#endif
