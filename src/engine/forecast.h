/* forecast.h - how many tasks a node may claim ahead, when others could run them instead.
 *
 * A thread that waited for a turn between two tasks would lose a round of the lock each time. So a node
 * claims what its threads should reach within about two turns, going by recent run times, and gives back
 * what they have not reached by then. */
#ifndef ENGINE_FORECAST_H
#define ENGINE_FORECAST_H

#include "engine/state.h"

void forecast_note_run(struct lane *lane, int64_t duration_us);
/* How many tasks the window may hold, once the lane has that many threads. */
int64_t forecast_claims(struct lane *lane, int64_t threads);
/* After forecast_claims: when a running task comes near enough to its end to raise that number, or NEVER. */
int64_t forecast_next_us(const struct lane *lane);
/* When the window's oldest claim is overdue, or NEVER. */
int64_t forecast_give_back_us(const struct lane *lane);

#endif
