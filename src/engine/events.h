/* events.h - what happened in one turn, for those who listen. Rendering is left to the receiver, so an
 * event that no listener's filter passes costs next to nothing. */
#ifndef ENGINE_EVENTS_H
#define ENGINE_EVENTS_H

#include "store/task_row.h"

enum event_kind { EVENT_TASK, EVENT_PROGRESS, EVENT_POOL };

struct event {
    enum event_kind kind;
    int64_t time;
    struct bytes *pool;
    int64_t task_id; /* 0 for a pool */
    struct bytes *handler, *token;
    const char *state;    /* of the task or the pool, as users see it */
    struct bytes *detail; /* JSON or NULL: a task's error, its progress, or a pool's changes */
};

struct events {
    struct event *items;
    size_t count, capacity;
    struct events *prev, *next; /* the receiver's */
};

/* Retains the event's bytes. `*events` may be NULL. */
void events_add(struct events **events, struct event event);
/* Accepts NULL. */
void events_free(struct events *events);

/* One line of JSON, and the name that goes with it. */
void event_append_json(struct buffer *out, const struct event *event);
const char *event_name(const struct event *event);

#endif
