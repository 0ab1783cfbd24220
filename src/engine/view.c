#include "engine/view.h"

#include "base/json_write.h"
#include "engine/state.h"

#define GAUGE(name) offsetof(struct pool_view, name)
#define COUNTER(name) offsetof(struct pool_view, counters.name)

/* The exported names are Micrometer's where it has one, so that dashboards made for the JVM work. */
const struct pool_metric POOL_METRICS[] = {
    {"size", "executor_pool_size_threads", "Threads in the pool.", GAUGE(size)},
    {"active", "executor_active_threads", "Threads that are running a task.", GAUGE(active)},
    {"queued", "executor_queued_tasks", "Tasks in the queue.", GAUGE(queued)},
    {"completed", "executor_completed_tasks_total", "Runs that ended on the pool's threads.",
     COUNTER(completed)},
    {"largest", "executor_pool_largest_threads", "The most threads that the pool has had.", COUNTER(largest)},
    {"submitted", "executor_submitted_tasks_total", "Tasks that were stored.", COUNTER(submitted)},
    {"succeeded", "executor_succeeded_tasks_total", "Tasks that succeeded.", COUNTER(succeeded)},
    {"failed", "executor_failed_tasks_total", "Tasks that failed for good.", COUNTER(failed)},
    {"cancelled", "executor_cancelled_tasks_total", "Tasks that were cancelled.", COUNTER(cancelled)},
    {"rejected", "executor_rejected_tasks_total", "Tasks that were refused with 429.", COUNTER(rejected)},
    {"discarded", "executor_discarded_tasks_total", "Tasks that a policy discarded.", COUNTER(discarded)},
    {"caller_ran", "executor_caller_ran_tasks_total", "Tasks that caller_runs ran outside the pool.",
     COUNTER(caller_ran)},
    {"retried", "executor_retried_tasks_total", "Failed attempts that led to another.", COUNTER(retried)},
    {"scheduled", "executor_scheduled_tasks", "Tasks that wait for a time.", GAUGE(scheduled)},
    {"waiting", "executor_waiting_tasks", "Tasks that wait for other tasks, a handler or a pool.",
     GAUGE(waiting)},
    {"dead_letters", "executor_dead_letters", "Failed tasks that are stored.", GAUGE(dead_letters)},
    {NULL, "executor_queue_remaining_tasks", "Room left in the queue.", GAUGE(queue_remaining)},
    {NULL, "executor_pool_core_threads", "The pool's core_size.", GAUGE(settings.core_size)},
    {NULL, "executor_pool_max_threads", "The pool's max_size.", GAUGE(settings.max_size)},
    {0},
};

int64_t pool_metric_value(const struct pool_metric *metric, const struct pool_view *view) {
    return *(const int64_t *)(const void *)((const char *)view + metric->offset);
}

int64_t pool_view_oldest_queued_ms(const struct pool_view *view) {
    return view->head_queued_at ? MAX(clock_wall_ms() - view->head_queued_at, 0) : 0;
}

static void put_percentiles(struct buffer *out, const char *name, const struct timing *timing) {
    struct percentiles us = timing ? timing_percentiles(timing, clock_steady_us()) : (struct percentiles){0};
    json_begin_value(out, name);
    buffer_printf(out, "{\"p50\":%.10g,\"p95\":%.10g,\"p99\":%.10g,\"max\":%.10g}", (double)us.p50 / 1e3,
                  (double)us.p95 / 1e3, (double)us.p99 / 1e3, (double)us.max / 1e3);
}

void pool_view_append_metrics(struct buffer *out, const struct pool_view *view) {
    json_open(out, NULL, '{');
    for (const struct pool_metric *metric = POOL_METRICS; metric->name; metric++)
        json_put_integer(out, metric->name, pool_metric_value(metric, view));
    json_put_integer(out, "oldest_queued_ms", pool_view_oldest_queued_ms(view));
    put_percentiles(out, "wait_ms", view->wait);
    put_percentiles(out, "run_ms", view->run);
    json_close(out, '}');
}

