/* executor.h and the runners without real threads: each thread is a record that moves when chance says. */
#include "pool/executor.h"
#include "sim/sim.h"

#include <errno.h>
#include <semaphore.h>
#include <utlist.h>

struct thread {
    struct job *job;
    bool has_entered;        /* the engine's run hook has been through */
    struct attempt *attempt; /* if that started a task */
    int64_t slowness, idle_since_us;
    void *kept;
    struct thread *prev, *next;
};

struct executor {
    const struct executor_hooks *hooks;
    void *owner;
    struct executor_settings settings;
    struct thread *threads;
    int64_t size, busy, leaving, handed_count;
    struct job *handed, *started, *ended;
    struct heap window;
    bool has_backlog;
    struct executor *prev, *next;
};

static struct executor *executors;
static struct thread *entering;
static jmp_buf would_block;

/* An at_most_once task waits on a semaphore until its start is stored. */
int __wrap_sem_wait(sem_t *semaphore);
int __wrap_sem_wait(sem_t *semaphore) {
    if (sem_trywait(semaphore) != 0)
        longjmp(would_block, 1);
    return 0;
}

static void fail_attempt(struct attempt *attempt, enum outcome_kind kind, const char *code) {
    attempt->outcome = (struct outcome){kind, .error_code = code, .error_message = xstrdup("as planned")};
}

__typeof__(runner_run) __wrap_runner_run, __wrap_runner_warm_up;

void __wrap_runner_warm_up(struct runner_thread *runner, struct attempt *attempt) {
    (void)runner;
    if (world.workers_are_down && attempt->handler->kind == HANDLER_WORKER)
        fail_attempt(attempt, OUTCOME_NOT_STARTED, "worker_start_failed");
}

void __wrap_runner_run(struct runner_thread *runner, struct attempt *attempt) {
    __wrap_runner_warm_up(runner, attempt);
    if (attempt->outcome.kind == OUTCOME_NOT_STARTED)
        return;
    audit_start(attempt);
    entering->attempt = attempt;
}

/* A result names its task. One that is interrupted may still finish first. */
static void draw_outcome(struct attempt *attempt) {
    if (attempt->interrupted && !one_in(4)) {
        attempt->outcome.kind = OUTCOME_INTERRUPTED;
    } else if (one_in(4)) {
        fail_attempt(attempt, one_in(5) ? OUTCOME_REFUSED : OUTCOME_FAILED, "planned");
        attempt->outcome.retry_after_ms = one_in(4) ? below(500) : 0;
    } else {
        char *result = xasprintf("\"%s%*s\"", attempt->task_id, one_in(8) ? 2000 : 0, "");
        attempt->outcome.result = bytes_copy(span_of(result));
        free(result);
    }
    audit_end(attempt);
}

static void notify(struct executor *executor) {
    world.has_news = true;
    executor->hooks->notify(executor->owner, true);
}

static void enter(struct executor *executor, struct thread *thread) {
    entering = thread;
    if (setjmp(would_block) == 0) {
        executor->hooks->run(entering->job, &entering->kept);
        entering->has_entered = true;
    }
}

static void begin_job(struct executor *executor, struct thread *thread, struct job *job) {
    thread->job = job;
    thread->slowness = one_in(8) ? 30 : 2;
    job->started_us = world.steady_us;
    job->thread = thread_factory_name(&executor->settings.factory, 1);
    executor->busy++;
    LL_APPEND2(executor->started, job, next_started);
    notify(executor);
}

static void end_job(struct executor *executor, struct job *job) {
    job->ended_us = world.steady_us;
    LL_APPEND2(executor->ended, job, next_ended);
    notify(executor);
}

static void retire(struct executor *executor, struct thread *thread) {
    DL_DELETE(executor->threads, thread);
    executor->size--;
    executor->leaving++;
    executor->hooks->release(thread->kept);
    free(thread);
}

static void look_for_work(struct executor *executor, struct thread *thread) {
    const struct executor_settings *settings = &executor->settings;
    bool is_surplus = executor->size > settings->max_size;
    struct job *job = executor->handed;
    if (job) {
        DL_DELETE(executor->handed, job);
        executor->handed_count--;
        begin_job(executor, thread, job);
    } else if (executor->window.count > 0 && !is_surplus) {
        job = CONTAINER_OF(heap_first(&executor->window), struct job, order);
        heap_remove(&executor->window, &job->order);
        begin_job(executor, thread, job);
    } else if (is_surplus ||
               (executor->size > settings->kept_size && !executor->has_backlog &&
                world.steady_us >= thread->idle_since_us + settings->keep_alive_ms * US_PER_MS)) {
        retire(executor, thread);
        notify(executor);
    }
}

