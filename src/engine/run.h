/* run.h - the life of a claim: made in a turn, delivered after its commit, run on a pool thread, and
 * freed when it is withdrawn or its outcome is committed. */
#ifndef ENGINE_RUN_H
#define ENGINE_RUN_H

#include "engine/state.h"

/* How pool threads run jobs and tell the engine. The executor's owner is a struct lane. */
extern const struct executor_hooks RUN_HOOKS;

/* Claims the task, whose handler must be in the file, for a window or a thread of `lane`. */
void run_create(struct engine *engine, struct task *task, struct lane *lane, enum placement placement);
/* A run that starts the workers of these handlers, which end in NULL. It takes over the array. */
void run_create_warm_up(struct handler **handlers, struct lane *lane, enum placement placement);

/* Takes the run back and frees it. False if a thread has it. */
bool run_withdraw(struct engine *engine, struct run *run);
void run_note_on_thread(struct engine *engine, struct run *run);
void run_note_ended(struct run *run);
void run_interrupt(struct run *run);
/* The same, but only once the turn has decided everything. Or the freed thread might start a task that the
 * turn was about to cancel. */
void run_stop(struct engine *engine, struct run *run);
void runs_interrupt_stopped(struct engine *engine);
/* For a run that has ended. */
void run_free(struct engine *engine, struct run *run);

void run_report_free(struct run_report *report);

#endif
