/* The three ways to submit: a descriptor, an input posted to a handler, and a batch. */
#include "api/access.h"
#include "api/arguments.h"
#include "api/request.h"
#include "api/routes.h"
#include "base/json_scan.h"

#include <ctype.h>
#include <strings.h>

enum { MEDIA_TYPE_MAX = 255 };

static struct descriptor *add_descriptor(struct submit_call *submit) {
    /* Grows at each power of two. */
    if ((submit->count & (submit->count - 1)) == 0)
        submit->descriptors =
            xrealloc(submit->descriptors, MAX(submit->count * 2, 1) * sizeof *submit->descriptors);
    submit->descriptors[submit->count] = DESCRIPTOR_EMPTY;
    return &submit->descriptors[submit->count++];
}

/* `index` is the descriptor's place in a batch, or -1. */
static bool refuse(struct request *request, enum problem problem, struct fault *fault, ptrdiff_t index) {
    if (index >= 0)
        fault_within(fault, "tasks[%td]", index);
    return reply_refuse_fault(&request->reply, problem, fault);
}

static const struct handler *need_handler(struct request *request, const char *name, const char *field,
                                          ptrdiff_t index) {
    struct fault fault;
    const struct handler *handler =
        config_need_handler(request->server->config, name, access_handlers(request), field, &fault);
    if (!handler)
        refuse(request, name[0] ? PROBLEM_UNKNOWN_HANDLER : PROBLEM_INVALID_REQUEST, &fault, index);
    return handler && access_check_handler(request, name, field) ? handler : NULL;
}

/* In a batch, the header gives each task that has no key one of its own, made from its place. */
static bool take_idempotency_header(const struct request *request, struct descriptor *descriptor,
                                    ptrdiff_t index, struct fault *fault) {
    const char *header =
        (request->is_signed ? request->headers.delivery : NULL) ?: request->headers.idempotency_key;
    if (!header || (index >= 0 && descriptor->idempotency_key))
        return true;
    int length = (int)strlen(header);
    bool is_quoted = length >= 2 && header[0] == '"' && header[length - 1] == '"';
    char *key = index < 0 || length == 0
                    ? xasprintf("%.*s", length - 2 * is_quoted, header + is_quoted)
                    : xasprintf("%.*s#%td", length - 2 * is_quoted, header + is_quoted, index);
    cJSON *node = tree_node(cJSON_String, key);
    const struct field *field = &DESCRIPTOR_FIELDS[DESCRIPTOR_IDEMPOTENCY_KEY];
    bool taken = descriptor->idempotency_key && strcmp(descriptor->idempotency_key, key) != 0
                     ? fault_set(fault, NULL, "differs from the Idempotency-Key header; send just one")
                     : field->type->decode(field, node, &descriptor->idempotency_key, fault);
    cJSON_Delete(node);
    return taken || fault_within(fault, "%s", field->name);
}

static bool resolve(struct request *request, struct descriptor *descriptor, ptrdiff_t index) {
    const struct handler *handler = need_handler(request, descriptor->handler, "handler", index);
    if (!handler ||
        (descriptor->on_finish[0] && !need_handler(request, descriptor->on_finish, "on_finish", index)))
        return false;
    struct fault fault;
    return (descriptor_resolve(descriptor, handler, &fault) &&
            take_idempotency_header(request, descriptor, index, &fault)) ||
           refuse(request, PROBLEM_INVALID_REQUEST, &fault, index);
}

static bool add_from_json(struct request *request, struct submit_call *submit, struct span json,
                          ptrdiff_t index) {
    struct descriptor *descriptor = add_descriptor(submit);
    struct fault fault;
    if (json.data[0] == '[' && index < 0)
        return reply_refuse(
            &request->reply, PROBLEM_INVALID_REQUEST, NULL,
            "the body is a list; to submit several tasks, POST {\"tasks\": [...]} to /v1/batches");
    if (!descriptor_decode_json(json, descriptor, &fault))
        return refuse(request, PROBLEM_INVALID_REQUEST, &fault, index);
    return resolve(request, descriptor, index);
}

