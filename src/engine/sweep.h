/* sweep.h - reviews a pool's stored tasks, in slices, after a change that concerns them all: a handler or
 * a pool that left or came back, a pool that was stopped or started, or new rules for keys. */
#ifndef ENGINE_SWEEP_H
#define ENGINE_SWEEP_H

#include "engine/state.h"

enum {
    SWEEP_HELD_BACK = 1 << TASK_OVERDUE | 1 << TASK_PARKED, /* may be free to go on */
    SWEEP_QUEUED = 1 << TASK_BLOCKED | 1 << TASK_READY,     /* may have to be parked, moved or cancelled */
};

void sweep_pool(struct pool *pool, unsigned states);
/* After a change in which handlers can run. */
void sweep_all_pools(struct engine *engine, unsigned states);
/* Tasks are left in them if a crash cut short the sweep that followed a cut in the number of loops. */
void sweep_unused_lanes(struct engine *engine);
void sweep_all_keys(struct engine *engine);
void sweep_keys(struct pool *pool);

/* One slice. Sets engine->has_sweeps. */
void sweep_step(struct engine *engine);

#endif
