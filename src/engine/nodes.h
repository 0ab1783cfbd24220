/* nodes.h - the live nodes, as users see them. */
#ifndef ENGINE_NODES_H
#define ENGINE_NODES_H

#include "engine/state.h"

struct node_id {
    char text[17];
};

struct node_id node_id_format(int64_t node);
/* Gives the store what the next renewal of the lease should say of this node. */
void nodes_describe_self(struct engine *engine);

#endif
