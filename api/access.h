/* access.h - who is asking, and whether the route is theirs to use. This is the only place that decides it;
 * the engine then keeps a submit token to its own tasks. Each check refuses the request if it fails. */
#ifndef API_ACCESS_H
#define API_ACCESS_H

#include "api/state.h"

/* On the headers alone, so that a stranger's body is never read. Fills request->caller. */
bool access_check(struct request *request);
/* Once the body is in: again if the tokens were reloaded meanwhile, and the body's signature if that is the
 * proof. Sets request->token. */
bool access_confirm(struct request *request);
/* For a read that was held or streamed: whether a reload has meanwhile taken away the right to it. */
bool access_is_revoked(struct request *request);

bool access_check_handler(struct request *request, const char *handler, const char *field);
/* The handlers that the caller may use, or NULL for all. */
const struct strings *access_handlers(const struct request *request);

#endif
