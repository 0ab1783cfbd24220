/* interrupt.h - how the running thread hears of attempt_interrupt. Only that thread may call. */
#ifndef RUNNER_INTERRUPT_H
#define RUNNER_INTERRUPT_H

#include "runner/runner.h"

/* Until interrupt_disarm, an interrupt makes the eventfd readable. False, and not armed, if the attempt
 * is interrupted already. */
bool interrupt_arm(struct attempt *attempt, int wake_fd);
/* Leaves the eventfd unreadable, ready for the next attempt. */
void interrupt_disarm(struct attempt *attempt, int wake_fd);

/* Waits with no descriptor. False if an interrupt came before the deadline. */
bool interrupt_sleep(struct attempt *attempt, int64_t deadline_us);

#endif
