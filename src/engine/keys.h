/* keys.h - tasks of one key start in order, key_concurrency at a time.
 *
 * A task that may run holds a slot of its key until it finishes, through any backoff; the others stand
 * in line, in the store alone. The next in line gets a slot only when no holder is still queued, since
 * two in the queue at once could start by priority instead of in order. */
#ifndef ENGINE_KEYS_H
#define ENGINE_KEYS_H

#include "engine/state.h"

/* Whether a newcomer would get a slot now. */
bool key_is_free(struct engine *engine, struct pool *pool, struct bytes *key);
/* Whether key_capacity tasks of the key are queued already. */
bool key_is_full(struct engine *engine, struct pool *pool, struct bytes *key);

/* Gives the next in line a slot, if one is free. */
void key_advance(struct engine *engine, struct pool *pool, struct bytes *key);
/* Takes the task out of its key's slots or line. False if it was in neither. */
bool key_let_go(struct engine *engine, struct task *task);
/* After key_concurrency or on_key_failure has changed. */
void key_review(struct engine *engine, struct pool *pool, struct bytes *key);

#endif
