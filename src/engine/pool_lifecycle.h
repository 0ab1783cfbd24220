/* pool_lifecycle.h - a pool's way from open to terminated, after Netty's graceful shutdown.
 *
 *   OPEN --> QUIESCING --quiet period--> SHUTDOWN --queue runs dry--> on_terminate --> TERMINATED --start-->
 * OPEN
 *                \-----------------------------\--now, or timeout--> STOPPING --/
 */
#ifndef ENGINE_POOL_LIFECYCLE_H
#define ENGINE_POOL_LIFECYCLE_H

#include "engine/state.h"

/* Takes any step that is due. Returns when the next will be, or NEVER. */
int64_t pool_lifecycle_advance(struct engine *engine, struct pool *pool);

/* Whether the pool's queued tasks are to be cancelled. */
bool pool_is_stopping(const struct pool *pool);
void pool_cancel_task(struct engine *engine, struct task *task);

#endif
