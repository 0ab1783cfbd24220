/* The Prometheus text format. Pool and schedule names need no escaping as labels. */
#include "api/routes.h"
#include "base/file.h"
#include "base/version.h"
#include "engine/view.h"

#include <dirent.h>
#include <sys/resource.h>
#include <unistd.h>

static void describe(struct buffer *out, const char *name, const char *type, const char *help) {
    size_t length = strlen(name);
    if (!type)
        type = length > 6 && strcmp(name + length - 6, "_total") == 0 ? "counter" : "gauge";
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void put_single(struct buffer *out, const char *name, const char *help, double value) {
    describe(out, name, NULL, help);
    buffer_printf(out, "%s %.15g\n", name, value);
}

/* The format wants each family's lines together, so each has its own buffer until all pools are visited. */
enum { OLDEST_QUEUED, PAUSED, RUN_TIME, WAIT_TIME, FIRST_POOL_METRIC, POOL_FAMILIES_MAX = 32 };

static void put_histogram(struct buffer *out, const char *name, const char *pool,
                          const struct timing *timing) {
    int64_t below = 0;
    for (int i = 0; i < TIMING_BOUND_COUNT; i++) {
        below += timing ? timing->within_bound[i] : 0;
        buffer_printf(out, "%s_bucket{name=\"%s\",le=\"%g\"} %ld\n", name, pool,
                      (double)TIMING_BOUNDS_US[i] / 1e6, below);
    }
    int64_t count = timing ? timing->count : 0;
    buffer_printf(out, "%s_bucket{name=\"%s\",le=\"+Inf\"} %ld\n", name, pool, count);
    buffer_printf(out, "%s_sum{name=\"%s\"} %.6f\n", name, pool, timing ? (double)timing->sum_us / 1e6 : 0);
    buffer_printf(out, "%s_count{name=\"%s\"} %ld\n", name, pool, count);
}

static void put_labelled(struct buffer *out, const char *name, const char *label, double value) {
    buffer_printf(out, "%s{name=\"%s\"} %.15g\n", name, label, value);
}

static void put_pool(void *context, const struct pool_view *view) {
    struct buffer *families = context;
    put_labelled(&families[OLDEST_QUEUED], "executor_queue_oldest_seconds", view->name,
                 (double)pool_view_oldest_queued_ms(view) / 1e3);
    put_labelled(&families[PAUSED], "executor_pool_paused", view->name, view->settings.paused);
    put_histogram(&families[RUN_TIME], "executor_seconds", view->name, view->run);
    put_histogram(&families[WAIT_TIME], "executor_idle_seconds", view->name, view->wait);
    struct buffer *family = &families[FIRST_POOL_METRIC];
    for (const struct pool_metric *metric = POOL_METRICS; metric->exported_name; metric++, family++) {
        int64_t value = pool_metric_value(metric, view);
        /* As Java reports the room in an unbounded queue. */
        put_labelled(family, metric->exported_name, view->name,
                     (double)(value == UNBOUNDED ? INT32_MAX : value));
    }
}

static void join(struct buffer *out, struct buffer *families, size_t count) {
    for (struct buffer *family = families; family < families + count; family++) {
        buffer_append(out, family->data, family->length);
        buffer_free(family);
    }
}

static void put_pools(struct buffer *out, struct engine *engine) {
    struct buffer families[POOL_FAMILIES_MAX] = {0};
    describe(&families[OLDEST_QUEUED], "executor_queue_oldest_seconds", NULL,
             "How long the task at the head of the queue has waited.");
    describe(&families[PAUSED], "executor_pool_paused", NULL, "1 while the pool is paused.");
    describe(&families[RUN_TIME], "executor_seconds", "histogram", "How long tasks ran.");
    describe(&families[WAIT_TIME], "executor_idle_seconds", "histogram",
             "How long tasks waited in the queue.");
    struct buffer *family = &families[FIRST_POOL_METRIC];
    for (const struct pool_metric *metric = POOL_METRICS; metric->exported_name; metric++)
        describe(family++, metric->exported_name, NULL, metric->help);
    engine_visit_pools(engine, NULL, put_pool, families);
    join(out, families, COUNT_OF(families));
}

static const struct {
    const char *name, *help;
    size_t offset;
    double scale;
} SCHEDULE_METRICS[] = {
    {"taskpoold_schedule_runs_total", "Tasks that the schedule has made.",
     offsetof(struct schedule_view, runs), 1},
    {"taskpoold_schedule_skips_total", "Runs that were skipped.", offsetof(struct schedule_view, skips), 1},
    {"taskpoold_schedule_due_since_success", "Times it has come due since its task last succeeded.",
     offsetof(struct schedule_view, due_since_success), 1},
    {"taskpoold_schedule_last_success_timestamp_seconds", "When its task last succeeded; 0 if never.",
     offsetof(struct schedule_view, last_success), 1e3},
    {"taskpoold_schedule_last_run_timestamp_seconds", "When it last made a task; 0 if never.",
     offsetof(struct schedule_view, last_run), 1e3},
    {"taskpoold_schedule_next_run_timestamp_seconds", "When it next fires.",
     offsetof(struct schedule_view, next_run), 1e3},
};

static void put_schedule(void *context, const struct schedule_view *view) {
    struct buffer *families = context;
    for (size_t i = 0; i < COUNT_OF(SCHEDULE_METRICS); i++) {
        int64_t value = *(const int64_t *)(const void *)((const char *)view + SCHEDULE_METRICS[i].offset);
        if (families[i].length == 0)
            describe(&families[i], SCHEDULE_METRICS[i].name, NULL, SCHEDULE_METRICS[i].help);
        put_labelled(&families[i], SCHEDULE_METRICS[i].name, view->name,
                     (double)value / SCHEDULE_METRICS[i].scale);
    }
}

static void put_store(struct buffer *out, struct engine_view view) {
    put_single(out, "taskpoold_store_writable", "1 while the store can take new tasks.", view.can_write);
    put_single(out, "taskpoold_store_commits_total", "Turns that were committed.", (double)view.commits);
    put_single(out, "taskpoold_store_commit_seconds_total", "Time spent committing.",
               (double)view.commit_us / 1e6);
    put_single(out, "taskpoold_store_failures_total", "Turns that could not be committed.",
               (double)view.commit_failures);
    put_single(out, "taskpoold_store_size_bytes", "The size of the store.", (double)view.store_bytes);
    put_single(out, "taskpoold_store_unfinished_tasks", "Stored tasks that have yet to finish.",
               (double)view.unfinished_tasks);
    put_single(out, "taskpoold_store_finished_tasks", "Stored tasks that have finished.",
               (double)view.finished_tasks);
}

static void put_process(struct buffer *out, const struct server *server) {
    describe(out, "taskpoold_build_info", NULL, "The version, as a label.");
    buffer_append_text(out, "taskpoold_build_info{version=\"" TASKPOOLD_VERSION "\"} 1\n");
    put_single(out, "taskpoold_http_connections", "Open connections.", (double)server->connection_count);
    put_single(out, "process_start_time_seconds", "When the process started.",
               (double)server->started_at_ms / 1e3);
    struct timespec cpu;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    put_single(out, "process_cpu_seconds_total", "Processor time used, without that of tasks' processes.",
               (double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    put_single(out, "process_max_fds", "The limit on descriptors.", (double)files.rlim_cur);

    struct buffer sizes = {0};
    if (file_read("/proc/self/statm", KIB, &sizes, &(struct fault){0}))
        put_single(out, "process_resident_memory_bytes", "Resident memory.",
                   strtod(sizes.data + strcspn(sizes.data, " "), NULL) * (double)sysconf(_SC_PAGESIZE));
    buffer_free(&sizes);
    DIR *descriptors = opendir("/proc/self/fd");
    if (descriptors) {
        int count = -3; /* ".", ".." and the folder's own */
        while (readdir(descriptors))
            count++;
        closedir(descriptors);
        put_single(out, "process_open_fds", "Open descriptors.", count);
    }
}

void handle_metrics(struct request *request) {
    struct buffer *out = &request->reply.body;
    struct engine *engine = request->server->engine;
    struct buffer schedules[COUNT_OF(SCHEDULE_METRICS)] = {0};
    put_pools(out, engine);
    engine_visit_schedules(engine, put_schedule, schedules);
    join(out, schedules, COUNT_OF(schedules));
    put_store(out, engine_view(engine));
    put_process(out, request->server);
    request->reply.status = 200;
    request->reply.media_type = "text/plain; version=0.0.4; charset=utf-8";
}
