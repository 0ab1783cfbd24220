/* What is configured. Commands, environments, URLs, headers and inputs may hold secrets, so none is shown. */
#include "api/access.h"
#include "api/arguments.h"
#include "api/request.h"
#include "api/routes.h"
#include "base/json_write.h"
#include "engine/task_json.h"
#include "engine/view.h"

static void put_optional_duration(struct buffer *out, const char *name, int64_t ms) {
    if (ms)
        json_put_duration(out, name, ms);
    else
        json_put_null(out, name);
}

static void append_handler(struct buffer *out, const struct handler *handler) {
    struct retry_policy retry = retry_policy_merge(DESCRIPTOR_EMPTY.retry, handler->retry);
    json_open(out, NULL, '{');
    json_put_string(out, "name", handler->name);
    json_put_string(out, "kind", HANDLER_KIND_NAMES[handler->kind]);
    json_put_string(out, "pool", handler_default_pool(handler));
    json_begin_value(out, "pools");
    FIELD_TEXT_LIST.encode(NULL, &handler->pools, out);
    put_optional_duration(out, "timeout", handler->timeout_ms);
    json_begin_value(out, "retry");
    FIELD_RETRY.encode(NULL, &retry, out);
    json_put_string(out, "on_finish", handler->on_finish);
    json_put_bool(out, "keyed", handler->key != NULL);
    json_put_bool(out, "at_most_once", handler->at_most_once);
    json_put_integer(out, "max_output", handler->max_output);
    json_put_bool(out, "truncate", handler->truncate);
    json_close(out, '}');
}

/* False if the request is refused. */
static bool begin_object(struct request *request, const char *opening) {
    if (!arguments_decode_query(request, NO_FIELDS, NULL))
        return false;
    request->reply.status = 200;
    buffer_append_text(&request->reply.body, opening);
    return true;
}

void handle_list_handlers(struct request *request) {
    if (!begin_object(request, "{\"handlers\":["))
        return;
    const struct strings *allowed = access_handlers(request);
    for (const struct config_handler *entry = request->server->config->handlers; entry;
         entry = entry->hh.next)
        if (!allowed || strings_contain(allowed, entry->handler->name))
            append_handler(&request->reply.body, entry->handler);
    buffer_append_text(&request->reply.body, "]}");
}

static void append_schedule(void *context, const struct schedule_view *view) {
    struct request *request = context;
    struct buffer *out = &request->reply.body;
    const struct config_schedule *entry = NULL;
    HASH_FIND_STR(request->server->config->schedules, view->name, entry);
    if (!entry)
        return;
    json_open(out, NULL, '{');
    json_put_string(out, "name", entry->name);
    json_put_string(out, "cron", entry->cron_text);
    json_put_string(out, "timezone", entry->timezone);
    put_optional_duration(out, "every", entry->every_ms);
    json_put_bool(out, "overlap", entry->overlap);
    json_put_string(out, "handler", entry->task.handler);
    json_put_string(out, "pool", entry->task.pool);
    json_put_time(out, "next_run", view->next_run);
    json_put_time(out, "last_run", view->last_run);
    json_put_time(out, "last_success", view->last_success);
    json_put_task_id(out, "last_task", request->caller.role == ROLE_ADMIN ? view->last_task : 0);
    json_put_integer(out, "runs", view->runs);
    json_put_integer(out, "skips", view->skips);
    json_close(out, '}');
}

void handle_list_schedules(struct request *request) {
    if (!begin_object(request, "{\"schedules\":["))
        return;
    engine_visit_schedules(request->server->engine, append_schedule, request);
    buffer_append_text(&request->reply.body, "]}");
}

void handle_list_nodes(struct request *request) {
    if (!arguments_decode_query(request, NO_FIELDS, NULL))
        return;
    REQUEST_CALL(request, struct call, OPERATION_LIST_NODES);
    request_send(request);
}

void handle_get_caller(struct request *request) {
    if (!begin_object(request, "{"))
        return;
    json_put_string(&request->reply.body, "token", request->token ? request->caller.name : NULL);
    json_put_string(&request->reply.body, "role", ROLE_NAMES[request->caller.role]);
    json_close(&request->reply.body, '}');
}
