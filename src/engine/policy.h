/* policy.h - what a full pool does with one more task. */
#ifndef ENGINE_POLICY_H
#define ENGINE_POLICY_H

#include "engine/state.h"

/* Applies the policy to a task that is in no state yet. False if the task is not taken: the call is then
 * blocked in the task's lane, or is to be refused. */
bool policy_apply(struct engine *engine, struct submit_call *submit, struct task *task, bool may_start);

/* Refuses the call with a 429 that describes the lane's pool. Returns false. */
bool policy_refuse(struct submit_call *submit, const struct lane *lane);
void policy_unblock(struct submit_call *submit);

#endif
