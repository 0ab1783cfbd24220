/* guardian.h - a small process that outlives the daemon just long enough to kill its tasks.
 *
 * The two share one bit for each possible session. The guardian sleeps on a pipe that only the daemon
 * writes to, so a task costs it nothing. A new child sets its own bit while it still holds a copy of that
 * pipe, so there is no instant in which the daemon's death could miss it.
 *
 * A guardian that is killed is replaced. Its successor inherits the same bits and the same pipe. */
#ifndef RUNNER_GUARDIAN_H
#define RUNNER_GUARDIAN_H

#include <sys/types.h>

/* Any thread may call, and so may a child that has not yet called exec. Without runner_start they do
 * nothing. Forget a session before reaping its leader, which frees the number for others. */
void guardian_watch(pid_t session);
void guardian_forget(pid_t session);

#endif
