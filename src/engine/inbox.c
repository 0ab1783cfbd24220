#include "engine/inbox.h"

#include "engine/calls.h"
#include "engine/pool.h"
#include "engine/run.h"

enum { GATHER_MAX_US = 5000 };

static void unlock_and_wake(struct inbox *inbox, bool urgent) {
    inbox->is_urgent |= urgent;
    inbox->has_news = true;
    bool wakes = inbox->sleep == ENGINE_ASLEEP || (urgent && inbox->sleep == ENGINE_NAPPING) ||
                 (inbox->sleep == ENGINE_GATHERING && inbox->calls_expected <= 0);
    if (wakes)
        inbox->sleep = ENGINE_AWAKE;
    pthread_mutex_unlock(&inbox->mutex);
    if (wakes)
        pthread_cond_signal(&inbox->filled);
}

void engine_send(struct engine *engine, struct call *calls) {
    struct inbox *inbox = &engine->inbox;
    int count = 0;
    const struct call *each = NULL;
    DL_COUNT(calls, each, count);
    pthread_mutex_lock(&inbox->mutex);
    inbox->calls_expected -= count;
    bool is_closed = inbox->is_closed;
    if (!is_closed)
        DL_CONCAT(inbox->calls, calls);
    unlock_and_wake(inbox, true);
    if (!is_closed)
        return;
    for (struct call *call = calls; call; call = call->next)
        call_refuse_shutting_down(call);
    engine->hooks.replied(engine->hooks.context, calls);
}

void engine_nudge(struct engine *engine) {
    pthread_mutex_lock(&engine->inbox.mutex);
    engine->inbox.was_nudged = true;
    unlock_and_wake(&engine->inbox, true);
}

void engine_stop(struct engine *engine) {
    pthread_mutex_lock(&engine->view_mutex);
    engine->view.is_stopping = true;
    pthread_mutex_unlock(&engine->view_mutex);
    pthread_mutex_lock(&engine->inbox.mutex);
    engine->inbox.stop_requests++;
    unlock_and_wake(&engine->inbox, true);
}

void inbox_notify(struct lane *lane, bool urgent) {
    struct inbox *inbox = &lane->pool->engine->inbox;
    pthread_mutex_lock(&inbox->mutex);
    if (!lane->has_news) {
        lane->has_news = true;
        LL_PREPEND2(inbox->lanes_with_news, lane, next_with_news);
    }
    unlock_and_wake(inbox, urgent);
}

void inbox_report(struct run *run, enum stream stream, struct span output, struct bytes *progress) {
    struct inbox *inbox = &run->lane->pool->engine->inbox;
    pthread_mutex_lock(&inbox->mutex);
    if (progress)
        bytes_replace(&run->fresh.progress, progress);
    else
        buffer_append(&run->fresh.output[stream], output.data, output.length);
    if (!run->is_reporting) {
        run->is_reporting = true;
        LL_PREPEND2(inbox->reporting, run, next_reporting);
    }
    unlock_and_wake(inbox, false);
}

void inbox_expect(struct engine *engine, int64_t calls) {
    pthread_mutex_lock(&engine->inbox.mutex);
    engine->inbox.calls_expected = calls;
    pthread_mutex_unlock(&engine->inbox.mutex);
}

/* Clients that have just had a reply tend to send again at once. Without this wait they split into groups
 * that each sit out the other's sync. It never lasts longer than a commit does. */
static void await_expected_calls(struct engine *engine, int64_t deadline_us) {
    struct inbox *inbox = &engine->inbox;
    int64_t until_us = MIN(deadline_us, engine->last_write_us + MIN(engine->commit_us, GATHER_MAX_US));
    struct timespec until = clock_timespec(until_us);
    while (inbox->calls_expected > 0 && clock_steady_us() < until_us) {
        inbox->sleep = ENGINE_GATHERING;
        pthread_cond_clockwait(&inbox->filled, &inbox->mutex, CLOCK_MONOTONIC, &until);
    }
}