static void send_submission(struct request *request, struct submit_call *submit,
                            struct wait_options options) {
    submit->call.wait_ms = options.wait_ms;
    submit->fail = options.fail;
    request_send(request);
}

void handle_submit(struct request *request) {
    struct submit_call *submit = REQUEST_CALL(request, struct submit_call, OPERATION_SUBMIT);
    struct wait_options options;
    struct span json;
    if (arguments_decode_wait(request, WAIT_FIELDS, &options) && arguments_json(request, NULL, &json) &&
        add_from_json(request, submit, json, -1))
        send_submission(request, submit, options);
}

/* curl -d sends the form type, whatever the body is. */
static bool promises_json(const char *media_type) {
    static const char FORM[] = "application/x-www-form-urlencoded";
    size_t length = media_type ? strcspn(media_type, "; \t") : 0;
    return length == 0 || (length == sizeof FORM - 1 && strncasecmp(media_type, FORM, length) == 0) ||
           (length > 5 && strchr("/+", media_type[length - 5]) &&
            strncasecmp(media_type + length - 4, "json", 4) == 0);
}

static bool take_body_as_input(struct request *request, struct descriptor *descriptor) {
    const char *media_type = request->headers.content_type;
    struct span content = buffer_span(&request->body);
    if (!promises_json(media_type)) {
        size_t length = 0;
        while (isprint((unsigned char)media_type[length]))
            length++;
        if (media_type[length] || length > MEDIA_TYPE_MAX)
            return reply_refuse(&request->reply, PROBLEM_INVALID_REQUEST, NULL,
                                "Content-Type must be at most %d printable ASCII characters", MEDIA_TYPE_MAX);
        descriptor->media_type = xstrdup(media_type);
        descriptor->input = bytes_copy(content);
        return true;
    }
    if (content.length == 0)
        return true;
    struct fault fault;
    if (!json_check(&content, &fault))
        return reply_refuse(
            &request->reply, PROBLEM_INVALID_JSON, NULL, "%s. %s", fault.message,
            request->is_signed
                ? "Set the webhook's content type to application/json"
                : "To send other bytes as they are, name their Content-Type, such as text/plain");
    struct buffer compact = {0};
    json_compact(&compact, content);
    descriptor->input = bytes_copy(buffer_span(&compact));
    buffer_free(&compact);
    return true;
}

