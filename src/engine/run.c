#include "engine/run.h"

#include "engine/forecast.h"
#include "engine/inbox.h"
#include "engine/ledger.h"
#include "engine/pool.h"
#include "engine/task.h"

/* On a pool thread */

static struct run *run_of(struct attempt *attempt) {
    return CONTAINER_OF(attempt, struct run, attempt);
}

static void report_output(struct attempt *attempt, enum stream stream, struct span bytes) {
    inbox_report(run_of(attempt), stream, bytes, NULL);
}

static void report_progress(struct attempt *attempt, struct span json) {
    inbox_report(run_of(attempt), STREAM_STDOUT, (struct span){0}, bytes_copy(json));
}

static const struct attempt_listener LISTENER = {report_output, report_progress};

/* Tries every worker, and leaves the first that failed in the attempt. */
static void warm_up(struct run *run, struct runner_thread *runner) {
    struct attempt *attempt = &run->attempt;
    struct handler *first_failed = NULL;
    struct outcome first_failure = {.kind = OUTCOME_SUCCEEDED};
    for (struct handler **handler = run->warm_up; *handler; handler++) {
        attempt->handler = *handler;
        runner_warm_up(runner, attempt);
        if (first_failed) {
            free(attempt->outcome.error_message);
        } else if (attempt->outcome.kind != OUTCOME_SUCCEEDED) {
            first_failed = *handler;
            first_failure = attempt->outcome;
        }
    }
    attempt->handler = first_failed;
    attempt->outcome = first_failure;
}

static void run_job(struct job *job, void **kept) {
    struct run *run = CONTAINER_OF(job, struct run, job);
    while (run->permit && sem_wait(run->permit) != 0) {
    }
    *kept = *kept ?: runner_thread_create();
    if (run->attempt.interrupted)
        run->attempt.outcome.kind = OUTCOME_INTERRUPTED;
    else if (run->task)
        runner_run(*kept, &run->attempt);
    else
        warm_up(run, *kept);
}

static void release_runner(void *kept) {
    if (kept)
        runner_thread_destroy(kept);
}

static void notify_engine(void *lane, bool urgent) {
    inbox_notify(lane, urgent);
}

const struct executor_hooks RUN_HOOKS = {run_job, release_runner, notify_engine};

/* On the engine's thread */

static void enter_threads(struct run *run) {
    struct lane *lane = run->lane;
    run->is_on_thread = true;
    DL_APPEND(lane->on_threads, run);
    lane->busy++;
    lane->warming += !run->task;
}

static void leave_lane(struct engine *engine, struct run *run) {
    struct lane *lane = run->lane;
    if (run->is_on_thread) {
        DL_DELETE(lane->on_threads, run);
        lane->busy--;
        lane->warming -= !run->task;
    } else {
        DL_DELETE(lane->window, run);
        lane->window_count--;
        lane->window_weight -= run->weight;
        engine->window_weight -= run->weight;
    }
}

static struct run *create(struct lane *lane, enum placement placement) {
    struct run *run = xmalloc(sizeof *run);
    *run = (struct run){.job.placement = placement, .attempt.listener = &LISTENER, .lane = lane};
    DL_APPEND(lane->undelivered, &run->job);
    lane->threads_with_jobs += placement == PLACE_NEW_THREAD;
    pool_touch(lane->pool);
    return run;
}

void run_create_warm_up(struct handler **handlers, struct lane *lane, enum placement placement) {
    struct run *run = create(lane, placement);
    run->warm_up = handlers;
    for (; *handlers; handlers++)
        handler_retain(*handlers);
    enter_threads(run);
}

static int64_t timeout_of(const struct task *task, const struct handler *handler) {
    if (!task->row.options)
        return handler->timeout_ms;
    struct descriptor options = task_options(task);
    int64_t own = options.timeout_ms;
    descriptor_free(&options);
    return own && handler->timeout_ms ? MIN(own, handler->timeout_ms) : own + handler->timeout_ms;
}

