#include "api/respond.h"

#include "api/connection.h"
#include "api/stream.h"
#include "engine/task_json.h"

#include <gnutls/gnutls.h>
#include <stdio.h>

static void add_headers(const struct request *request, struct MHD_Response *response) {
    const struct reply *reply = &request->reply;
    char value[64];
    if (reply->status != MHD_HTTP_NO_CONTENT)
        MHD_add_response_header(response, "Content-Type", reply->media_type ?: "application/json");
    if (reply->task_id) {
        stpcpy(stpcpy(value, "/v1/tasks/"), task_id_format(reply->task_id).text);
        MHD_add_response_header(response, "Location", value);
    }
    if (reply->retry_after_s) {
        snprintf(value, sizeof value, "%ld", reply->retry_after_s);
        MHD_add_response_header(response, "Retry-After", value);
    }
    if (reply->problem == PROBLEM_UNAUTHORIZED)
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    if (reply->problem == PROBLEM_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, "Allow", request->allowed_methods);
    if (request->content_policy) {
        MHD_add_response_header(response, "Content-Security-Policy", request->content_policy);
        MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
        MHD_add_response_header(response, "Cache-Control", "no-cache");
    }
    if (request->stream)
        MHD_add_response_header(response, "X-Accel-Buffering", "no");
}

enum MHD_Result respond(struct request *request) {
    struct buffer *body = &request->reply.body;
    /* So that curl leaves the prompt on a line of its own. */
    if ((!request->content_policy || request->reply.problem) && body->length > 0 &&
        body->data[body->length - 1] == '}')
        buffer_append_char(body, '\n');
    struct MHD_Response *response =
        request->stream ? stream_create_response(request)
                        : MHD_create_response_from_buffer(body->length, body->data, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    add_headers(request, response);
    connection_enter(request->connection, CONNECTION_REPLYING);
    request->server->needs_pass = true;
    enum MHD_Result queued = MHD_queue_response(request->connection->http, request->reply.status, response);
    MHD_destroy_response(response);
    return queued;
}

struct buffer respond_by_hand(struct reply *reply) {
    struct buffer message = {0};
    buffer_printf(
        &message,
        "HTTP/1.1 %u %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n%sConnection: close\r\n\r\n%s",
        reply->status, MHD_get_reason_phrase_for(reply->status), reply->media_type, reply->body.length,
        reply->retry_after_s ? "Retry-After: 1\r\n" : "", reply->body.data);
    buffer_free(&reply->body);
    return message;
}

void respond_amid_body(struct request *request) {
    struct connection *connection = request->connection;
    struct buffer message = respond_by_hand(&request->reply);
    if (request->server->uses_tls)
        gnutls_record_send(
            MHD_get_connection_info(connection->http, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session,
            message.data, message.length);
    else
        send(connection->fd, message.data, message.length, MSG_NOSIGNAL);
    buffer_free(&message);
    connection_linger_on_close(connection);
}
