/* state.h - the front end's own data. Private to this folder. */
#ifndef API_STATE_H
#define API_STATE_H

#include "api/server.h"
#include "base/address.h"

#include <microhttpd.h>
#include <pthread.h>

/* The Content-Security-Policy of bytes that came from a client or a task. */
#define UNTRUSTED_CONTENT "sandbox; default-src 'none'"

/* Holds a request's headers and its reply's. It is cleared for each request, so larger is slower. */
enum { CONNECTION_BUFFER = 16 * KIB };

/* A call's `sender`. */
struct recipient {
    void (*receive)(struct recipient *recipient, struct call *call);
};

/* The headers that we read. Each is NULL if absent, and lasts as long as the request. */
struct headers {
    const char *host, *origin, *fetch_site, *authorization, *expect, *content_type, *content_length,
        *transfer_encoding, *content_encoding, *idempotency_key, *prefer, *signature, *delivery, *cookie;
    const char *proxy_header; /* the name of one that a proxy adds */
    const char *bad_header;   /* the name of one that is malformed, or repeated when it must not be */
    const char *end;          /* of the last one's value */
};

struct request {
    struct server *server;
    struct connection *connection;
    struct recipient recipient;
    const struct route *route;
    char path_value[3 * NAME_SIZE]; /* what stands for the route's {name} or {id} */
    char allowed_methods[48];
    struct headers headers;
    bool is_head, is_http_1_0;

    struct caller caller;
    const struct config_token *token; /* valid only while the route's handler runs */
    bool is_signed;                   /* its proof is a signature over the body */
    int64_t checked_config;

    struct buffer body;
    size_t body_length, declared_length;
    size_t credited_length; /* how much of the body has moved its deadline on */
    size_t body_charge;     /* what it counts toward the limit on bodies in flight */

    struct call *call;
    bool is_with_engine; /* the call is */
    bool is_abandoned;
    void (*on_reply)(struct request *request);
    struct reply reply;
    size_t reply_charge;        /* if the reply was made without a call */
    const char *content_policy; /* for a reply that a browser might render */
    struct stream_body *stream;
};

enum connection_phase {
    CONNECTION_IDLE,
    CONNECTION_HEADERS,
    CONNECTION_BODY,
    CONNECTION_POLLED, /* its call is with the engine, and libmicrohttpd asks for the reply in every pass */
    CONNECTION_HELD,   /* suspended */
    CONNECTION_REPLYING,
    CONNECTION_LINGERING, /* closed, but still draining a refused body so that the client sees the reply */
};

struct connection {
    struct server *server;
    struct MHD_Connection *http;
    int fd;
    int linger_fd;
    enum connection_phase phase;
    int64_t since_us;
    bool is_patrolled;
    struct connection *prev, *next;
    struct loop_watch watch;
    struct connection **handshake_list, *prev_handshake, *next_handshake;

    bool has_request;
    struct request request;
};

/* Where the engine leaves things for the loop. */
struct mailbox {
    pthread_mutex_t mutex;
    struct loop_watch watch; /* an eventfd */
    bool is_signalled, engine_has_stopped;
    struct call *replies;
    struct events *events;
};

struct listener {
    struct loop_watch watch;
    struct loop_timer pause;
    struct address address;
    int64_t limit;
    _Atomic int64_t warned_us;
};

struct server {
    struct loop *loop;
    struct config *config;
    int64_t config_number; /* counts reloads */
    struct engine *engine;
    struct MHD_Daemon *http;
    struct loop_watch http_watch;
    bool uses_tls;
    struct listener listener;
    struct mailbox mailbox;
    struct recipient reload_recipient;
    struct recipient orphanage; /* for calls whose requests are gone */

    int64_t now_us; /* as of this pass of the loop */
    int64_t started_at_ms;
    int64_t connection_count, request_count, polled_count, suspended_count;
    size_t bodies_in_flight;
    struct connection *patrolled, *awake_handshakes, *resting_handshakes;
    struct loop_timer patrol;
    struct call *outgoing; /* sent together at the end of each pass */
    bool needs_pass;       /* libmicrohttpd has work that no descriptor will announce */

    struct subscriber *subscribers;
    struct loop_timer heartbeat;
    int64_t exit_at_us; /* NEVER until the engine has stopped */
};

#endif
