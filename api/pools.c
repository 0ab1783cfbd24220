/* Pools. Reading one needs only what the engine last published; changing one takes a turn. */
#include "api/arguments.h"
#include "api/request.h"
#include "api/routes.h"
#include "engine/view.h"

static void append_pool(void *body, const struct pool_view *view) {
    pool_view_append_json(body, view);
}

static void append_metrics(void *body, const struct pool_view *view) {
    pool_view_append_metrics(body, view);
}

void handle_list_pools(struct request *request) {
    struct buffer *body = &request->reply.body;
    if (!arguments_decode_query(request, NO_FIELDS, NULL))
        return;
    buffer_append_text(body, "{\"pools\":[");
    engine_visit_pools(request->server->engine, NULL, append_pool, body);
    buffer_append_text(body, "]}");
    request->reply.status = 200;
}

static void finish_view(struct request *request, bool exists) {
    request->reply.status = 200;
    if (!exists)
        reply_refuse_unknown_pool(&request->reply, request->path_value);
}

static void show(struct request *request, void (*append)(void *body, const struct pool_view *view)) {
    if (arguments_decode_query(request, NO_FIELDS, NULL))
        finish_view(request, engine_visit_pools(request->server->engine, request->path_value, append,
                                                &request->reply.body));
}

void handle_get_pool(struct request *request) {
    show(request, append_pool);
}

void handle_get_pool_metrics(struct request *request) {
    show(request, append_metrics);
}

void handle_get_pool_threads(struct request *request) {
    struct buffer *body = &request->reply.body;
    if (!arguments_decode_query(request, NO_FIELDS, NULL))
        return;
    buffer_append_text(body, "{\"threads\":[");
    bool exists = engine_append_threads(request->server->engine, request->path_value,
                                        request->caller.role == ROLE_ADMIN, body);
    buffer_append_text(body, "]}");
    finish_view(request, exists);
}

/* NULL if the request is refused. */
static struct pool_call *create_call(struct request *request, const struct operation *operation,
                                     const struct field *query) {
    struct fault fault;
    if (!name_check(request->path_value, &fault)) {
        if (operation == &OPERATION_PUT_POOL)
            reply_refuse(&request->reply, PROBLEM_INVALID_REQUEST, "name", "%s", fault.message);
        else
            reply_refuse_unknown_pool(&request->reply, request->path_value);
        return NULL;
    }
    struct pool_call *call = REQUEST_CALL(request, struct pool_call, *operation);
    memcpy(call->name, request->path_value, NAME_MAX_LENGTH);
    struct wait_options options;
    if (!arguments_decode_wait(request, query, &options))
        return NULL;
    call->call.wait_ms = options.wait_ms;
    return call;
}

static void send_settings(struct request *request, const struct operation *operation, const char *if_empty) {
    struct pool_call *call = create_call(request, operation, NO_FIELDS);
    if (call &&
        arguments_decode_body(request, if_empty, POOL_FIELDS, &call->patch.values, &call->patch.presence))
        request_send(request);
}

void handle_put_pool(struct request *request) {
    send_settings(request, &OPERATION_PUT_POOL, "{}");
}

void handle_patch_pool(struct request *request) {
    send_settings(request, &OPERATION_PATCH_POOL, NULL);
}

static void send_plain(struct request *request, const struct operation *operation) {
    if (create_call(request, operation, NO_FIELDS))
        request_send(request);
}

void handle_delete_pool(struct request *request) {
    send_plain(request, &OPERATION_DELETE_POOL);
}

void handle_get_pool_changes(struct request *request) {
    send_plain(request, &OPERATION_POOL_CHANGES);
}

void handle_start_pool(struct request *request) {
    send_plain(request, &OPERATION_START_POOL);
}

void handle_recycle_pool(struct request *request) {
    send_plain(request, &OPERATION_RECYCLE_POOL);
}

static const struct field SHUTDOWN_FIELDS[] = {
    {FIELD("quiet_period", FIELD_DURATION, struct pool_call, quiet_period_ms)},
    {FIELD("timeout", FIELD_DURATION, struct pool_call, timeout_ms)},
    {FIELD("now", FIELD_BOOL, struct pool_call, now)},
    {0},
};

void handle_shut_down_pool(struct request *request) {
    struct pool_call *call = create_call(request, &OPERATION_SHUT_DOWN_POOL, WAIT_ONLY_FIELDS);
    if (!call)
        return;
    call->timeout_ms = -1;
    if (arguments_decode_body(request, "{}", SHUTDOWN_FIELDS, call, NULL))
        request_send(request);
}
