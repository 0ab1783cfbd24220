/* fresh_keys.h - asks a shared store about all the keys of a turn's submissions at once. Most are new, and
 * each would otherwise cost a round trip to learn so. On the engine's thread. */
#ifndef ENGINE_FRESH_KEYS_H
#define ENGINE_FRESH_KEYS_H

#include "engine/state.h"

/* For the calls from `first` up to `end`. What it learns holds until fresh_keys_forget, in the same turn. */
void fresh_keys_find(struct engine *engine, struct call *first, const struct call *end);
void fresh_keys_forget(struct engine *engine);

/* True if no task has the key; false if the store must be asked. It is true only once for each key, since
 * the caller may go on to give it to a task. */
bool fresh_keys_take(struct engine *engine, struct key_name name);

#endif
