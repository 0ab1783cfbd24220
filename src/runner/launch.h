/* launch.h - from a command's or a worker's settings to the arguments and environment of one process. */
#ifndef RUNNER_LAUNCH_H
#define RUNNER_LAUNCH_H

#include "runner/template.h"

struct launch_plan;

/* Fills handler->plan->launch, whether or not it succeeds. */
bool launch_prepare(struct handler *handler, const char *folder, struct fault *fault);
/* Accepts NULL. */
void launch_plan_free(struct launch_plan *plan);

/* Borrows from the handler and the input. */
struct launch {
    const char *program, *cwd;
    struct process_limits limits;
    char **argv, **envp;
    struct span stdin_bytes;
    struct buffer text; /* what the pointers above lead into */
};

/* `attempt` is 0 for a worker, which serves many tasks. Free the launch whether or not this succeeds.
 * Any thread may call these. */
bool launch_render(const struct handler *handler, const struct template_values *values, int64_t attempt,
                   struct launch *launch, struct fault *fault);
void launch_free(struct launch *launch);
bool launch_check_input(const struct handler *handler, const struct template_values *values,
                        struct fault *fault);

#endif
