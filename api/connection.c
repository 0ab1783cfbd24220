#include "api/connection.h"

#include "api/handshake.h"
#include "api/request.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    PATROL_US = 200 * US_PER_MS,
    POLLED_US = 20 * US_PER_MS,
    POLLED_MAX = 512,
    SETTLED_US = US_PER_SECOND, /* a connection idle for this long is watched for its next request */
    HEADERS_US = 10 * US_PER_SECOND,
    BODY_START_US = 10 * US_PER_SECOND,
    BODY_US_PER_BYTE = 1000,                /* so a body must keep up a kilobyte a second */
    BODY_PAUSE_MAX_US = 30 * US_PER_SECOND, /* however fast it has been */
    LINGER_US = 3 * US_PER_SECOND,
};

static void set_patrolled(struct connection *connection, bool patrolled) {
    struct server *server = connection->server;
    if (patrolled == connection->is_patrolled)
        return;
    connection->is_patrolled = patrolled;
    if (!patrolled) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in that list */
        DL_DELETE(server->patrolled, connection);
        return;
    }
    DL_APPEND(server->patrolled, connection);
    if (!loop_timer_is_set(&server->patrol))
        loop_set_timer(server->loop, &server->patrol, server->now_us + PATROL_US);
}

void connection_enter(struct connection *connection, enum connection_phase phase) {
    connection->server->polled_count +=
        (phase == CONNECTION_POLLED) - (connection->phase == CONNECTION_POLLED);
    connection->phase = phase;
    connection->since_us = connection->server->now_us;
    loop_unwatch(connection->server->loop, &connection->watch);
    set_patrolled(connection, true);
}

void connection_suspend(struct connection *connection) {
    MHD_suspend_connection(connection->http);
    connection->server->suspended_count++;
    connection_enter(connection, CONNECTION_HELD);
}

void connection_await(struct connection *connection) {
    const struct server *server = connection->server;
    if (connection->phase == CONNECTION_BODY && server->polled_count < POLLED_MAX)
        connection_enter(connection, CONNECTION_POLLED);
    else if (connection->phase != CONNECTION_POLLED || server->now_us - connection->since_us > POLLED_US)
        connection_suspend(connection);
}

void connection_resume(struct connection *connection) {
    if (connection->phase != CONNECTION_HELD)
        return;
    connection_enter(connection, CONNECTION_REPLYING);
    connection->server->suspended_count--;
    connection->server->needs_pass = true;
    MHD_resume_connection(connection->http);
}

void connection_cut(const struct connection *connection) {
    shutdown(connection->fd, SHUT_RDWR);
}

void connection_hasten_release(const struct connection *connection) {
    /* Those with a timeout of their own are looked at in every pass. */
    MHD_set_connection_option(connection->http, MHD_CONNECTION_OPTION_TIMEOUT, 1U);
    connection->server->needs_pass = true;
}

static void destroy(struct connection *connection) {
    connection_enter(connection, CONNECTION_IDLE);
    set_patrolled(connection, false);
    if (connection->linger_fd >= 0)
        close(connection->linger_fd);
    connection->server->connection_count--;
    free(connection);
}

void connection_linger_on_close(struct connection *connection) {
    if (connection->linger_fd < 0)
        connection->linger_fd = fcntl(connection->fd, F_DUPFD_CLOEXEC, 0);
}

static void drain(struct loop_watch *watch) {
    char ignored[64 * KIB];
    ssize_t length = read(watch->fd, ignored, sizeof ignored);
    if (length == 0 || (length < 0 && errno != EAGAIN))
        destroy(CONTAINER_OF(watch, struct connection, watch));
}

void connection_notify(void *context, struct MHD_Connection *http, void **socket_context,
                       enum MHD_ConnectionNotificationCode code) {
    struct server *server = context;
    struct connection *connection = *socket_context;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        connection = *socket_context = xmalloc(sizeof *connection);
        int fd = MHD_get_connection_info(http, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *connection = (struct connection){server, http, fd, .linger_fd = -1};
        server->connection_count++;
        connection_enter(connection, CONNECTION_HEADERS);
        if (server->uses_tls)
            handshake_begin(connection);
        return;
    }
    handshake_forget(connection);
    if (connection->linger_fd < 0) {
        destroy(connection);
        return;
    }
    connection_enter(connection, CONNECTION_LINGERING);
    shutdown(connection->linger_fd, SHUT_WR);
    connection->watch.ready = drain;
    loop_watch(server->loop, &connection->watch, connection->linger_fd, EPOLLIN);
}

