/* rate_limit.h - a pool's starts per time, as a bucket of `burst` tokens kept in one number. */
#ifndef ENGINE_RATE_LIMIT_H
#define ENGINE_RATE_LIMIT_H

#include "engine/state.h"

/* The steady time from which another task may start; 0 without a limit. */
int64_t rate_limit_next_start(const struct pool *pool);
/* `starts` is 1, or -1 to undo one. */
void rate_limit_count(struct pool *pool, int starts);
/* After the limit has changed, or was read from the store: no wait is longer than the limit implies. */
void rate_limit_adjust(struct pool *pool);

#endif
