#include "pool/admission.h"

#include "base/memory.h"

/* Idle threads beyond those that the queue is about to occupy; negative if tasks are left waiting. */
static int64_t spare_threads(struct admission_counts counts) {
    return MAX(counts.threads - counts.busy, 0) - counts.ready;
}

enum admission admission_decide(struct admission_limits limits, struct admission_counts counts,
                                bool may_start) {
    bool has_room = counts.queued < limits.queue_capacity;
    if (!may_start)
        return has_room ? ADMIT_QUEUE : ADMIT_FULL;
    if (counts.threads < limits.core_size)
        return ADMIT_NEW_THREAD;
    if (spare_threads(counts) > 0)
        return ADMIT_IDLE_THREAD;
    /* Queueing a task and starting the only thread for it is the same as starting the thread with it. */
    bool is_first = counts.threads == 0 && counts.ready == 0;
    if (counts.threads < limits.max_size && (limits.eager || is_first || !has_room))
        return ADMIT_NEW_THREAD;
    return has_room ? ADMIT_QUEUE : ADMIT_FULL;
}

int64_t admission_threads_wanted(struct admission_limits limits, struct admission_counts counts) {
    int64_t waiting = -spare_threads(counts);
    if (waiting <= 0)
        return 0;
    int64_t usual_size = limits.eager ? limits.max_size : MAX(limits.core_size, 1);
    int64_t wanted = MAX(MIN(waiting, usual_size - counts.threads), waiting - limits.queue_capacity);
    return MAX(MIN(wanted, limits.max_size - counts.threads), 0);
}
