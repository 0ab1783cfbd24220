#include "api/events.h"

#include "api/access.h"
#include "api/arguments.h"
#include "api/connection.h"
#include "api/request.h"
#include "api/routes.h"
#include "api/stream.h"
#include "base/log.h"
#include "engine/task_json.h"

enum { BACKLOG_MAX = 2 * MIB, HEARTBEAT_MS = 10 * SECOND_MS };

struct subscriber {
    struct stream_body stream;
    struct request *request;
    char pool[NAME_SIZE];
    int64_t task_id;
    struct subscriber *prev, *next;
};

static bool decode_task_id(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    (void)field;
    *(int64_t *)value = task_id_parse(node->valuestring);
    return *(int64_t *)value || fault_set(fault, NULL, "%s is not a task's id", tree_show(node).text);
}

static const struct field_type FIELD_TASK_ID = {decode_task_id, NULL};

static const struct field FILTER_FIELDS[] = {
    {FIELD("pool", FIELD_NAME, struct subscriber, pool)},
    {FIELD("task", FIELD_TASK_ID, struct subscriber, task_id)},
    {0},
};

static void unsubscribe(struct request *request) {
    struct server *server = request->server;
    DL_DELETE(server->subscribers, CONTAINER_OF(request->stream, struct subscriber, stream));
    engine_count_listener(server->engine, -1);
}

/* If the store is failing, the others are told when it is back. */
static void keep_own_reply(struct request *request) {
    (void)request;
}

void handle_events(struct request *request) {
    struct server *server = request->server;
    struct subscriber wanted = {.stream.close = unsubscribe, .request = request};
    if (!arguments_decode_query(request, FILTER_FIELDS, &wanted))
        return;
    struct subscriber *subscriber = memcpy(xmalloc(sizeof wanted), &wanted, sizeof wanted);
    DL_APPEND(server->subscribers, subscriber);
    if (engine_count_listener(server->engine, +1)) {
        REQUEST_CALL(request, struct call, OPERATION_LISTEN);
        request->on_reply = keep_own_reply;
        request_send(request);
    }
    buffer_append_text(&subscriber->stream.pending, ": live\n\n");
    subscriber->stream.state = server->exit_at_us == NEVER ? STREAM_OPEN : STREAM_ENDED;
    request->stream = &subscriber->stream;
    request->content_policy = UNTRUSTED_CONTENT;
    request->reply = (struct reply){.status = 200, .media_type = "text/event-stream"};
    if (!loop_timer_is_set(&server->heartbeat))
        loop_set_timer(server->loop, &server->heartbeat, clock_deadline(HEARTBEAT_MS));
}

static bool concerns(const struct subscriber *subscriber, const struct event *event) {
    const struct caller *caller = &subscriber->request->caller;
    if ((subscriber->task_id && subscriber->task_id != event->task_id) ||
        (subscriber->pool[0] && strcmp(subscriber->pool, event->pool->data) != 0))
        return false;
    if (event->kind == EVENT_POOL)
        return caller->role != ROLE_SUBMIT;
    return caller->role == ROLE_ADMIN ||
           (caller->role == ROLE_SUBMIT && strcmp(caller->name, event->token->data) == 0);
}

static void drop(struct subscriber *subscriber) {
    subscriber->stream.state = STREAM_BROKEN;
    connection_cut(subscriber->request->connection);
    stream_wake(subscriber->request);
}

void subscribers_tell(struct server *server, const struct events *events) {
    for (struct subscriber *subscriber = server->subscribers; subscriber; subscriber = subscriber->next) {
        struct buffer *pending = &subscriber->stream.pending;
        if (subscriber->stream.state != STREAM_OPEN)
            continue;
        if (pending->length - subscriber->stream.sent > BACKLOG_MAX) {
            log_warn("dropped a listener to /v1/events that reads too slowly");
            drop(subscriber);
            continue;
        }
        for (const struct event *event = events->items; event < events->items + events->count; event++) {
            if (concerns(subscriber, event)) {
                buffer_append_text(pending, "data: ");
                event_append_json(pending, event);
                buffer_append_text(pending, "\n\n");
            }
        }
        if (pending->length > 0)
            stream_wake(subscriber->request);
    }
}

void subscribers_beat(struct loop_timer *timer) {
    struct server *server = CONTAINER_OF(timer, struct server, heartbeat);
    for (struct subscriber *subscriber = server->subscribers; subscriber; subscriber = subscriber->next) {
        buffer_append_text(&subscriber->stream.pending, ": heartbeat\n\n");
        stream_wake(subscriber->request);
    }
    if (server->subscribers)
        loop_set_timer(server->loop, timer, clock_deadline(HEARTBEAT_MS));
}

void subscribers_review(struct server *server) {
    for (struct subscriber *subscriber = server->subscribers; subscriber; subscriber = subscriber->next)
        if (!access_check(subscriber->request))
            drop(subscriber);
}

void subscribers_dismiss(struct server *server) {
    for (struct subscriber *subscriber = server->subscribers; subscriber; subscriber = subscriber->next) {
        if (subscriber->stream.state == STREAM_OPEN)
            subscriber->stream.state = STREAM_ENDED;
        stream_wake(subscriber->request);
    }
}
