#include "engine/outcomes.h"

#include "base/json_write.h"
#include "engine/calls.h"
#include "engine/keys.h"
#include "engine/ledger.h"
#include "engine/news.h"
#include "engine/outages.h"
#include "engine/pool.h"
#include "engine/run.h"
#include "engine/task.h"

enum { CRASHES_MAX = 3 };

static void apply_start(struct engine *engine, struct run *run) {
    struct task *task = run->task;
    struct task_row *row = &task->row;
    const struct handler *handler = run->attempt.handler;
    if (row->flags & TASK_HAS_OUTPUT)
        store_delete_blobs(engine->store, row->id, BLOB_STDOUT, BLOB_STDERR);
    row->flags &= ~(int64_t)(TASK_HAS_OUTPUT | TASK_AT_MOST_ONCE | TASK_WORKER_OUTPUT);
    row->flags |= handler->at_most_once ? TASK_AT_MOST_ONCE : 0;
    row->flags |= handler->kind == HANDLER_WORKER ? TASK_WORKER_OUTPUT : 0;
    row->attempts++;
    row->started_at = MAX(engine_wall_ms(engine, run->job.started_us), row->queued_at);
    bytes_replace(&row->thread, bytes_retain(run->job.thread));
    bytes_replace(&row->progress, NULL);
    if (!(row->flags & TASK_CANCELLING))
        task_clear_error(task);
    task_transition(engine, task, TASK_RUNNING);
    if (row->key && !run->has_ended && task->lane->pool->settings.key_concurrency > 1)
        key_advance(engine, task->lane->pool, row->key);
}

/* Each piece is numbered by the offset at which it ends, so a reader can resume anywhere. */
static void apply_report(struct engine *engine, struct run *run) {
    struct task *task = run->task;
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        struct span output = buffer_span(&run->unsaved.output[stream]);
        if (output.length == 0)
            continue;
        int64_t end = run->saved[stream] + (int64_t)output.length;
        store_put_blob(engine->store, (struct blob_key){task->row.id, BLOB_STDOUT + stream, end}, output);
        if (!(task->row.flags & TASK_HAS_OUTPUT))
            ledger_mark_dirty(engine, task);
        task->row.flags |= TASK_HAS_OUTPUT;
        calls_wake_watchers(engine, task);
        news_note_change(engine, task->row.id);
    }
    if (run->unsaved.progress) {
        bytes_replace(&task->row.progress, bytes_retain(run->unsaved.progress));
        ledger_mark_dirty(engine, task);
        task_announce(engine, task, EVENT_PROGRESS);
    }
}

static void record_failed_attempt(struct engine *engine, struct task *task, int64_t ended_ms) {
    struct task_row *row = &task->row;
    struct buffer entry = {0};
    json_open(&entry, NULL, '{');
    json_put_integer(&entry, "attempt", row->attempts);
    json_put_text(&entry, "thread", bytes_span(row->thread));
    json_put_time(&entry, "started_at", row->started_at);
    json_put_time(&entry, "finished_at", ended_ms);
    json_put_raw(&entry, "error", bytes_span(row->error));
    json_close(&entry, '}');
    store_put_blob(engine->store, (struct blob_key){row->id, BLOB_HISTORY, row->run}, buffer_span(&entry));
    row->flags |= TASK_HAS_HISTORY;
    buffer_free(&entry);
}

static int64_t backoff_ms(struct engine *engine, struct retry_policy policy, int64_t attempts) {
    int64_t delay = policy.backoff_ms;
    for (int64_t doubled = 1; doubled < attempts && delay > 0 && delay < policy.max_backoff_ms; doubled++)
        delay *= 2;
    /* Jitter lengthens the wait, except at the cap, where it can only shorten it. */
    double jitter = 0.2 * erand48(engine->random);
    if (delay >= policy.max_backoff_ms)
        return policy.max_backoff_ms - (int64_t)((double)policy.max_backoff_ms * jitter);
    return MIN(delay + (int64_t)((double)delay * jitter), policy.max_backoff_ms);
}

static void apply_failure(struct engine *engine, struct run *run, int64_t ended_ms) {
    struct task *task = run->task;
    const struct outcome *outcome = &run->attempt.outcome;
    struct descriptor options = task_options(task);
    struct retry_policy policy = retry_policy_merge(options.retry, run->attempt.handler->retry);
    descriptor_free(&options);
    bool has_another_attempt = outcome->kind == OUTCOME_FAILED && task->row.attempts < policy.max_attempts &&
                               !(task->row.flags & TASK_AT_MOST_ONCE);
    if (has_another_attempt && task->row.flags & TASK_CANCELLING) {
        task_finish(engine, task, TASK_CANCELLED, ended_ms);
        return;
    }
    task_set_error(engine, task, outcome->error_code, "%s", outcome->error_message);
    record_failed_attempt(engine, task, ended_ms);
    if (!has_another_attempt) {
        ledger_set_result(engine, task, outcome->result);
        task_finish(engine, task, TASK_FAILED, ended_ms);
        return;
    }
    int64_t wait_ms = backoff_ms(engine, policy, task->row.attempts);
    /* One more millisecond, since `ended_ms` is rounded down. */
    task_schedule(engine, task, ended_ms + MAX(wait_ms, outcome->retry_after_ms) + 1);
    task->lane->pool->counters.retried++;
    if (task->row.key && task->lane->pool->settings.key_concurrency > 1)
        key_advance(engine, task->lane->pool, task->row.key);
}

