#include "api/stream.h"

#include "api/connection.h"

enum { BLOCK_SIZE = 4 * KIB };

static ssize_t read_stream(void *context, uint64_t position, char *out, size_t room) {
    (void)position;
    struct request *request = context;
    struct stream_body *stream = request->stream;
    if (stream->state == STREAM_BROKEN || request->is_abandoned)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    size_t length = MIN(stream->pending.length - stream->sent, room);
    request->server->needs_pass |= length > 0 || stream->state == STREAM_ENDED;
    if (length > 0) {
        memcpy(out, stream->pending.data + stream->sent, length);
        stream->sent += length;
        if (stream->sent >= stream->pending.length / 2) {
            buffer_consume(&stream->pending, stream->sent);
            stream->sent = 0;
        }
        return (ssize_t)length;
    }
    if (stream->state == STREAM_ENDED)
        return MHD_CONTENT_READER_END_OF_STREAM;
    /* Returning 0 without suspending would spin. */
    buffer_free(&stream->pending);
    if (request->connection->phase == CONNECTION_HELD)
        return 0;
    if (stream->refill)
        stream->refill(request);
    else
        connection_suspend(request->connection);
    return 0;
}

struct MHD_Response *stream_create_response(struct request *request) {
    struct MHD_Response *response =
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_SIZE, read_stream, request, NULL);
    /* libmicrohttpd sends the last chunk even after HEAD, and a client would take it for the next reply. */
    if (response && request->is_head)
        MHD_set_response_options(response, MHD_RF_HTTP_1_0_COMPATIBLE_STRICT, MHD_RO_END);
    return response;
}

void stream_wake(struct request *request) {
    connection_resume(request->connection);
}

void stream_close(struct request *request) {
    struct stream_body *stream = request->stream;
    if (!stream)
        return;
    if (stream->close)
        stream->close(request);
    buffer_free(&stream->pending);
    free(stream);
    request->stream = NULL;
}
