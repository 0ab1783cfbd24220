/* respond.h - turns request->reply into HTTP. */
#ifndef API_RESPOND_H
#define API_RESPOND_H

#include "api/state.h"

/* The body is the reply's, or the request's stream if it has one. */
enum MHD_Result respond(struct request *request);

/* libmicrohttpd cannot reply in the middle of a body, or to a connection that it was never given. These write
 * the refusal by hand, and take its body; the connection must then be closed. */
void respond_amid_body(struct request *request);
struct buffer respond_by_hand(struct reply *reply);

#endif
