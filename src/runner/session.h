/* session.h - finds the processes of a task. Each task leads a session, which only setsid can leave.
 * Any thread may call. */
#ifndef RUNNER_SESSION_H
#define RUNNER_SESSION_H

#include <stdbool.h>
#include <sys/types.h>

/* Sends the signal, which may be 0, to every live process of the session, whose leader must not have been
 * reaped. Returns whether there was one, or might have been. It reads all of /proc, so it is not for a
 * task's normal path. */
bool session_signal(pid_t session, int signal);

/* The same with KILL, for every session that `is_wanted`. It allocates nothing and takes no lock. */
bool sessions_kill(bool (*is_wanted)(pid_t session));

#endif
