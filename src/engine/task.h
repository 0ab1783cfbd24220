/* task.h - a task's life. Every change of state goes through task_transition.
 *
 *   task_start_life --> SCHEDULED, DEPENDENT --task_release--> OVERDUE, PARKED, BLOCKED
 *                   --task_queue--> READY <--> CLAIMED --> HANDED --> RUNNING
 *
 *   any of them --task_finish--> SUCCEEDED, FAILED, CANCELLED, DISCARDED --task_retry--> the start
 */
#ifndef ENGINE_TASK_H
#define ENGINE_TASK_H

#include "engine/state.h"

/* A task that is not yet in any state. `token` may be NULL. */
NEVER_NULL struct task *task_create(struct engine *engine, const struct descriptor *descriptor,
                                    struct lane *lane, const char *token);
/* A task that the engine makes itself, which skips the policy. */
NEVER_NULL struct task *task_spawn(struct engine *engine, const struct descriptor *descriptor,
                                   struct pool *pool, const char *token, int64_t flags);
/* Takes a task out of the counts and the store. No thread may have it. */
void task_erase(struct engine *engine, struct task *task);

/* Keeps the counts, the events and the calls that wait in step with the state. */
void task_transition(struct engine *engine, struct task *task, int state);
void task_announce(struct engine *engine, const struct task *task, enum event_kind kind);

/* The rarer fields of its descriptor. The caller frees them with descriptor_free. */
struct descriptor task_options(const struct task *task);
/* NULL if it has left the file. */
struct handler *task_handler(const struct engine *engine, const struct task *task);
bool task_is_visible_to(const struct task *task, const struct caller *caller);
/* Whether the caller's token is still allowed the task's handler, which a reload may have taken away. */
bool task_may_be_run_by(const struct engine *engine, const struct task *task, const struct caller *caller);
void task_append_json(struct engine *engine, struct buffer *out, struct task *task);

PRINTF_LIKE(4)
void task_set_error(struct engine *engine, struct task *task, const char *code, const char *format, ...);
void task_clear_error(struct task *task);

/* Checks an input that no client has checked, and takes the key that the handler makes of it. If it will
 * not do, the task fails and this returns false. */
bool task_accept_input(struct engine *engine, struct task *task);

/* Schedules the task if its delay has yet to pass, and releases it otherwise. */
void task_start_life(struct engine *engine, struct task *task);
void task_schedule(struct engine *engine, struct task *task, int64_t due_ms);
/* The task is due: it goes to the back of its queue, past the policy. */
void task_release(struct engine *engine, struct task *task);
/* The same for one that was OVERDUE or PARKED, which keeps the place that it had. */
void task_resume(struct engine *engine, struct task *task);
/* Resumes a PARKED task, or brings its reason up to date. */
void task_review_parked(struct engine *engine, struct task *task);
/* Puts a task whose key lets it run in its place in the queue. */
void task_queue(struct engine *engine, struct task *task);
/* For a READY task that a node without its handler has queued, and so could not give its key. */
bool task_requeue_if_key_is_late(struct engine *engine, struct task *task);
bool task_is_in_proper_lane(const struct task *task);
/* Parks the task if its handler or its pool is not there for it, on any node. */
bool task_park_if_hindered(struct engine *engine, struct task *task);
bool task_is_hindered(const struct engine *engine, const char *handler, const struct pool *pool);

/* For a task that is not hindered: false if only other nodes can run it. */
bool task_runs_here(const struct engine *engine, const struct task *task);

/* Ends the task, and sets off what follows from that. No thread may have it. */
void task_finish(struct engine *engine, struct task *task, enum task_state state, int64_t at_ms);
/* Ends it now, or once its thread has stopped it. Returns whether that changed anything. */
bool task_cancel(struct engine *engine, struct task *task, const char *code, const char *message);
/* The second half of that, for a task that is marked as cancelling. */
void task_stop(struct engine *engine, struct task *task);
bool task_cancel_on_request(struct engine *engine, struct task *task);
bool task_can_retry(const struct task *task);
void task_retry(struct engine *engine, struct task *task);

#endif
