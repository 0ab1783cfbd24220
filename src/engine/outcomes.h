/* outcomes.h - applies what the pool threads did to the tasks they did it to.
 *
 * News stays in engine->news until its turn has committed. It applies only to its own claim, so
 * applying it again after a failed commit is harmless, whether or not that commit reached the disk. */
#ifndef ENGINE_OUTCOMES_H
#define ENGINE_OUTCOMES_H

#include "engine/state.h"

void outcomes_apply(struct engine *engine);
/* After the commit. */
void outcomes_publish(struct engine *engine);

/* For a claimed task whose run was cut short by a crash, or by a shutdown. */
void outcome_interrupt(struct engine *engine, struct task *task, bool crashed);

/* Stops the runs whose tasks another node has cancelled or taken over. */
void outcomes_review_runs(struct engine *engine);

#endif
