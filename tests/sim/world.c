#include "sim/sim.h"
#include "store/driver.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

struct world world;

int64_t clock_steady_us(void) {
    return world.steady_us;
}

int64_t clock_wall_ms(void) {
    return (world.steady_us + world.wall_offset_us) / US_PER_MS;
}

int64_t below(int64_t limit) {
    return nrand48(world.random) % limit;
}

static void print_line(const char *prefix, const char *format, va_list arguments) {
    printf("%9.3f %s", (double)world.steady_us / US_PER_SECOND, prefix);
    vprintf(format, arguments);
    putchar('\n');
    fflush(stdout);
}

#define PRINT_LINE(prefix, format)                                                                           \
    va_list arguments;                                                                                       \
    va_start(arguments, format);                                                                             \
    print_line(prefix, format, arguments);                                                                   \
    va_end(arguments)

void trace(const char *format, ...) {
    if (world.is_traced) {
        PRINT_LINE("", format);
    }
}

void sim_fail(const char *format, ...) {
    PRINT_LINE("BROKEN: ", format);
    _exit(EXIT_FAILURE);
}

/* The linker sends the engine's calls of NAME to __wrap_NAME, and those of __real_NAME to the real one. */
#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name

WRAP(log_write);
void __wrap_log_write(const char *level, const char *format, ...) {
    (void)level;
    if (world.is_traced) {
        PRINT_LINE("log: ", format);
    }
}

#define NAME_SITE(name) #name,
static const char *const SITE_NAMES[] = {SITES(NAME_SITE)};

/* Steps that few turns take get more than their share of faults, and so does the commit. */
static int odds_at(enum site site) {
    bool is_rare = (site >= SITE_search_tasks && site <= SITE_delete_link) || site == SITE_get_tasks ||
                   site == SITE_add_change;
    bool ends_turn = site == SITE_commit || site == SITE_after_commit || site == SITE_reply;
    int odds = is_rare     ? MIN(world.fault_odds, site == SITE_search_tasks ? 8 : 20)
               : ends_turn ? world.fault_odds / 4
                           : world.fault_odds;
    /* A start is one long turn, which would otherwise seldom get through. */
    return world.engine ? odds : odds * 4;
}

void world_interfere(enum site site) {
    if (!world.is_in_engine)
        return;
    world.steady_us += below(20);
    if (one_in(12))
        executors_step();
    bool strikes = one_in(odds_at(site));
    if (strikes && world.may_crash && one_in(3)) {
        trace("crash at %s", SITE_NAMES[site]);
        world.tally->crashes[site]++;
        longjmp(world.crash, 1);
    }
    if (site < SITE_executor && !store_error(world.store) &&
        (strikes || (world.store_is_down && site == SITE_commit))) {
        trace("failure at %s", SITE_NAMES[site]);
        world.tally->failures[site]++;
        world.has_injected = true;
        store_fail(world.store, "injected");
    }
}

#define WRAP_STORE(type, name, parameters, ...)                                                              \
    WRAP(store_##name);                                                                                      \
    type __wrap_store_##name parameters {                                                                    \
        world_interfere(SITE_##name);                                                                        \
        return __real_store_##name(__VA_ARGS__);                                                             \
    }

/* clang-format off */
WRAP_STORE(void, begin, (struct store *s), s)
WRAP_STORE(void, scan_tasks, (struct store *s, const struct selector *a, task_visitor *b, void *c), s, a, b, c)
WRAP_STORE(bool, search_tasks, (struct store *s, struct task_search *a, int64_t b, task_visitor *c, void *d),
           s, a, b, c, d)
WRAP_STORE(void, get_tasks, (struct store *s, const int64_t *a, size_t b, task_visitor *c, void *d),
           s, a, b, c, d)
WRAP_STORE(void, delete_tasks, (struct store *s, const int64_t *a, size_t b), s, a, b)
WRAP_STORE(void, put_blob, (struct store *s, struct blob_key a, struct span b), s, a, b)
WRAP_STORE(void, scan_blobs, (struct store *s, struct blob_key a, int64_t b, blob_visitor *c, void *d),
           s, a, b, c, d)
WRAP_STORE(void, delete_blobs, (struct store *s, int64_t a, enum blob_kind b, enum blob_kind c), s, a, b, c)
WRAP_STORE(void, put_link, (struct store *s, struct link a), s, a)
WRAP_STORE(size_t, get_links, (struct store *s, int64_t a, struct link *b, size_t c), s, a, b, c)
WRAP_STORE(void, delete_link, (struct store *s, struct link a), s, a)
WRAP_STORE(void, put_record, (struct store *s, enum record_kind a, const char *b, struct span c), s, a, b, c)
WRAP_STORE(void, scan_records, (struct store *s, enum record_kind a, record_visitor *b, void *c), s, a, b, c)
WRAP_STORE(void, add_change, (struct store *s, const char *a, int64_t b, struct span c), s, a, b, c)
/* clang-format on */

WRAP(store_put_tasks);
void __wrap_store_put_tasks(struct store *store, const struct task_write *writes, size_t count) {
    world_interfere(SITE_put_tasks);
    audit_note_writes(writes, count);
    __real_store_put_tasks(store, writes, count);
}

/* A failure after the commit is the hard case: the engine is told no, and yet it is all stored. */
WRAP(store_commit);
bool __wrap_store_commit(struct store *store) {
    if (!world.is_in_engine)
        return __real_store_commit(store); /* the store's own, during the audit's reading */
    world_interfere(SITE_commit);
    if (!__real_store_commit(store)) {
        CHECK(world.has_injected, "the store failed by itself: %s", store_error(store));
        return false;
    }
    world.is_in_engine = false;
    audit_store();
    world.is_in_engine = true;
    world_interfere(SITE_after_commit);
    return !store_error(store);
}

WRAP(store_rollback);
void __wrap_store_rollback(struct store *store) {
    world.has_injected = false;
    audit_forget_writes();
    __real_store_rollback(store);
}

WRAP(store_has_room);
bool __wrap_store_has_room(struct store *store) {
    (void)store;
    return !world.disk_is_full;
}

/* Here even `memory` outlives the daemon. */
WRAP(store_is_durable);
bool __wrap_store_is_durable(const struct store *store) {
    (void)store;
    return true;
}
