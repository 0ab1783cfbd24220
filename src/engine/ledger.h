/* ledger.h - tasks in memory, and their way to and from the store.
 *
 * Each task has one copy, however it was reached. Changes are written when the turn ends, or before a
 * scan, so a task that changes several times in a turn is written once. When the store has failed,
 * tasks seem not to exist; the turn is then thrown away. */
#ifndef ENGINE_LEDGER_H
#define ENGINE_LEDGER_H

#include "engine/state.h"

/* For ids and places in a queue: rising, and never the same twice, even after a restart. */
int64_t ledger_next_id(struct engine *engine);
void ledger_load_ids(struct engine *engine);

/* A new task with an id and nothing else. */
NEVER_NULL struct task *ledger_create(struct engine *engine);
/* NULL if there is none. */
struct task *ledger_get(struct engine *engine, int64_t id);
/* For a task pinned in an earlier turn. False if it is gone, or cannot be read now. */
bool ledger_refresh(struct engine *engine, struct task *task);
/* Another node has changed the task, which may or may not be in memory. */
void ledger_mark_stale(struct engine *engine, int64_t id);
/* Reads all that are stale at once, and wakes the calls that watch them. */
void ledger_refresh_stale(struct engine *engine);
/* The task of a row that was just read. Takes over the row. */
NEVER_NULL struct task *ledger_adopt(struct engine *engine, struct task_row *row);

void ledger_mark_dirty(struct engine *engine, struct task *task);
/* Removes the row and its blobs. The caller has taken it out of the counts. */
void ledger_delete(struct engine *engine, struct task *task);
void ledger_unpin(struct engine *engine, struct task *task);

/* Borrowed until ledger_end_turn; NULL is JSON's null. */
struct bytes *ledger_input(struct engine *engine, struct task *task);
struct bytes *ledger_result(struct engine *engine, struct task *task);
/* Both retain the value. */
void ledger_set_input(struct engine *engine, struct task *task, struct bytes *input);
void ledger_set_result(struct engine *engine, struct task *task, struct bytes *result);

/* Reads what a selector selects, in pages that grow, so that stopping early wastes little. A task's state
 * may have changed since its page was read. Start as {.selector = ...}, with `limit` the first page's
 * size; only selections that have an "after" go past their first page. */
struct ledger_cursor {
    struct selector selector;
    struct task **page;
    size_t count, index;
    bool is_last_page;
};

/* NULL at the end. Peeking leaves the cursor where it is. */
struct task *ledger_peek(struct engine *engine, struct ledger_cursor *cursor);
struct task *ledger_next(struct engine *engine, struct ledger_cursor *cursor);
void ledger_close(struct ledger_cursor *cursor);
struct task *ledger_first(struct engine *engine, struct selector selector);

void ledger_flush(struct engine *engine);
/* Frees the blobs that were read, and the tasks that nothing pins. Also safe between two answers. */
void ledger_end_turn(struct engine *engine);
/* After a failed turn: nothing in memory can be trusted. */
void ledger_forget(struct engine *engine);

#endif
