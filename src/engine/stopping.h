/* stopping.h - the daemon's graceful stop.
 *
 *   SERVING --signal--> DRAINING --tasks done, timeout or second signal--> INTERRUPTING --runs gone-->
 * STOPPED
 */
#ifndef ENGINE_STOPPING_H
#define ENGINE_STOPPING_H

#include "engine/state.h"

/* Before the turn's transaction. */
void stopping_begin(struct engine *engine);
/* After it. Returns when it next needs a turn, or NEVER. */
int64_t stopping_advance(struct engine *engine);

/* Returns how many runs have yet to end. */
int64_t stopping_interrupt_all(const struct engine *engine);

#endif
