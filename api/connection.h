/* connection.h - what libmicrohttpd does not do for a connection: deadlines that trickled bytes cannot put
 * off, noticing that a held client has hung up, and closing without destroying the last reply.
 *
 * A patrol looks at the connections that need it, a few times a second, and only while there are any. */
#ifndef API_CONNECTION_H
#define API_CONNECTION_H

#include "api/state.h"

/* libmicrohttpd's callbacks. The second makes the connection the context of its request. */
void connection_notify(void *context, struct MHD_Connection *http, void **socket_context,
                       enum MHD_ConnectionNotificationCode code);
void *connection_note_request_line(void *context, const char *uri, struct MHD_Connection *http);

void connection_enter(struct connection *connection, enum connection_phase phase);
/* For a request that has no reply yet. Suspending and resuming cost as many system calls as all the rest of a
 * request, and most replies take only a turn, so it suspends only those that have waited a while. */
void connection_await(struct connection *connection);
void connection_suspend(struct connection *connection);
/* Does nothing unless it is suspended. */
void connection_resume(struct connection *connection);
/* It is about to be closed with a body unread: drain that for a moment afterwards. */
void connection_linger_on_close(struct connection *connection);
/* Makes every further read and write fail, so that libmicrohttpd closes it. */
void connection_cut(const struct connection *connection);
/* libmicrohttpd has closed it in the middle of a stream, and would keep its descriptor for over a minute. */
void connection_hasten_release(const struct connection *connection);

void connections_patrol(struct loop_timer *timer);
void connections_close_lingering(struct server *server);

#endif
