#include "engine/lane.h"

#include "engine/forecast.h"
#include "engine/inbox.h"
#include "engine/pool.h"
#include "engine/rate_limit.h"
#include "engine/run.h"
#include "engine/task.h"

#include <errno.h>

enum {
    WINDOW_MAX = 16 * MIB,      /* newcomers enter up to this weight */
    ALL_WINDOWS_MAX = 32 * MIB, /* past this, each lane gets only WINDOW_MIN */
    WINDOW_MIN = 128 * KIB,
    REFILL_FRACTION = 4, /* a refill reads up to this part of the limit, once half of that is left */
    FIRST_PAGE = 16,
    CALLER_KEEP_ALIVE_MS = 1000,
    GROWTH_RETRY_US = 250 * US_PER_MS,
};

static const struct heap_node BEFORE_ALL = {INT64_MIN, INT64_MIN};
static const struct heap_node AFTER_ALL = {INT64_MAX, INT64_MAX};

struct lane *lane_create(struct pool *pool, int64_t index) {
    struct lane *lane = xmalloc(sizeof *lane);
    *lane = (struct lane){
        .pool = pool, .index = index, .boundary = BEFORE_ALL, .floor = AFTER_ALL, .floor_of_turn = AFTER_ALL};
    return lane;
}

void lane_free(struct lane *lane) {
    if (lane->executor)
        executor_destroy(lane->executor);
    inbox_forget(lane);
    free(lane);
}

bool lane_is_open(const struct lane *lane) {
    const struct pool *pool = lane->pool;
    const struct engine *engine = pool->engine;
    bool drains_queue = engine->phase == ENGINE_DRAINING && !store_is_durable(engine->store);
    bool runs_hooks = pool->record.hooks_started > 0;
    return (engine->phase == ENGINE_SERVING || drains_queue) && !engine->cluster.is_fenced &&
           lane->index < pool_lanes_in_use(pool) && pool->record.origin != ORIGIN_ABSENT &&
           (runs_hooks || (!pool->settings.paused && pool->record.phase < PHASE_STOPPING));
}

static bool is_metered(const struct lane *lane) {
    return lane->pool->settings.rate_limit.count > 0;
}

static size_t window_limit(const struct engine *engine) {
    return engine->window_weight < ALL_WINDOWS_MAX ? WINDOW_MAX : WINDOW_MIN;
}

/* Whether the store may hold a READY task that this node can run. */
static bool has_backlog(const struct lane *lane) {
    return heap_before(&lane->floor, &AFTER_ALL);
}

void lane_reset_floor(struct lane *lane) {
    lane->floor = lane->counts[TASK_READY] > 0 ? BEFORE_ALL : AFTER_ALL;
}

static void lower(struct heap_node *floor, struct heap_node to) {
    if (heap_before(&to, floor))
        *floor = to;
}

void lane_note_ready(struct lane *lane, const struct task *task) {
    struct heap_node just_before = {task->row.rank, task->row.seq - 1};
    lower(&lane->floor, just_before);
    lower(&lane->floor_of_turn, just_before);
}

void lane_follow(struct lane *lane, struct heap_node floor_of_turn) {
    lower(&lane->floor, floor_of_turn);
    if (lane->counts[TASK_READY] == 0)
        lane_reset_floor(lane);
    lane->is_outranked |= lane->window && floor_of_turn.major < lane->boundary.major;
    lane->was_seen_full = (lane->was_seen_full || heap_before(&floor_of_turn, &AFTER_ALL)) &&
                          count_queued(lane->counts) >= lane->pool->settings.queue_capacity;
    lane->head_is_known = false;
}

static struct admission_counts counts_of(const struct lane *lane) {
    return (struct admission_counts){.threads = lane->threads + lane->threads_with_jobs + lane->extra_threads,
                                     .busy = lane->busy,
                                     .queued = count_queued(lane->counts),
                                     .ready = (has_backlog(lane) ? lane->counts[TASK_READY] : 0) +
                                              lane->window_count};
}

static struct admission_limits limits_of(const struct lane *lane) {
    const struct pool_settings *settings = &lane->pool->settings;
    struct admission_limits limits = {settings->core_size, settings->max_size, settings->queue_capacity,
                                      settings->growth == GROWTH_EAGER ||
                                          settings->type == POOL_THREAD_PER_TASK};
    int64_t ceiling = settings->type == POOL_EVENT_LOOP ? 1 : settings->max_size;
    if (lane->pool->engine->now_us < lane->no_growth_until_us)
        ceiling = MIN(ceiling, lane->threads);
    limits.max_size = ceiling;
    limits.core_size = MIN(limits.core_size, ceiling);
    return limits;
}

