/* mirror.h - a server on loopback for `url` handlers to call. It is stopped when the test ends.
 *
 * A request's path starts with the status to answer. The reply repeats the request, as
 * "METHOD /path;Name=value;...BODY". In the query, `wait` sets Retry-After and `endless` makes the reply so.
 */
#ifndef SUPPORT_MIRROR_H
#define SUPPORT_MIRROR_H

#include "support/test.h"

/* Since the last start. */
extern atomic_int mirror_requests, mirror_connections;

/* With TLS it uses cert.pem and key.pem. Returns the port. */
int mirror_start(bool tls);

/* Writes a self-signed certificate for 127.0.0.1 to NAME.pem, and its key to key.pem. */
void mirror_make_certificate(const char *name);

/* A listener that answers nothing by itself, and does not block. The caller closes it. */
int listen_on_loopback(int *port);

#endif
