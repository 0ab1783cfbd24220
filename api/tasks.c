/* Tasks that exist already: one by its id, or all that match a filter. */
#include "api/arguments.h"
#include "api/request.h"
#include "api/routes.h"
#include "engine/task_json.h"

enum { PAGE_DEFAULT = 100, PAGE_MAX = 1000 };

static void send_task_call(struct request *request, const struct operation *operation,
                           const struct field *query) {
    struct task_call *call = REQUEST_CALL(request, struct task_call, *operation);
    struct wait_options options;
    if (!arguments_decode_wait(request, query, &options))
        return;
    call->id = task_id_parse(request->path_value);
    call->call.wait_ms = options.wait_ms;
    call->fail = options.fail;
    request_send(request);
}

void handle_get_task(struct request *request) {
    send_task_call(request, &OPERATION_GET_TASK, WAIT_FIELDS);
}

void handle_get_input(struct request *request) {
    request->content_policy = UNTRUSTED_CONTENT;
    send_task_call(request, &OPERATION_GET_INPUT, NO_FIELDS);
}

void handle_cancel_task(struct request *request) {
    send_task_call(request, &OPERATION_CANCEL_TASK, WAIT_ONLY_FIELDS);
}

void handle_retry_task(struct request *request) {
    send_task_call(request, &OPERATION_RETRY_TASK, WAIT_FIELDS);
}

static bool decode_state(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    CONTAINER_OF(value, struct search_call, state)->has_state = true;
    return FIELD_ENUM.decode(field, node, value, fault);
}

static bool decode_cursor(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    (void)field;
    *(int64_t *)value = task_id_parse(node->valuestring);
    return *(int64_t *)value ||
           fault_set(fault, NULL, "is not a cursor; pass on the next_cursor of the page before");
}

static const struct field_type FIELD_STATE = {decode_state, NULL};
static const struct field_type FIELD_CURSOR = {decode_cursor, NULL};

#define FILTER(name, type, member) FIELD(name, type, struct search_call, member)

enum { PAGING_FIELDS = 2 };

/* Bulk actions take the same table without its first rows. */
static const struct field LIST_FIELDS[] = {
    {FILTER("limit", FIELD_INTEGER, limit), .min = 1},
    {FILTER("cursor", FIELD_CURSOR, cursor)},
    {FILTER("state", FIELD_STATE, state), .choices = TASK_STATE_NAMES},
    {FILTER("pool", FIELD_NAME, pool)},
    {FILTER("handler", FIELD_NAME, handler)},
    {FILTER("key", FIELD_TEXT, key), .min = 1, .max = KEY_MAX_LENGTH},
    {FILTER("error_code", FIELD_TEXT, error_code), .min = 1, .max = NAME_MAX_LENGTH},
    {FILTER("finished_after", FIELD_TIME, finished_after)},
    {FILTER("finished_before", FIELD_TIME, finished_before)},
    {0},
};

void handle_list_tasks(struct request *request) {
    struct search_call *list = REQUEST_CALL(request, struct search_call, OPERATION_LIST_TASKS);
    if (arguments_decode_query(request, LIST_FIELDS, list)) {
        list->limit = MIN(list->limit ?: PAGE_DEFAULT, PAGE_MAX);
        request_send(request);
    }
}

static bool decode_bulk(struct request *request, struct search_call *bulk) {
    const struct field *filters = LIST_FIELDS + PAGING_FIELDS;
    struct presence presence;
    if (!arguments_decode_query(request, NO_FIELDS, NULL) ||
        !arguments_decode_body(request, "{}", filters, bulk, &presence))
        return false;
    /* A variable that a script left unset must not widen the action. */
    if (presence.nulled) {
        const char *name = filters[__builtin_ctzll(presence.nulled)].name;
        return reply_refuse(&request->reply, PROBLEM_INVALID_REQUEST, name,
                            "%s: is null; give a value or leave it out", name);
    }
    return presence.given ||
           reply_refuse(&request->reply, PROBLEM_INVALID_REQUEST, NULL,
                        "the body needs at least one filter, such as {\"pool\": \"default\"}");
}

void handle_cancel_tasks(struct request *request) {
    if (decode_bulk(request, REQUEST_CALL(request, struct search_call, OPERATION_CANCEL_TASKS)))
        request_send(request);
}

void handle_retry_tasks(struct request *request) {
    struct search_call *bulk = REQUEST_CALL(request, struct search_call, OPERATION_RETRY_TASKS);
    if (!decode_bulk(request, bulk))
        return;
    enum task_state first = TASK_FAILED;
    enum task_state last = TASK_FAILED;
    if (bulk->has_state)
        task_state_range(bulk->state, &first, &last);
    if (first > TASK_SUCCEEDED)
        request_send(request);
    else
        reply_refuse(&request->reply, PROBLEM_INVALID_REQUEST, "state",
                     "state: only failed, cancelled and discarded tasks can be retried; give one of those");
}
