/* executor.h - threads that run jobs. It knows no HTTP, JSON or SQL, and decides no admission.
 *
 * One thread, the owner, calls everything here but executor_visit_threads. It says where each job
 * goes. Threads then pull from the window, a prefix of the queue, without waiting for the owner, and
 * leave news of starts and ends for it to collect.
 *
 * One mutex guards it all. A thread reports its last job and takes the next in one step, so news
 * never shows a thread between two jobs. The owner keeps a job alive until it is withdrawn or
 * collected as ended. */
#ifndef POOL_EXECUTOR_H
#define POOL_EXECUTOR_H

#include "base/heap.h"
#include "pool/thread_factory.h"

enum placement {
    PLACE_WINDOW,
    PLACE_IDLE_THREAD, /* whichever comes for it first */
    PLACE_OWN_THREAD,  /* an idle one, for it alone: several such jobs reach several threads */
    PLACE_NEW_THREAD,
};

struct job {
    /* Set by the owner before it gives the job. */
    enum placement placement;
    struct heap_node order; /* its place in the window */
    bool urgent_start;      /* news of its start should wake the owner at once */
    atomic_bool urgent_end; /* likewise for its end; may be set at any time */
    struct job *prev, *next;

    /* Set by the executor; the owner may read each once it has collected that news. */
    int64_t started_us, ended_us;
    struct bytes *thread; /* its name, which the owner releases; NULL if no thread could be created */
    struct job *next_started, *next_ended;
};

struct executor_hooks {
    /* On a pool thread. `kept` starts as NULL and lasts from job to job. */
    void (*run)(struct job *job, void **kept);
    /* On that same thread, when it exits or is recycled. */
    void (*release)(void *kept);
    /* There is news. Called under the executor's mutex, so it must not call back. */
    void (*notify)(void *owner, bool urgent);
};

struct executor_settings {
    int64_t kept_size; /* threads that never time out */
    int64_t max_size;
    int64_t keep_alive_ms;
    bool single_use; /* a thread exits after one job */
    struct thread_factory factory;
};

struct executor_delivery {
    struct job *jobs;      /* a utlist doubly linked list */
    int64_t extra_threads; /* to start with no job of their own */
    bool has_backlog;      /* more jobs wait behind the window, so idle threads should stay */
};

struct executor_size {
    int64_t threads;
    int64_t leaving; /* no longer counted, but still releasing what they kept */
    int error;       /* the errno with which a thread could not be created, or 0 */
};

struct executor_news {
    struct job *started, *ended; /* each oldest first */
    struct executor_size size;
};

struct executor;

/* Thread numbers are drawn from `numbers`, which several executors may share. */
NEVER_NULL struct executor *executor_create(const struct executor_hooks *hooks, void *owner,
                                            int64_t *numbers);
/* Requires that every job is withdrawn or ended. Returns when the threads are gone. */
void executor_destroy(struct executor *executor);

/* Interrupts no job: surplus threads retire as they finish. */
void executor_configure(struct executor *executor, const struct executor_settings *settings);
/* Makes each thread release what it kept, before its next job. */
void executor_recycle(struct executor *executor);

/* A job whose thread cannot be created comes back as ended, without having started. */
struct executor_size executor_deliver(struct executor *executor, struct executor_delivery delivery);
/* Takes a job back from the window. False if a thread has it. */
bool executor_withdraw(struct executor *executor, struct job *job);
/* The job at the head of the window, or NULL. */
struct job *executor_head(struct executor *executor);
struct executor_news executor_collect(struct executor *executor);

/* Any thread may call. `visit` runs under the mutex; `job` is NULL for an idle thread. */
void executor_visit_threads(struct executor *executor,
                            void (*visit)(void *context, const char *name, const struct job *job),
                            void *context);

#endif
