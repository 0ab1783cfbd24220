#include "engine/nodes.h"

#include "base/json_write.h"
#include "base/version.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

struct node_id node_id_format(int64_t node) {
    struct node_id id;
    snprintf(id.text, sizeof id.text, "%012lx", node);
    return id;
}

/* The members of a JSON object, without its braces. */
static struct buffer describe_self(const struct engine *engine) {
    int64_t threads = 0;
    int64_t active = 0;
    for (const struct pool *pool = engine->pools; pool; pool = pool->hh.next) {
        threads += pool->view.size;
        active += pool->view.active;
    }
    struct buffer json = {0};
    json_put_string(&json, "host", g_get_host_name());
    json_put_integer(&json, "pid", getpid());
    json_put_string(&json, "version", TASKPOOLD_VERSION);
    json_put_time(&json, "started_at", engine->started_at);
    json_put_integer(&json, "threads", threads);
    json_put_integer(&json, "active", active);
    return json;
}

void nodes_describe_self(struct engine *engine) {
    struct buffer description = describe_self(engine);
    store_describe_node(engine->store, buffer_span(&description));
    buffer_free(&description);
}

struct node_list {
    const struct engine *engine;
    struct buffer *out;
};

static void append_node(struct node_list list, int64_t node, int64_t seen_at, struct span description) {
    json_open(list.out, NULL, '{');
    json_put_string(list.out, "id", node_id_format(node).text);
    json_put_raw(list.out, NULL, description);
    json_put_time(list.out, "seen_at", seen_at);
    json_put_bool(list.out, "self", node == list.engine->node);
    json_close(list.out, '}');
}

static void append_peer(void *context, int64_t node, int64_t renewed_at, struct span description) {
    const struct node_list *list = context;
    if (node != list->engine->node)
        append_node(*list, node, renewed_at, description);
}

static void answer_nodes(struct engine *engine, struct call *call) {
    struct node_list list = {engine, &call->reply.body};
    struct buffer description = describe_self(engine);
    buffer_append_text(list.out, "{\"nodes\":[");
    append_node(list, engine->node, engine->now_ms, buffer_span(&description));
    buffer_free(&description);
    if (engine->is_shared)
        store_scan_nodes(engine->store, append_peer, &list);
    buffer_append_text(list.out, "]}");
    call->reply.status = 200;
}

const struct operation OPERATION_LIST_NODES = {NULL, answer_nodes};