static cJSON *obtain_member(cJSON *object, const char *name, int type) {
    if (!cJSON_GetObjectItemCaseSensitive(object, name))
        tree_add(object, xstrdup(name), tree_node(type, NULL));
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

/* Files one parameter under the wait options or the descriptor. A query is flat, so `after` is a list with
 * commas, and the fields of `retry` stand alone or follow "retry.". */
static void sort_parameter(const cJSON *parameter, cJSON *wait, cJSON *descriptor) {
    const char *name = parameter->string;
    cJSON *parent = descriptor;
    if (cJSON_IsNull(parameter) || strcmp(name, "token") == 0)
        return;
    if (names_match(name, "after")) {
        cJSON *after = obtain_member(descriptor, "after", cJSON_Array);
        for (const char *id = parameter->valuestring; *(id += strspn(id, ", ")); id += strcspn(id, ", "))
            tree_add(after, NULL, tree_node(cJSON_String, xstrndup(id, strcspn(id, ", "))));
        return;
    }
    if (names_match(name, "wait") || names_match(name, "fail")) {
        parent = wait;
    } else if (strncasecmp(name, "retry.", 6) == 0 || names_match(name, "max_attempts") ||
               names_match(name, "backoff") || names_match(name, "max_backoff")) {
        parent = obtain_member(descriptor, "retry", cJSON_Object);
        name = strchr(name, '.') ? name + 6 : name;
    }
    tree_add(parent, xstrdup(name), tree_node(cJSON_String, xstrdup(parameter->valuestring)));
}

static bool take_query_as_options(struct request *request, struct descriptor *descriptor,
                                  struct wait_options *options) {
    cJSON *query = arguments_query(request);
    if (!query)
        return false;
    cJSON *wait = tree_node(cJSON_Object, NULL);
    cJSON *fields = tree_node(cJSON_Object, NULL);
    const cJSON *parameter = NULL;
    cJSON_ArrayForEach(parameter, query) {
        sort_parameter(parameter, wait, fields);
    }
    struct fault fault;
    *options = (struct wait_options){arguments_preferred_wait_ms(request)};
    bool decoded = fields_decode(WAIT_FIELDS, wait, options, NULL, &fault) &&
                   descriptor_decode(fields, descriptor, &fault);
    if (decoded && (descriptor->handler[0] || descriptor->input))
        decoded =
            fault_set(&fault, descriptor->input ? "input" : "handler",
                      "does not go in the query; the path names the handler, and the body is the input");
    cJSON_Delete(fields);
    cJSON_Delete(wait);
    cJSON_Delete(query);
    return decoded || arguments_refuse(request, &fault);
}

void handle_submit_to_handler(struct request *request) {
    struct fault fault;
    if (!config_need_handler(request->server->config, request->path_value, access_handlers(request), NULL,
                             &fault)) {
        reply_refuse_fault(&request->reply, PROBLEM_NOT_FOUND, &fault);
        return;
    }
    struct submit_call *submit = REQUEST_CALL(request, struct submit_call, OPERATION_SUBMIT);
    struct descriptor *descriptor = add_descriptor(submit);
    struct wait_options options;
    if (!take_query_as_options(request, descriptor, &options) || !take_body_as_input(request, descriptor))
        return;
    memcpy(descriptor->handler, request->path_value, NAME_MAX_LENGTH);
    if (resolve(request, descriptor, -1))
        send_submission(request, submit, options);
}

struct batch_body {
    const cJSON *tasks;
    enum batch_mode mode;
    int64_t timeout_ms;
};

static const char *const MODES[] = {"submit", "all", "any", NULL};

static const struct field BATCH_FIELDS[] = {
    {"tasks", &FIELD_NODE, offsetof(struct batch_body, tasks)},
    {FIELD("mode", FIELD_ENUM, struct batch_body, mode), .choices = MODES},
    {FIELD("timeout", FIELD_DURATION, struct batch_body, timeout_ms), .min = 1},
    {0},
};

static bool add_batch(struct request *request, struct submit_call *batch, const cJSON *tree) {
    struct batch_body body = {0};
    struct fault fault;
    if (!fields_decode(BATCH_FIELDS, tree, &body, NULL, &fault))
        return arguments_refuse(request, &fault);
    if (!body.tasks || body.tasks->valuestring[0] != '[' || body.tasks->valuestring[1] == ']')
        return reply_refuse(&request->reply, PROBLEM_INVALID_REQUEST, "tasks",
                            "tasks: must be a list of 1 to %d descriptors", BATCH_MAX);
    batch->mode = body.mode;
    batch->timeout_ms = body.timeout_ms;
    struct span json;
    for (struct json_cursor cursor = json_enter(span_of(body.tasks->valuestring));
         json_next(&cursor, NULL, &json);) {
        if (batch->count == BATCH_MAX)
            return reply_refuse(&request->reply, PROBLEM_INVALID_REQUEST, "tasks",
                                "tasks: has more than the limit of %d; split the batch", BATCH_MAX);
        if (!add_from_json(request, batch, json, (ptrdiff_t)batch->count))
            return false;
    }
    return true;
}

void handle_submit_batch(struct request *request) {
    struct submit_call *batch = REQUEST_CALL(request, struct submit_call, OPERATION_SUBMIT_BATCH);
    struct wait_options options;
    struct span json;
    if (!arguments_decode_wait(request, WAIT_ONLY_FIELDS, &options) || !arguments_json(request, NULL, &json))
        return;
    struct fault fault;
    cJSON *tree = tree_from_json(json, "tasks", &fault);
    if (tree ? add_batch(request, batch, tree) : arguments_refuse(request, &fault))
        send_submission(request, batch, options);
    cJSON_Delete(tree);
}
