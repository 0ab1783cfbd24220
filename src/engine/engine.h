/* engine.h - the thread that owns every task's state and the store. See docs/architecture.md.
 *
 * The front end talks to it through calls (call.h) and reads what it publishes (view.h). Any thread
 * may call these, between engine_create and engine_destroy. */
#ifndef ENGINE_ENGINE_H
#define ENGINE_ENGINE_H

#include "engine/call.h"
#include "engine/events.h"

/* Called on the engine's thread, so they must only pass the news on. */
struct engine_hooks {
    void *context;
    /* A utlist doubly linked list of calls, which are their senders' again. */
    void (*replied)(void *context, struct call *calls);
    /* The receiver frees them with events_free. */
    void (*happened)(void *context, struct events *events);
    /* Every call has had its reply, and any further one is refused. */
    void (*stopped)(void *context);
};

/* Recovers what the store holds, before it returns. The store is borrowed; the config is retained. */
struct engine *engine_create(struct store *store, struct config *config, struct engine_hooks hooks,
                             struct fault *fault);
/* Starts the engine's thread, or exits. Without it, the owner calls engine_turn. */
void engine_start(struct engine *engine);
/* One turn for all that has gathered. Returns the steady time by which the next is due, or NEVER. */
int64_t engine_turn(struct engine *engine);
/* The first call begins a graceful stop, and the second ends its wait. */
void engine_stop(struct engine *engine);
/* Requires that the engine has stopped, or was never started. */
void engine_destroy(struct engine *engine);

/* Takes a utlist doubly linked list of calls. */
void engine_send(struct engine *engine, struct call *calls);
/* Says that a call was abandoned, or that the wall clock was set. */
void engine_nudge(struct engine *engine);
/* Events are gathered only while someone listens. True if other nodes gather them too, which they are sure
 * to do once an OPERATION_LISTEN has had its reply. */
bool engine_count_listener(struct engine *engine, int change);

#endif
