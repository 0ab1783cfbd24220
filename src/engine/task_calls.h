/* task_calls.h - the calls about one task. */
#ifndef ENGINE_TASK_CALLS_H
#define ENGINE_TASK_CALLS_H

#include "engine/state.h"

struct task_reply_options {
    unsigned unfinished_status;
    bool fail;    /* answer 424 or 504 unless it succeeded */
    bool in_full; /* with its input and history */
};

/* Replies with a watched task, once it is finished or the call is out of time. Returns whether it did. */
bool task_reply(struct engine *engine, struct call *call, struct task *task,
                struct task_reply_options options);

#endif