struct ledger_cursor lane_cursor(const struct lane *lane, enum task_state state) {
    struct task_row like = {
        .state = state, .pool = lane->pool->name, .lane = lane->index, .rank = INT64_MIN, .seq = INT64_MIN};
    return (struct ledger_cursor){{SELECT_QUEUE, like, .limit = MAX(MIN(lane->counts[state], FIRST_PAGE), 1)},
                                  .is_last_page = lane->counts[state] == 0};
}

static int64_t threads_wanted(const struct lane *lane) {
    struct admission_limits limits = limits_of(lane);
    limits.eager |= lane->was_seen_full;
    return admission_threads_wanted(limits, counts_of(lane));
}

/* How many more tasks the window may take, its weight aside. */
static int64_t claims_left(struct lane *lane) {
    if (!lane->pool->engine->cluster.peers)
        return INT64_MAX;
    return forecast_claims(lane, counts_of(lane).threads + threads_wanted(lane)) - lane->window_count;
}

bool lane_wants_turn(struct lane *lane) {
    return lane->blocked || lane->is_outranked ||
           (lane_is_open(lane) && has_backlog(lane) && (is_metered(lane) || claims_left(lane) > 0));
}

static struct ledger_cursor backlog_cursor(const struct lane *lane, int64_t first_page) {
    struct ledger_cursor cursor = lane_cursor(lane, TASK_READY);
    if (has_backlog(lane)) {
        cursor.selector.like.rank = lane->floor.major;
        cursor.selector.like.seq = lane->floor.minor;
    }
    cursor.selector.limit = first_page;
    return cursor;
}

void lane_hand(struct engine *engine, struct task *task, enum admission how) {
    rate_limit_count(task->lane->pool, 1);
    task->lane->pool->first_fed_lane = task->lane->index + 1;
    run_create(engine, task, task->lane, how == ADMIT_NEW_THREAD ? PLACE_NEW_THREAD : PLACE_IDLE_THREAD);
}

static void claim(struct engine *engine, struct task *task) {
    struct lane *lane = task->lane;
    struct heap_node place = {task->row.rank, task->row.seq};
    if (heap_before(&lane->boundary, &place))
        lane->boundary = place;
    run_create(engine, task, lane, PLACE_WINDOW);
}

void lane_enqueue(struct engine *engine, struct task *task) {
    struct lane *lane = task->lane;
    struct heap_node place = {task->row.rank, task->row.seq};
    bool runs_here = task_runs_here(engine, task);
    if (runs_here && !heap_before(&lane->floor, &place) && lane_is_open(lane) && !is_metered(lane) &&
        lane->window_weight < window_limit(engine) && claims_left(lane) > 0) {
        claim(engine, task);
        return;
    }
    /* The window must stay a prefix. Starting it afresh is rare, since a refill leaves it mostly empty. */
    if (runs_here && !heap_before(&lane->boundary, &place))
        lane_clear_window(engine, lane);
    task_transition(engine, task, TASK_READY);
}

bool lane_withdraw(struct engine *engine, struct task *task) {
    if (!task->run)
        return task->row.state < TASK_CLAIMED;
    if (run_withdraw(engine, task->run))
        return true;
    if (task->row.state == TASK_CLAIMED)
        task_transition(engine, task, TASK_HANDED);
    return false;
}

void lane_clear_window(struct engine *engine, struct lane *lane) {
    /* From the back, so that what the threads take meanwhile is still the head. */
    while (lane->window) {
        struct task *task = lane->window->prev->task;
        if (lane_withdraw(engine, task))
            task_transition(engine, task, TASK_READY);
    }
    lane->boundary = BEFORE_ALL;
    lane->is_outranked = false;
}

/* The head of a queue may be a long run of tasks that only get parked, or left to other nodes. */
static bool has_time(const struct engine *engine) {
    return engine->passed_in_turn < 2 * (int64_t)SLICE;
}

/* The caller must take it out of the backlog. */
static struct task *next_to_run(struct engine *engine, struct lane *lane, struct ledger_cursor *cursor) {
    while (has_backlog(lane) && has_time(engine)) {
        struct task *task = ledger_next(engine, cursor);
        lane->floor = task ? (struct heap_node){task->row.rank, task->row.seq} : AFTER_ALL;
        if (task && !task_park_if_hindered(engine, task) && task_runs_here(engine, task)) {
            if (!task_requeue_if_key_is_late(engine, task))
                return task;
            /* That may have put tasks behind the cursor. */
            ledger_close(cursor);
            *cursor = backlog_cursor(lane, 1);
        }
        engine->passed_in_turn += task != NULL;
    }
    return NULL;
}

