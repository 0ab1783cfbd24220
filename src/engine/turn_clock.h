/* turn_clock.h - the time of a turn. Wall time is steady time plus an offset, so that the times within and
 * between turns agree. The offset follows this machine's clock, or the database's if the store is shared. */
#ifndef ENGINE_TURN_CLOCK_H
#define ENGINE_TURN_CLOCK_H

#include "engine/state.h"

/* Sets now_us and now_ms. */
void turn_clock_read(struct engine *engine);
/* A reading has shown that the true offset lies between these. */
void turn_clock_follow(struct engine *engine, int64_t lowest_us, int64_t highest_us);

#endif
