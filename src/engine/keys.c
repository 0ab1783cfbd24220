#include "engine/keys.h"

#include "engine/fresh_keys.h"
#include "engine/ledger.h"
#include "engine/sweep.h"
#include "engine/task.h"

struct key_state {
    int64_t holders, queued_holders;
    struct task *failed_holder, *first_in_line;
};

static struct selector select_key(const struct pool *pool, struct bytes *key) {
    return (struct selector){SELECT_KEY, {.pool = pool->name, .key = key}};
}

/* Reads on from the holders that `state` has counted. True if the page held nothing but further ones. */
static bool read_key_page(struct engine *engine, struct selector selector, struct key_state *state) {
    selector.offset = state->holders;
    struct ledger_cursor cursor = {selector};
    for (struct task *task; !state->first_in_line && (task = ledger_next(engine, &cursor));) {
        int64_t now = task->row.state;
        if (task->row.key_slot == KEY_IN_LINE) {
            state->first_in_line = task;
            continue;
        }
        state->holders++;
        state->queued_holders += now == TASK_READY || now == TASK_CLAIMED || now == TASK_PARKED;
        state->failed_holder = now == TASK_FAILED ? task : state->failed_holder;
    }
    ledger_close(&cursor);
    return state->holders == selector.offset + selector.limit;
}

static struct key_state read_key(struct engine *engine, const struct pool *pool, struct bytes *key) {
    struct selector selector = select_key(pool, key);
    selector.limit = pool->settings.key_concurrency + 1;
    struct key_state state = {0};
    /* One page is enough, unless key_concurrency has been lowered under the holders. */
    while (read_key_page(engine, selector, &state))
        selector.limit *= 2;
    return state;
}

static bool has_free_slot(const struct pool *pool, struct key_state state) {
    return state.holders < pool->settings.key_concurrency && state.queued_holders == 0 &&
           !state.failed_holder;
}

/* Tasks that came due while their pool was shut join their lines as a sweep finds them, which is by
 * priority. So until it has found them all no slot is given, and then every key is reviewed. */
static bool defers_to_sweep(struct pool *pool) {
    if (!(pool->sweep.states & SWEEP_HELD_BACK))
        return false;
    sweep_keys(pool);
    return true;
}

bool key_is_free(struct engine *engine, struct pool *pool, struct bytes *key) {
    bool is_fresh = fresh_keys_take(engine, (struct key_name){pool->name->data, key->data});
    if (defers_to_sweep(pool))
        return false;
    if (is_fresh)
        return true;
    struct key_state state = read_key(engine, pool, key);
    /* A crash may have cut short the sweep that followed a change of on_key_failure. */
    if (state.failed_holder && pool->settings.on_key_failure == KEY_FAILURE_CONTINUE) {
        key_review(engine, pool, key);
        state = read_key(engine, pool, key);
    }
    return has_free_slot(pool, state) && !state.first_in_line;
}

bool key_is_full(struct engine *engine, struct pool *pool, struct bytes *key) {
    if (pool->settings.key_capacity == 0)
        return false;
    struct key_state state = read_key(engine, pool, key);
    int64_t room = pool->settings.key_capacity - state.queued_holders;
    struct selector last_place = select_key(pool, key);
    last_place.offset = state.holders + MIN(room, INT32_MAX) - 1;
    return room <= 0 || ledger_first(engine, last_place);
}

void key_advance(struct engine *engine, struct pool *pool, struct bytes *key) {
    if (pool->counts[TASK_BLOCKED] + pool->counts[TASK_PARKED] == 0 || defers_to_sweep(pool))
        return;
    struct key_state state = read_key(engine, pool, key);
    struct task *next = state.first_in_line;
    if (!next || !has_free_slot(pool, state))
        return;
    next->row.key_slot = KEY_HOLDER;
    ledger_mark_dirty(engine, next);
    if (next->row.state == TASK_BLOCKED)
        task_queue(engine, next);
}

bool key_let_go(struct engine *engine, struct task *task) {
    int64_t slot = task->row.key_slot;
    if (slot == KEY_NONE)
        return false;
    task->row.key_slot = KEY_NONE;
    ledger_mark_dirty(engine, task);
    if (slot == KEY_HOLDER)
        key_advance(engine, task->lane->pool, task->row.key);
    return true;
}

void key_review(struct engine *engine, struct pool *pool, struct bytes *key) {
    if (pool->settings.on_key_failure == KEY_FAILURE_CONTINUE)
        for (struct task *failed; (failed = read_key(engine, pool, key).failed_holder);)
            key_let_go(engine, failed);
    key_advance(engine, pool, key);
}
