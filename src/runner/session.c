#include "runner/session.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <unistd.h>

/* A zombie is not alive: whether its new parent reaps it is out of our hands. */
static bool is_alive(pid_t pid) {
    struct pollfd exit = {.fd = pidfd_open(pid, 0), .events = POLLIN};
    if (exit.fd < 0)
        return errno != ESRCH;
    bool alive = poll(&exit, 1, 0) <= 0;
    close(exit.fd);
    return alive;
}

/* Looks for the session of `leader`, whose own group has had the signal, or else asks `is_wanted`. */
static bool scan(pid_t leader, bool (*is_wanted)(pid_t), int signal) {
    DIR *processes = opendir("/proc");
    if (!processes)
        return errno != ENOENT;
    bool found = false;
    for (struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        pid_t session = pid > 0 ? getsid(pid) : 0;
        if (session <= 0 || !(is_wanted ? is_wanted(session) : session == leader) || !is_alive(pid))
            continue;
        found = true;
        pid_t group = getpgid(pid);
        /* A fork cannot outrun a signal to its whole group. Only KILL can be repeated so without harm. */
        if (group > 1 && group != leader)
            kill(signal == SIGKILL ? -group : pid, signal);
    }
    closedir(processes);
    return found;
}

bool session_signal(pid_t session, int signal) {
    /* This much works even when no descriptor is left for the search. */
    kill(-session, signal);
    return scan(session, NULL, signal);
}

bool sessions_kill(bool (*is_wanted)(pid_t session)) {
    return scan(0, is_wanted, SIGKILL);
}
