#include "engine/news.h"

#include "base/json_scan.h"
#include "base/json_write.h"
#include "engine/ledger.h"

#include <glib.h>

static struct shared_marks marks_of(const struct engine *engine) {
    return (struct shared_marks){engine->ledger.next_id, engine->next_due_ms, engine->next_expiry_ms};
}

void news_begin(struct engine *engine) {
    struct cluster *cluster = &engine->cluster;
    cluster->marks = marks_of(engine);
    cluster->last_changed_id = 0;
    buffer_truncate(&cluster->changed_ids, 0);
}

void news_note_change(struct engine *engine, int64_t id) {
    struct cluster *cluster = &engine->cluster;
    if (!cluster->peers)
        return;
    json_put_integer(&cluster->changed_ids, NULL, id - cluster->last_changed_id);
    cluster->last_changed_id = id;
}

static void append_event(struct buffer *json, const struct event *event) {
    json_open(json, NULL, '[');
    json_put_integer(json, NULL, event->kind);
    json_put_integer(json, NULL, event->time);
    json_put_integer(json, NULL, event->task_id);
    json_put_text(json, NULL, bytes_span(event->pool));
    json_put_text(json, NULL, bytes_span(event->handler));
    json_put_text(json, NULL, bytes_span(event->token));
    json_put_string(json, NULL, event->state);
    /* As a string, since a task's progress may be nested as deeply as JSON allows. */
    json_put_text(json, NULL, bytes_span(event->detail));
    json_close(json, ']');
}

void news_save(struct engine *engine) {
    const struct cluster *cluster = &engine->cluster;
    const struct events *events = cluster->peers_listen ? engine->events : NULL;
    struct shared_marks marks = marks_of(engine);
    if (!cluster->peers ||
        (!events && cluster->changed_ids.length == 0 && memcmp(&marks, &cluster->marks, sizeof marks) == 0))
        return;
    struct buffer json = {0};
    buffer_printf(&json, "[%ld,%ld,%ld,[%s],[", marks.next_id, marks.next_due_ms, marks.next_expiry_ms,
                  buffer_span(&cluster->changed_ids).data);
    for (size_t i = 0; events && i < events->count; i++)
        append_event(&json, &events->items[i]);
    buffer_append_text(&json, "]]");
    store_put_record(engine->store, RECORD_NEWS, "", buffer_span(&json));
    buffer_free(&json);
}

static struct span take(struct json_cursor *cursor) {
    struct span value = span_of("\"\"");
    json_next(cursor, NULL, &value);
    return value;
}

static int64_t take_integer(struct json_cursor *cursor) {
    return strtoll(take(cursor).data, NULL, 10);
}

static struct bytes *take_text(struct json_cursor *cursor) {
    struct buffer text = {0};
    json_unquote(&text, take(cursor));
    struct bytes *bytes = bytes_copy(buffer_span(&text));
    buffer_free(&text);
    return bytes;
}

static void follow_event(struct engine *engine, struct json_cursor cursor) {
    struct event event = {(enum event_kind)take_integer(&cursor)};
    event.time = take_integer(&cursor);
    event.task_id = take_integer(&cursor);
    struct bytes *texts[5];
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        texts[i] = take_text(&cursor);
    event.pool = texts[0];
    event.handler = texts[1];
    event.token = texts[2];
    event.state = g_intern_string(texts[3]->data);
    event.detail = texts[4]->length > 0 ? texts[4] : NULL;
    events_add(&engine->events, event);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        bytes_release(texts[i]);
}

void news_follow(struct engine *engine, struct span json) {
    if (!json.data || !json_check(&json, &(struct fault){0}))
        return;
    struct json_cursor news = json_enter(json);
    int64_t next_id = take_integer(&news);
    engine->ledger.next_id = MAX(engine->ledger.next_id, next_id);
    engine->next_due_ms = take_integer(&news);
    engine->next_expiry_ms = take_integer(&news);

    struct span item;
    int64_t id = 0;
    for (struct json_cursor ids = json_enter(take(&news)); json_next(&ids, NULL, &item);) {
        id += strtoll(item.data, NULL, 10);
        ledger_mark_stale(engine, id);
    }
    for (struct json_cursor events = json_enter(take(&news));
         engine->listeners > 0 && json_next(&events, NULL, &item);)
        follow_event(engine, json_enter(item));
}
