/* A task's output: whole if it is short and all there, and otherwise as a stream. */
#include "api/arguments.h"
#include "api/request.h"
#include "api/routes.h"
#include "api/stream.h"
#include "engine/task_json.h"

#define BYTES "application/octet-stream"

struct output_query {
    enum stream stream;
    bool follow;
    int64_t offset;
};

static const char *const STREAMS[] = {"stdout", "stderr", NULL};

static const struct field OUTPUT_FIELDS[] = {
    {FIELD("stream", FIELD_ENUM, struct output_query, stream), .choices = STREAMS},
    {FIELD("follow", FIELD_BOOL, struct output_query, follow)},
    {FIELD("offset", FIELD_INTEGER, struct output_query, offset), .min = 0, .max = INT32_MAX},
    {0},
};

static struct task_call *reader_of(const struct request *request) {
    return CONTAINER_OF(request->call, struct task_call, call);
}

static bool is_complete(const struct task_call *reader) {
    return reader->follows ? reader->has_ended : reader->is_caught_up;
}

static void ask_for_more(struct request *request) {
    request->call->wait_ms = reader_of(request)->follows ? WAIT_MAX_MS : 0;
    request_send(request);
}

static void take_more(struct request *request) {
    struct stream_body *stream = request->stream;
    struct reply *reply = &request->call->reply;
    if (reply->problem)
        stream->state = STREAM_BROKEN;
    else if (is_complete(reader_of(request)))
        stream->state = STREAM_ENDED;
    stream->pending = reply->body;
    *reply = (struct reply){0};
}

static void take_first(struct request *request) {
    if (request->call->reply.problem || is_complete(reader_of(request))) {
        request_take_reply(request);
        request->reply.media_type = request->reply.media_type ?: BYTES;
        return;
    }
    request->reply = (struct reply){.status = 200, .media_type = BYTES};
    request->stream = xcalloc(1, sizeof *request->stream);
    request->stream->refill = ask_for_more;
    request->on_reply = take_more;
    take_more(request);
}

void handle_get_output(struct request *request) {
    struct output_query query = {0};
    if (!arguments_decode_query(request, OUTPUT_FIELDS, &query))
        return;
    struct task_call *reader = REQUEST_CALL(request, struct task_call, OPERATION_GET_OUTPUT);
    reader->id = task_id_parse(request->path_value);
    reader->stream = query.stream;
    reader->offset = query.offset;
    reader->follows = query.follow;
    request->content_policy = UNTRUSTED_CONTENT;
    request->on_reply = take_first;
    request_send(request);
}
