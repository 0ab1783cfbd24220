#include "engine/events.h"

#include "base/json_write.h"
#include "engine/task_json.h"

static const struct {
    const char *name, *detail;
} KINDS[] = {[EVENT_TASK] = {"task", "error"},
             [EVENT_PROGRESS] = {"progress", "progress"},
             [EVENT_POOL] = {"pool", "changes"}};

void events_add(struct events **events, struct event event) {
    struct events *list = *events = *events ?: xcalloc(1, sizeof **events);
    if (list->count == list->capacity) {
        list->capacity = MAX(list->capacity * 2, 64);
        list->items = xrealloc(list->items, list->capacity * sizeof *list->items);
    }
    bytes_retain(event.pool);
    bytes_retain(event.handler);
    bytes_retain(event.token);
    bytes_retain(event.detail);
    list->items[list->count++] = event;
}

void events_free(struct events *events) {
    if (!events)
        return;
    for (struct event *event = events->items; event < events->items + events->count; event++) {
        bytes_release(event->pool);
        bytes_release(event->handler);
        bytes_release(event->token);
        bytes_release(event->detail);
    }
    free(events->items);
    free(events);
}

const char *event_name(const struct event *event) {
    return KINDS[event->kind].name;
}

void event_append_json(struct buffer *out, const struct event *event) {
    json_open(out, NULL, '{');
    json_put_string(out, "type", event_name(event));
    json_put_time(out, "time", event->time);
    if (event->task_id) {
        json_put_task_id(out, "id", event->task_id);
        json_put_text(out, "handler", bytes_span(event->handler));
    }
    json_put_text(out, "pool", bytes_span(event->pool));
    json_put_string(out, "state", event->state);
    if (event->detail)
        json_put_raw(out, KINDS[event->kind].detail, bytes_span(event->detail));
    json_close(out, '}');
}
