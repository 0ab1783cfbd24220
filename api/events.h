/* events.h - server-sent events. A subscriber that falls behind is dropped, so it can slow nobody. */
#ifndef API_EVENTS_H
#define API_EVENTS_H

#include "api/state.h"

void subscribers_tell(struct server *server, const struct events *events);
/* The heartbeat's timer. */
void subscribers_beat(struct loop_timer *timer);
/* After a reload: drops those whose token no longer holds. */
void subscribers_review(struct server *server);
/* Ends every stream. */
void subscribers_dismiss(struct server *server);

#endif
