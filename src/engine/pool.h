/* pool.h - the pools in memory, and their part in each turn. */
#ifndef ENGINE_POOL_H
#define ENGINE_POOL_H

#include "engine/state.h"

/* NULL unless a pool of that name exists for users. */
struct pool *pool_find(const struct engine *engine, const char *name);
/* The same, but refuses the call with a 404. */
struct pool *pool_need(const struct engine *engine, const char *name, struct call *call);
/* Makes an absent pool if there is none. */
NEVER_NULL struct pool *pool_obtain(struct engine *engine, const char *name);

/* Makes lanes up to that one if need be. */
NEVER_NULL struct lane *pool_lane(struct pool *pool, int64_t index);
int64_t pool_lanes_in_use(const struct pool *pool);
/* A key always gets the same lane; tasks without one take turns. */
NEVER_NULL struct lane *pool_choose_lane(struct pool *pool, const char *key);
/* Steps through a pool's lanes, the caller lane first. */
#define POOL_EACH_LANE(pool, lane)                                                                           \
    for (struct lane *lane = (pool)->caller_lane; lane;                                                      \
         (lane) = (lane)->index + 1 < (pool)->lane_count ? (pool)->lanes[(lane)->index + 1] : NULL)

/* Whether it has, or is about to have, any thread. */
bool pool_has_threads(const struct pool *pool);
void pool_count_submission(struct pool *pool);
void pool_announce(struct pool *pool, struct bytes *changes);
const char *pool_state_name(const struct pool *pool);

/* Something about the pool has changed, so this turn must settle, save and publish it. */
void pool_touch(struct pool *pool);
/* Another node has changed it, so it need only be published. */
void pool_show(struct pool *pool);
void pools_touch_all(struct engine *engine);

/* Draws the consequences: admits blocked callers, feeds the threads and moves shutdowns on. */
void pools_settle(struct engine *engine);
/* After the commit: starts what was planned, and updates the view. */
void pools_publish(struct engine *engine);
/* After a failed commit. */
void pools_abandon(struct engine *engine);
/* Requires that no run is left. */
void pools_free(struct engine *engine);

#endif
