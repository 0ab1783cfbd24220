#include "engine/cluster.h"

#include "engine/ledger.h"
#include "engine/news.h"
#include "engine/nodes.h"
#include "engine/peers.h"
#include "engine/pool.h"
#include "engine/pool_records.h"
#include "engine/recovery.h"
#include "engine/schedules.h"
#include "engine/stopping.h"
#include "engine/turn_clock.h"

enum { POLL_US = 40 * US_PER_MS };

void cluster_join(struct engine *engine) {
    if (!engine->is_shared)
        return;
    nodes_describe_self(engine);
    store_join(engine->store, engine->node, engine->config->lease_ms);
}

static void follow_record(void *context, enum record_kind kind, const char *name, struct span value) {
    struct engine *engine = context;
    switch (kind) {
    case RECORD_META:
        break;
    case RECORD_POOL:
        pool_records_follow_settings(engine, name, value);
        break;
    case RECORD_QUEUE:
        pool_records_follow_counts(engine, name, value);
        break;
    case RECORD_SCHEDULE:
        schedules_follow_record(engine, name, value);
        break;
    case RECORD_NODE:
        peers_follow_record(engine, name, value);
        break;
    case RECORD_NEWS:
        news_follow(engine, value);
        break;
    }
}

void cluster_catch_up(struct engine *engine) {
    if (!engine->is_shared)
        return;
    struct journal_follower follower = {follow_record, engine};
    int64_t asked_us = clock_steady_us();
    bool is_whole = store_catch_up(engine->store, &follower);
    if (!store_error(engine->store))
        turn_clock_follow(engine, follower.clock_us - follower.heard_us, follower.clock_us - asked_us);
    turn_clock_read(engine);
    engine->cluster.next_poll_us = engine->now_us + POLL_US;
    engine_tell_listeners(engine);
    cluster_mind_lease(engine);
    if (is_whole && !engine->cluster.was_expelled)
        ledger_refresh_stale(engine);
    else
        recovery_forget(engine);
    pool_records_review(engine);
    news_begin(engine);
}

/* A client that has heard of a change from one node must find it on any other. */
bool cluster_should_poll(const struct engine *engine) {
    return engine->is_shared && !engine->is_broken &&
           (engine->answering || engine->now_us >= engine->cluster.next_poll_us);
}

void cluster_mind_lease(struct engine *engine) {
    struct cluster *cluster = &engine->cluster;
    bool is_fenced = engine->is_shared && clock_steady_us() >= store_safe_until_us(engine->store);
    /* The windows go first, or each thread that is stopped would start another task. */
    if (is_fenced && !cluster->is_fenced)
        recovery_forget(engine);
    if (is_fenced)
        stopping_interrupt_all(engine);
    if (is_fenced == cluster->is_fenced)
        return;
    cluster->is_fenced = is_fenced;
    pools_touch_all(engine);
    if (is_fenced)
        log_warn("this node could not renew its lease in time, so it stops its tasks, which will run again");
    else
        log_info("this node has its lease again");
}

void cluster_save(struct engine *engine) {
    if (!engine->is_shared)
        return;
    peers_save_self(engine);
    news_save(engine);
}

int64_t cluster_next_us(const struct engine *engine) {
    if (!engine->is_shared)
        return NEVER;
    return MIN(engine->is_broken ? NEVER : engine->cluster.next_poll_us,
               engine->cluster.is_fenced ? NEVER : store_safe_until_us(engine->store));
}

void cluster_free(struct engine *engine) {
    peers_free(engine);
    buffer_free(&engine->cluster.changed_ids);
}
