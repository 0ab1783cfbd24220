/* params.h - a handler's `params`: patterns that values in the input must match. */
#ifndef RUNNER_PARAMS_H
#define RUNNER_PARAMS_H

#include "runner/handler.h"

/* Fills handler->plan->params, which params_free frees whether or not this succeeds. */
bool params_prepare(struct handler *handler, struct fault *fault);
void params_free(struct handler *handler);

/* Any thread may call. */
bool params_check(const struct handler *handler, struct input input, struct fault *fault);

#endif
