#include "runner/session.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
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

/* readdir would allocate, which a guardian forked from a daemon with threads must not. */
struct process_list {
    int fd;
    ssize_t offset, length;
    _Alignas(struct dirent64) char entries[16 * 1024];
};

/* 0 at the end. */
static pid_t next_process(struct process_list *list) {
    pid_t pid = 0;
    while (pid <= 0) {
        if (list->offset == list->length) {
            list->offset = 0;
            list->length = getdents64(list->fd, list->entries, sizeof list->entries);
        }
        if (list->length <= 0)
            return 0;
        const struct dirent64 *entry = (const void *)(list->entries + list->offset);
        list->offset += entry->d_reclen;
        pid = (pid_t)strtol(entry->d_name, NULL, 10);
    }
    return pid;
}

/* Looks for the session of `leader`, whose own group has had the signal, or else asks `is_wanted`. */
static bool scan(pid_t leader, bool (*is_wanted)(pid_t), int signal) {
    struct process_list processes = {.fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (processes.fd < 0)
        return errno != ENOENT;
    bool found = false;
    for (pid_t pid; (pid = next_process(&processes));) {
        pid_t session = getsid(pid);
        if (session <= 0 || !(is_wanted ? is_wanted(session) : session == leader) || !is_alive(pid))
            continue;
        found = true;
        pid_t group = getpgid(pid);
        /* A fork cannot outrun a signal to its whole group. Only KILL can be repeated so without harm. */
        if (group > 1 && group != leader)
            kill(signal == SIGKILL ? -group : pid, signal);
    }
    close(processes.fd);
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