void pool_view_append_json(struct buffer *out, const struct pool_view *view) {
    json_open(out, NULL, '{');
    json_put_string(out, "name", view->name);
    json_put_string(out, "state", view->state);
    fields_encode(POOL_FIELDS, ALL_FIELDS, &view->settings, out);
    json_put_bool(out, "in_file", view->is_in_file);
    json_open(out, "overridden", '[');
    for (const struct field *field = POOL_FIELDS; field->name; field++)
        if (view->overridden & FIELD_BIT(field - POOL_FIELDS))
            json_put_string(out, NULL, field->name);
    json_close(out, ']');
    json_open(out, "hints", '[');
    char *hint = pool_settings_hint(&view->settings);
    if (hint)
        json_put_string(out, NULL, hint);
    free(hint);
    json_close(out, ']');
    json_begin_value(out, "metrics");
    pool_view_append_metrics(out, view);
    json_close(out, '}');
}

struct engine_view engine_view(struct engine *engine) {
    pthread_mutex_lock(&engine->view_mutex);
    struct engine_view view = engine->view;
    pthread_mutex_unlock(&engine->view_mutex);
    return view;
}

/* Requires the view's mutex. */
static struct pool *find_visible(const struct engine *engine, const char *name) {
    struct pool *pool = NULL;
    HASH_FIND_STR(engine->pools, name, pool);
    return pool && pool->is_visible ? pool : NULL;
}

int engine_visit_pools(struct engine *engine, const char *name,
                       void (*visit)(void *context, const struct pool_view *view), void *context) {
    int count = 0;
    pthread_mutex_lock(&engine->view_mutex);
    for (struct pool *pool = name ? find_visible(engine, name) : engine->pools; pool;
         pool = name ? NULL : pool->hh.next) {
        if (pool->is_visible) {
            pool->view.wait = pool->wait_timing;
            pool->view.run = pool->run_timing;
            visit(context, &pool->view);
            count++;
        }
    }
    pthread_mutex_unlock(&engine->view_mutex);
    return count;
}

void engine_visit_schedules(struct engine *engine,
                            void (*visit)(void *context, const struct schedule_view *view), void *context) {
    pthread_mutex_lock(&engine->view_mutex);
    for (const struct schedule *schedule = engine->schedules; schedule; schedule = schedule->hh.next)
        if (schedule->view.name)
            visit(context, &schedule->view);
    pthread_mutex_unlock(&engine->view_mutex);
}

struct thread_list {
    struct buffer *out;
    bool with_tasks;
    int64_t wall_offset_us;
};

static void append_thread(void *context, const char *name, const struct job *job) {
    const struct thread_list *list = context;
    const struct run *run = job ? CONTAINER_OF(job, const struct run, job) : NULL;
    bool has_task = run && run->task;
    json_open(list->out, NULL, '{');
    json_put_string(list->out, "name", name);
    json_put_string(list->out, "state", has_task ? "running" : run ? "starting" : "idle");
    json_put_string(list->out, "task", has_task && list->with_tasks ? run->id.text : NULL);
    json_put_string(list->out, "handler", has_task ? run->attempt.handler->name : NULL);
    json_put_time(list->out, "since", job ? (job->started_us + list->wall_offset_us) / US_PER_MS : 0);
    json_close(list->out, '}');
}

bool engine_append_threads(struct engine *engine, const char *name, bool with_tasks, struct buffer *out) {
    struct thread_list list = {out, with_tasks,
                               (clock_wall_ms() + engine->skew_ms) * US_PER_MS - clock_steady_us()};
    pthread_mutex_lock(&engine->view_mutex);
    const struct pool *pool = find_visible(engine, name);
    for (int64_t i = 0; pool && i < pool->lane_count; i++)
        if (pool->lanes[i]->executor)
            executor_visit_threads(pool->lanes[i]->executor, append_thread, &list);
    pthread_mutex_unlock(&engine->view_mutex);
    return pool != NULL;
}
