/* calls.h - moves calls through a turn.
 *
 *   deciding --decide--> decided --commit--> answering --answer--> finished --> the sender
 *       \------------------------- held <-------/   (woken by a task, its deadline or its sender)
 */
#ifndef ENGINE_CALLS_H
#define ENGINE_CALLS_H

#include "engine/state.h"

void calls_receive(struct engine *engine, struct call *calls);
void calls_decide(struct engine *engine);
/* For a held call that was decided on its behalf, so that it shares the fate of this turn. */
void call_note_decided(struct engine *engine, struct call *call);
/* The turn failed, or cannot be tried: refuses every client that wants a change. */
void calls_refuse_changes(struct engine *engine, const char *reason);
void calls_answer(struct engine *engine);
/* Hands the finished calls back. */
void calls_deliver(struct engine *engine);

/* Makes room for the tasks that the call will watch. */
void call_expect_tasks(struct call *call, size_t count);
/* Pins the task, and has it wake the call when it finishes or has output. */
void call_watch(struct call *call, struct task *task);
void call_unwatch(struct engine *engine, struct call *call);

/* Whether it must be answered now, with things as they are. */
bool call_is_out_of_time(const struct engine *engine, const struct call *call);
/* For a call that works in slices: has it decided, or just answered, again in the next turn. */
void call_continue(struct engine *engine, struct call *call, bool with_decision);

/* Waking a call for nothing is harmless. */
void calls_wake_watchers(struct engine *engine, const struct task *task);
void calls_wake_abandoned(struct engine *engine);
void calls_wake_all(struct engine *engine);

/* Any thread may call. Returns false. */
bool call_refuse_shutting_down(struct call *call);

#endif
