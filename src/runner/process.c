#include "runner/process.h"

#include "base/clock.h"
#include "runner/session.h"
#include "runner/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 * 1024, /* all that a pipe holds, unless the child enlarges it */
    LAST_READS_MAX = 16,   /* enough for the largest pipe; a process that escaped could write for ever */
    SEARCH_PAUSE_MAX_MS = 100,
};

static void close_fd(struct process *process, enum process_fd which) {
    if (process->fds[which] >= 0)
        close(process->fds[which]);
    process->fds[which] = -1;
}

static void close_all(struct process *process) {
    for (enum process_fd which = 0; which < PROCESS_FD_COUNT; which++)
        close_fd(process, which);
}

int process_launch(struct process *process, const struct launch *launch, int64_t kill_grace_ms) {
    static const enum process_fd PIPES[SPAWN_FD_COUNT] = {PROCESS_STDIN, PROCESS_STDOUT, PROCESS_STDERR,
                                                          PROCESS_MESSAGES};
    *process = (struct process){.fds = {-1, -1, -1, -1, -1}, .kill_grace_ms = kill_grace_ms};
    int child_ends[SPAWN_FD_COUNT];
    int count = 0;
    for (int ends[2]; count < SPAWN_FD_COUNT && pipe2(ends, O_CLOEXEC) == 0; count++) {
        bool child_writes = PIPES[count] != PROCESS_STDIN;
        child_ends[count] = ends[child_writes];
        process->fds[PIPES[count]] = ends[!child_writes];
    }
    int pidfd = -1;
    int error = count < SPAWN_FD_COUNT ? errno : spawn(launch, child_ends, &process->pid, &pidfd);
    while (count > 0)
        close(child_ends[--count]);
    if (error != 0) {
        close_all(process);
        return error;
    }
    process->fds[PROCESS_EXIT] = pidfd;
    fcntl(process->fds[PROCESS_STDIN], F_SETFL, O_NONBLOCK);
    return 0;
}

void process_close_stdin(struct process *process) {
    close_fd(process, PROCESS_STDIN);
}

static void write_some(struct process *process) {
    struct span *unsent = &process->unsent;
    ssize_t written =
        unsent->length > 0 ? write(process->fds[PROCESS_STDIN], unsent->data, unsent->length) : 0;
    if (written > 0)
        *unsent = (struct span){unsent->data + written, unsent->length - (size_t)written};
    process->stdin_broken = written < 0 && errno != EAGAIN && errno != EINTR;
    if (unsent->length == 0 && process->close_when_sent)
        process_close_stdin(process);
}

void process_send(struct process *process, struct span bytes, bool then_close) {
    process->unsent = bytes;
    process->close_when_sent = then_close;
    write_some(process);
}

/* Returns whether there were bytes. */
static bool read_some(struct process *process, struct process_reader *reader, enum process_fd from,
                      short events) {
    char bytes[READ_SIZE];
    ssize_t length = events & POLLIN ? read(process->fds[from], bytes, sizeof bytes) : 0;
    if (length > 0)
        reader->receive(reader, from, (struct span){bytes, (size_t)length});
    /* With no writer left, a short read took everything. */
    if (length == 0 || (length < READ_SIZE && events & POLLHUP)) {
        close_fd(process, from);
        reader->receive(reader, from, span_of(""));
    }
    return length > 0;
}

static bool has_exited(const struct process *process) {
    return process->fds[PROCESS_EXIT] < 0;
}

struct step {
    bool woken, read_bytes;
};

/* Polls once, and serves whatever is ready. */
static struct step step(struct process *process, struct process_reader *reader, int wake_fd,
                        int64_t deadline_us) {
    struct pollfd polled[PROCESS_FD_COUNT + 1] = {[PROCESS_FD_COUNT] = {wake_fd, POLLIN}};
    for (enum process_fd which = 0; which < PROCESS_STDIN; which++)
        polled[which] = (struct pollfd){process->fds[which], POLLIN};
    bool sending = process->unsent.length > 0 && !process->stdin_broken;
    polled[PROCESS_STDIN] = (struct pollfd){sending ? process->fds[PROCESS_STDIN] : -1, POLLOUT};
    int64_t report_due_us = reader->report ? report_pace(reader->report) : NEVER;
    struct step result = {0};
    if (poll(polled, COUNT_OF(polled), clock_poll_timeout(MIN(deadline_us, report_due_us))) <= 0)
        return result;

    result.woken = polled[PROCESS_FD_COUNT].revents;
    if (polled[PROCESS_EXIT].revents)
        close_fd(process, PROCESS_EXIT);
    if (polled[PROCESS_STDIN].revents)
        write_some(process);
    for (enum process_fd from = PROCESS_MESSAGES; from <= PROCESS_STDERR; from++)
        if (polled[from].revents)
            result.read_bytes |= read_some(process, reader, from, polled[from].revents);
    return result;
}

enum process_event process_wait(struct process *process, struct process_reader *reader, int wake_fd,
                                int64_t deadline_us) {
    /* A task that finished first keeps its result, so its end is looked at before any reason to stop it. */
    for (bool woken = false, late = false;;) {
        if (reader->done)
            return PROCESS_READER_DONE;
        if (has_exited(process))
            return PROCESS_EXITED;
        if (woken)
            return PROCESS_INTERRUPTED;
        if (late)
            return PROCESS_TIMED_OUT;
        woken = step(process, reader, wake_fd, deadline_us).woken;
        late = deadline_us != NEVER && clock_steady_us() >= deadline_us;
    }
}

void process_stop(struct process *process, struct process_reader *reader) {
    process->unsent.length = 0;
    if (!session_signal(process->pid, SIGTERM))
        return;
    int64_t kill_at_us = clock_deadline(process->kill_grace_ms);
    while (!has_exited(process) && clock_steady_us() < kill_at_us)
        step(process, reader, -1, kill_at_us);

    /* The others are not our children, so nothing tells us when they end. */
    for (int64_t pause_ms = 1;; pause_ms = MIN(2 * pause_ms, SEARCH_PAUSE_MAX_MS)) {
        bool patient = clock_steady_us() < kill_at_us;
        if (!session_signal(process->pid, patient ? 0 : SIGKILL))
            return;
        int64_t search_at_us = clock_deadline(pause_ms);
        if (patient && search_at_us >= kill_at_us) {
            search_at_us = kill_at_us;
            pause_ms = 1;
        }
        while (clock_steady_us() < search_at_us)
            step(process, reader, -1, search_at_us);
    }
}

static bool has_open_output(const struct process *process) {
    return process->fds[PROCESS_MESSAGES] >= 0 || process->fds[PROCESS_STDOUT] >= 0 ||
           process->fds[PROCESS_STDERR] >= 0;
}

int process_reap(struct process *process, struct process_reader *reader) {
    /* Until the leader is reaped, no stranger can have its number. */
    kill(-process->pid, SIGKILL);
    process_close_stdin(process);
    for (int reads = 0; reads < LAST_READS_MAX && has_open_output(process); reads++)
        if (!step(process, reader, -1, 0).read_bytes)
            break;
    close_all(process);
    return spawn_reap(process->pid);
}

char *process_describe_end(int status) {
    if (WIFEXITED(status))
        return xasprintf("exited with status %d", WEXITSTATUS(status));
    const char *name = sigabbrev_np(WTERMSIG(status));
    if (!name)
        return xasprintf("was killed by signal %d", WTERMSIG(status));
    return xasprintf("was killed by SIG%s%s", name, WTERMSIG(status) == SIGXCPU ? " at limits.cpu_time" : "");
}
