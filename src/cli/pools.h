/* pools.h - the cells that `pools` and `top` share. Each takes a whole pool. */
#ifndef CLI_POOLS_H
#define CLI_POOLS_H

#include "cli/table.h"

cell_format cell_pool_state; /* also "paused" and "full" */
cell_format cell_pool_active;
cell_format cell_pool_queued;

/* The table of a reply to GET /v1/pools/NAME/threads; nothing if none of them is running a task. */
void pools_append_threads(struct buffer *out, struct span reply);

#endif
