/* plan.h - what handler_prepare compiles, and the parts of each kind that handler.c and runner.c call. */
#ifndef RUNNER_PLAN_H
#define RUNNER_PLAN_H

#include "runner/runner.h"
#include "runner/template.h"

struct handler_plan {
    struct template key;
    struct param *params;
    size_t param_count;

    const struct builtin *builtin;
    struct launch_plan *launch; /* command and worker */
    struct request_plan *request;
};

bool builtin_prepare(struct handler *handler, struct fault *fault);
bool builtin_check_input(const struct handler *handler, struct input input, struct fault *fault);
void builtin_run(struct attempt *attempt);

/* `wake_fd` is the thread's eventfd, which becomes readable when the attempt is interrupted. */
void command_run(struct attempt *attempt, int wake_fd);

#endif
