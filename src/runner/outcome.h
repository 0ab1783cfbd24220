/* outcome.h - the endings that several kinds of handler share. */
#ifndef RUNNER_OUTCOME_H
#define RUNNER_OUTCOME_H

#include "runner/runner.h"

/* Leaves the result as it is. */
PRINTF_LIKE(4)
void outcome_fail(struct attempt *attempt, enum outcome_kind kind, const char *code, const char *format, ...);
void outcome_invalid_input(struct attempt *attempt, const struct fault *fault);
void outcome_timeout(struct attempt *attempt);
/* `what` is the subject of the message: "stdout", "the result". */
void outcome_too_large(struct attempt *attempt, const char *what);
/* Moves the JSON into the result, and leaves the buffer empty. */
void outcome_take_result(struct attempt *attempt, struct buffer *json);

/* The steady time at which an attempt that starts now times out, or NEVER. */
int64_t attempt_deadline(const struct attempt *attempt);

/* What to do about an errno from starting a task, to follow its description; empty if there is no advice. */
const char *outcome_start_hint(int error);

#endif
