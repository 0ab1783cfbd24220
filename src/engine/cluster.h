/* cluster.h - keeps this node in step with the others that share its store. See docs/architecture.md.
 *
 * Nodes take turns under the store's lock, and each turn begins by catching up, so it decides on the same
 * facts as a lone daemon would. Between turns a node catches up without the lock, which changes only its
 * own memory. With a store that is not shared, these do nothing. */
#ifndef ENGINE_CLUSTER_H
#define ENGINE_CLUSTER_H

#include "engine/state.h"

/* Before the first turn. */
void cluster_join(struct engine *engine);
/* Leaves `needs_recovery` set if it could not follow all that happened. */
void cluster_catch_up(struct engine *engine);
bool cluster_should_poll(const struct engine *engine);
/* Stops this node's tasks while others may be about to take them. */
void cluster_mind_lease(struct engine *engine);
/* Before the commit: tells the others what this turn has done. */
void cluster_save(struct engine *engine);
/* When it next needs the engine's thread, or NEVER. */
int64_t cluster_next_us(const struct engine *engine);
void cluster_free(struct engine *engine);

#endif
