#include "api/handshake.h"

#include <gnutls/gnutls.h>

static void move(struct connection *connection, struct connection **list) {
    if (connection->handshake_list)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in that list */
        DL_DELETE2(*connection->handshake_list, connection, prev_handshake, next_handshake);
    if (list)
        DL_APPEND2(*list, connection, prev_handshake, next_handshake);
    connection->handshake_list = list;
}

void handshake_begin(struct connection *connection) {
    move(connection, &connection->server->awake_handshakes);
}

void handshake_forget(struct connection *connection) {
    move(connection, NULL);
}

static void wake(struct loop_watch *watch) {
    struct connection *connection = CONTAINER_OF(watch, struct connection, watch);
    loop_unwatch(connection->server->loop, watch);
    MHD_resume_connection(connection->http);
    handshake_begin(connection);
}

static bool is_complete(gnutls_session_t session) {
    char *description = gnutls_session_get_desc(session);
    bool has_description = description != NULL;
    gnutls_free(description);
    return has_description;
}

static void rest(struct connection *connection) {
    struct server *server = connection->server;
    gnutls_session_t session =
        MHD_get_connection_info(connection->http, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    handshake_forget(connection);
    if (is_complete(session))
        return;
    connection->watch.ready = wake;
    if (loop_watch(server->loop, &connection->watch, connection->fd,
                   gnutls_record_get_direction(session) ? EPOLLOUT : EPOLLIN)) {
        MHD_suspend_connection(connection->http);
        move(connection, &server->resting_handshakes);
    }
}

void handshakes_rest(struct server *server) {
    while (server->awake_handshakes)
        rest(server->awake_handshakes);
}

void handshakes_wake(struct server *server) {
    while (server->resting_handshakes)
        wake(&server->resting_handshakes->watch);
}
