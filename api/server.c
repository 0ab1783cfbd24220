#include "api/connection.h"
#include "api/events.h"
#include "api/handshake.h"
#include "api/listener.h"
#include "api/request.h"
#include "api/tls.h"

#include <sys/eventfd.h>
#include <unistd.h>

enum {
    IDLE_TIMEOUT_S = 75, /* longer than the 60 s for which proxies keep a connection */
    LAST_REPLIES_MS = 2000,
    PASSES_AT_ONCE = 2, /* one queues a reply, and the next sends it */
};

/* On the engine's thread. One write wakes the loop for all that arrives before it looks. */
static void unlock_and_signal(struct mailbox *mailbox) {
    bool was_signalled = mailbox->is_signalled;
    mailbox->is_signalled = true;
    pthread_mutex_unlock(&mailbox->mutex);
    if (!was_signalled)
        eventfd_write(mailbox->watch.fd, 1);
}

static void post_replies(void *context, struct call *calls) {
    struct mailbox *mailbox = context;
    pthread_mutex_lock(&mailbox->mutex);
    DL_CONCAT(mailbox->replies, calls);
    unlock_and_signal(mailbox);
}

static void post_events(void *context, struct events *events) {
    struct mailbox *mailbox = context;
    pthread_mutex_lock(&mailbox->mutex);
    DL_APPEND(mailbox->events, events);
    unlock_and_signal(mailbox);
}

static void post_stop(void *context) {
    struct mailbox *mailbox = context;
    pthread_mutex_lock(&mailbox->mutex);
    mailbox->engine_has_stopped = true;
    unlock_and_signal(mailbox);
}

struct engine_hooks server_hooks(struct server *server) {
    return (struct engine_hooks){&server->mailbox, post_replies, post_events, post_stop};
}

/* The eventfd is edge-triggered, so it is never read. */
static void read_mailbox(struct loop_watch *watch) {
    struct server *server = CONTAINER_OF(watch, struct server, mailbox.watch);
    struct mailbox *mailbox = &server->mailbox;
    pthread_mutex_lock(&mailbox->mutex);
    struct call *replies = mailbox->replies;
    struct events *events = mailbox->events;
    bool engine_has_stopped = mailbox->engine_has_stopped;
    mailbox->replies = NULL;
    mailbox->events = NULL;
    mailbox->is_signalled = false;
    pthread_mutex_unlock(&mailbox->mutex);

    for (struct events *turn; (turn = events);) {
        events = turn->next;
        subscribers_tell(server, turn);
        events_free(turn);
    }
    for (struct call *call; (call = replies);) {
        replies = call->next;
        struct recipient *recipient = call->sender;
        recipient->receive(recipient, call);
    }
    if (engine_has_stopped && server->exit_at_us == NEVER) {
        server->exit_at_us = clock_deadline(LAST_REPLIES_MS);
        listener_close(server);
        subscribers_dismiss(server);
    }
}

static void receive_reload(struct recipient *recipient, struct call *call) {
    struct server *server = CONTAINER_OF(recipient, struct server, reload_recipient);
    if (call->reply.status == 200) {
        config_release(server->config);
        server->config = config_retain(CONTAINER_OF(call, struct reload_call, call)->config);
        server->config_number++;
        log_set_format(server->config->log_format);
        struct fault fault;
        if (server->uses_tls && !tls_use(&server->config->tls, &fault))
            log_error("the certificate is not reloaded: %s", fault.message);
        subscribers_review(server);
        log_info("the configuration is reloaded");
    }
    call_free(call);
}

static void receive_orphan(struct recipient *recipient, struct call *call) {
    (void)recipient;
    call_free(call);
}

bool server_check(const struct config *config, struct fault *fault) {
    return !config->tls.cert || tls_check(&config->tls, fault);
}

void server_reload(struct server *server, struct config *config) {
    struct fault fault;
    if (server->uses_tls != (config->tls.cert != NULL)) {
        log_error("the configuration is not reloaded: turning tls on or off takes a restart");
    } else if (!config->tokens && server->config->tokens) {
        /* Even on loopback, or a file caught half written would open the daemon to all behind a proxy. */
        log_error("the configuration is not reloaded: it has no token, and going without takes a restart");
    } else if (!server_check(config, &fault)) {
        log_error("the configuration is not reloaded: %s: %s", fault.field, fault.message);
    } else {
        if (strcmp(config->listen, server->config->listen) != 0 ||
            strcmp(config->store, server->config->store) != 0)
            log_warn("a change of listen or store takes effect at the next start");
        struct reload_call *reload = CALL_CREATE(struct reload_call, OPERATION_RELOAD);
        reload->call.sender = &server->reload_recipient;
        reload->config = config_retain(config);
        DL_APPEND(server->outgoing, &reload->call);
    }
}

