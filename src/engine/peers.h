/* peers.h - the other nodes, as their records describe them, and taking over from one that has died. */
#ifndef ENGINE_PEERS_H
#define ENGINE_PEERS_H

#include "engine/state.h"

void peers_load(struct engine *engine);
void peers_follow_record(struct engine *engine, const char *name, struct span json);
void peers_free(struct engine *engine);

/* Whether that node is another one, which has not left or been found dead. */
bool peers_include(const struct engine *engine, int64_t node);
bool peers_can_run(const struct engine *engine, const char *handler, const char *pool);
/* Whether any has the handler. Leaves `first_pool` as it is if the handler may run in any pool. */
bool peers_find_handler(const struct engine *engine, const char *handler, char first_pool[NAME_SIZE]);
/* Whether any was started or reloaded with the file of this digest. */
bool peers_have_file(const struct engine *engine, struct span digest);

/* Outside a turn, now and then: looks for leases that have run out. */
void peers_call_roll(struct engine *engine);
/* In a turn: removes the nodes that are found dead, and draws the consequences of any departure. Returns
 * whether one may have left tasks behind. */
bool peers_take_over(struct engine *engine);

/* Whether the others have yet to hear of a change in this node. */
bool peers_need_telling(const struct engine *engine);
void peers_save_self(struct engine *engine);
/* An object that gives the pools of each handler that this node can run now; none means any. */
void peers_append_offers(const struct engine *engine, struct buffer *json);

#endif