/* Returns a task to its place in the queue, as if it had not started. */
static void put_back(struct engine *engine, struct task *task) {
    struct task_row *row = &task->row;
    row->attempts -= row->state == TASK_RUNNING;
    if (row->flags & TASK_CANCELLING) {
        task_finish(engine, task, TASK_CANCELLED, engine->now_ms);
        return;
    }
    row->started_at = 0;
    bytes_replace(&row->thread, NULL);
    bytes_replace(&row->progress, NULL);
    task_queue(engine, task);
}

void outcome_interrupt(struct engine *engine, struct task *task, bool crashed) {
    struct task_row *row = &task->row;
    if (row->state != TASK_RUNNING) {
        put_back(engine, task);
        return;
    }
    if (row->flags & TASK_CANCELLING) {
        task_finish(engine, task, TASK_CANCELLED, engine->now_ms);
        return;
    }
    row->crashes += crashed;
    if (row->flags & TASK_AT_MOST_ONCE) {
        task_set_error(
            engine, task, "interrupted",
            "the daemon stopped while the task was running, and its handler is at_most_once; check "
            "what it did, then retry it if need be");
    } else if (row->crashes >= CRASHES_MAX) {
        task_set_error(engine, task, "interrupted",
                       "the daemon died %d times while the task was running; find out why, then retry it",
                       CRASHES_MAX);
    } else {
        put_back(engine, task);
        return;
    }
    record_failed_attempt(engine, task, engine->now_ms);
    task_finish(engine, task, TASK_FAILED, engine->now_ms);
}

static bool did_run(const struct run *run) {
    return run->task && run->has_started && run->attempt.outcome.kind != OUTCOME_NOT_STARTED;
}

static void apply_end(struct engine *engine, struct run *run) {
    struct task *task = run->task;
    struct pool *pool = run->lane->pool;
    const struct outcome *outcome = &run->attempt.outcome;
    int64_t ended_ms = MAX(engine_wall_ms(engine, run->job.ended_us), task->row.started_at);
    task->run = NULL;
    if (!did_run(run)) {
        if (run->has_started)
            outage_note_failure(engine, run);
        put_back(engine, task);
        return;
    }
    outage_note_progress(engine, run);
    pool->counters.completed += run->lane != pool->caller_lane;
    if (outcome->kind == OUTCOME_SUCCEEDED) {
        task_clear_error(task);
        ledger_set_result(engine, task, outcome->result);
        task_finish(engine, task, TASK_SUCCEEDED, ended_ms);
    } else if (outcome->kind == OUTCOME_INTERRUPTED) {
        outcome_interrupt(engine, task, false);
    } else {
        apply_failure(engine, run, ended_ms);
    }
}

static bool is_current(struct engine *engine, const struct run *run) {
    const struct task_row *row = &run->task->row;
    return ledger_refresh(engine, run->task) && row->node == engine->node && row->run == run->number &&
           row->state >= TASK_CLAIMED && row->state <= TASK_RUNNING;
}

/* Its task has been taken from it. */
static void disown(struct run *run) {
    if (run->task->run == run)
        run->task->run = NULL;
    run_interrupt(run);
}

static void review(struct engine *engine, struct run *runs) {
    for (struct run *run = runs, *following; run; run = following) {
        following = run->next;
        struct task *task = run->task;
        if (!task || store_error(engine->store))
            continue;
        if (!is_current(engine, run)) {
            if (!run_withdraw(engine, run))
                disown(run);
        } else if (task->row.flags & TASK_CANCELLING) {
            task_stop(engine, task);
        }
    }
}

void outcomes_review_runs(struct engine *engine) {
    engine->runs_need_review = false;
    for (struct pool *pool = engine->pools; pool; pool = pool->hh.next) {
        POOL_EACH_LANE(pool, lane) {
            review(engine, lane->window);
            review(engine, lane->on_threads);
        }
        pool_touch(pool);
    }
}

static void apply(struct engine *engine, struct run *run) {
    pool_touch(run->lane->pool);
    if (!run->task) {
        if (run->has_ended)
            outage_note_warm_up(engine, run);
        return;
    }
    if (!is_current(engine, run)) {
        if (!store_error(engine->store))
            disown(run);
        return;
    }
    if (run->has_started) {
        if (run->task->row.state != TASK_RUNNING)
            apply_start(engine, run);
        apply_report(engine, run);
    }
    if (run->has_ended)
        apply_end(engine, run);
}

void outcomes_apply(struct engine *engine) {
    for (struct run *run = engine->news; run; run = run->next_news)
        apply(engine, run);
}

static void record_timings(struct engine *engine) {
    pthread_mutex_lock(&engine->view_mutex);
    for (const struct run *run = engine->news; run; run = run->next_news) {
        struct pool *pool = run->lane->pool;
        if (!run->has_ended || !did_run(run) || run->lane == pool->caller_lane)
            continue;
        if (!pool->run_timing) {
            pool->wait_timing = xcalloc(1, sizeof *pool->wait_timing);
            pool->run_timing = xcalloc(1, sizeof *pool->run_timing);
        }
        timing_record(pool->wait_timing, run->job.started_us - run->queued_us, engine->now_us);
        timing_record(pool->run_timing, run->job.ended_us - run->job.started_us, engine->now_us);
    }
    pthread_mutex_unlock(&engine->view_mutex);
}

void outcomes_publish(struct engine *engine) {
    record_timings(engine);
    for (struct run *run; (run = engine->news);) {
        engine->news = run->next_news;
        run->is_in_news = false;
        if (run->has_ended) {
            run_free(engine, run);
        } else if (run->has_started) {
            for (int stream = 0; stream < STREAM_COUNT; stream++)
                run->saved[stream] += (int64_t)run->unsaved.output[stream].length;
            run_report_free(&run->unsaved);
            if (run->permit)
                sem_post(run->permit);
        }
    }
}
