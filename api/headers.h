/* headers.h - reads a request's headers, and refuses the framing that libmicrohttpd lets through but that a
 * proxy in front could read differently. */
#ifndef API_HEADERS_H
#define API_HEADERS_H

#include "api/state.h"

/* Fills request->headers, and `length` with the body's if it is declared. False if the request is refused. */
bool headers_read(struct request *request, const char *method, size_t *length);

#endif
