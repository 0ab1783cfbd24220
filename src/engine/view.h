/* view.h - what the engine published at its last commit. Any thread may read it, at a cost that does
 * not depend on the number of tasks, and while the store is stalled or broken. */
#ifndef ENGINE_VIEW_H
#define ENGINE_VIEW_H

#include "config/pool_settings.h"
#include "engine/timing.h"

struct engine;

/* Since the process started. */
struct pool_counters {
    int64_t completed, largest, submitted, succeeded, failed, cancelled, rejected, discarded, caller_ran,
        retried;
};

struct pool_view {
    const char *name, *state;
    struct pool_settings settings;
    uint64_t overridden; /* a bit for each row of POOL_FIELDS */
    bool is_in_file;

    int64_t size, active, queued, scheduled, waiting, dead_letters;
    int64_t queue_remaining; /* may be UNBOUNDED */
    int64_t head_queued_at;  /* when the task at the head of the queue joined it, or 0 */
    struct pool_counters counters;
    const struct timing *wait, *run; /* NULL until a task has run */
};

/* A count in struct pool_view, and its names in JSON and in Prometheus. Those with no name in JSON come
 * last, and the table ends with {0}. */
struct pool_metric {
    const char *name, *exported_name, *help;
    size_t offset;
};

extern const struct pool_metric POOL_METRICS[];

int64_t pool_metric_value(const struct pool_metric *metric, const struct pool_view *view);
int64_t pool_view_oldest_queued_ms(const struct pool_view *view);
void pool_view_append_json(struct buffer *out, const struct pool_view *view);
void pool_view_append_metrics(struct buffer *out, const struct pool_view *view);

struct schedule_view {
    const char *name;
    int64_t next_run, last_run, last_success; /* wall times, or 0 */
    int64_t last_task;
    int64_t runs, skips;
    int64_t due_since_success; /* runs and skips alike */
};

struct engine_view {
    bool is_stopping;
    bool can_write;
    int64_t commits, commit_failures, commit_us;
    int64_t unfinished_tasks, finished_tasks, store_bytes;
};

struct engine_view engine_view(struct engine *engine);

/* Each visitor runs under a lock that the engine needs, so it must be brief and keep no pointer. */

/* Visits the pool of that name, or all of them if it is NULL. Returns how many it visited. */
int engine_visit_pools(struct engine *engine, const char *name,
                       void (*visit)(void *context, const struct pool_view *view), void *context);
void engine_visit_schedules(struct engine *engine,
                            void (*visit)(void *context, const struct schedule_view *view), void *context);

/* Appends the pool's threads to the open array. False if there is no such pool. */
bool engine_append_threads(struct engine *engine, const char *name, bool with_tasks, struct buffer *out);

#endif
