#include "engine/schedules.h"

#include "base/json_scan.h"
#include "base/json_write.h"
#include "engine/lane.h"
#include "engine/pool.h"
#include "engine/task.h"

/* A clock that goes back less than this is waited for, so that no time fires twice. */
enum { CLOCK_WAS_WRONG_MS = 3 * HOUR_MS };

#define MEMBER(name, type, member) FIELD(name, type, struct schedule, member)

static const struct field RECORD_FIELDS[] = {
    {MEMBER("timing", FIELD_TEXT, timing)},
    {MEMBER("next_run", FIELD_INTEGER, now.next_run)},
    {MEMBER("last_run", FIELD_INTEGER, now.last_run)},
    {MEMBER("last_success", FIELD_INTEGER, now.last_success)},
    {MEMBER("last_task", FIELD_INTEGER, now.last_task)},
    {MEMBER("runs", FIELD_INTEGER, now.runs)},
    {MEMBER("skips", FIELD_INTEGER, now.skips)},
    {MEMBER("due_since_success", FIELD_INTEGER, now.due_since_success)},
    {0},
};

static struct schedule *find(const struct engine *engine, const char *name) {
    struct schedule *schedule = NULL;
    HASH_FIND_STR(engine->schedules, name, schedule);
    return schedule;
}

static struct schedule *obtain(struct engine *engine, const char *name) {
    struct schedule *schedule = find(engine, name);
    if (!schedule) {
        schedule = xcalloc(1, sizeof *schedule);
        strncpy(schedule->name, name, NAME_MAX_LENGTH);
        pthread_mutex_lock(&engine->view_mutex);
        HASH_ADD_STR(engine->schedules, name, schedule);
        pthread_mutex_unlock(&engine->view_mutex);
    }
    return schedule;
}

static void mark_changed(struct engine *engine, struct schedule *schedule) {
    schedule->has_changed = engine->schedules_changed = true;
}

static void free_schedule(struct schedule *schedule) {
    free(schedule->timing);
    free(schedule);
}

static void read_record(void *context, const char *name, struct span json) {
    struct engine *engine = context;
    struct schedule *schedule = obtain(engine, name);
    struct fault fault;
    if (json_check(&json, &fault) && fields_decode_json(RECORD_FIELDS, json, schedule, NULL, &fault))
        schedule->next_run_us = engine_steady_us(engine, schedule->now.next_run);
}

static void forget(struct schedule *schedule) {
    free(schedule->timing);
    schedule->timing = NULL;
    schedule->now = (struct schedule_view){0};
    schedule->has_changed = false;
}

void schedules_follow_record(struct engine *engine, const char *name, struct span json) {
    struct schedule *schedule = obtain(engine, name);
    forget(schedule);
    if (json.data) {
        read_record(engine, name, json);
        engine->next_cron_ms = MIN(engine->next_cron_ms, schedule->now.next_run);
    }
    engine->schedules_changed = true;
}

char *schedule_timing(const struct config_schedule *entry) {
    return entry->cron ? xasprintf("%s %s", entry->cron_text, entry->timezone)
                       : xasprintf("%ldms", entry->every_ms);
}

void schedules_load(struct engine *engine) {
    for (struct schedule *schedule = engine->schedules; schedule; schedule = schedule->hh.next)
        forget(schedule);
    engine->schedules_changed = true;
    store_scan_records(engine->store, RECORD_SCHEDULE, read_record, engine);
}

static void plan_next_run(struct engine *engine, struct schedule *schedule,
                          const struct config_schedule *entry) {
    if (entry->cron) {
        schedule->now.next_run = cron_next(entry->cron, engine->now_ms);
    } else {
        /* It keeps its rhythm, unless it has fallen a whole interval behind. */
        int64_t every_us = entry->every_ms * US_PER_MS;
        int64_t in_rhythm_us = schedule->next_run_us + every_us;
        schedule->next_run_us = in_rhythm_us > engine->now_us ? in_rhythm_us : engine->now_us + every_us;
        schedule->now.next_run = engine_wall_ms(engine, schedule->next_run_us);
    }
    mark_changed(engine, schedule);
}

/* Keeps the planned time true to a wall clock that may have been set. */
static void follow_clock(struct engine *engine, struct schedule *schedule,
                         const struct config_schedule *entry) {
    if (!entry->cron) {
        /* The estimate of a database's clock wavers, which is no reason to show another time. */
        int64_t next_run = engine_wall_ms(engine, schedule->next_run_us);
        if (llabs(next_run - schedule->now.next_run) > SECOND_MS)
            schedule->now.next_run = next_run;
        mark_changed(engine, schedule);
    } else if (schedule->now.next_run > cron_next(entry->cron, engine->now_ms + CLOCK_WAS_WRONG_MS)) {
        plan_next_run(engine, schedule, entry);
    }
}

static void follow(struct engine *engine, const struct config_schedule *entry) {
    struct schedule *schedule = obtain(engine, entry->name);
    char *timing = schedule_timing(entry);
    /* A run more than an interval away was planned before the wall clock went back. */
    if (!schedule->timing || strcmp(schedule->timing, timing) != 0 ||
        (!entry->cron && schedule->next_run_us > engine->now_us + entry->every_ms * US_PER_MS)) {
        schedule->next_run_us = engine->now_us;
        plan_next_run(engine, schedule, entry);
    }
    follow_clock(engine, schedule, entry);
    free(schedule->timing);
    schedule->timing = timing;
    mark_changed(engine, schedule);
}

