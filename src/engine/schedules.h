/* schedules.h - makes tasks at set times. A run and the time of the next are committed together, so each
 * fires once, and all that were missed fire as one. */
#ifndef ENGINE_SCHEDULES_H
#define ENGINE_SCHEDULES_H

#include "engine/state.h"

/* Replaces what is in memory with what is stored. schedules_follow_file must come next. */
void schedules_load(struct engine *engine);
void schedules_follow_file(struct engine *engine);
/* Takes in what another node has written. A record that it deleted has no data. */
void schedules_follow_record(struct engine *engine, const char *name, struct span json);
/* Text that changes when its times do. The caller frees it. */
NEVER_NULL char *schedule_timing(const struct config_schedule *entry);

/* Fires those that are due. Sets engine->next_cron_ms and next_every_us. */
void schedules_step(struct engine *engine);
void schedules_note_success(struct engine *engine, const struct task *task);

void schedules_save(struct engine *engine);
/* After the commit. */
void schedules_publish(struct engine *engine);
void schedules_free(struct engine *engine);

#endif