void *connection_note_request_line(void *context, const char *uri, struct MHD_Connection *http) {
    (void)context, (void)uri;
    struct connection *connection =
        MHD_get_connection_info(http, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (connection->phase == CONNECTION_IDLE)
        connection_enter(connection, CONNECTION_HEADERS);
    return connection;
}

static void note_hang_up(struct loop_watch *watch) {
    struct connection *connection = CONTAINER_OF(watch, struct connection, watch);
    loop_unwatch(connection->server->loop, watch);
    request_abandon(&connection->request);
}

/* Most requests are held for a moment only, so just those that the patrol finds are watched. */
static void inspect_held(struct connection *connection) {
    struct request *request = &connection->request;
    if (!connection->watch.is_active && !request->is_abandoned) {
        connection->watch.ready = note_hang_up;
        loop_watch(connection->server->loop, &connection->watch, connection->fd, EPOLLRDHUP);
    }
    if (request->call && request->call->is_stored)
        request_release_body(request);
    set_patrolled(connection, request->body_charge > 0);
}

static void note_first_bytes(struct loop_watch *watch) {
    struct connection *connection = CONTAINER_OF(watch, struct connection, watch);
    connection->server->now_us = clock_steady_us();
    connection_enter(connection, CONNECTION_HEADERS);
}

/* libmicrohttpd says nothing of a request until its first line is whole, and that line may be trickled. */
static void watch_for_request(struct connection *connection) {
    connection->watch.ready = note_first_bytes;
    if (loop_watch(connection->server->loop, &connection->watch, connection->fd, EPOLLIN))
        set_patrolled(connection, false);
}

/* Each byte of a body moves its deadline on. */
static bool body_is_late(struct connection *connection, int64_t now_us) {
    struct request *request = &connection->request;
    int64_t earned_us = (int64_t)(request->body_length - request->credited_length) * BODY_US_PER_BYTE;
    request->credited_length = request->body_length;
    connection->since_us = MIN(connection->since_us + earned_us, now_us + BODY_PAUSE_MAX_US - BODY_START_US);
    return now_us - connection->since_us >= BODY_START_US;
}

static void inspect(struct connection *connection, int64_t now_us) {
    int64_t spent_us = now_us - connection->since_us;
    switch (connection->phase) {
    case CONNECTION_IDLE:
        if (spent_us >= SETTLED_US)
            watch_for_request(connection);
        break;
    case CONNECTION_HEADERS:
    case CONNECTION_BODY:
        if (connection->phase == CONNECTION_BODY ? body_is_late(connection, now_us)
                                                 : spent_us >= HEADERS_US) {
            connection_cut(connection);
            set_patrolled(connection, false);
        }
        break;
    case CONNECTION_HELD:
        inspect_held(connection);
        break;
    case CONNECTION_POLLED:
    case CONNECTION_REPLYING:
        set_patrolled(connection, false);
        break;
    case CONNECTION_LINGERING:
        if (spent_us >= LINGER_US)
            destroy(connection);
    }
}

void connections_patrol(struct loop_timer *timer) {
    struct server *server = CONTAINER_OF(timer, struct server, patrol);
    int64_t now_us = clock_steady_us();
    struct connection *connection = NULL;
    struct connection *following = NULL;
    DL_FOREACH_SAFE(server->patrolled, connection, following) {
        inspect(connection, now_us);
    }
    if (server->patrolled)
        loop_set_timer(server->loop, timer, now_us + PATROL_US);
}

void connections_close_lingering(struct server *server) {
    struct connection *connection = NULL;
    struct connection *following = NULL;
    DL_FOREACH_SAFE(server->patrolled, connection, following) {
        destroy(connection);
    }
}
