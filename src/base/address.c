#include "base/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>

static bool parse_host(struct span text, in_port_t port, struct address *address) {
    bool bracketed = text.length > 2 && text.data[0] == '[' && text.data[text.length - 1] == ']';
    char *host = bracketed ? xstrndup(text.data + 1, text.length - 2) : xstrndup(text.data, text.length);
    bool valid = false;
    if (bracketed) {
        address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = port};
        address->length = sizeof address->v6;
        valid = inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1;
    } else {
        address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
        address->length = sizeof address->v4;
        const char *numeric = strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host[0] ? host : "0.0.0.0";
        valid = inet_pton(AF_INET, numeric, &address->v4.sin_addr) == 1;
    }
    free(host);
    return valid;
}

bool address_parse(const char *text, struct address *address, struct fault *fault) {
    if (strncmp(text, "unix:", 5) == 0) {
        address->local = (struct sockaddr_un){.sun_family = AF_UNIX};
        address->length = sizeof address->local;
        size_t room = sizeof address->local.sun_path;
        size_t length = (size_t)snprintf(address->local.sun_path, room, "%s", text + 5);
        return (length > 0 && length < room) ||
               fault_set(fault, NULL, "\"%s\" needs a socket path of 1 to %zu bytes", text, room - 1);
    }
    const char *colon = strrchr(text, ':');
    const char *digits = colon ? colon + 1 : text;
    struct span host = colon ? (struct span){text, (size_t)(colon - text)} : span_of("localhost");
    long port = strtol(digits, NULL, 10);
    bool has_port = digits[0] && digits[strspn(digits, "0123456789")] == '\0' && port <= UINT16_MAX;
    return (has_port && parse_host(host, htons((uint16_t)port), address)) ||
           fault_set(fault, NULL,
                     "\"%.80s\" is not an address; write it like 127.0.0.1:8470, [::1]:8470 or unix:PATH",
                     text);
}

bool address_is_local(const struct address *address) {
    if (address->any.sa_family == AF_INET)
        return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return address->any.sa_family == AF_UNIX || IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

void address_append(struct buffer *out, const struct address *address) {
    char host[INET6_ADDRSTRLEN];
    if (address->any.sa_family == AF_UNIX)
        buffer_printf(out, "unix:%s", address->local.sun_path);
    else if (address->any.sa_family == AF_INET)
        buffer_printf(out, "%s:%d", inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host),
                      ntohs(address->v4.sin_port));
    else
        buffer_printf(out, "[%s]:%d", inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host),
                      ntohs(address->v6.sin6_port));
}
