/* recent.h - the newest plain tasks, kept in memory and stored as a log of changes. Private to this folder.
 *
 * Most tasks finish within a turn or two. As rows they would cost an insert, an update and three changes
 * to indexes, spread over many pages of every commit. As log entries they cost a page or two a commit,
 * and each becomes a row once, when it has finished. The log is in the same transactions as everything
 * else, so it is exactly as durable.
 *
 * A task is either here or in the task table, never both. An entry of the log is, in little-endian:
 *
 *     u64 id, u32 mask of the columns that changed, then each of them: i64, or u32 length and the bytes
 *
 * A length of 0xffffffff is NULL, and an empty mask says that the task is no longer here. */
#ifndef STORE_RECENT_H
#define STORE_RECENT_H

#include "base/table.h"
#include "store/store.h"

struct recent_task {
    struct task_row row;
    bool was_spared; /* by a fold */
    UT_hash_handle hh, by_idempotency_key;
};

/* Starts as {0}. */
struct recent {
    struct recent_task *tasks;      /* oldest first */
    struct recent_task *idempotent; /* those that have such a key, by it */
    size_t finished_count;
    struct buffer log; /* the entries that have yet to be stored */
};

/* Whether a task may be here. Those that may not are the ones that queries look for in every turn. */
bool recent_suits(const struct recent *recent, const struct task_row *row);

struct recent_task *recent_find(const struct recent *recent, int64_t id);
/* Of any token. */
struct recent_task *recent_find_idempotent(const struct recent *recent, struct span idempotency_key);
/* `task` is what recent_find gave for the row. */
void recent_put(struct recent *recent, struct recent_task *task, const struct task_row *row);
void recent_remove(struct recent *recent, struct recent_task *task);

/* Passes tasks on to become rows, and begins a new log that holds just the rest. Unfinished tasks are spared,
 * once, while that log is under `spared_bytes`. */
void recent_fold(struct recent *recent, size_t spared_bytes,
                 void (*write)(void *context, const struct task_write *writes, size_t count), void *context);

/* Applies a stored log. False if it is damaged. */
bool recent_replay(struct recent *recent, struct span log);
void recent_clear(struct recent *recent);

#endif
