/* api.h - all that an API test includes, and shorthands for the steps that most of them take.
 * Descriptors and patterns are JSON with ' for ", as in http.h and json.h. */
#ifndef SUPPORT_API_H
#define SUPPORT_API_H

#include "support/daemon.h"
#include "support/json.h"
#include "support/raw.h"

/* The members of a task that runs until it is cancelled: submit("{" ENDLESS ", 'priority': 1}"). */
#define ENDLESS "\"handler\": \"sleep\", \"input\": {\"ms\": 3600000}"

/* Returns the id of the accepted task. */
PRINTF_LIKE(1) const char *submit(const char *descriptor, ...);
/* Submits a task and returns it in its final state. */
PRINTF_LIKE(1) struct reply *run_task(const char *descriptor, ...);
/* Submits an ENDLESS task to the pool, and waits until it runs. */
const char *occupy(const char *pool);

struct reply *get_task(const char *id);
struct reply *await_state(const char *id, const char *state);
/* Waits until the task is in a final state. */
struct reply *cancel_task(const char *id);

/* Waits until the pool's metrics match. */
PRINTF_LIKE(2) struct reply *await_metrics(const char *pool, const char *pattern, ...);

/* The ids, newest first and each followed by a space, on all pages of GET /v1/tasks?QUERY. */
PRINTF_LIKE(1) const char *list_ids(const char *query, ...);

/* With .fault = "clock": sets the daemon's wall clock this far from the real one. If the daemon is up, it has
 * acted on whatever that makes due by the time this returns. */
void move_clock(int64_t seconds);
/* daemon_reload, and waits until the new file is in force. */
void reload_with(const char *config);

#endif
