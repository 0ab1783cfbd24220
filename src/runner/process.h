/* process.h - a child with four pipes: feeds it, reads it, and ends it with all that it started.
 * It belongs to the thread that started it. */
#ifndef RUNNER_PROCESS_H
#define RUNNER_PROCESS_H

#include "runner/launch.h"
#include "runner/report.h"

#include <sys/types.h>

/* In the order in which they are polled, so that what was printed before a message or an exit is seen
 * with it. */
enum process_fd {
    PROCESS_EXIT,
    PROCESS_MESSAGES, /* the child's descriptor 3 */
    PROCESS_STDOUT,
    PROCESS_STDERR,
    PROCESS_STDIN,
    PROCESS_FD_COUNT,
};

struct process {
    pid_t pid;
    int fds[PROCESS_FD_COUNT]; /* -1 once closed */
    struct span unsent;        /* borrowed */
    bool close_when_sent;
    bool stdin_broken; /* nobody reads it any more */
    int64_t kill_grace_ms;
};

/* Gets what the child writes. */
struct process_reader {
    /* An empty span is the end of that pipe. */
    void (*receive)(struct process_reader *reader, enum process_fd from, struct span bytes);
    struct report *report; /* paced while waiting; may be NULL */
    bool done;             /* set by `receive` to end process_wait */
};

enum process_event { PROCESS_READER_DONE, PROCESS_EXITED, PROCESS_INTERRUPTED, PROCESS_TIMED_OUT };

/* Returns 0 or an errno. A process that started must be given to process_reap. */
int process_launch(struct process *process, const struct launch *launch, int64_t kill_grace_ms);

/* Writes what fits now, and the rest during process_wait. */
void process_send(struct process *process, struct span bytes, bool then_close);
void process_close_stdin(struct process *process);

/* `wake_fd` may be -1. */
enum process_event process_wait(struct process *process, struct process_reader *reader, int wake_fd,
                                int64_t deadline_us);

/* Sends the whole session TERM, then KILL after the grace, and returns when it is empty. */
void process_stop(struct process *process, struct process_reader *reader);

/* Kills the child's own group, reads what is left in the pipes, and returns the wait status. */
int process_reap(struct process *process, struct process_reader *reader);

/* "exited with status 3" or "was killed by SIGSEGV". The caller frees it. */
NEVER_NULL char *process_describe_end(int status);

#endif
