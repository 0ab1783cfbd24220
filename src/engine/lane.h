/* lane.h - keeps one executor's threads fed from one queue.
 *
 * An open lane lends the head of its queue to the executor as a window, bounded in bytes, from which
 * threads pull on their own. A rate-limited lane has no window: each task is handed over when its turn
 * comes. */
#ifndef ENGINE_LANE_H
#define ENGINE_LANE_H

#include "engine/ledger.h"
#include "pool/admission.h"

NEVER_NULL struct lane *lane_create(struct pool *pool, int64_t index);
/* Requires that it has no runs. Returns when its threads are gone. */
void lane_free(struct lane *lane);

/* Whether tasks may start. */
bool lane_is_open(const struct lane *lane);
/* Whether it is open and its rate limit allows one more, after those that are queued. */
bool lane_may_start(struct engine *engine, struct lane *lane);
/* Where one more task would go. */
enum admission lane_admit(const struct lane *lane, bool may_start);
/* Gives the task to a thread. */
void lane_hand(struct engine *engine, struct task *task, enum admission how);
/* Puts the task in its place in the queue. */
void lane_enqueue(struct engine *engine, struct task *task);
/* Takes the task out of the window, if it is there, and leaves its state to the caller. False if a thread
 * or another node has it. */
bool lane_withdraw(struct engine *engine, struct task *task);
void lane_clear_window(struct engine *engine, struct lane *lane);

/* Keep the floor under every READY task: one that has just become so, or any at all. */
void lane_note_ready(struct lane *lane, const struct task *task);
void lane_reset_floor(struct lane *lane);
/* After taking in another node's counts. */
void lane_follow(struct lane *lane, struct heap_node floor_of_turn);
/* Whether what other nodes have done gives this one something to do. */
bool lane_wants_turn(struct lane *lane);

/* The lane's tasks in one unfinished state, in queue order. */
struct ledger_cursor lane_cursor(const struct lane *lane, enum task_state state);

/* Refills the window and plans threads for the queue. Returns when it next needs a turn, or NEVER. */
int64_t lane_feed(struct engine *engine, struct lane *lane);
/* Plans the core threads, with their workers. */
void lane_prestart(struct engine *engine, struct lane *lane);
/* After the commit: gives the executor its settings, runs and threads. False if a thread could not be made.
 */
bool lane_deliver(struct engine *engine, struct lane *lane);
/* After the delivery: when the task at the head of the queue joined it, or 0. */
int64_t lane_head_queued_at(struct engine *engine, struct lane *lane);
/* After a failed commit: takes back every run that no thread has. */
void lane_abandon(struct engine *engine, struct lane *lane);

#endif
