/* recovery.h - makes memory agree with the store and the file: at the start, after a failed turn, and
 * after a reload. Each runs inside a turn's transaction. */
#ifndef ENGINE_RECOVERY_H
#define ENGINE_RECOVERY_H

#include "engine/state.h"

/* Outside a transaction too: gives up on all that is in memory, until recovery_load. */
void recovery_forget(struct engine *engine);
/* Reads everything again, sparing the runs that threads have. */
void recovery_load(struct engine *engine);
void recovery_follow_file(struct engine *engine);
/* Puts back the claimed tasks that no run or live node stands for. Outcomes must have been applied first. */
void recovery_requeue_orphans(struct engine *engine);

/* The caller frees it. Empty if there is no such record. */
struct buffer recovery_read_meta(struct engine *engine, const char *name);

#endif
