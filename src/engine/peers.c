#include "engine/peers.h"

#include "base/json_scan.h"
#include "base/json_write.h"
#include "engine/nodes.h"
#include "engine/outages.h"
#include "engine/sweep.h"

#include <stdio.h>

enum { ROLL_CALL_US = 250 * US_PER_MS };

/* Its record is {"file": digest, "listens": bool, "sweeps": bool, "offers": {handler: [pool, ...]}}. */
struct peer {
    int64_t node;
    struct bytes *record;
    struct span file, offers; /* within the record */
    bool listens, sweeps, is_alive;
    UT_hash_handle hh;
};

static struct peer *find(const struct engine *engine, int64_t node) {
    struct peer *peer = NULL;
    HASH_FIND(hh, engine->cluster.peers, &node, sizeof node, peer);
    return peer;
}

bool peers_include(const struct engine *engine, int64_t node) {
    return find(engine, node) != NULL;
}

static bool is_quoted(struct span string, struct span text) {
    return string.length >= 2 && span_equals((struct span){string.data + 1, string.length - 2}, text);
}

static bool offers(const struct peer *peer, const char *handler, const char *pool) {
    struct span pools;
    if (!json_member(peer->offers, span_of(handler), &pools))
        return false;
    bool is_anywhere = true;
    struct span name;
    for (struct json_cursor cursor = json_enter(pools); json_next(&cursor, NULL, &name); is_anywhere = false)
        if (is_quoted(name, span_of(pool)))
            return true;
    return is_anywhere;
}

bool peers_can_run(const struct engine *engine, const char *handler, const char *pool) {
    for (const struct peer *peer = engine->cluster.peers; peer; peer = peer->hh.next)
        if (offers(peer, handler, pool))
            return true;
    return false;
}

bool peers_find_handler(const struct engine *engine, const char *handler, char first_pool[NAME_SIZE]) {
    for (const struct peer *peer = engine->cluster.peers; peer; peer = peer->hh.next) {
        struct span pools;
        struct span name;
        if (!json_member(peer->offers, span_of(handler), &pools))
            continue;
        struct json_cursor cursor = json_enter(pools);
        if (json_next(&cursor, NULL, &name))
            snprintf(first_pool, NAME_SIZE, "%.*s", (int)name.length - 2, name.data + 1);
        return true;
    }
    return false;
}

bool peers_have_file(const struct engine *engine, struct span digest) {
    for (const struct peer *peer = engine->cluster.peers; peer; peer = peer->hh.next)
        if (is_quoted(peer->file, digest))
            return true;
    return false;
}

void peers_append_offers(const struct engine *engine, struct buffer *json) {
    json_open(json, NULL, '{');
    for (const struct config_handler *entry = engine->config->handlers; entry; entry = entry->hh.next) {
        if (outage_find_active(engine, entry->name->data))
            continue;
        json_open(json, entry->name->data, '[');
        for (size_t i = 0; i < entry->handler->pools.count; i++)
            json_put_string(json, NULL, entry->handler->pools.items[i]);
        json_close(json, ']');
    }
    json_close(json, '}');
}

static void free_peer(struct peer *peer) {
    bytes_release(peer->record);
    free(peer);
}

void peers_free(struct engine *engine) {
    TABLE_FREE(engine->cluster.peers, free_peer);
}

static void count_listeners(struct cluster *cluster) {
    cluster->peers_listen = false;
    for (const struct peer *peer = cluster->peers; peer; peer = peer->hh.next)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a peer leaves the table before it is freed */
        cluster->peers_listen |= peer->listens;
}

static void remove_peer(struct engine *engine, struct peer *peer) {
    struct cluster *cluster = &engine->cluster;
    struct buffer own_offers = {0};
    peers_append_offers(engine, &own_offers);
    cluster->inherits_sweeps |= peer->sweeps || !span_equals(peer->offers, buffer_span(&own_offers));
    buffer_free(&own_offers);
    engine->config_changed |= cluster->file_is_pending;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the peer is in the table */
    HASH_DEL(cluster->peers, peer);
    free_peer(peer);
    count_listeners(cluster);
}

static bool is_true(struct span record, const char *name) {
    struct span value;
    return json_member(record, span_of(name), &value) && value.data[0] == 't';
}

void peers_follow_record(struct engine *engine, const char *name, struct span json) {
    struct cluster *cluster = &engine->cluster;
    int64_t node = strtoll(name, NULL, 10);
    struct peer *peer = find(engine, node);
    if (node == engine->node) {
        cluster->was_expelled |= !json.data;
        return;
    }
    if (!json.data || !json_check(&json, &(struct fault){0})) {
        if (peer)
            remove_peer(engine, peer);
        return;
    }
    if (!peer) {
        peer = xcalloc(1, sizeof *peer);
        peer->node = node;
        HASH_ADD(hh, cluster->peers, node, sizeof node, peer);
    }
    bytes_replace(&peer->record, bytes_copy(json));
    struct span record = bytes_span(peer->record);
    peer->file = peer->offers = span_of("{}");
    json_member(record, span_of("file"), &peer->file);
    json_member(record, span_of("offers"), &peer->offers);
    peer->listens = is_true(record, "listens");
    peer->sweeps = is_true(record, "sweeps");
    count_listeners(cluster);
}

