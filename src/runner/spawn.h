/* spawn.h - starts a program in a session of its own, under the guardian's watch.
 *
 * It works as posix_spawn does, borrowing the daemon's memory until exec. posix_spawn itself can neither
 * set limits nor tell the guardian before the program runs. */
#ifndef RUNNER_SPAWN_H
#define RUNNER_SPAWN_H

#include "runner/launch.h"

#include <sys/types.h>

enum { SPAWN_FD_COUNT = 4 };

/* Notes the descriptor limit, before the daemon raises it, so that children get the usual one. */
void spawn_remember_limits(void);

/* `fds` become the child's 0 to 3, and must all be above 2. Returns 0 or an errno. Any thread may call,
 * and must outlive the child. */
int spawn(const struct launch *launch, const int fds[SPAWN_FD_COUNT], pid_t *pid, int *pidfd);

/* Waits for the child, which frees its pid, and returns its wait status. */
int spawn_reap(pid_t pid);

#endif
