/* outages.h - keeps a handler that will not start from burning through its backlog.
 *
 * While a handler is out, its tasks are parked, and runs that have no task try to start it, with backoff. */
#ifndef ENGINE_OUTAGES_H
#define ENGINE_OUTAGES_H

#include "engine/state.h"

/* NULL unless the handler is out. */
const struct outage *outage_find_active(const struct engine *engine, const char *handler);

/* For a run whose outcome is NOT_STARTED. */
void outage_note_failure(struct engine *engine, const struct run *run);
/* For a run that did start its task, and has ended. */
void outage_note_progress(struct engine *engine, const struct run *run);
void outage_note_warm_up(struct engine *engine, const struct run *run);
/* Starts the tries that are due. */
void outages_step(struct engine *engine);
/* Gives every handler a fresh chance. The caller sweeps for the tasks that were parked. */
void outages_clear(struct engine *engine);

#endif
