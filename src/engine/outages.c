#include "engine/outages.h"

#include "engine/lane.h"
#include "engine/pool.h"
#include "engine/run.h"
#include "engine/sweep.h"

enum {
    FIRST_BACKOFF_MS = 250,
    LONGEST_BACKOFF_MS = 30 * SECOND_MS,
    RELAPSE_US = 5 * US_PER_SECOND, /* an outage this soon after the last keeps its backoff */
};

static struct outage *find(const struct engine *engine, const char *handler) {
    struct outage *outage = NULL;
    HASH_FIND_STR(engine->outages, handler, outage);
    return outage;
}

const struct outage *outage_find_active(const struct engine *engine, const char *handler) {
    const struct outage *outage = find(engine, handler);
    return outage && outage->is_active ? outage : NULL;
}

static void ring(struct engine *engine, struct alarm *alarm) {
    CONTAINER_OF(alarm, struct outage, alarm)->wants_probe = true;
    engine->has_chores = true;
}

static void try_again_later(struct engine *engine, struct outage *outage) {
    outage->backoff_ms = MIN(MAX(outage->backoff_ms * 2, FIRST_BACKOFF_MS), LONGEST_BACKOFF_MS);
    alarm_set(engine, &outage->alarm, engine->now_us + outage->backoff_ms * US_PER_MS);
}

void outage_note_failure(struct engine *engine, const struct run *run) {
    const struct handler *handler = run->attempt.handler;
    struct outage *outage = find(engine, handler->name);
    if (!outage) {
        outage = xcalloc(1, sizeof *outage);
        strncpy(outage->handler, handler->name, NAME_MAX_LENGTH);
        outage->alarm.ring = ring;
        HASH_ADD_STR(engine->outages, handler, outage);
    }
    bool is_new = !outage->is_active;
    if (!is_new && run->task)
        return;
    strncpy(outage->pool, run->lane->pool->name->data, NAME_MAX_LENGTH);
    outage->code = run->attempt.outcome.error_code;
    free(outage->reason);
    outage->reason = xstrdup(run->attempt.outcome.error_message);
    outage->is_active = true;
    outage->is_shortage = handler->kind != HANDLER_WORKER;
    if (is_new && engine->now_us - outage->ended_us > RELAPSE_US)
        outage->backoff_ms = 0;
    try_again_later(engine, outage);
    if (!outage->is_shortage || log_is_due(&outage->warned_us))
        log_warn("handler %s cannot start, so its tasks wait; trying again in %ldms: %s", handler->name,
                 outage->backoff_ms, outage->reason);
    if (is_new)
        sweep_all_pools(engine, SWEEP_QUEUED);
}

/* Tasks that take turns at too few descriptors or processes are getting on, so they earn no longer wait. */
void outage_note_progress(struct engine *engine, const struct run *run) {
    struct outage *outage = engine->outages ? find(engine, run->attempt.handler->name) : NULL;
    if (outage && outage->is_shortage)
        outage->backoff_ms = 0;
}

static void end(struct engine *engine, struct outage *outage) {
    outage->is_active = outage->wants_probe = false;
    outage->ended_us = engine->now_us;
    alarm_set(engine, &outage->alarm, NEVER);
    sweep_all_pools(engine, SWEEP_HELD_BACK);
}

void outage_note_warm_up(struct engine *engine, const struct run *run) {
    enum outcome_kind kind = run->attempt.outcome.kind;
    if (run->has_started && kind == OUTCOME_NOT_STARTED)
        outage_note_failure(engine, run);
    for (struct handler **handler = run->warm_up; *handler; handler++) {
        struct outage *outage = find(engine, (*handler)->name);
        if (!outage || !outage->is_active)
            continue;
        if (run->has_started && kind == OUTCOME_SUCCEEDED) {
            log_info("handler %s can start again", outage->handler);
            end(engine, outage);
        } else if (outage->alarm.node.position == 0) {
            try_again_later(engine, outage);
        }
    }
}

static void probe(struct engine *engine, struct outage *outage) {
    const struct config_handler *entry = config_find_handler(engine->config, outage->handler);
    struct pool *pool = pool_find(engine, outage->pool);
    /* With no worker to start, no task waiting, or nowhere to try, the next task has to be the try. */
    if (outage->is_shortage || !entry || !pool || !lane_is_open(pool->lanes[0]) ||
        pool->record.phase > PHASE_QUIESCING || engine->counts[TASK_PARKED] == 0) {
        end(engine, outage);
        return;
    }
    struct handler **handlers = xcalloc(2, sizeof(struct handler *));
    handlers[0] = entry->handler;
    run_create_warm_up(handlers, pool_choose_lane(pool, NULL), PLACE_IDLE_THREAD);
}

void outages_step(struct engine *engine) {
    for (struct outage *outage = engine->outages; outage; outage = outage->hh.next) {
        if (outage->wants_probe) {
            outage->wants_probe = false;
            probe(engine, outage);
        }
    }
}

static void free_outage(struct outage *outage) {
    free(outage->reason);
    free(outage);
}

void outages_clear(struct engine *engine) {
    for (struct outage *outage = engine->outages; outage; outage = outage->hh.next)
        alarm_set(engine, &outage->alarm, NEVER);
    TABLE_FREE(engine->outages, free_outage);
}