static void refill(struct engine *engine, struct lane *lane) {
    size_t goal = window_limit(engine) / REFILL_FRACTION;
    if (!has_backlog(lane) || lane->window_weight >= goal / 2)
        return;
    int64_t claims = claims_left(lane);
    struct ledger_cursor cursor = backlog_cursor(lane, engine->is_shared ? MIN(claims, SLICE) : FIRST_PAGE);
    for (struct task *task;
         claims > 0 && lane->window_weight < goal && (task = next_to_run(engine, lane, &cursor)); claims--)
        claim(engine, task);
    ledger_close(&cursor);
}

/* Hands over queued tasks while there are tokens and threads. Returns when the next token is due, if that
 * is what it lacks. */
static int64_t meter(struct engine *engine, struct lane *lane) {
    struct pool *pool = lane->pool;
    struct ledger_cursor cursor = backlog_cursor(lane, 1);
    bool lacks_token = false;
    while (has_backlog(lane) && has_time(engine)) {
        struct admission_counts counts = counts_of(lane);
        bool has_idle_thread = counts.threads > counts.busy;
        if (!has_idle_thread && threads_wanted(lane) == 0)
            break;
        lacks_token = rate_limit_next_start(pool) > engine->now_us;
        struct task *task = lacks_token ? NULL : next_to_run(engine, lane, &cursor);
        if (!task)
            break;
        lane_hand(engine, task, has_idle_thread ? ADMIT_IDLE_THREAD : ADMIT_NEW_THREAD);
    }
    ledger_close(&cursor);
    pool->is_throttled = (pool->is_throttled || lacks_token) && pool->counts[TASK_READY] > 0;
    return (lacks_token || lane->blocked) && rate_limit_next_start(pool) > engine->now_us
               ? rate_limit_next_start(pool)
               : NEVER;
}

static int64_t give_back_us(const struct lane *lane) {
    return lane->pool->engine->cluster.peers ? forecast_give_back_us(lane) : NEVER;
}

int64_t lane_feed(struct engine *engine, struct lane *lane) {
    if (!lane_is_open(lane) || is_metered(lane) || lane->is_outranked || give_back_us(lane) <= engine->now_us)
        lane_clear_window(engine, lane);
    if (!lane_is_open(lane))
        return NEVER;
    int64_t next_us = NEVER;
    if (is_metered(lane)) {
        next_us = meter(engine, lane);
    } else {
        refill(engine, lane);
        lane->extra_threads += threads_wanted(lane);
        next_us = MIN(give_back_us(lane), has_backlog(lane) ? forecast_next_us(lane) : NEVER);
    }
    lane->was_seen_full = false;
    if (!has_time(engine))
        return engine->now_us;
    return engine->now_us < lane->no_growth_until_us ? MIN(next_us, lane->no_growth_until_us) : next_us;
}

bool lane_may_start(struct engine *engine, struct lane *lane) {
    /* Those that were queued before get the threads and tokens that have come free. */
    if (lane->counts[TASK_READY] > 0 && is_metered(lane))
        lane_feed(engine, lane);
    return lane_is_open(lane) && rate_limit_next_start(lane->pool) <= engine->now_us;
}

enum admission lane_admit(const struct lane *lane, bool may_start) {
    return admission_decide(limits_of(lane), counts_of(lane), may_start);
}

/* The workers that run in this pool by default or by name, ending in NULL; or NULL if there are none. */
static struct handler **workers_of(const struct engine *engine, const struct pool *pool) {
    struct handler **workers = xcalloc(HASH_COUNT(engine->config->handlers) + 1, sizeof(struct handler *));
    size_t count = 0;
    for (const struct config_handler *entry = engine->config->handlers; entry; entry = entry->hh.next) {
        struct handler *handler = entry->handler;
        if (handler->kind == HANDLER_WORKER &&
            (strcmp(handler_default_pool(handler), pool->name->data) == 0 ||
             strings_contain(&handler->pools, pool->name->data)))
            workers[count++] = handler;
    }
    if (count > 0)
        return workers;
    free(workers);
    return NULL;
}

void lane_prestart(struct engine *engine, struct lane *lane) {
    struct admission_counts counts = counts_of(lane);
    int64_t idle = MAX(counts.threads - counts.busy, 0);
    int64_t missing = MAX(limits_of(lane).core_size - counts.threads, 0);
    for (int64_t i = 0; i < idle + missing; i++) {
        struct handler **workers = workers_of(engine, lane->pool);
        if (workers)
            run_create_warm_up(workers, lane, i < idle ? PLACE_OWN_THREAD : PLACE_NEW_THREAD);
        else
            lane->extra_threads += i >= idle;
    }
}

