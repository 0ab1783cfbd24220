/* admission.h - ThreadPoolExecutor's rules for where a task goes, as pure functions of counts. */
#ifndef POOL_ADMISSION_H
#define POOL_ADMISSION_H

#include <stdbool.h>
#include <stdint.h>

struct admission_limits {
    int64_t core_size, max_size, queue_capacity;
    bool eager; /* grow to max_size before queueing */
};

struct admission_counts {
    int64_t threads;
    int64_t busy;   /* threads that have a task */
    int64_t queued; /* every task in the queue */
    int64_t ready;  /* those of them that a free thread may take */
};

enum admission { ADMIT_NEW_THREAD, ADMIT_IDLE_THREAD, ADMIT_QUEUE, ADMIT_FULL };

/* A task that may not start yet can only be queued. */
enum admission admission_decide(struct admission_limits limits, struct admission_counts counts,
                                bool may_start);

/* How many threads to start for tasks that are queued already: after a resize or a restart, or when
 * due tasks have joined the queue past its capacity. */
int64_t admission_threads_wanted(struct admission_limits limits, struct admission_counts counts);

#endif