static void read_record(void *engine, const char *name, struct span json) {
    peers_follow_record(engine, name, json);
}

void peers_load(struct engine *engine) {
    struct cluster *cluster = &engine->cluster;
    if (!engine->is_shared)
        return;
    peers_free(engine);
    cluster->self_is_told = cluster->peers_listen = cluster->was_expelled = false;
    store_scan_records(engine->store, RECORD_NODE, read_record, engine);
    /* After an outage of the database every lease has run out, so the others get time to renew theirs. */
    bool is_first_turn = engine->last_write_us == 0;
    cluster->suspects_death = is_first_turn;
    cluster->next_roll_call_us =
        is_first_turn ? 0 : engine->now_us + engine->config->lease_ms * US_PER_MS / 3;
}

static void note_alive(void *engine, int64_t node, int64_t renewed_at, struct span description) {
    (void)renewed_at, (void)description;
    struct peer *peer = find(engine, node);
    if (peer)
        peer->is_alive = true;
}

static struct peer *first_dead(const struct engine *engine) {
    struct peer *peer = engine->cluster.peers;
    while (peer && peer->is_alive)
        peer = peer->hh.next;
    return store_error(engine->store) ? NULL : peer;
}

static void check_leases(struct engine *engine) {
    for (struct peer *peer = engine->cluster.peers; peer; peer = peer->hh.next)
        peer->is_alive = false;
    if (engine->cluster.peers)
        store_scan_nodes(engine->store, note_alive, engine);
}

void peers_call_roll(struct engine *engine) {
    struct cluster *cluster = &engine->cluster;
    if (!engine->is_shared || engine->is_broken || engine->now_us < cluster->next_roll_call_us)
        return;
    cluster->next_roll_call_us = engine->now_us + ROLL_CALL_US;
    nodes_describe_self(engine);
    check_leases(engine);
    cluster->suspects_death = first_dead(engine) != NULL;
}

static void put_record(struct engine *engine, int64_t node, const struct buffer *json) {
    char *name = xasprintf("%ld", node);
    if (json)
        store_put_record(engine->store, RECORD_NODE, name, buffer_span(json));
    else
        store_delete_record(engine->store, RECORD_NODE, name);
    free(name);
}

bool peers_take_over(struct engine *engine) {
    struct cluster *cluster = &engine->cluster;
    bool found_dead = false;
    if (cluster->suspects_death) {
        check_leases(engine);
        for (struct peer *dead; (dead = first_dead(engine)); found_dead = true) {
            log_warn("the lease of node %s has run out, so its tasks are taken over",
                     node_id_format(dead->node).text);
            put_record(engine, dead->node, NULL);
            remove_peer(engine, dead);
        }
    }
    if (cluster->inherits_sweeps) {
        sweep_all_pools(engine, SWEEP_HELD_BACK | SWEEP_QUEUED);
        sweep_all_keys(engine);
    }
    cluster->suspects_death = cluster->inherits_sweeps = false;
    return found_dead;
}

bool peers_need_telling(const struct engine *engine) {
    const struct cluster *cluster = &engine->cluster;
    return engine->is_shared && (!cluster->self_is_told || cluster->told_listens != (engine->listeners > 0) ||
                                 cluster->told_sweeps != engine->has_sweeps);
}

void peers_save_self(struct engine *engine) {
    struct cluster *cluster = &engine->cluster;
    if (engine->phase == ENGINE_STOPPED && !engine->has_sweeps) {
        put_record(engine, engine->node, NULL);
        return;
    }
    if (!peers_need_telling(engine))
        return;
    cluster->self_is_told = true;
    cluster->told_listens = engine->listeners > 0;
    cluster->told_sweeps = engine->has_sweeps;
    struct buffer json = {0};
    json_open(&json, NULL, '{');
    json_put_string(&json, "file", cluster->file_digest);
    json_put_bool(&json, "listens", cluster->told_listens);
    json_put_bool(&json, "sweeps", cluster->told_sweeps);
    json_begin_value(&json, "offers");
    peers_append_offers(engine, &json);
    json_close(&json, '}');
    put_record(engine, engine->node, &json);
    buffer_free(&json);
}

/* The turn that decides it also tells the others that this node listens. */
static void decide_listen(struct engine *engine, struct call *call) {
    (void)engine;
    call->reply.status = 200;
}

const struct operation OPERATION_LISTEN = {decide_listen};
