/* address.h - where to listen: HOST:PORT, [IPv6]:PORT or unix:PATH. Any thread may call. */
#ifndef BASE_ADDRESS_H
#define BASE_ADDRESS_H

#include "base/buffer.h"
#include "base/fault.h"

#include <netinet/in.h>
#include <sys/un.h>

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
    socklen_t length;
};

/* The host is a numeric address or "localhost". A lone port is on loopback, and ":PORT" is on every
 * interface. */
bool address_parse(const char *text, struct address *address, struct fault *fault);

/* Whether only this machine can reach it. */
bool address_is_local(const struct address *address);

/* In the form that address_parse reads. */
void address_append(struct buffer *out, const struct address *address);

#endif
