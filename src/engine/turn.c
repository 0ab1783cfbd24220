/* One turn: gather, decide, write, commit with one sync, publish, answer. */
#include "engine/calls.h"
#include "engine/cluster.h"
#include "engine/due.h"
#include "engine/inbox.h"
#include "engine/ledger.h"
#include "engine/outages.h"
#include "engine/outcomes.h"
#include "engine/peers.h"
#include "engine/pool.h"
#include "engine/pool_records.h"
#include "engine/recovery.h"
#include "engine/retention.h"
#include "engine/run.h"
#include "engine/schedules.h"
#include "engine/stopping.h"
#include "engine/sweep.h"
#include "engine/turn_clock.h"

#include <stdio.h>

enum {
    FIRST_RETRY_MS = 10,
    LONGEST_RETRY_MS = 500,

    SIZE_CHECK_US = US_PER_SECOND,
};

static void ring_alarms(struct engine *engine) {
    for (struct heap_node *node; (node = heap_first(&engine->alarms)) && node->major <= engine->now_us;) {
        struct alarm *alarm = CONTAINER_OF(node, struct alarm, node);
        heap_remove(&engine->alarms, node);
        alarm->ring(engine, alarm);
    }
}

static void take_in(struct engine *engine) {
    inbox_gather(engine);
    turn_clock_read(engine);
    ring_alarms(engine);
    stopping_begin(engine);
}

/* When there will next be something to write. */
static int64_t next_write_us(const struct engine *engine) {
    if (engine->is_broken)
        return engine->retry_at_us;
    if (engine->deciding || engine->unsettled || engine->news || engine->has_chores || engine->has_sweeps ||
        engine->needs_recovery || engine->config_changed || engine->runs_need_review ||
        engine->cluster.suspects_death || engine->cluster.inherits_sweeps || peers_need_telling(engine))
        return 0;
    int64_t wall_ms = MIN(MIN(engine->next_due_ms, engine->next_expiry_ms), engine->next_cron_ms);
    return MIN(MIN(engine_steady_us(engine, wall_ms), engine->next_every_us),
               engine->has_room ? NEVER : engine->retry_at_us);
}

static void decide(struct engine *engine) {
    engine->finished_in_turn = engine->passed_in_turn = 0;
    engine->copied_in_turn = 0;
    if (engine->needs_recovery)
        recovery_load(engine);
    if (engine->runs_need_review)
        outcomes_review_runs(engine);
    bool has_orphans = peers_take_over(engine) || engine->needs_recovery;
    if (engine->config_changed)
        recovery_follow_file(engine);
    outcomes_apply(engine);
    if (has_orphans)
        recovery_requeue_orphans(engine);
    engine->needs_recovery = engine->config_changed = engine->has_chores = false;

    /* What was there first goes first. */
    outages_step(engine);
    if (engine->has_sweeps)
        sweep_step(engine);
    due_step(engine);
    if (engine->next_cron_ms <= engine->now_ms || engine->next_every_us <= engine->now_us)
        schedules_step(engine);
    pools_settle(engine);

    calls_decide(engine);
    if (engine->next_expiry_ms <= engine->now_ms)
        retention_step(engine);
    pools_settle(engine);
    runs_interrupt_stopped(engine);
}

static void back_off(struct engine *engine) {
    engine->retry_backoff_ms = MIN(MAX(engine->retry_backoff_ms * 2, FIRST_RETRY_MS), LONGEST_RETRY_MS);
    engine->retry_at_us = clock_deadline(engine->retry_backoff_ms);
}

static void publish(struct engine *engine) {
    if (engine->is_broken)
        log_info("the store can write again");
    engine->is_broken = false;
    engine->has_room = store_has_room(engine->store);
    if (engine->has_room)
        engine->retry_backoff_ms = 0;
    else
        back_off(engine);
    engine->cluster.file_is_pending &= !engine->cluster.file_was_admitted;
    outcomes_publish(engine);
    pools_publish(engine);
    schedules_publish(engine);
    engine_tell_listeners(engine);
}

