/* listener.h - the listening socket, and the limit on connections. */
#ifndef API_LISTENER_H
#define API_LISTENER_H

#include "api/state.h"

bool listener_open(struct server *server, struct fault *fault);
/* Logs the address, with the port that the system chose. */
void listener_announce(const struct server *server);
/* Safe to repeat. */
void listener_close(struct server *server);

#endif
