#include "engine/retention.h"

#include "engine/keys.h"
#include "engine/ledger.h"
#include "engine/task.h"

enum {
    FINAL_STATES = TASK_STATE_COUNT - TASK_SUCCEEDED,
    PAUSE_MS = 200, /* between passes, so that tasks go in groups */
};

static int64_t expiry_of(const struct engine *engine, const struct task *task) {
    const struct config *config = engine->config;
    return task->row.finished_at +
           (task->row.state == TASK_FAILED ? config->failed_retention_ms : config->retention_ms);
}

static bool has_too_many(const struct engine *engine) {
    return count_states(engine->counts, TASK_SUCCEEDED, TASK_DISCARDED) > engine->config->retention_max;
}

void retention_note_finish(struct engine *engine, const struct task *task) {
    int64_t expiry_ms = has_too_many(engine) ? 0 : expiry_of(engine, task);
    engine->next_expiry_ms = MIN(engine->next_expiry_ms, MAX(expiry_ms, engine->now_ms + PAUSE_MS));
    engine->finished_in_turn++;
}

/* The oldest task of one state that nothing still needs. */
static struct task *oldest_unneeded(struct engine *engine, struct ledger_cursor *cursor) {
    struct task *task = NULL;
    while ((task = ledger_peek(engine, cursor)) && (task->pins > 0 || task->row.due)) {
        engine->next_expiry_ms = MIN(engine->next_expiry_ms, engine->now_ms + SECOND_MS);
        ledger_next(engine, cursor);
    }
    return task;
}

static bool goes_before(const struct task *a, const struct task *b) {
    if ((a->row.state == TASK_FAILED) != (b->row.state == TASK_FAILED))
        return b->row.state == TASK_FAILED;
    return a->row.finished_at < b->row.finished_at;
}

/* The cursor whose task should go next; or NULL, with `next_expiry_ms` the time when one will. */
static struct ledger_cursor *choose(struct engine *engine, struct ledger_cursor cursors[FINAL_STATES],
                                    int64_t *next_expiry_ms) {
    struct ledger_cursor *chosen = NULL;
    const struct task *oldest = NULL;
    *next_expiry_ms = NEVER;
    for (struct ledger_cursor *cursor = cursors; cursor < cursors + FINAL_STATES; cursor++) {
        const struct task *task = oldest_unneeded(engine, cursor);
        if (!task)
            continue;
        if (expiry_of(engine, task) <= engine->now_ms)
            return cursor;
        *next_expiry_ms = MIN(*next_expiry_ms, expiry_of(engine, task));
        if (!oldest || goes_before(task, oldest)) {
            oldest = task;
            chosen = cursor;
        }
    }
    return has_too_many(engine) ? chosen : NULL;
}

void retention_step(struct engine *engine) {
    struct ledger_cursor cursors[FINAL_STATES];
    for (int i = 0; i < FINAL_STATES; i++)
        cursors[i] = (struct ledger_cursor){{SELECT_FINISHED, {.state = TASK_SUCCEEDED + i}, .limit = 16},
                                            .is_last_page = engine->counts[TASK_SUCCEEDED + i] == 0};
    engine->next_expiry_ms = NEVER;
    int64_t next_expiry_ms = NEVER;
    int64_t budget = MAX(SLICE, 2 * engine->finished_in_turn);
    for (struct ledger_cursor *cursor; budget > 0 && (cursor = choose(engine, cursors, &next_expiry_ms));) {
        struct task *task = ledger_next(engine, cursor);
        /* Freeing a blob takes about as long as deleting many rows. */
        budget -= task->row.flags & (TASK_LARGE_INPUT | TASK_LARGE_RESULT | TASK_HAS_OUTPUT) ? 4 : 1;
        key_let_go(engine, task);
        task_erase(engine, task);
    }
    engine->next_expiry_ms =
        budget <= 0 ? engine->now_ms
                    : MIN(engine->next_expiry_ms, MAX(next_expiry_ms, engine->now_ms + PAUSE_MS));
    for (int i = 0; i < FINAL_STATES; i++)
        ledger_close(&cursors[i]);
}
