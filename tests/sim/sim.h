/* sim.h - runs the real engine and store on one thread, with everything around them drawn from a seed.
 *
 *   main.c      the daemon's life: turns, crashes, restarts, and a calm ending in which all must finish
 *   world.c     the clock, chance, and the faults that strike at each call of the store or an executor
 *   executor.c  pool threads and runners, which may move at each of those calls too
 *   settings.c  configuration files and pool patches
 *   clients.c   requests, and what their replies promise
 *   audit.c     what must hold of each commit and each start, judged from the stored rows
 *   idle.c      what must hold whenever the engine has nothing left to do */
#ifndef SIM_SIM_H
#define SIM_SIM_H

#include "engine/engine.h"
#include "engine/task_json.h"
#include "engine/view.h"

#include <setjmp.h>

#define ID(number) (task_id_format(number).text)

#define CHECK(condition, ...) ((condition) ? (void)0 : sim_fail(__VA_ARGS__))
PRINTF_LIKE(1) _Noreturn void sim_fail(const char *format, ...);
PRINTF_LIKE(1) void trace(const char *format, ...);

/* world.c */

/* clang-format off */
#define SITES(SITE) \
    SITE(begin) SITE(scan_tasks) SITE(get_tasks) SITE(put_tasks) SITE(delete_tasks) SITE(put_blob) \
    SITE(search_tasks) SITE(scan_blobs) SITE(delete_blobs) SITE(put_link) SITE(get_links) SITE(delete_link) \
    SITE(put_record) SITE(scan_records) SITE(add_change) SITE(commit) SITE(after_commit) \
    SITE(executor) SITE(reply)
/* clang-format on */
#define DECLARE_SITE(name) SITE_##name,
enum site { SITES(DECLARE_SITE) SITE_COUNT };

/* Shared by all seeds. */
struct tally {
    int64_t turns, idle_turns, tasks, starts, restarts;
    int64_t failures[SITE_COUNT], crashes[SITE_COUNT];
    int64_t seen_in_state[TASK_STATE_COUNT];
};

extern struct world {
    uint64_t seed;
    unsigned short random[3];
    bool is_traced;
    struct tally *tally;

    int64_t steady_us, wall_offset_us;
    bool clock_was_set;

    struct store *store;
    struct engine *engine;
    int64_t life; /* counts the daemon's starts */
    bool has_news, is_stopping;

    /* In each seed some kinds of trouble are absent, and in its ending all are. */
    int fault_odds; /* one in so many calls, or 0 */
    bool may_crash, may_lack_threads;
    bool store_is_down, disk_is_full, workers_are_down;
    bool is_in_engine, has_injected;
    jmp_buf crash;
} world;

int64_t below(int64_t limit);
static inline bool one_in(int64_t odds) {
    return odds > 0 && below(odds) == 0;
}
#define ANY_OF(...) (((const char *[]){__VA_ARGS__})[below(COUNT_OF(((const char *[]){__VA_ARGS__})))])

/* The engine has come to a step at which time may pass, threads may move and a fault may strike. */
void world_interfere(enum site site);

/* executor.c */

/* Lets one thread do one thing. */
void executors_step(void);
void executors_forget(void);
/* The jobs that executors hold, and whether any of them has no thread that could ever take it. */
int64_t executors_count_jobs(bool *some_are_unmanned);

/* settings.c */

enum { POOL_COUNT = 4, MAX_ATTEMPTS = 3 };

/* The loosest that was ever asked for in this seed, since what began under a limit outlasts it. */
extern struct sim_pool {
    const char *name, *type;
    int64_t max_size, queue_capacity, key_concurrency;
    bool may_run_on_caller, may_evict;
    int64_t start_interval_us; /* of a rate limit that has never changed, or 0 */
    bool rate_was_asked;
} pools[POOL_COUNT];

extern struct retention { int64_t ms, failed_ms, max; } retention;

struct sim_pool *pool_named(const char *name);
void settings_begin(void);
/* A new file. Unless it is `whole`, a pool or some handlers may have left it. */
struct config *settings_draw_config(bool whole);
void settings_draw_pool(struct buffer *json, struct sim_pool *pool, bool whole);

/* clients.c */

/* The file that is in force, unless a reload is on its way. */
extern struct config *config;

void clients_act(void);
/* Asks for whatever a task could still be waiting on. */
void clients_clear_the_way(void);
void clients_take_replies(void *context, struct call *calls);
void clients_forget(void);
size_t clients_count_calls(const struct operation *operation);
bool clients_may_retry(const struct task_row *row);
void append_input(struct buffer *out, int64_t serial);

/* audit.c */

/* A task that has been stored. */
struct known {
    int64_t id;
    struct task_row row; /* as last committed */
    struct descriptor options;
    bool is_stored;
    struct task_row written; /* in the open transaction; its id is 0 if it was not */
    int64_t seen_at;         /* the commit */

    int64_t serial;   /* of the descriptor that it was made from, or 0 */
    bool is_admitted; /* through the policy, and in the queue ever since */
    int64_t line_seq; /* its place among the tasks of its key */
    bool is_running, has_succeeded;
    int64_t starts;         /* since it was last retried by hand */
    int64_t succeeded_life; /* while that daemon lives, the result must not be lost */
    int64_t not_before_ms;
    enum outcome_kind last_outcome;

    struct known *prev, *next; /* among the stored */
    UT_hash_handle hh;
};

extern struct known *stored_tasks;

struct known *audit_find(int64_t id);
void audit_note_writes(const struct task_write *writes, size_t count);
void audit_forget_writes(void);
/* Reads every task, and judges what has changed since the last time. */
void audit_store(void);
void audit_start(const struct attempt *attempt);
void audit_end(const struct attempt *attempt);
void audit_refusal(int64_t serial);
void audit_forget_threads(void);
bool same_key(const struct task_row *a, const struct task_row *b);

/* idle.c */

void check_view(void);
void check_nothing_is_stranded(int64_t next_turn_us);

#endif