static void work(struct executor *executor, struct thread *thread) {
    struct attempt *attempt = thread->attempt;
    if (attempt && !attempt->interrupted && !one_in(thread->slowness)) {
        if (one_in(8))
            attempt->listener->output(attempt, STREAM_STDOUT, span_of("output"));
        else if (one_in(8))
            attempt->listener->progress(attempt, span_of("1"));
        else
            return;
        world.has_news = true;
        return;
    }
    if (attempt)
        draw_outcome(attempt);
    end_job(executor, thread->job);
    executor->busy--;
    thread->job = NULL;
    thread->attempt = NULL;
    thread->has_entered = false;
    thread->idle_since_us = world.steady_us;
    if (executor->settings.single_use)
        retire(executor, thread);
    else
        look_for_work(executor, thread);
}

static void step(struct executor *executor, int64_t index) {
    struct thread *thread = executor->threads;
    while (thread && index-- > 0)
        thread = thread->next;
    if (!thread) {
        executor->leaving--;
        notify(executor);
    } else if (!thread->job) {
        look_for_work(executor, thread);
    } else if (!thread->has_entered) {
        enter(executor, thread);
    } else {
        work(executor, thread);
    }
}

void executors_step(void) {
    int64_t count = 0;
    for (const struct executor *each = executors; each; each = each->next)
        count += each->size + each->leaving;
    int64_t index = count > 0 ? below(count) : 0;
    for (struct executor *each = executors; each; index -= each->size + each->leaving, each = each->next) {
        if (index < each->size + each->leaving) {
            step(each, index);
            return;
        }
    }
}

void executors_forget(void) {
    executors = NULL;
}

int64_t executors_count_jobs(bool *some_are_unmanned) {
    int64_t count = 0;
    for (const struct executor *each = executors; each; each = each->next) {
        int64_t waiting = each->handed_count + (int64_t)each->window.count;
        count += each->busy + waiting;
        *some_are_unmanned |= waiting > 0 && each->size + each->leaving == 0;
    }
    return count;
}

static int start_thread(struct executor *executor, struct job *first_job) {
    if (world.may_lack_threads && one_in(10)) {
        trace("no thread can be created");
        return EAGAIN;
    }
    struct thread *thread = xcalloc(1, sizeof *thread);
    thread->idle_since_us = world.steady_us;
    DL_APPEND(executor->threads, thread);
    executor->size++;
    if (first_job)
        begin_job(executor, thread, first_job);
    return 0;
}

static int place(struct executor *executor, struct job *job) {
    bool has_idle = executor->size - executor->busy > executor->handed_count;
    int error = 0;
    if (job->placement == PLACE_WINDOW) {
        heap_insert(&executor->window, &job->order);
    } else if (executor->size >= executor->settings.max_size ||
               (job->placement != PLACE_NEW_THREAD && has_idle)) {
        DL_APPEND(executor->handed, job);
        executor->handed_count++;
    } else if ((error = start_thread(executor, job))) {
        end_job(executor, job);
    }
    return error;
}

struct executor_size executor_deliver(struct executor *executor, struct executor_delivery delivery) {
    world_interfere(SITE_executor);
    executor->has_backlog = delivery.has_backlog;
    int error = 0;
    for (struct job *job; (job = delivery.jobs);) {
        delivery.jobs = job->next;
        error = place(executor, job) ?: error;
    }
    while (delivery.extra_threads-- > 0 && !error && executor->size < executor->settings.max_size)
        error = start_thread(executor, NULL);
    return (struct executor_size){executor->size, executor->leaving, error};
}

bool executor_withdraw(struct executor *executor, struct job *job) {
    world_interfere(SITE_executor);
    bool in_window = job->order.position != 0;
    heap_remove(&executor->window, &job->order);
    return in_window;
}

struct job *executor_head(struct executor *executor) {
    struct heap_node *first = heap_first(&executor->window);
    return first ? CONTAINER_OF(first, struct job, order) : NULL;
}

struct executor_news executor_collect(struct executor *executor) {
    world_interfere(SITE_executor);
    if (executor->handed && executor->size == 0) {
        struct job *job = executor->handed;
        DL_DELETE(executor->handed, job);
        executor->handed_count--;
        place(executor, job);
    }
    struct executor_news news = {executor->started, executor->ended, {executor->size, executor->leaving}};
    executor->started = executor->ended = NULL;
    return news;
}

void executor_configure(struct executor *executor, const struct executor_settings *settings) {
    executor->settings = *settings;
}

void executor_recycle(struct executor *executor) {
    (void)executor;
}

void executor_visit_threads(struct executor *executor,
                            void (*visit)(void *context, const char *name, const struct job *job),
                            void *context) {
    for (const struct thread *thread = executor->threads; thread; thread = thread->next)
        visit(context, executor->settings.factory.prefix, thread->job);
}

struct executor *executor_create(const struct executor_hooks *hooks, void *owner, int64_t *numbers) {
    (void)numbers;
    struct executor *executor = xmalloc(sizeof *executor);
    *executor = (struct executor){hooks, owner};
    DL_APPEND(executors, executor);
    return executor;
}

void executor_destroy(struct executor *executor) {
    CHECK(executor->busy == 0 && !executor->handed && executor->window.count == 0,
          "an executor was destroyed with jobs in it");
    while (executor->threads)
        retire(executor, executor->threads);
    DL_DELETE(executors, executor);
    heap_free(&executor->window);
    free(executor);
}
