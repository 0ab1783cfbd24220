/* submit.h - admits submitted tasks: idempotency, the pool's admission rules, and its policy when full. */
#ifndef ENGINE_SUBMIT_H
#define ENGINE_SUBMIT_H

#include "engine/state.h"

static inline struct submit_call *submit_call_of(struct call *call) {
    return CONTAINER_OF(call, struct submit_call, call);
}

/* How many descriptors a call has; none unless it is a submit_call. */
size_t submit_task_count(struct call *call);

/* Admits all of the call's tasks, which it then watches in order, or refuses it and leaves no trace. */
bool submit_admit(struct engine *engine, struct submit_call *submit);
/* Admits the callers that the block policy holds, in order, while there is room. */
void submit_admit_blocked(struct engine *engine, struct lane *lane);
/* For a call that is about to wait, so that its inputs do not wait in memory with it. */
void submit_drop_inputs(struct submit_call *submit);
void submit_release(struct call *call);

#endif
