/* dependencies.h - `after`: a task waits until its parents have succeeded.
 *
 * A parent that finishes is marked due, and tells its dependents in slices when the due tasks are next
 * looked at. So a million dependents, or a chain a million long, holds up no turn and survives a crash. */
#ifndef ENGINE_DEPENDENCIES_H
#define ENGINE_DEPENDENCIES_H

#include "engine/state.h"

/* Links the task to its unfinished parents; or releases or cancels it, if they have settled that already. */
void dependencies_await(struct engine *engine, struct task *task);

void dependencies_note_finish(struct engine *engine, struct task *parent);
/* Tells up to `limit` dependents. Returns how many, or `limit` if the turn has copied enough results. The
 * parent stays due until all know. */
size_t dependencies_tell(struct engine *engine, struct task *parent, size_t limit);

#endif
