/* request.h - one request, from its headers to its reply.
 *
 * A route's handler either fills request->reply, or gives a call to request_send. */
#ifndef API_REQUEST_H
#define API_REQUEST_H

#include "api/state.h"

/* libmicrohttpd's callbacks. */
enum MHD_Result request_handle(void *context, struct MHD_Connection *http, const char *path,
                               const char *method, const char *version, const char *upload,
                               size_t *upload_size, void **request_context);
void request_complete(void *context, struct MHD_Connection *http, void **request_context,
                      enum MHD_RequestTerminationCode code);

/* Makes the request's call, which is freed with the request. */
#define REQUEST_CALL(request, type, operation)                                                               \
    ((type *)((request)->call = call_create(sizeof(type), &(operation))))

/* Holds the connection until the engine replies. The call's reply becomes the request's, unless the
 * request has an `on_reply`. */
void request_send(struct request *request);
void request_take_reply(struct request *request);

/* The client has hung up. */
void request_abandon(struct request *request);
void request_release_body(struct request *request);

#endif
