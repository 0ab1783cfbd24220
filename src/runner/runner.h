/* runner.h - runs one attempt at a task on the calling thread. Knows no pool, store or HTTP server. */
#ifndef RUNNER_RUNNER_H
#define RUNNER_RUNNER_H

#include "base/loop.h"
#include "runner/handler.h"

enum stream { STREAM_STDOUT, STREAM_STDERR, STREAM_COUNT };

enum outcome_kind {
    OUTCOME_SUCCEEDED,
    OUTCOME_FAILED,      /* another attempt may do better */
    OUTCOME_REFUSED,     /* failed for good */
    OUTCOME_INTERRUPTED, /* attempt_interrupt ended it, and its processes are gone */
    OUTCOME_NOT_STARTED, /* a worker would not start, or the system is out of processes or descriptors;
                            the task was not touched, so no attempt is used */
};

/* Whoever started the attempt frees `result` and `error_message`. */
struct outcome {
    enum outcome_kind kind;
    struct bytes *result;   /* compact JSON, or NULL for null; a failure may have one too */
    const char *error_code; /* a literal; set unless it succeeded or was interrupted */
    char *error_message;    /* set with the code. It holds no input and no secret, except that a
 worker's own words (worker_error, worker_start_failed) may */
    int64_t retry_after_ms; /* the least wait before another attempt */
};

struct attempt;

/* Called on the running thread, before runner_run returns. The spans are borrowed. */
struct attempt_listener {
    /* The next bytes of a stream. Each is reported within 250 ms, in pieces of at most 1 MiB. */
    void (*output)(struct attempt *attempt, enum stream stream, struct span bytes);
    /* Compact JSON. A burst is thinned to its latest value. */
    void (*progress)(struct attempt *attempt, struct span json);
};

/* The caller zeroes it, fills the first part and keeps it, and all it points to, until the run ends. */
struct attempt {
    struct handler *handler;
    const char *task_id;
    int64_t number; /* from 1 */
    struct input input;
    int64_t timeout_ms; /* 0 is none */
    const struct attempt_listener *listener;

    struct outcome outcome;

    atomic_bool interrupted;
    int wake_fd; /* private to interrupt.c */
};

/* Asks the attempt to end. Any thread may call, any number of times, before, during or after the run.
 * It never blocks for long. */
void attempt_interrupt(struct attempt *attempt);

/* What one pool thread keeps between tasks: warm workers and open connections. It holds no descriptor
 * until a task needs one. Only its thread may use it. */
struct runner_thread;

NEVER_NULL struct runner_thread *runner_thread_create(void);
/* Ends the thread's workers, and returns when they are gone. */
void runner_thread_destroy(struct runner_thread *thread);

/* Fills attempt->outcome. Input that handler_check_input would refuse fails as invalid_input. */
void runner_run(struct runner_thread *thread, struct attempt *attempt);

/* Starts the worker of attempt->handler on this thread, with no task, unless it is running already.
 * The outcome is SUCCEEDED, INTERRUPTED or NOT_STARTED. Other kinds succeed at once. */
void runner_warm_up(struct runner_thread *thread, struct attempt *attempt);

/* Call first in main, before any thread or descriptor exists, and before limits are raised. As PID 1
 * it returns in a child, and stays behind to reap orphans and pass signals on. */
void runner_main(void);
/* Starts the guardian, which ends every task's processes if the daemon dies. Call once from the loop's
 * thread, before any other thread exists. The loop replaces a guardian that is killed. */
bool runner_start(struct loop *loop, struct fault *fault);
/* Call from the main thread once every runner_thread is destroyed. */
void runner_stop(void);

#endif