void inbox_wait(struct engine *engine, int64_t nap_until_us, int64_t deadline_us) {
    struct inbox *inbox = &engine->inbox;
    pthread_mutex_lock(&inbox->mutex);
    await_expected_calls(engine, deadline_us);
    while (!inbox->is_urgent) {
        int64_t now = clock_steady_us();
        bool is_napping = now < nap_until_us;
        if (now >= deadline_us || (inbox->has_news && !is_napping))
            break;
        inbox->sleep = is_napping ? ENGINE_NAPPING : ENGINE_ASLEEP;
        int64_t wake_us = is_napping ? MIN(nap_until_us, deadline_us) : deadline_us;
        struct timespec wake = clock_timespec(wake_us);
        if (wake_us == NEVER)
            pthread_cond_wait(&inbox->filled, &inbox->mutex);
        else
            pthread_cond_clockwait(&inbox->filled, &inbox->mutex, CLOCK_MONOTONIC, &wake);
    }
    inbox->sleep = ENGINE_AWAKE;
    pthread_mutex_unlock(&inbox->mutex);
}

static void add_to_news(struct engine *engine, struct run *run) {
    if (!run->is_in_news) {
        run->is_in_news = true;
        DL_APPEND2(engine->news, run, prev_news, next_news);
    }
}

static void collect(struct engine *engine, struct lane *lane) {
    struct executor_news news = executor_collect(lane->executor);
    lane->threads = news.size.threads;
    lane->leaving = news.size.leaving;
    for (struct job *job = news.started; job; job = job->next_started) {
        struct run *run = CONTAINER_OF(job, struct run, job);
        run->has_started = true;
        run_note_on_thread(engine, run);
        add_to_news(engine, run);
    }
    for (struct job *job = news.ended; job; job = job->next_ended) {
        struct run *run = CONTAINER_OF(job, struct run, job);
        run_note_ended(run);
        add_to_news(engine, run);
    }
    pool_touch(lane->pool);
}

static void take_report(struct engine *engine, struct run *run) {
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        const struct buffer *fresh = &run->fresh.output[stream];
        if (fresh->length > 0)
            buffer_append(&run->unsaved.output[stream], fresh->data, fresh->length);
    }
    if (run->fresh.progress)
        bytes_replace(&run->unsaved.progress, bytes_retain(run->fresh.progress));
    run_report_free(&run->fresh);
    run->is_reporting = false;
    add_to_news(engine, run);
}

void inbox_gather(struct engine *engine) {
    struct inbox *inbox = &engine->inbox;
    pthread_mutex_lock(&inbox->mutex);
    inbox->is_urgent = inbox->has_news = false;
    struct call *calls = inbox->calls;
    struct lane *lanes = inbox->lanes_with_news;
    bool was_nudged = inbox->was_nudged;
    inbox->calls = NULL;
    inbox->lanes_with_news = NULL;
    inbox->was_nudged = false;
    engine->stop_requests = inbox->stop_requests;

    for (struct lane *lane; (lane = lanes);) {
        lanes = lane->next_with_news;
        lane->has_news = false;
        pthread_mutex_unlock(&inbox->mutex);
        collect(engine, lane);
        pthread_mutex_lock(&inbox->mutex);
    }
    /* After the ends, so that no run is freed with a report still here. */
    for (struct run *run = inbox->reporting; run; run = run->next_reporting)
        take_report(engine, run);
    inbox->reporting = NULL;
    pthread_mutex_unlock(&inbox->mutex);

    calls_receive(engine, calls);
    if (was_nudged)
        calls_wake_abandoned(engine);
}

void inbox_forget(struct lane *lane) {
    struct inbox *inbox = &lane->pool->engine->inbox;
    pthread_mutex_lock(&inbox->mutex);
    if (lane->has_news)
        LL_DELETE2(inbox->lanes_with_news, lane, next_with_news);
    pthread_mutex_unlock(&inbox->mutex);
}

void inbox_close(struct engine *engine) {
    pthread_mutex_lock(&engine->inbox.mutex);
    engine->inbox.is_closed = true;
    pthread_mutex_unlock(&engine->inbox.mutex);
}
