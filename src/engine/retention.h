/* retention.h - deletes finished tasks that are too old or too many, oldest first and failed ones last. */
#ifndef ENGINE_RETENTION_H
#define ENGINE_RETENTION_H

#include "engine/state.h"

void retention_note_finish(struct engine *engine, const struct task *task);
/* One slice, large enough to outrun the rate at which tasks finish. Sets engine->next_expiry_ms. */
void retention_step(struct engine *engine);

#endif
