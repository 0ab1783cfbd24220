#include "support/raw.h"

#include "support/daemon.h"

#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

struct connection {
    int socket;
};

void raw_close(struct connection *connection) {
    if (connection->socket >= 0)
        close(connection->socket);
    connection->socket = -1;
}

static void close_at_end(void *connection) {
    raw_close(connection);
}

struct connection *raw_connect(void) {
    struct connection *connection = keep(xmalloc(sizeof *connection));
    connection->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    defer(close_at_end, connection);
    struct sockaddr_in address = {AF_INET, htons((uint16_t)daemon_current()->port), {htonl(INADDR_LOOPBACK)}};
    if (connect(connection->socket, (struct sockaddr *)&address, sizeof address) != 0)
        test_fail("cannot connect to the daemon: %m");
    return connection;
}

bool raw_offer(struct connection *connection, struct span bytes) {
    return send(connection->socket, bytes.data, bytes.length, MSG_NOSIGNAL) == (ssize_t)bytes.length;
}

bool raw_is_readable(const struct connection *connection) {
    return poll(&(struct pollfd){connection->socket, POLLIN}, 1, 0) == 1;
}

void raw_send(struct connection *connection, const char *format, ...) {
    FORMAT_ARGUMENTS(text, format_list, format);
    if (!raw_offer(connection, span_of(text)))
        test_fail("cannot send to the daemon: %m");
}

const char *raw_receive(struct connection *connection, const char *part) {
    const char *text = "";
    while (!part || !strstr(text, part)) {
        if (poll(&(struct pollfd){connection->socket, POLLIN}, 1, (int)PATIENCE_MS) != 1)
            test_fail("gave up waiting for %s after:\n%s", part ?: "the daemon to hang up", text);
        char chunk[16384];
        ssize_t length = recv(connection->socket, chunk, sizeof chunk, 0);
        if (length <= 0)
            break;
        text = format("%s%.*s", text, (int)length, chunk);
    }
    return text;
}
