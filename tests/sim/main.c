/* sim FIRST_SEED [COUNT [SECONDS]] tries COUNT seeds, or as many as the time allows. One alone is traced. */
#include "sim/sim.h"

#include <sanitizer/lsan_interface.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STORMY_STEPS = 700, CALM_STEPS_MAX = 50000, TURNS_IN_A_ROW_MAX = 2000, FAILURES_SHOWN = 10 };

static const char *const FILES[] = {"taskpoold.yaml", "sim.db",      "sim.db-wal",
                                    "sim.db-shm",     "sim.db-lock", "sim.db-reserve"};

static int64_t next_turn_us;
static bool has_stopped, has_crashed;

static void open_store(void) {
    struct fault fault;
    world.store = store_open(world.seed % 8 == 0 ? "sim.db" : "memory", STORE_SERVE, &fault);
    CHECK(world.store, "%s", fault.message);
}

/* An event, too, says only what is stored; but a task may have moved on within the same turn. */
static void take_events(void *context, struct events *events) {
    (void)context;
    for (const struct event *event = events->items; event < events->items + events->count; event++)
        CHECK(!event->task_id || (audit_find(event->task_id) && audit_find(event->task_id)->row.id),
              "an event names %s, which was never stored", ID(event->task_id));
    events_free(events);
}

static void note_stopped(void *context) {
    (void)context;
    has_stopped = true;
}

/* What a crashed engine held is left allocated; the seed's process does not last long. */
static void lose_daemon(void) {
    world.is_in_engine = world.is_stopping = has_stopped = false;
    world.engine = NULL;
    executors_forget();
    clients_forget();
    audit_forget_threads();
    store_rollback(world.store);
    if (world.seed % 8 == 0) {
        store_close(world.store);
        open_store();
    }
    audit_store();
    world.steady_us += below(one_in(8) ? 100 * US_PER_SECOND : 100 * US_PER_MS);
}

static void start_daemon(void) {
    trace("the daemon starts");
    world.life++;
    world.tally->restarts++;
    if (!config || one_in(4)) {
        config_release(config);
        config = settings_draw_config(one_in(2));
    }
    struct engine_hooks hooks = {
        .replied = clients_take_replies, .happened = take_events, .stopped = note_stopped};
    world.is_in_engine = true;
    world.engine = engine_create(world.store, config, hooks, &(struct fault){0});
    world.is_in_engine = false;
    if (world.engine)
        engine_count_listener(world.engine, 1);
    next_turn_us = 0;
}

static void take_turn(void) {
    static int in_a_row;
    trace("turn");
    world.tally->turns++;
    world.has_news = false;
    world.is_in_engine = true;
    next_turn_us = engine_turn(world.engine);
    world.is_in_engine = false;
    if (has_stopped) {
        CHECK(clients_count_calls(NULL) == 0, "the engine has stopped with calls unanswered");
        engine_destroy(world.engine);
        lose_daemon();
        return;
    }
    in_a_row = next_turn_us <= world.steady_us ? in_a_row + 1 : 0;
    CHECK(in_a_row < TURNS_IN_A_ROW_MAX, "the engine never rests");
    if (!engine_view(world.engine).can_write)
        return;
    check_view();
    if (in_a_row == 0 && !world.has_news && !world.is_stopping && clients_count_calls(&OPERATION_RELOAD) == 0)
        check_nothing_is_stranded(next_turn_us);
}

static void stop_daemon(void) {
    trace("the daemon is told to stop");
    world.is_stopping = world.has_news = true;
    engine_stop(world.engine);
}

static void toggle(bool *trouble, int64_t odds, const char *name) {
    if (one_in(*trouble ? 15 : odds)) {
        *trouble = !*trouble;
        trace("%s: %s", name, *trouble ? "yes" : "no");
    }
}

static void make_trouble(void) {
    toggle(&world.store_is_down, world.fault_odds ? 300 : 0, "the store is down");
    toggle(&world.disk_is_full, world.fault_odds ? 600 : 0, "the disk is full");
    toggle(&world.workers_are_down, 150, "workers are down");
    if (one_in(world.is_stopping ? 30 : 500))
        stop_daemon();
    if (one_in(4000)) {
        trace("the clock is set");
        world.wall_offset_us += (below(4000) - 2000) * US_PER_MS;
        world.clock_was_set = world.has_news = true;
        engine_nudge(world.engine);
    }
    for (int64_t left = one_in(3) ? 1 + below(3) : 0; left > 0; left--)
        clients_act();
}

/* The engine gets a turn only when it has asked for one or been woken, so a lost wake-up shows. */
static void step(bool is_stormy, int64_t thread_moves) {
    if (!world.engine) {
        world.store_is_down &= !one_in(3);
        start_daemon();
        return;
    }
    if (is_stormy)
        make_trouble();
    for (int64_t left = below(thread_moves + 1); left > 0; left--)
        executors_step();
    world.steady_us += 1 + below(one_in(100) ? US_PER_SECOND : is_stormy ? 10 * US_PER_MS : 50 * US_PER_MS);
    if ((world.has_news || next_turn_us <= world.steady_us) && !one_in(4))
        take_turn();
}

