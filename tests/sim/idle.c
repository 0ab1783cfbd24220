/* A task is stranded when nothing that is going to happen will move it. So, whenever the engine goes to
 * sleep, each unfinished task must have a reason to be where it is. */
#include "sim/sim.h"

enum { CLOCK_SLACK_MS = 3 };

static void count_tasks(const char *pool, int64_t counts[TASK_STATE_COUNT]) {
    for (const struct known *task = stored_tasks; task; task = task->next)
        counts[task->row.state] += strcmp(task->row.pool->data, pool) == 0;
}

static void check_pool_view(void *unused, const struct pool_view *view) {
    (void)unused;
    int64_t counts[TASK_STATE_COUNT] = {0};
    count_tasks(view->name, counts);
    CHECK(view->queued == counts[TASK_BLOCKED] + counts[TASK_READY] + counts[TASK_CLAIMED] &&
              view->scheduled == counts[TASK_SCHEDULED] + counts[TASK_OVERDUE] &&
              view->waiting == counts[TASK_DEPENDENT] + counts[TASK_PARKED] &&
              view->dead_letters == counts[TASK_FAILED],
          "the metrics of pool %s differ from a recount", view->name);
    bool is_open = strcmp(view->state, "running") == 0 || strcmp(view->state, "not_started") == 0;
    CHECK(!is_open || !view->settings.paused || counts[TASK_CLAIMED] == 0,
          "pool %s is paused, but its threads can take tasks", view->name);
    CHECK(strcmp(view->state, "terminated") != 0 ||
              view->queued + counts[TASK_HANDED] + counts[TASK_RUNNING] == 0 ||
              view->settings.on_terminate.count > 0,
          "pool %s has terminated with work left", view->name);
}

void check_view(void) {
    engine_visit_pools(world.engine, NULL, check_pool_view, NULL);
}

struct surroundings {
    struct pool_settings settings;
    bool exists, is_shut_down;
};

static void read_surroundings(void *context, const struct pool_view *view) {
    bool is_shut_down = strcmp(view->state, "shutdown") == 0 || strcmp(view->state, "stopping") == 0 ||
                        strcmp(view->state, "terminated") == 0;
    *(struct surroundings *)context = (struct surroundings){view->settings, true, is_shut_down};
}

static bool has_unfinished_parent(const struct known *task) {
    for (size_t i = 0; i < task->options.after.count; i++) {
        const struct known *parent = audit_find(task_id_parse(task->options.after.items[i]));
        if (parent && parent->is_stored && !task_state_is_final(parent->row.state))
            return true;
    }
    return false;
}

static bool key_is_busy(const struct task_row *row, const struct pool_settings *settings) {
    int64_t holders = 0;
    for (const struct known *other = stored_tasks; other; other = other->next) {
        if (!same_key(&other->row, row) || other->row.key_slot != KEY_HOLDER)
            continue;
        int64_t state = other->row.state;
        if (task_state_is_final(state) && settings->on_key_failure == KEY_FAILURE_HOLD)
            return true;
        /* The next waits until those before it have started, so that it cannot overtake them. */
        if (state == TASK_PARKED || (state >= TASK_READY && state <= TASK_HANDED))
            return true;
        holders += !task_state_is_final(state);
    }
    return holders >= settings->key_concurrency;
}

/* Whether the reason that a waiting task gives is true. */
static bool is_hindered(const struct task_row *row, const struct surroundings *pool, int64_t next_turn_us) {
    const struct config_handler *entry = config_find_handler(config, row->handler->data);
    const char *code = bytes_span(row->error_code).data;
    if (strcmp(code, "handler_missing") == 0)
        return !entry;
    if (strcmp(code, "pool_missing") == 0)
        return !pool->exists;
    if (strcmp(code, "pool_shutdown") == 0)
        return pool->is_shut_down;
    if (strcmp(code, "pool_not_allowed") == 0)
        return entry && entry->handler->pools.count > 0 &&
               !strings_contain(&entry->handler->pools, row->pool->data);
    return strcmp(code, "worker_start_failed") == 0 && next_turn_us != NEVER;
}

static bool sorts_before(const struct task_row *a, const struct task_row *b) {
    return a->rank != b->rank ? a->rank < b->rank : a->seq < b->seq;
}

/* Whether its lane has tasks on threads or on their way there, which must all come before it. */
static bool is_behind_others(const struct task_row *row) {
    bool has_any = false;
    for (const struct known *task = stored_tasks; task; task = task->next) {
        const struct task_row *other = &task->row;
        if (other->lane != row->lane || strcmp(other->pool->data, row->pool->data) != 0)
            continue;
        CHECK(other->state != TASK_CLAIMED || sorts_before(other, row), "%s has overtaken %s", ID(other->id),
              ID(row->id));
        has_any |= other->state >= TASK_CLAIMED && other->state <= TASK_RUNNING;
    }
    return has_any;
}

static bool has_reason(const struct known *task, int64_t next_turn_us, bool has_warm_ups) {
    const struct task_row *row = &task->row;
    struct surroundings pool = {0};
    engine_visit_pools(world.engine, row->pool->data, read_surroundings, &pool);
    int64_t sleep_ms = (next_turn_us - world.steady_us) / US_PER_MS;
    switch (row->state) {
    case TASK_SCHEDULED:
        return sleep_ms <= row->due - clock_wall_ms() + CLOCK_SLACK_MS;
    case TASK_OVERDUE:
        return pool.is_shut_down;
    case TASK_DEPENDENT:
        return has_unfinished_parent(task);
    case TASK_PARKED:
        return is_hindered(row, &pool, next_turn_us);
    case TASK_BLOCKED:
        return key_is_busy(row, &pool.settings);
    case TASK_READY:
        return is_behind_others(row) || pool.settings.paused || has_warm_ups || world.may_lack_threads ||
               (pool.settings.rate_limit.count > 0 && sleep_ms <= 100 + CLOCK_SLACK_MS);
    default:
        return true;
    }
}

static void check_schedule(void *unused, const struct schedule_view *view) {
    (void)unused;
    CHECK(world.clock_was_set || view->next_run + CLOCK_SLACK_MS >= clock_wall_ms(),
          "schedule %s has missed a run", view->name);
}

void check_nothing_is_stranded(int64_t next_turn_us) {
    world.tally->idle_turns++;
    bool some_are_unmanned = false;
    int64_t jobs = executors_count_jobs(&some_are_unmanned);
    CHECK(!some_are_unmanned || world.may_lack_threads, "an executor has jobs and no thread");
    for (const struct known *task = stored_tasks; task; task = task->next)
        jobs -= task->row.state >= TASK_CLAIMED && task->row.state <= TASK_RUNNING;
    CHECK(jobs >= 0, "%ld tasks are claimed, but no executor has them", -jobs);
    for (const struct known *task = stored_tasks; task; task = task->next)
        CHECK(has_reason(task, next_turn_us, jobs > 0), "%s is stranded in state %ld", ID(task->id),
              task->row.state);
    engine_visit_schedules(world.engine, check_schedule, NULL);
}
