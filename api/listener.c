#include "api/listener.h"

#include "api/respond.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CONNECTIONS_MAX = 10000, DESCRIPTORS_KEPT_MIN = 36, ACCEPTS_AT_ONCE = 64, PAUSE_MS = 100 };

/* Connections must not take the descriptors that tasks and the store need. */
static int64_t connection_limit(void) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    int64_t all = (int64_t)MIN(files.rlim_cur, INT32_MAX);
    return MAX(MIN(all - MAX(all / 4, DESCRIPTORS_KEPT_MIN), CONNECTIONS_MAX), 4);
}

static void refuse(struct server *server, int fd) {
    if (log_is_due(&server->listener.warned_us))
        log_warn("connections are at their limit of %ld, so more are refused%s", server->listener.limit,
                 server->listener.limit < CONNECTIONS_MAX ? "; raise the descriptor limit (ulimit -n)" : "");
    if (!server->uses_tls) {
        struct reply reply = {0};
        reply_refuse(&reply, PROBLEM_OVERLOADED, NULL,
                     "there are %ld connections, which is the limit; try again shortly",
                     server->listener.limit);
        struct buffer message = respond_by_hand(&reply);
        send(fd, message.data, message.length, MSG_NOSIGNAL);
        /* Closing with the request unread would reset the connection. */
        recv(fd, NULL, MIB, MSG_TRUNC);
        buffer_free(&message);
    }
    close(fd);
}

static void accept_connections(struct loop_watch *watch) {
    struct server *server = CONTAINER_OF(watch, struct server, listener.watch);
    server->now_us = clock_steady_us();
    for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
        struct address peer = {.length = sizeof peer.local};
        int fd = accept4(watch->fd, &peer.any, &peer.length, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0 && (errno == EAGAIN || errno == ECONNABORTED))
            return;
        if (fd < 0) {
            if (log_is_due(&server->listener.warned_us))
                log_warn("cannot accept a connection: %m; trying again shortly");
            loop_unwatch(server->loop, watch);
            loop_set_timer(server->loop, &server->listener.pause, clock_deadline(PAUSE_MS));
            return;
        }
        if (server->connection_count >= server->listener.limit)
            refuse(server, fd);
        else
            MHD_add_connection(server->http, fd, &peer.any, peer.length);
    }
}

static void resume_accepting(struct loop_timer *timer) {
    struct server *server = CONTAINER_OF(timer, struct server, listener.pause);
    if (!loop_watch(server->loop, &server->listener.watch, server->listener.watch.fd, EPOLLIN))
        loop_set_timer(server->loop, timer, clock_deadline(PAUSE_MS));
}

/* A socket file outlives a crash. One that nothing answers on is such a leftover. */
static void remove_stale_socket(const struct address *address) {
    struct stat status;
    if (lstat(address->local.sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return;
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return;
    if (connect(probe, &address->any, address->length) != 0 && errno == ECONNREFUSED)
        unlink(address->local.sun_path);
    close(probe);
}

static bool bind_socket(int fd, const struct address *address) {
    if (address->any.sa_family != AF_UNIX) {
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        return bind(fd, &address->any, address->length) == 0;
    }
    remove_stale_socket(address);
    /* Whoever can open the file is trusted, so it is for the owner and the group alone. */
    return bind(fd, &address->any, address->length) == 0 && chmod(address->local.sun_path, 0660) == 0;
}

bool listener_open(struct server *server, struct fault *fault) {
    struct listener *listener = &server->listener;
    struct address *address = &listener->address;
    if (!address_parse(server->config->listen, address, fault))
        return false;
    listener->watch.ready = accept_connections;
    listener->pause.ring = resume_accepting;
    listener->limit = connection_limit();
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind_socket(fd, address) && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, &address->any, &address->length) == 0 &&
        loop_watch(server->loop, &listener->watch, fd, EPOLLIN))
        return true;
    fault_set(fault, NULL, "cannot listen on %s: %m%s", server->config->listen,
              errno == EADDRINUSE ? "; stop what is there, or choose another address with --listen" : "");
    if (fd >= 0)
        close(fd);
    listener->watch.fd = -1;
    return false;
}

void listener_announce(const struct server *server) {
    struct buffer address = {0};
    address_append(&address, &server->listener.address);
    bool is_unix = server->listener.address.any.sa_family == AF_UNIX;
    log_info("listening on %s%s", is_unix ? "" : server->uses_tls ? "https://" : "http://", address.data);
    buffer_free(&address);
}

void listener_close(struct server *server) {
    struct listener *listener = &server->listener;
    if (listener->watch.fd < 0)
        return;
    loop_unwatch(server->loop, &listener->watch);
    loop_set_timer(server->loop, &listener->pause, NEVER);
    if (listener->address.any.sa_family == AF_UNIX)
        unlink(listener->address.local.sun_path);
    close(listener->watch.fd);
    listener->watch.fd = -1;
}