static void step_or_crash(bool is_stormy, int64_t thread_moves) {
    if (setjmp(world.crash) == 0) {
        step(is_stormy, thread_moves);
    } else {
        has_crashed = true;
        lose_daemon();
    }
}

/* Schedules go on making tasks for ever, so theirs need only move. */
static const struct known *any_unfinished(int64_t made_before_ms) {
    for (const struct known *task = stored_tasks; task; task = task->next)
        if (!task_state_is_final(task->row.state) &&
            (!task->row.schedule || task->row.created_at < made_before_ms))
            return task;
    return NULL;
}

static void end_calmly(void) {
    trace("the trouble ends");
    world.fault_odds = 0;
    world.store_is_down = world.disk_is_full = world.workers_are_down = false;
    int64_t calm_ms = clock_wall_ms();
    for (int steps = 0;
         !world.engine || world.is_stopping || any_unfinished(calm_ms) || clients_count_calls(NULL) > 0;
         steps++) {
        const struct known *task = any_unfinished(calm_ms);
        CHECK(steps < CALM_STEPS_MAX, "%s never ends", task ? ID(task->id) : "a call or the daemon's stop");
        if (steps % 50 == 0 && world.engine)
            clients_clear_the_way();
        step_or_crash(false, 10);
    }
    stop_daemon();
    for (int steps = 0; world.engine; steps++) {
        CHECK(steps < CALM_STEPS_MAX, "the daemon never stops");
        step_or_crash(false, 10);
    }
}

static void remove_files(void) {
    for (size_t i = 0; i < COUNT_OF(FILES); i++)
        unlink(FILES[i]);
}

static _Noreturn void run_seed(uint64_t seed) {
    world.seed = seed;
    uint64_t scattered = seed * 0x9e3779b97f4a7c15 >> 16;
    memcpy(world.random, &scattered, sizeof world.random);
    world.steady_us = US_PER_SECOND;
    world.wall_offset_us = 1800000000 * US_PER_SECOND + below(60 * US_PER_SECOND);
    world.fault_odds = one_in(5) ? 0 : 40 << below(5);
    world.may_crash = !one_in(3);
    world.may_lack_threads = one_in(8);
    int64_t thread_moves = 1 << below(5);
    settings_begin();
    open_store();
    for (int i = 0; i < STORMY_STEPS; i++)
        step_or_crash(true, thread_moves);
    end_calmly();
    store_close(world.store);
    _exit(!has_crashed && __lsan_do_recoverable_leak_check());
}

static bool passes(uint64_t seed) {
    fflush(stdout);
    pid_t child = fork();
    if (child == 0)
        run_seed(seed);
    int status = -1;
    waitpid(child, &status, 0);
    remove_files();
    return status == 0;
}

#define NAME_SITE(name) #name,

/* False if the seeds together left out a state or a place for a fault. */
static bool report(const struct tally *tally) {
    static const char *const NAMES[] = {SITES(NAME_SITE)};
    printf("%ld turns (%ld idle), %ld tasks, %ld starts of tasks, %ld of the daemon\n", tally->turns,
           tally->idle_turns, tally->tasks, tally->starts, tally->restarts);
    bool is_complete = true;
    for (int site = 0; site < SITE_COUNT; site++) {
        printf("%14s: %ld failures, %ld crashes\n", NAMES[site], tally->failures[site], tally->crashes[site]);
        is_complete &= tally->failures[site] + tally->crashes[site] > 0;
    }
    for (int state = 0; state < TASK_STATE_COUNT; state++)
        is_complete &= tally->seen_in_state[state] > 0;
    return is_complete;
}

int main(int argc, char **argv) {
    uint64_t first = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
    uint64_t count = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    time_t deadline = argc > 3 ? time(NULL) + strtol(argv[3], NULL, 10) : NEVER;
    char *folder = xasprintf("%s/taskpoold-sim-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    CHECK(mkdtemp(folder) && chdir(folder) == 0, "cannot make %s: %m", folder);
    world.is_traced = count == 1;
    world.tally = mmap(NULL, sizeof *world.tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    uint64_t seed = first;
    int failures = 0;
    for (; seed - first < count && time(NULL) < deadline && failures < FAILURES_SHOWN; seed++) {
        if (!passes(seed)) {
            printf("seed %lu fails; `%s %lu` traces it\n", seed, argv[0], seed);
            failures++;
        }
    }
    rmdir(folder);
    free(folder);
    printf("seeds %lu to %lu: %d failed\n", first, seed - 1, failures);
    CHECK(world.is_traced || failures > 0 || report(world.tally),
          "the seeds missed a state or a place for faults");
    return failures > 0;
}
