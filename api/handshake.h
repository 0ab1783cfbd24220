/* handshake.h - lets TLS handshakes sleep while they wait for the client.
 *
 * libmicrohttpd 0.9.75 takes such a connection to be always ready, so a single silent client would keep the
 * loop spinning. Here it is suspended after each pass, until its socket has something for it. */
#ifndef API_HANDSHAKE_H
#define API_HANDSHAKE_H

#include "api/state.h"

void handshake_begin(struct connection *connection);
/* Does nothing unless one is under way. */
void handshake_forget(struct connection *connection);

/* After each pass of libmicrohttpd. */
void handshakes_rest(struct server *server);
/* Before libmicrohttpd is stopped, which it cannot be with a connection suspended. */
void handshakes_wake(struct server *server);

#endif
