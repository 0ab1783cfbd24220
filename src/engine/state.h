/* state.h - the engine's own data. Private to this folder.
 *
 * Everything here belongs to the engine's thread, unless a comment names a lock. A turn changes it
 * freely as it decides; if the commit then fails, it is all read again from the store (recovery.c).
 * Nothing may leave the engine, as a reply, an event or a start, until the commit has succeeded. */
#ifndef ENGINE_STATE_H
#define ENGINE_STATE_H

#include "engine/engine.h"
#include "engine/task_json.h"
#include "engine/view.h"
#include "pool/executor.h"
#include "runner/runner.h"

#include <semaphore.h>

/* How many tasks one turn spends on each kind of bulk work, so that submissions are never held up long.
 * The simulation also builds the engine with a tiny one, so that its few tasks take many slices. */
#ifndef SLICE
#define SLICE 1024
#endif

/* The state of a task that is not yet counted, or no longer. */
enum { TASK_NOWHERE = -1 };

/* The one copy in memory of a stored task. It lasts to the end of the turn, and while it is pinned. */
struct task {
    struct task_row row;
    struct lane *lane;
    struct run *run; /* while this process has claimed it */
    struct watch *watches;
    struct bytes *large_input, *large_result; /* blobs written or read in this turn */
    int pins;
    bool is_stored, is_dirty, is_visited;
    bool is_newcomer; /* its submission may yet be refused, so nobody is told of it */
    bool is_stale;    /* the row may differ from the store's */
    bool is_gone;     /* deleted, or never committed */
    struct task *next_dirty, *next_visited;
    UT_hash_handle hh;
};

/* A call's interest in a task, which it pins. */
struct watch {
    struct task *task;
    struct call *call;
    struct watch *prev, *next;
};

/* Output and progress on their way from a pool thread to the store. */
struct run_report {
    struct buffer output[STREAM_COUNT];
    struct bytes *progress;
};

/* One claim on a task: the job that an executor holds and the attempt that a runner makes. */
struct run {
    struct job job;
    struct attempt attempt;

    /* Constant, so the pool thread may read them. */
    struct lane *lane;
    struct task *task; /* pinned; NULL for a run that only warms workers up */
    struct task_id id;
    struct bytes *input, *media_type;
    struct handler **warm_up; /* ends in NULL */
    sem_t *permit;            /* at_most_once: posted when the start is on disk, or on interruption */

    int64_t number; /* the task's `run` */
    int64_t queued_us, claimed_us;
    size_t weight; /* what it costs in a window */
    bool is_delivered, is_on_thread, has_started, has_ended, is_in_news, is_stopped;
    struct run *prev, *next, *prev_news, *next_news, *next_stopped;

    struct run_report fresh; /* under the inbox's mutex, as are the next two */
    bool is_reporting;
    struct run *next_reporting;
    struct run_report unsaved;
    int64_t saved[STREAM_COUNT]; /* bytes committed */
};

struct forecast {
    int64_t run_us; /* a moving average; 0 until a task has run */
    int64_t made_us, next_us;
    int64_t overdue, ending; /* how many threads are past their expected end, and near it */
};

/* One queue and its executor. A pool has one, or one for each of its event loops. */
struct lane {
    struct pool *pool;
    int64_t index;
    int64_t counts[TASK_STATE_COUNT];

    struct executor *executor; /* made on first use, under the view's mutex */
    struct executor_settings configured;
    int64_t threads, leaving; /* as the executor last said */
    bool had_backlog;
    int64_t no_growth_until_us; /* after a thread could not be created */

    /* The window is a prefix of the queue: every READY task sorts after the boundary. */
    struct run *window;
    int64_t window_count;
    size_t window_weight;
    struct heap_node boundary;
    struct heap_node floor; /* every READY task that this node can run sorts after it */
    int64_t head_queued_at;
    bool head_is_known;

    /* For a shared store. */
    struct forecast forecast;
    struct heap_node floor_of_turn;   /* of the tasks that this turn has made READY */
    bool is_outranked, was_seen_full; /* by what other nodes have queued */

    struct run *on_threads;
    int64_t busy, warming; /* how many those are, and how many of them have no task */

    /* For the executor, once the turn has committed. */
    struct job *undelivered;
    int64_t threads_with_jobs, extra_threads;

    struct submit_call *blocked; /* held by the block policy, oldest first */

    bool has_news; /* under the inbox's mutex, as is the next */
    struct lane *next_with_news;
};