/* The one path after any failure: forget the turn, keep its outcomes, and read it all again later. */
static void abandon(struct engine *engine) {
    snprintf(engine->failure, sizeof engine->failure, "%s", store_error(engine->store));
    if (log_is_due(&engine->failure_logged_us))
        log_error("the store cannot write, so changes are refused until it can: %s", engine->failure);
    store_rollback(engine->store);
    engine->is_broken = true;
    back_off(engine);
    recovery_forget(engine);
}

/* `commit_us` is negative if there was no commit. */
static void update_view(struct engine *engine, int64_t commit_us) {
    int64_t store_bytes = -1;
    if (engine->now_us >= engine->next_size_check_us) {
        engine->next_size_check_us = engine->now_us + SIZE_CHECK_US;
        store_bytes = store_size_bytes(engine->store);
    }
    pthread_mutex_lock(&engine->view_mutex);
    struct engine_view *view = &engine->view;
    view->can_write = !engine->is_broken && engine->has_room;
    view->commit_failures += engine->is_broken;
    if (!engine->is_broken) {
        view->commits += commit_us >= 0;
        view->commit_us += MAX(commit_us, 0);
        view->unfinished_tasks = count_states(engine->counts, 0, TASK_RUNNING);
        view->finished_tasks = count_states(engine->counts, TASK_SUCCEEDED, TASK_DISCARDED);
    }
    view->store_bytes = store_bytes < 0 ? view->store_bytes : store_bytes;
    pthread_mutex_unlock(&engine->view_mutex);
}

static void write_turn(struct engine *engine) {
    int64_t began_us = engine->now_us;
    store_begin(engine->store);
    cluster_catch_up(engine);
    /* The lock may have been long in coming, and the threads and clients have not stood still. */
    if (engine->is_shared)
        take_in(engine);
    decide(engine);
    ledger_flush(engine);
    pool_records_save(engine);
    schedules_save(engine);
    cluster_save(engine);
    int64_t before_us = clock_steady_us();
    bool committed = store_commit(engine->store);
    engine->last_write_us = clock_steady_us();
    engine->commit_us = moving_average(engine->commit_us, engine->last_write_us - before_us);
    engine->cluster.turn_us = moving_average(engine->cluster.turn_us, engine->last_write_us - began_us);
    if (committed)
        publish(engine);
    else
        abandon(engine);
    update_view(engine, engine->last_write_us - before_us);
    /* A read that failed while publishing must not fail the replies to what was committed. */
    if (store_error(engine->store))
        store_rollback(engine->store);
}

/* Follows the other nodes without taking the lock. What they have done may call for a write. */
static void read_turn(struct engine *engine) {
    cluster_catch_up(engine);
    if (store_error(engine->store)) {
        abandon(engine);
    } else if (next_write_us(engine) > engine->now_us) {
        pools_publish(engine);
        schedules_publish(engine);
    }
    update_view(engine, -1);
}

int64_t engine_turn(struct engine *engine) {
    bool is_last = engine->phase == ENGINE_STOPPED;
    if (is_last)
        inbox_close(engine);
    take_in(engine);
    if (is_last)
        calls_wake_all(engine);
    cluster_mind_lease(engine);
    peers_call_roll(engine);

    if (cluster_should_poll(engine) && next_write_us(engine) > engine->now_us)
        read_turn(engine);

    if (next_write_us(engine) <= engine->now_us || is_last)
        write_turn(engine);
    if (engine->is_broken)
        calls_refuse_changes(engine, engine->failure);
    else if (is_last)
        calls_refuse_changes(engine, "the daemon is shutting down");
    calls_answer(engine);
    calls_deliver(engine);
    ledger_end_turn(engine);

    if (is_last) {
        engine->has_stopped = true;
        engine->hooks.stopped(engine->hooks.context);
        return NEVER;
    }
    const struct heap_node *alarm = heap_first(&engine->alarms);
    int64_t stop_us = stopping_advance(engine);
    return MIN(MIN(next_write_us(engine), stop_us),
               MIN(cluster_next_us(engine), alarm ? alarm->major : NEVER));
}
