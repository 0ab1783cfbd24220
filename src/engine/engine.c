#include "engine/engine.h"

#include "engine/cluster.h"
#include "engine/inbox.h"
#include "engine/ledger.h"
#include "engine/outages.h"
#include "engine/pool.h"
#include "engine/run.h"
#include "engine/schedules.h"

#include <errno.h>
#include <gnutls/crypto.h>
#include <unistd.h>

enum { NAP_US = 2000 };

static int64_t random_node(void) {
    uint64_t bits = 0;
    gnutls_rnd(GNUTLS_RND_NONCE, &bits, sizeof bits);
    return (int64_t)(bits >> 16);
}

struct engine *engine_create(struct store *store, struct config *config, struct engine_hooks hooks,
                             struct fault *fault) {
    struct engine *engine = xmalloc(sizeof *engine);
    int64_t seed = clock_wall_ms();
    *engine = (struct engine){
        .store = store,
        .config = config_retain(config),
        .hooks = hooks,
        .inbox = {.mutex = PTHREAD_MUTEX_INITIALIZER, .filled = PTHREAD_COND_INITIALIZER},
        .view_mutex = PTHREAD_MUTEX_INITIALIZER,
        .wall_offset_us = INT64_MIN / 2,
        .random = {(unsigned short)seed, (unsigned short)(seed >> 16), (unsigned short)clock_steady_us()},
        .no_token = bytes_copy(span_of("")),
        .is_shared = store_is_shared(store),
        .cluster.file_is_pending = true,
        .started_at = seed,
        .node = random_node(),
        .needs_recovery = true,
        .has_room = store_has_room(store),
    };
    /* On a full disk, the first failure frees the store's reserve. */
    for (int tries = 0; tries < 2 && engine->needs_recovery; tries++) {
        engine->retry_at_us = 0;
        cluster_join(engine);
        engine_turn(engine);
    }
    if (!engine->is_broken)
        return engine;
    fault_set(fault, NULL, "cannot write to the store: %s", engine->failure);
    engine_destroy(engine);
    return NULL;
}

static void *run_engine(void *argument) {
    struct engine *engine = argument;
    pthread_setname_np(pthread_self(), "engine");
    for (int64_t next_us = engine_turn(engine); !engine->has_stopped; next_us = engine_turn(engine))
        inbox_wait(engine, engine->last_write_us + NAP_US, next_us);
    return NULL;
}

void engine_start(struct engine *engine) {
    errno = pthread_create(&engine->thread, NULL, run_engine, engine);
    engine->has_thread = errno == 0;
    if (!engine->has_thread) {
        log_error("cannot create the engine's thread: %m; raise the limit on processes");
        _exit(EXIT_FAILURE);
    }
}

bool engine_count_listener(struct engine *engine, int change) {
    engine->listeners += change;
    return engine->is_shared;
}

void engine_destroy(struct engine *engine) {
    if (engine->has_thread)
        pthread_join(engine->thread, NULL);
    if (engine->news)
        log_error("some results could not be stored, so their tasks will run again");
    for (struct run *run; (run = engine->news);) {
        engine->news = run->next_news;
        run_free(engine, run);
    }
    ledger_end_turn(engine);
    outages_clear(engine);
    pools_free(engine);
    schedules_free(engine);
    heap_free(&engine->alarms);
    cluster_free(engine);
    free(engine->ledger.deleted.items);
    free(engine->ledger.stale.items);
    bytes_release(engine->no_token);
    config_release(engine->config);
    free(engine);
}