void schedules_follow_file(struct engine *engine) {
    const struct config_schedule *entry = NULL;
    struct schedule *schedule = NULL;
    struct schedule *following = NULL;
    HASH_ITER(hh, engine->schedules, schedule, following) {
        HASH_FIND_STR(engine->config->schedules, schedule->name, entry);
        if (entry)
            continue;
        store_delete_record(engine->store, RECORD_SCHEDULE, schedule->name);
        pthread_mutex_lock(&engine->view_mutex);
        HASH_DEL(engine->schedules, schedule);
        pthread_mutex_unlock(&engine->view_mutex);
        free_schedule(schedule);
    }
    for (entry = engine->config->schedules; entry; entry = entry->hh.next)
        follow(engine, entry);
}

/* Why this run should be skipped, or NULL. */
static const char *reason_to_skip(struct engine *engine, const struct schedule *schedule,
                                  const struct config_schedule *entry, struct pool *pool) {
    const struct task *last = schedule->now.last_task ? ledger_get(engine, schedule->now.last_task) : NULL;
    if (!last || task_state_is_final(last->row.state))
        return NULL;
    if (!entry->overlap)
        return "its last task is unfinished";
    /* Or a pool that is stuck would gather runs without end. */
    bool is_stuck = last->row.state < TASK_HANDED &&
                    (pool->record.phase >= PHASE_SHUTDOWN || lane_admit(last->lane, true) == ADMIT_FULL);
    return is_stuck ? "its last task has not started, and its pool is full or shut down" : NULL;
}

static void fire(struct engine *engine, struct schedule *schedule, const struct config_schedule *entry) {
    struct pool *pool = pool_obtain(engine, entry->task.pool);
    const char *reason = reason_to_skip(engine, schedule, entry, pool);
    schedule->now.due_since_success++;
    if (reason) {
        schedule->now.skips++;
        log_warn("schedule %s skips a run, since %s", entry->name, reason);
    } else {
        struct task *task = task_spawn(engine, &entry->task, pool, NULL, 0);
        task->row.schedule = bytes_copy(span_of(entry->name));
        ledger_mark_dirty(engine, task);
        schedule->now.last_task = task->row.id;
        schedule->now.last_run = engine->now_ms;
        schedule->now.runs++;
    }
    plan_next_run(engine, schedule, entry);
}

/* A node with a newer file may have changed or removed it. */
static bool is_in_force(const struct schedule *schedule, const struct config_schedule *entry) {
    char *timing = schedule_timing(entry);
    bool is_same = schedule->timing && strcmp(schedule->timing, timing) == 0;
    free(timing);
    return is_same;
}

void schedules_step(struct engine *engine) {
    bool clock_has_jumped = engine->clock_has_jumped;
    engine->clock_has_jumped = false;
    engine->next_cron_ms = engine->next_every_us = NEVER;
    if (engine->phase != ENGINE_SERVING)
        return;
    for (const struct config_schedule *entry = engine->config->schedules; entry; entry = entry->hh.next) {
        struct schedule *schedule = obtain(engine, entry->name);
        if (!is_in_force(schedule, entry))
            continue;
        if (clock_has_jumped)
            follow_clock(engine, schedule, entry);
        if (entry->cron ? schedule->now.next_run <= engine->now_ms : schedule->next_run_us <= engine->now_us)
            fire(engine, schedule, entry);
        if (entry->cron)
            engine->next_cron_ms = MIN(engine->next_cron_ms, schedule->now.next_run);
        else
            engine->next_every_us = MIN(engine->next_every_us, schedule->next_run_us);
    }
}

void schedules_note_success(struct engine *engine, const struct task *task) {
    struct schedule *schedule = find(engine, task->row.schedule->data);
    if (schedule) {
        schedule->now.last_success = task->row.finished_at;
        schedule->now.due_since_success = 0;
        mark_changed(engine, schedule);
        if (log_is_due(&schedule->success_logged_us))
            log_info("schedule %s has succeeded", schedule->name);
    }
}

void schedules_save(struct engine *engine) {
    for (const struct schedule *each = engine->schedules; each && engine->schedules_changed;
         each = each->hh.next) {
        if (!each->has_changed)
            continue;
        struct buffer json = {0};
        json_open(&json, NULL, '{');
        fields_encode(RECORD_FIELDS, ALL_FIELDS, each, &json);
        json_close(&json, '}');
        store_put_record(engine->store, RECORD_SCHEDULE, each->name, buffer_span(&json));
        buffer_free(&json);
    }
}

void schedules_publish(struct engine *engine) {
    if (!engine->schedules_changed)
        return;
    engine->schedules_changed = false;
    pthread_mutex_lock(&engine->view_mutex);
    for (struct schedule *schedule = engine->schedules; schedule; schedule = schedule->hh.next) {
        schedule->view = schedule->now;
        schedule->view.name = schedule->name;
        schedule->has_changed = false;
    }
    pthread_mutex_unlock(&engine->view_mutex);
}

void schedules_free(struct engine *engine) {
    TABLE_FREE(engine->schedules, free_schedule);
}