static struct executor_settings executor_settings_of(const struct lane *lane) {
    const struct pool *pool = lane->pool;
    const struct pool_settings *settings = &pool->settings;
    bool is_loop = settings->type == POOL_EVENT_LOOP;
    struct executor_settings wanted = {.kept_size = settings->core_timeout ? 0 : settings->core_size,
                                       .max_size = is_loop ? 1 : settings->max_size,
                                       .keep_alive_ms = settings->keep_alive_ms,
                                       .single_use = settings->type == POOL_THREAD_PER_TASK,
                                       .factory.nice = (int)settings->nice};
    char *prefix_end = stpcpy(wanted.factory.prefix, settings->thread_prefix);
    if (lane == pool->caller_lane) {
        memcpy(prefix_end, "-caller", sizeof "-caller");
        wanted.kept_size = 0;
        wanted.max_size = THREADS_MAX;
        wanted.keep_alive_ms = CALLER_KEEP_ALIVE_MS;
    }
    bool is_winding_down =
        pool->record.origin == ORIGIN_ABSENT || lane->index >= pool_lanes_in_use(pool) ||
        (pool->record.phase >= PHASE_SHUTDOWN && count_states(lane->counts, TASK_BLOCKED, TASK_READY) == 0);
    if (is_winding_down || wanted.single_use)
        wanted.kept_size = wanted.keep_alive_ms = 0;
    return wanted;
}

static bool same_settings(const struct executor_settings *a, const struct executor_settings *b) {
    return a->kept_size == b->kept_size && a->max_size == b->max_size &&
           a->keep_alive_ms == b->keep_alive_ms && a->single_use == b->single_use &&
           a->factory.nice == b->factory.nice && strcmp(a->factory.prefix, b->factory.prefix) == 0;
}

bool lane_deliver(struct engine *engine, struct lane *lane) {
    struct pool *pool = lane->pool;
    struct executor_delivery delivery = {lane->undelivered, lane->extra_threads,
                                         has_backlog(lane) && lane_is_open(lane) && !is_metered(lane)};
    lane->floor_of_turn = AFTER_ALL;
    bool has_work = delivery.jobs || delivery.extra_threads > 0;
    if (!lane->executor) {
        if (!has_work)
            return true;
        pthread_mutex_lock(&engine->view_mutex);
        lane->executor = executor_create(
            &RUN_HOOKS, lane, lane == pool->caller_lane ? &pool->caller_numbers : &pool->thread_numbers);
        pthread_mutex_unlock(&engine->view_mutex);
    }
    struct executor_settings wanted = executor_settings_of(lane);
    if (!same_settings(&wanted, &lane->configured)) {
        lane->configured = wanted;
        executor_configure(lane->executor, &wanted);
    }
    if (pool->wants_recycle)
        executor_recycle(lane->executor);
    if (!has_work && delivery.has_backlog == lane->had_backlog)
        return true;

    for (struct job *job = delivery.jobs; job; job = job->next)
        CONTAINER_OF(job, struct run, job)->is_delivered = true;
    lane->undelivered = NULL;
    lane->extra_threads = lane->threads_with_jobs = 0;
    lane->had_backlog = delivery.has_backlog;
    struct executor_size size = executor_deliver(lane->executor, delivery);
    lane->threads = size.threads;
    lane->leaving = size.leaving;
    if (!size.error)
        return true;

    static _Atomic int64_t last_warning;
    errno = size.error;
    if (log_is_due(&last_warning))
        log_warn(
            "pool %s cannot create a thread (%m), so it carries on with the %ld that it has; raise the limit "
            "on processes or memory, or lower max_size",
            pool->name->data, size.threads);
    lane->no_growth_until_us = engine->now_us + GROWTH_RETRY_US;
    return false;
}

int64_t lane_head_queued_at(struct engine *engine, struct lane *lane) {
    if (lane->head_is_known)
        return lane->head_queued_at;
    const struct task *head = NULL;
    if (lane->window) {
        struct job *job = executor_head(lane->executor);
        head = (job ? CONTAINER_OF(job, struct run, job) : lane->window)->task;
    } else if (lane->counts[TASK_READY] > 0) {
        head = ledger_first(engine, backlog_cursor(lane, 1).selector);
    } else if (lane->counts[TASK_BLOCKED] > 0) {
        head = ledger_first(engine, lane_cursor(lane, TASK_BLOCKED).selector);
    }
    lane->head_is_known = true;
    return lane->head_queued_at = head ? head->row.queued_at : 0;
}

void lane_abandon(struct engine *engine, struct lane *lane) {
    while (lane->undelivered)
        run_withdraw(engine, CONTAINER_OF(lane->undelivered, struct run, job));
    while (lane->window)
        run_withdraw(engine, lane->window->prev);
    lane->extra_threads = 0;
    lane->boundary = BEFORE_ALL;
    lane->head_is_known = false;
}
