#include "engine/pool.h"

#include "engine/lane.h"
#include "engine/pool_lifecycle.h"
#include "engine/submit.h"

enum { CALLER_LANE = -1 };

static struct pool *find_any(const struct engine *engine, const char *name) {
    struct pool *pool = NULL;
    HASH_FIND_STR(engine->pools, name, pool);
    return pool;
}

struct pool *pool_find(const struct engine *engine, const char *name) {
    struct pool *pool = find_any(engine, name);
    return pool && pool->record.origin != ORIGIN_ABSENT ? pool : NULL;
}

struct pool *pool_need(const struct engine *engine, const char *name, struct call *call) {
    struct pool *pool = pool_find(engine, name);
    if (!pool)
        reply_refuse_unknown_pool(&call->reply, name);
    return pool;
}

static void ring(struct engine *engine, struct alarm *alarm) {
    (void)engine;
    pool_touch(CONTAINER_OF(alarm, struct pool, alarm));
}

struct pool *pool_obtain(struct engine *engine, const char *name) {
    struct pool *pool = find_any(engine, name);
    if (pool)
        return pool;
    pool = xcalloc(1, sizeof *pool);
    pool->engine = engine;
    pool->name = bytes_copy(span_of(name));
    pool->alarm.ring = ring;
    pool->caller_lane = lane_create(pool, CALLER_LANE);
    pool_settings_create(name, &(struct pool_patch){0}, &pool->settings, &(struct fault){0});
    pool_lane(pool, 0);
    pthread_mutex_lock(&engine->view_mutex);
    HASH_ADD_KEYPTR(hh, engine->pools, pool->name->data, (unsigned)pool->name->length, pool);
    pthread_mutex_unlock(&engine->view_mutex);
    return pool;
}

struct lane *pool_lane(struct pool *pool, int64_t index) {
    if (index >= pool->lane_count) {
        pthread_mutex_lock(&pool->engine->view_mutex);
        pool->lanes = xrealloc(pool->lanes, (size_t)(index + 1) * sizeof(struct lane *));
        for (; pool->lane_count <= index; pool->lane_count++)
            pool->lanes[pool->lane_count] = lane_create(pool, pool->lane_count);
        pthread_mutex_unlock(&pool->engine->view_mutex);
    }
    return pool->lanes[index];
}

int64_t pool_lanes_in_use(const struct pool *pool) {
    return pool->settings.type == POOL_EVENT_LOOP ? pool->settings.core_size : 1;
}

/* FNV-1a. Stored tasks depend on it, so it must never change. */
static uint32_t hash_key(const char *key) {
    uint32_t hash = 2166136261U;
    for (; *key; key++)
        hash = (hash ^ (unsigned char)*key) * 16777619U;
    return hash ^ hash >> 16;
}

struct lane *pool_choose_lane(struct pool *pool, const char *key) {
    int64_t lanes = pool_lanes_in_use(pool);
    return pool_lane(pool, lanes == 1 ? 0 : (key ? hash_key(key) : pool->next_lane++) % lanes);
}

bool pool_has_threads(const struct pool *pool) {
    POOL_EACH_LANE(pool, lane) {
        if (lane->threads + lane->leaving + lane->extra_threads + lane->busy > 0 || lane->window)
            return true;
    }
    return false;
}

void pool_count_submission(struct pool *pool) {
    pool->counters.submitted++;
    pool->last_activity_us = pool->engine->now_us;
}

const char *pool_state_name(const struct pool *pool) {
    static const char *const NAMES[] = {"running", "quiescing", "shutdown", "stopping", "terminated"};
    if (pool->record.origin == ORIGIN_ABSENT)
        return "deleted";
    return pool->record.phase == PHASE_OPEN && pool->counters.largest == 0 ? "not_started"
                                                                           : NAMES[pool->record.phase];
}

void pool_announce(struct pool *pool, struct bytes *changes) {
    struct engine *engine = pool->engine;
    if (engine_has_listeners(engine))
        events_add(&engine->events, (struct event){EVENT_POOL, engine->now_ms, pool->name,
                                                   .state = pool_state_name(pool), .detail = changes});
}

void pool_show(struct pool *pool) {
    if (!pool->is_touched) {
        pool->is_touched = true;
        LL_PREPEND2(pool->engine->touched, pool, next_touched);
    }
}

void pool_touch(struct pool *pool) {
    pool_show(pool);
    if (!pool->is_unsettled) {
        pool->is_unsettled = true;
        LL_PREPEND2(pool->engine->unsettled, pool, next_unsettled);
    }
}

void pools_touch_all(struct engine *engine) {
    for (struct pool *pool = engine->pools; pool; pool = pool->hh.next)
        pool_touch(pool);
}

static bool may_create_threads(const struct pool *pool) {
    for (int64_t i = 0; i < pool->lane_count; i++)
        if (pool->engine->now_us < pool->lanes[i]->no_growth_until_us)
            return false;
    return true;
}

