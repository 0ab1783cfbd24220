#include "api/request.h"

#include "api/access.h"
#include "api/connection.h"
#include "api/headers.h"
#include "api/respond.h"
#include "api/routes.h"
#include "api/stream.h"

/* A body this small is always taken, and is read even after a refusal, to keep the connection. */
enum { SMALL_BODY = 16 * KIB };

void request_take_reply(struct request *request) {
    buffer_free(&request->reply.body);
    request->reply = request->call->reply;
    request->call->reply = (struct reply){0};
}

static void receive(struct recipient *recipient, struct call *call) {
    (void)call;
    struct request *request = CONTAINER_OF(recipient, struct request, recipient);
    request->is_with_engine = false;
    if (!access_is_revoked(request))
        (request->on_reply ?: request_take_reply)(request);
    else if (request->stream)
        request->stream->state = STREAM_BROKEN;
    connection_resume(request->connection);
}

void request_send(struct request *request) {
    struct call *call = request->call;
    call->sender = &request->recipient;
    call->caller = request->caller;
    request->is_with_engine = true;
    connection_await(request->connection);
    DL_APPEND(request->server->outgoing, call);
}

void request_abandon(struct request *request) {
    request->is_abandoned = true;
    if (!request->is_with_engine) {
        connection_resume(request->connection);
        return;
    }
    request->call->is_abandoned = true;
    engine_nudge(request->server->engine);
}

void request_release_body(struct request *request) {
    buffer_free(&request->body);
    request->server->bodies_in_flight -= request->body_charge;
    request->body_charge = 0;
}

/* Whether the body may be this long. */
static bool check_length(struct request *request, size_t length) {
    const struct server *server = request->server;
    if (length > (size_t)server->config->max_body)
        return reply_refuse(&request->reply, PROBLEM_BODY_TOO_LARGE, NULL,
                            "the body is over the limit of %ld bytes; send less, or raise max_body",
                            server->config->max_body);
    /* Anyone can send a body whose signature has yet to be checked, so those must leave room for the rest. */
    size_t limit = request->is_signed ? BODIES_IN_FLIGHT_MAX / 2 : BODIES_IN_FLIGHT_MAX;
    return length <= SMALL_BODY || server->bodies_in_flight - request->body_charge + length <= limit ||
           reply_refuse(&request->reply, PROBLEM_OVERLOADED, NULL,
                        "the bodies now being received come to the limit of %zu MiB; try again shortly",
                        limit / MIB);
}

/* A target may be a whole URL (RFC 9112, section 3.2.2). */
static const char *path_of(const char *target) {
    const char *authority = target[0] == '/' ? NULL : strstr(target, "://");
    return authority ? strchrnul(authority + strlen("://"), '/') : target;
}

static enum MHD_Result begin(struct connection *connection, const char *path, const char *method,
                             const char *version) {
    struct request *request = &connection->request;
    *request = (struct request){connection->server, connection, {receive}};
    request->is_head = strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
    request->is_http_1_0 = strcmp(version, MHD_HTTP_VERSION_1_0) == 0;
    connection->has_request = true;
    connection->server->request_count++;
    connection_enter(connection, CONNECTION_BODY);

    size_t length = 0;
    bool is_framed = headers_read(request, method, &length);
    request->declared_length = length;
    request->server->needs_pass |= request->headers.expect != NULL;
    if (is_framed && routes_find(request, method, path) && access_check(request) &&
        check_length(request, length))
        return MHD_YES;
    if (is_framed && length <= SMALL_BODY && !request->headers.transfer_encoding && !request->headers.expect)
        return MHD_YES;
    /* Replying this early closes the connection. */
    connection_linger_on_close(connection);
    return respond(request);
}

static enum MHD_Result take_upload(struct request *request, struct span upload) {
    request->body_length += upload.length;
    request->server->needs_pass |= request->body_length != request->declared_length;
    if (request->reply.status)
        return MHD_YES;
    if (!check_length(request, request->body_length)) {
        respond_amid_body(request);
        return MHD_NO;
    }
    buffer_append(&request->body, upload.data, upload.length);
    if (request->body_length > SMALL_BODY) {
        request->server->bodies_in_flight += request->body_length - request->body_charge;
        request->body_charge = request->body_length;
    }
    return MHD_YES;
}

enum MHD_Result request_handle(void *context, struct MHD_Connection *http, const char *path,
                               const char *method, const char *version, const char *upload,
                               size_t *upload_size, void **request_context) {
    (void)context, (void)http;
    struct connection *connection = *request_context;
    struct request *request = &connection->request;
    if (!connection->has_request)
        return begin(connection, path_of(path), method, version);
    if (*upload_size > 0) {
        struct span piece = {upload, *upload_size};
        *upload_size = 0;
        return take_upload(request, piece);
    }
    if (request->is_with_engine) {
        connection_await(connection);
        return MHD_YES;
    }
    if (!request->reply.status && access_confirm(request)) {
        request->route->handle(request);
        reply_charge(&request->reply, true, &request->reply_charge);
        buffer_free(&request->body);
    }
    return request->is_with_engine ? MHD_YES : respond(request);
}

void request_complete(void *context, struct MHD_Connection *http, void **request_context,
                      enum MHD_RequestTerminationCode code) {
    (void)context, (void)http;
    struct connection *connection = *request_context;
    if (!connection)
        return;
    struct request *request = &connection->request;
    if (connection->has_request) {
        if (request->stream && (code != MHD_REQUEST_TERMINATED_COMPLETED_OK || request->is_http_1_0))
            connection_hasten_release(connection);
        stream_close(request);
        request_release_body(request);
        if (request->is_with_engine) {
            request->call->sender = &connection->server->orphanage;
            request_abandon(request);
        } else if (request->call) {
            call_free(request->call);
        }
        reply_release_charge(&request->reply_charge);
        buffer_free(&request->reply.body);
        connection->server->request_count--;
    }
    connection->has_request = false;
    connection_enter(connection, CONNECTION_IDLE);
}