static void describe_attempt(struct engine *engine, struct run *run) {
    struct task *task = run->task;
    struct attempt *attempt = &run->attempt;
    run->id = task_id_format(task->row.id);
    run->input = bytes_retain(ledger_input(engine, task));
    run->media_type = bytes_retain(task->row.media_type);
    attempt->handler = handler_retain(task_handler(engine, task));
    attempt->task_id = run->id.text;
    attempt->number = task->row.attempts + 1;
    attempt->input.content = run->input ? bytes_span(run->input) : span_of("null");
    attempt->input.media_type = run->media_type ? run->media_type->data : NULL;
    attempt->timeout_ms = timeout_of(task, attempt->handler);
    if (attempt->handler->at_most_once) {
        run->permit = xmalloc(sizeof *run->permit);
        sem_init(run->permit, 0, 0);
    }
}

void run_create(struct engine *engine, struct task *task, struct lane *lane, enum placement placement) {
    struct task_row *row = &task->row;
    const struct pool_settings *settings = &lane->pool->settings;
    struct run *run = create(lane, placement);
    run->task = task;
    task->run = run;
    task->pins++;
    row->node = engine->node;
    run->number = ++row->run;
    run->queued_us = engine->now_us - (engine->now_ms - row->queued_at) * US_PER_MS;
    describe_attempt(engine, run);

    run->job.order = (struct heap_node){row->rank, row->seq};
    /* News that something else is waiting for should not sit out the engine's nap. */
    run->job.urgent_start = run->permit || lane->blocked || (row->key && settings->key_concurrency > 1);
    run->job.urgent_end = task->watches || (row->key && lane->counts[TASK_BLOCKED] > 0) ||
                          row->flags & TASK_HAS_DEPENDENTS || settings->rate_limit.count > 0 ||
                          settings->policy == POLICY_BLOCK;
    if (placement != PLACE_WINDOW) {
        enter_threads(run);
        task_transition(engine, task, TASK_HANDED);
        return;
    }
    run->weight = sizeof *run + sizeof *task + run->attempt.input.content.length;
    run->claimed_us = engine->now_us;
    DL_APPEND(lane->window, run);
    lane->window_count++;
    lane->window_weight += run->weight;
    engine->window_weight += run->weight;
    task_transition(engine, task, TASK_CLAIMED);
}

void run_note_on_thread(struct engine *engine, struct run *run) {
    if (!run->is_on_thread) {
        leave_lane(engine, run);
        enter_threads(run);
    }
}

void run_note_ended(struct run *run) {
    run->has_ended = true;
    if (run->has_started && run->task)
        forecast_note_run(run->lane, run->job.ended_us - run->job.started_us);
    leave_lane(run->lane->pool->engine, run);
}

bool run_withdraw(struct engine *engine, struct run *run) {
    struct lane *lane = run->lane;
    if (!run->is_delivered) {
        DL_DELETE(lane->undelivered, &run->job);
        lane->threads_with_jobs -= run->job.placement == PLACE_NEW_THREAD;
    } else if (run->is_on_thread || !executor_withdraw(lane->executor, &run->job)) {
        run_note_on_thread(engine, run);
        return false;
    }
    leave_lane(engine, run);
    run_free(engine, run);
    return true;
}

void run_interrupt(struct run *run) {
    run->job.urgent_end = true;
    attempt_interrupt(&run->attempt);
    if (run->permit)
        sem_post(run->permit);
}

void run_stop(struct engine *engine, struct run *run) {
    if (!run->is_stopped)
        LL_PREPEND2(engine->stopped, run, next_stopped);
    run->is_stopped = true;
}

void runs_interrupt_stopped(struct engine *engine) {
    for (; engine->stopped; engine->stopped = engine->stopped->next_stopped)
        run_interrupt(engine->stopped);
}

void run_report_free(struct run_report *report) {
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        buffer_free(&report->output[stream]);
    bytes_replace(&report->progress, NULL);
}

void run_free(struct engine *engine, struct run *run) {
    if (run->task) {
        if (run->task->run == run)
            run->task->run = NULL;
        ledger_unpin(engine, run->task);
        handler_release(run->attempt.handler);
    }
    for (struct handler **handler = run->warm_up; handler && *handler; handler++)
        handler_release(*handler);
    free(run->warm_up);
    if (run->permit)
        sem_destroy(run->permit);
    free(run->permit);
    bytes_release(run->input);
    bytes_release(run->media_type);
    bytes_release(run->job.thread);
    bytes_release(run->attempt.outcome.result);
    free(run->attempt.outcome.error_message);
    run_report_free(&run->unsaved);
    free(run);
}