static void settle(struct engine *engine, struct pool *pool) {
    int64_t next_us = pool_lifecycle_advance(engine, pool);
    bool is_time = pool->wants_prestart && may_create_threads(pool);
    bool prestarts = is_time && pool->settings.prestart && pool->record.phase == PHASE_OPEN &&
                     pool->settings.type != POOL_THREAD_PER_TASK && pool->record.origin != ORIGIN_ABSENT &&
                     engine->phase == ENGINE_SERVING;
    pool->wants_prestart &= !is_time;
    for (int64_t i = 0, first = pool->first_fed_lane; i < pool->lane_count; i++) {
        struct lane *lane = pool->lanes[(first + i) % pool->lane_count];
        if (prestarts && lane->index < pool_lanes_in_use(pool))
            lane_prestart(engine, lane);
        int64_t lane_next_us = lane_feed(engine, lane);
        next_us = MIN(next_us, lane_next_us);
        submit_admit_blocked(engine, lane);
    }
    alarm_set(engine, &pool->alarm, next_us);
}

void pools_settle(struct engine *engine) {
    /* Settling touches the pool again if it changes anything, so this runs until nothing does. */
    for (struct pool *pool; (pool = engine->unsettled);) {
        engine->unsettled = pool->next_unsettled;
        pool->is_unsettled = false;
        if (!store_error(engine->store))
            settle(engine, pool);
    }
}

static void free_pool(struct pool *pool) {
    alarm_set(pool->engine, &pool->alarm, NEVER);
    lane_free(pool->caller_lane);
    for (int64_t i = 0; i < pool->lane_count; i++)
        lane_free(pool->lanes[i]);
    free(pool->lanes);
    free(pool->wait_timing);
    free(pool->run_timing);
    bytes_release(pool->sweep.key);
    bytes_release(pool->name);
    free(pool);
}

static void update_view(struct engine *engine, struct pool *pool) {
    int64_t size = 0;
    int64_t active = 0;
    int64_t head_queued_at = NEVER;
    int64_t remaining = 0;
    for (int64_t i = 0; i < pool->lane_count; i++) {
        struct lane *lane = pool->lanes[i];
        size += lane->threads;
        active += MIN(lane->busy - lane->warming, lane->threads);
        int64_t queued_at = lane_head_queued_at(engine, lane);
        head_queued_at = MIN(head_queued_at, queued_at ?: NEVER);
        if (pool->settings.queue_capacity == UNBOUNDED)
            remaining = UNBOUNDED;
        else if (i < pool_lanes_in_use(pool))
            remaining += MAX(pool->settings.queue_capacity - count_queued(lane->counts), 0);
    }
    pool->counters.largest = MAX(pool->counters.largest, size);

    pthread_mutex_lock(&engine->view_mutex);
    struct pool_view *view = &pool->view;
    pool->is_visible = pool->record.origin != ORIGIN_ABSENT;
    if (pool->record_changed || pool->view_is_old) {
        view->name = pool->name->data;
        view->settings = pool_settings_shown(&pool->settings);
        view->is_in_file = pool->record.origin == ORIGIN_FILE;
        view->overridden =
            view->is_in_file ? fields_differing(POOL_FIELDS, &pool->record.base.values, &pool->settings) : 0;
    }
    view->state = pool_state_name(pool);
    view->size = size;
    view->active = active;
    view->queued = count_queued(pool->counts);
    view->queue_remaining = remaining;
    view->scheduled = count_states(pool->counts, TASK_SCHEDULED, TASK_OVERDUE);
    view->waiting = count_states(pool->counts, TASK_DEPENDENT, TASK_PARKED);
    view->dead_letters = pool->counts[TASK_FAILED];
    view->head_queued_at = head_queued_at == NEVER ? 0 : head_queued_at - engine->skew_ms;
    view->counters = pool->counters;
    pthread_mutex_unlock(&engine->view_mutex);
}

static bool is_obsolete(const struct pool *pool) {
    return pool->record.origin == ORIGIN_ABSENT && pool->record.base.presence.given == 0 &&
           count_states(pool->counts, 0, TASK_STATE_COUNT - 1) == 0 && !pool_has_threads(pool);
}

void pools_publish(struct engine *engine) {
    for (struct pool *pool; (pool = engine->touched);) {
        engine->touched = pool->next_touched;
        pool->is_touched = false;
        pool->wants_recycle |= pool->recycles_done != pool->record.recycles;
        pool->recycles_done = pool->record.recycles;
        POOL_EACH_LANE(pool, lane) {
            if (!lane_deliver(engine, lane)) {
                pool->wants_prestart = true;
                alarm_set(engine, &pool->alarm, engine->now_us);
            }
        }
        update_view(engine, pool);
        pool->wants_recycle = pool->record_changed = pool->counts_changed = pool->view_is_old = false;
        if (is_obsolete(pool)) {
            pthread_mutex_lock(&engine->view_mutex);
            HASH_DEL(engine->pools, pool);
            pthread_mutex_unlock(&engine->view_mutex);
            free_pool(pool);
        }
    }
}

void pools_abandon(struct engine *engine) {
    for (struct pool *pool = engine->pools; pool; pool = pool->hh.next) {
        POOL_EACH_LANE(pool, lane) {
            lane_abandon(engine, lane);
        }
        pool->counters = pool->view.counters;
    }
}

void pools_free(struct engine *engine) {
    TABLE_FREE(engine->pools, free_pool);
}