enum pool_origin { ORIGIN_ABSENT, ORIGIN_FILE, ORIGIN_API };
enum pool_phase { PHASE_OPEN, PHASE_QUIESCING, PHASE_SHUTDOWN, PHASE_STOPPING, PHASE_TERMINATED };

/* What is stored of a pool. Its settings are the base under the overrides. */
struct pool_record {
    enum pool_origin origin;
    struct pool_patch base;       /* the file's settings in full, or the type's defaults */
    struct pool_patch last_given; /* each value that the file gave last */
    struct pool_patch overrides;  /* from the API */
    enum pool_phase phase;
    int64_t quiet_period_ms, stop_at;
    int64_t hooks_started, hook_task;
    int64_t recycles;
};

/* A pass over a pool's stored tasks, in slices, after something that concerns them all has changed. */
struct sweep {
    unsigned states; /* a bit for each state that is still to be reviewed, lowest first */
    int64_t lane, rank, seq;
    bool has_keys;
    struct bytes *key; /* the last one reviewed */
};

/* A pool that is absent remains for as long as the store has tasks of it. */
struct pool {
    struct engine *engine;
    struct bytes *name;
    struct pool_record record;
    struct pool_settings settings;

    struct lane **lanes; /* changed under the view's mutex */
    int64_t lane_count;
    struct lane *caller_lane; /* threads for caller_runs; its tasks are counted in their own lanes */
    int64_t next_lane, thread_numbers, caller_numbers;
    int64_t counts[TASK_STATE_COUNT];
    struct pool_counters counters;

    int64_t next_start_us; /* the rate limit's bucket is full at this time */
    bool is_throttled;
    int64_t first_fed_lane; /* so that the lanes take turns at the rate limit */
    int64_t last_activity_us, stop_at_us;
    struct alarm alarm;
    struct sweep sweep;
    bool wants_prestart, wants_recycle;
    int64_t recycles_done; /* by this node, of those in the record */

    bool is_touched, is_unsettled, record_changed, counts_changed, view_is_old;
    struct pool *next_touched, *next_unsettled;

    /* Under the view's mutex. */
    bool is_visible;
    struct pool_view view;
    struct timing *wait_timing, *run_timing; /* made on first use */

    UT_hash_handle hh;
};

/* A handler whose worker will not start. */
struct outage {
    char handler[NAME_SIZE], pool[NAME_SIZE];
    bool is_active, wants_probe;
    bool is_shortage; /* of descriptors or processes, for a handler that has no worker to try */
    _Atomic int64_t warned_us;
    const char *code;
    char *reason;
    int64_t backoff_ms, ended_us;
    struct alarm alarm;
    UT_hash_handle hh;
};

struct schedule {
    char name[NAME_SIZE];
    struct schedule_view now;
    char *timing;        /* its cron and zone, or its interval, to tell when the file has changed them */
    int64_t next_run_us; /* with `every`, which follows the steady clock */
    bool has_changed;
    _Atomic int64_t success_logged_us;
    struct schedule_view view; /* under the view's mutex */
    UT_hash_handle hh;
};

/* Where other threads leave things for the engine. No other lock is taken under its mutex. */
struct inbox {
    pthread_mutex_t mutex;
    pthread_cond_t filled;
    enum { ENGINE_AWAKE, ENGINE_GATHERING, ENGINE_NAPPING, ENGINE_ASLEEP } sleep;
    bool is_urgent, has_news;
    struct call *calls;
    int64_t calls_expected; /* from the clients that the last commit answered */
    struct lane *lanes_with_news;
    struct run *reporting;
    bool was_nudged, is_closed;
    int stop_requests;
};

struct id_list {
    int64_t *items;
    size_t count, capacity;
};

struct ledger {
    struct task *tasks, *dirty, *visited;
    struct id_list deleted, stale;
    int64_t next_id, ids_reserved;
};

/* What the last turn of any node says of these holds for all. */
struct shared_marks {
    int64_t next_id, next_due_ms, next_expiry_ms;
};

enum { FILE_DIGEST_SIZE = 17 };

/* What this node knows of the others that share its store. */
struct cluster {
    struct peer *peers;
    bool peers_listen, suspects_death, inherits_sweeps;
    bool is_fenced;    /* its lease may be about to run out, so nothing may run */
    bool was_expelled; /* the others took it for dead, and may have told it nothing since */
    bool self_is_told, told_listens, told_sweeps;
    int64_t next_poll_us, next_roll_call_us;
    int64_t turn_us; /* a moving average, the wait for the lock included */