/* Paths are split before they are decoded, or %2F could change their shape. */
static size_t leave_escaped(void *context, struct MHD_Connection *http, char *text) {
    (void)context, (void)http;
    return strlen(text);
}

static bool start_http(struct server *server, struct fault *fault) {
    struct MHD_OptionItem tls_options[3] = {{MHD_OPTION_END}};
    if (server->uses_tls)
        tls_options_fill(tls_options);
    /* libmicrohttpd's own epoll thread stalls when exactly 128 events are ready, so the loop is ours. */
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME |
                     MHD_USE_SUPPRESS_DATE_NO_CLOCK | (server->uses_tls ? MHD_USE_TLS : 0);
    /* clang-format off */
    server->http = MHD_start_daemon(flags, 0, NULL, NULL, request_handle, server,
        MHD_OPTION_NOTIFY_CONNECTION, connection_notify, server,
        MHD_OPTION_URI_LOG_CALLBACK, connection_note_request_line, server,
        MHD_OPTION_NOTIFY_COMPLETED, request_complete, server,
        MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, NULL,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)INT32_MAX,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BUFFER,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_ARRAY, tls_options,
        MHD_OPTION_END);
    /* clang-format on */
    int mailbox_fd = server->mailbox.watch.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return (server->http && loop_watch(server->loop, &server->mailbox.watch, mailbox_fd, EPOLLIN | EPOLLET) &&
            loop_watch(server->loop, &server->http_watch,
                       MHD_get_daemon_info(server->http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, EPOLLIN)) ||
           fault_set(fault, NULL, "cannot start the HTTP server: %m");
}

struct server *server_create(struct loop *loop, struct config *config, struct fault *fault) {
    struct server *server = xmalloc(sizeof *server);
    *server = (struct server){.loop = loop,
                              .config = config_retain(config),
                              .uses_tls = config->tls.cert != NULL,
                              .listener.watch.fd = -1,
                              .mailbox = {PTHREAD_MUTEX_INITIALIZER, {read_mailbox, .fd = -1}},
                              .reload_recipient = {receive_reload},
                              .orphanage = {receive_orphan},
                              .started_at_ms = clock_wall_ms(),
                              .patrol = {connections_patrol},
                              .heartbeat = {subscribers_beat},
                              .exit_at_us = NEVER};
    if ((!server->uses_tls || tls_use(&config->tls, fault)) && listener_open(server, fault) &&
        start_http(server, fault))
        return server;
    server_destroy(server);
    return NULL;
}

static void run_pass(struct server *server) {
    server->now_us = clock_steady_us();
    server->needs_pass = false;
    MHD_run(server->http);
    handshakes_rest(server);
    if (server->outgoing)
        engine_send(server->engine, server->outgoing);
    server->outgoing = NULL;
}

static int64_t next_pass_us(const struct server *server) {
    MHD_UNSIGNED_LONG_LONG timeout_ms = 0;
    if (server->needs_pass)
        return 0;
    /* libmicrohttpd would have us spin while it polls for replies, so its own timeout says nothing then. */
    if (server->polled_count > 0)
        return server->now_us + US_PER_MS;
    if (MHD_get_timeout(server->http, &timeout_ms) == MHD_NO)
        return server->exit_at_us;
    return MIN(server->now_us + (int64_t)timeout_ms * US_PER_MS, server->exit_at_us);
}

void server_run(struct server *server, struct engine *engine) {
    server->engine = engine;
    engine_start(engine);
    listener_announce(server);
    while (
        server->exit_at_us == NEVER ||
        (server->request_count > 0 && (server->now_us < server->exit_at_us || server->suspended_count > 0))) {
        loop_wait(server->loop, next_pass_us(server));
        for (int passes = 0; passes == 0 || (server->needs_pass && passes < PASSES_AT_ONCE); passes++)
            run_pass(server);
    }
    /* Stopping the daemon ends its requests, which may still tell the engine so. */
    loop_unwatch(server->loop, &server->http_watch);
    handshakes_wake(server);
    MHD_stop_daemon(server->http);
    server->http = NULL;
    read_mailbox(&server->mailbox.watch);
}

void server_destroy(struct server *server) {
    if (server->http)
        MHD_stop_daemon(server->http);
    connections_close_lingering(server);
    listener_close(server);
    if (server->mailbox.watch.fd >= 0)
        close(server->mailbox.watch.fd);
    tls_forget();
    config_release(server->config);
    free(server);
}
