#include "api/arguments.h"

#include "base/json_scan.h"

const struct field WAIT_FIELDS[] = {
    {FIELD("wait", FIELD_DURATION, struct wait_options, wait_ms), .max = WAIT_MAX_MS},
    {FIELD("fail", FIELD_BOOL, struct wait_options, fail)},
    {0},
};

const struct field WAIT_ONLY_FIELDS[] = {
    {FIELD("wait", FIELD_DURATION, struct wait_options, wait_ms), .max = WAIT_MAX_MS},
    {0},
};

const struct field NO_FIELDS[] = {{0}};

bool arguments_refuse(struct request *request, const struct fault *fault) {
    return reply_refuse_fault(&request->reply, PROBLEM_INVALID_REQUEST, fault);
}

struct query_reader {
    cJSON *object;
    bool has_nul;
};

static char *unescape(struct query_reader *reader, const char *escaped) {
    char *text = xstrdup(escaped);
    size_t length = MHD_http_unescape(text);
    reader->has_nul |= length != strlen(text);
    return text;
}

/* "?follow" means true, and "?state=" is as if it were not there, as a form with a blank field sends it. */
static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                     const char *value) {
    (void)kind;
    struct query_reader *reader = context;
    if (name[0])
        tree_add(
            reader->object, unescape(reader, name),
            tree_node(value && !value[0] ? cJSON_NULL : cJSON_String, unescape(reader, value ?: "true")));
    return MHD_YES;
}

cJSON *arguments_query(struct request *request) {
    struct query_reader reader = {tree_node(cJSON_Object, NULL)};
    MHD_get_connection_values(request->connection->http, MHD_GET_ARGUMENT_KIND, add_parameter, &reader);
    if (!reader.has_nul)
        return reader.object;
    cJSON_Delete(reader.object);
    reply_refuse(&request->reply, PROBLEM_INVALID_REQUEST, NULL, "the query cannot hold %%00; remove it");
    return NULL;
}

bool arguments_decode_query(struct request *request, const struct field *fields, void *target) {
    if (MHD_get_connection_values(request->connection->http, MHD_GET_ARGUMENT_KIND, NULL, NULL) == 0)
        return true;
    cJSON *query = arguments_query(request);
    struct fault fault;
    bool decoded =
        query && (fields_decode(fields, query, target, NULL, &fault) || arguments_refuse(request, &fault));
    cJSON_Delete(query);
    return decoded;
}

/* RFC 7240: a preference that makes no sense is ignored. */
int64_t arguments_preferred_wait_ms(const struct request *request) {
    for (const char *at = request->headers.prefer; at && *at; at += strcspn(at, ",")) {
        at += strspn(at, ", \t");
        if (strncasecmp(at, "wait", 4) != 0 || at[4 + strspn(at + 4, " ")] != '=')
            continue;
        long long seconds = strtoll(at + 4 + strspn(at + 4, " =\""), NULL, 10);
        return MAX(MIN(seconds, WAIT_MAX_MS / SECOND_MS), 0) * SECOND_MS;
    }
    return 0;
}

bool arguments_decode_wait(struct request *request, const struct field *fields,
                           struct wait_options *options) {
    *options = (struct wait_options){arguments_preferred_wait_ms(request)};
    return arguments_decode_query(request, fields, options);
}

bool arguments_json(struct request *request, const char *if_empty, struct span *json) {
    *json = buffer_span(&request->body);
    if (strspn(json->data, " \t\r\n") == json->length) {
        if (!if_empty)
            return reply_refuse(&request->reply, PROBLEM_INVALID_JSON, NULL,
                                "the body is empty; send a JSON object");
        *json = span_of(if_empty);
    }
    struct fault fault;
    return json_check(json, &fault) || reply_refuse_fault(&request->reply, PROBLEM_INVALID_JSON, &fault);
}

bool arguments_decode_body(struct request *request, const char *if_empty, const struct field *fields,
                           void *target, struct presence *presence) {
    struct span json;
    struct fault fault;
    if (!arguments_json(request, if_empty, &json))
        return false;
    if (json.data[0] != '{')
        return reply_refuse(&request->reply, PROBLEM_INVALID_REQUEST, NULL,
                            "the body must be a JSON object, like {...}");
    return fields_decode_json(fields, json, target, presence, &fault) || arguments_refuse(request, &fault);
}