    char file_digest[FILE_DIGEST_SIZE];
    bool file_is_pending; /* it was started or reloaded with a file that has yet to come into force */
    bool file_was_admitted;

    struct fresh_keys *fresh_keys; /* NULL except while calls are decided */

    /* For this turn's news. */
    struct shared_marks marks;
    struct buffer changed_ids;
    int64_t last_changed_id;
};

enum engine_phase { ENGINE_SERVING, ENGINE_DRAINING, ENGINE_INTERRUPTING, ENGINE_STOPPED };

struct engine {
    struct store *store;
    struct config *config;
    struct engine_hooks hooks;
    pthread_t thread;
    bool has_thread, has_stopped;
    struct inbox inbox;

    bool is_shared;
    struct cluster cluster;
    int64_t started_at;
    int64_t node;           /* tells this process's claims from others' */
    int64_t now_us, now_ms; /* the turn's time, steady and wall */
    int64_t wall_offset_us;
    _Atomic int64_t skew_ms; /* how far that wall time is ahead of this machine's */
    unsigned short random[3];
    struct bytes *no_token;

    struct ledger ledger;
    int64_t counts[TASK_STATE_COUNT];
    struct pool *pools; /* changed under the view's mutex, as are the schedules */
    struct pool *touched, *unsettled;
    struct schedule *schedules;
    struct outage *outages;
    struct run *news;    /* runs with a start, a report or an end that is not yet committed */
    struct run *stopped; /* in this turn, and yet to be interrupted */
    size_t window_weight;

    /* Each call is in one of these lists. */
    struct call *deciding, *decided, *answering, *held, *finished;

    struct heap alarms;
    int64_t next_due_ms, next_expiry_ms, next_cron_ms, next_every_us;
    int64_t finished_in_turn, passed_in_turn;
    size_t copied_in_turn; /* bytes, from results to the inputs of dependents */
    bool has_chores, has_sweeps, schedules_changed, clock_has_jumped;

    bool needs_recovery, config_changed;
    bool runs_need_review; /* another node, or a failed turn, may have changed their tasks */
    bool is_broken, has_room;
    char failure[256]; /* why it is broken */
    _Atomic int64_t failure_logged_us;
    int64_t retry_at_us, retry_backoff_ms;
    int64_t commit_us; /* a moving average */
    int64_t last_write_us, next_size_check_us;

    enum engine_phase phase;
    int stop_requests;
    int64_t drain_deadline_us;

    atomic_int listeners;
    struct events *events;

    pthread_mutex_t view_mutex; /* an executor's mutex may be taken under it */
    struct engine_view view;
};

static inline int64_t count_states(const int64_t counts[TASK_STATE_COUNT], enum task_state first,
                                   enum task_state last) {
    int64_t total = 0;
    for (enum task_state state = first; state <= last; state++)
        total += counts[state];
    return total;
}

static inline int64_t count_queued(const int64_t counts[TASK_STATE_COUNT]) {
    return count_states(counts, TASK_BLOCKED, TASK_CLAIMED);
}

static inline int64_t moving_average(int64_t average, int64_t sample) {
    return average ? average + (sample - average) / 8 : sample;
}

static inline bool engine_has_listeners(const struct engine *engine) {
    return engine->listeners > 0 || engine->cluster.peers_listen;
}

/* For events that are committed. */
static inline void engine_tell_listeners(struct engine *engine) {
    if (engine->events)
        engine->hooks.happened(engine->hooks.context, engine->events);
    engine->events = NULL;
}

static inline int64_t engine_wall_ms(const struct engine *engine, int64_t steady_us) {
    return (steady_us + engine->wall_offset_us) / US_PER_MS;
}

static inline int64_t engine_steady_us(const struct engine *engine, int64_t wall_ms) {
    return wall_ms == NEVER ? NEVER : wall_ms * US_PER_MS - engine->wall_offset_us;
}

/* An alarm rings at the start of a turn, outside any transaction. NEVER unsets it. */
static inline void alarm_set(struct engine *engine, struct alarm *alarm, int64_t at_us) {
    heap_remove(&engine->alarms, &alarm->node);
    alarm->node.major = at_us;
    if (at_us != NEVER)
        heap_insert(&engine->alarms, &alarm->node);
}

/* Takes `value`, and releases what the field held. */
static inline void bytes_replace(struct bytes **field, struct bytes *value) {
    bytes_release(*field);
    *field = value;
}

#endif
