#include "runner/runner.h"

#include "runner/interrupt.h"
#include "runner/outcome.h"
#include "runner/params.h"
#include "runner/plan.h"
#include "runner/url.h"
#include "runner/worker.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct runner_thread {
    int wake_fd; /* -1 until a task needs it */
    struct worker *workers;
    struct url_client *client;
};

struct runner_thread *runner_thread_create(void) {
    struct runner_thread *thread = xmalloc(sizeof *thread);
    *thread = (struct runner_thread){.wake_fd = -1};
    return thread;
}

void runner_thread_destroy(struct runner_thread *thread) {
    if (!thread)
        return;
    workers_retire(&thread->workers);
    url_client_free(thread->client);
    if (thread->wake_fd >= 0)
        close(thread->wake_fd);
    free(thread);
}

/* False means that the attempt has its outcome. */
static bool arm(struct runner_thread *thread, struct attempt *attempt) {
    if (thread->wake_fd < 0)
        thread->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (thread->wake_fd < 0) {
        outcome_fail(attempt, OUTCOME_NOT_STARTED, "spawn_failed", "cannot open a descriptor: %m%s",
                     outcome_start_hint(errno));
        return false;
    }
    bool armed = interrupt_arm(attempt, thread->wake_fd);
    if (!armed)
        attempt->outcome.kind = OUTCOME_INTERRUPTED;
    return armed;
}

static void run_kind(struct runner_thread *thread, struct attempt *attempt) {
    switch (attempt->handler->kind) {
    case HANDLER_BUILTIN:
        builtin_run(attempt);
        break;
    case HANDLER_COMMAND:
        command_run(attempt, thread->wake_fd);
        break;
    case HANDLER_WORKER:
        worker_run(&thread->workers, attempt, thread->wake_fd);
        break;
    case HANDLER_URL:
        url_run(&thread->client, attempt, thread->wake_fd);
    }
}

void runner_run(struct runner_thread *thread, struct attempt *attempt) {
    const struct handler *handler = attempt->handler;
    attempt->outcome = (struct outcome){.kind = OUTCOME_SUCCEEDED};
    struct fault fault;
    if (atomic_load(&attempt->interrupted)) {
        attempt->outcome.kind = OUTCOME_INTERRUPTED;
    } else if (!params_check(handler, attempt->input, &fault)) {
        outcome_invalid_input(attempt, &fault);
    } else if (handler->kind == HANDLER_BUILTIN) {
        run_kind(thread, attempt); /* needs no descriptor to be interrupted */
    } else if (arm(thread, attempt)) {
        run_kind(thread, attempt);
        interrupt_disarm(attempt, thread->wake_fd);
    }
}

void runner_warm_up(struct runner_thread *thread, struct attempt *attempt) {
    attempt->outcome = (struct outcome){.kind = OUTCOME_SUCCEEDED};
    if (attempt->handler->kind == HANDLER_WORKER && arm(thread, attempt)) {
        worker_warm_up(&thread->workers, attempt, thread->wake_fd);
        interrupt_disarm(attempt, thread->wake_fd);
    }
}
