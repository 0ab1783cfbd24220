/* worker.h - the `worker` kind: a warm process for each handler that a thread serves.
 * A list of workers starts as NULL and belongs to one thread. */
#ifndef RUNNER_WORKER_H
#define RUNNER_WORKER_H

#include "runner/runner.h"

struct worker;

/* `wake_fd` is the thread's eventfd, which becomes readable when the attempt is interrupted. */
void worker_run(struct worker **workers, struct attempt *attempt, int wake_fd);
void worker_warm_up(struct worker **workers, struct attempt *attempt, int wake_fd);

/* Returns when all are gone. */
void workers_retire(struct worker **workers);

#endif
