/* client.h - requests to the daemon, over kept-alive connections. Any number may be under way, and all of
 * them move on whenever the process waits here. */
#ifndef CLI_CLIENT_H
#define CLI_CLIENT_H

#include "base/buffer.h"
#include "base/clock.h"

#include <curl/curl.h>

/* How long the daemon is asked to hold a request: less than a proxy's usual timeout. */
#define LONG_POLL "25s"

struct client_settings {
    const char *url, *token, *cacert; /* borrowed; the last two may be NULL */
    int64_t patience_ms;              /* how long an outage may last */
};

/* Dies if a setting is malformed. */
void client_open(struct client_settings settings);
void client_close(void);
/* For messages, so without a password. */
const char *client_address(void);

/* Waits until a transfer has moved, `fd` (unless -1) is readable, an interrupt comes or the steady clock
 * reaches the deadline. Returns whether `fd` is readable. */
bool client_wait(int64_t deadline_us, int fd);
/* Returns early at an interrupt that is new. */
void client_pause_until(int64_t deadline_us);

/* Starts as {0}, may be used again and again, and must not move while it is active. */
struct transfer {
    char method[8];
    struct buffer target, body;
    const char *media_type; /* of the body; JSON by default */
    bool is_unhurried;      /* may take any time */
    /* If set, it gets a successful reply piece by piece, and `json` stays null. */
    void (*receive)(struct transfer *transfer, struct span piece);

    bool is_active;
    long status;      /* 0 if no whole reply came */
    struct span json; /* the reply, checked; null if it is not JSON */

    struct buffer reply;
    CURL *handle;
    struct curl_slist *headers;
    CURLcode result;
    char error[CURL_ERROR_SIZE];
};

/* `request` reads "GET /v1/tasks/{}", and `name`, if not NULL, goes in place of the braces. Empties the body.
 */
void transfer_prepare(struct transfer *transfer, const char *request, const char *name);
void target_add_query(struct buffer *target, const char *name, const char *value);
void transfer_start(struct transfer *transfer);
/* Hangs up, if it is active. */
void transfer_stop(struct transfer *transfer);
void transfer_free(struct transfer *transfer);

bool transfer_succeeded(const struct transfer *transfer);
/* Whether the daemon, having been reached before, is away or cannot serve for now. */
bool transfer_met_outage(const struct transfer *transfer);
int64_t transfer_retry_after_ms(const struct transfer *transfer);
/* Says what went wrong and what to do, and returns the exit status for it. */
int transfer_explain(const struct transfer *transfer, struct buffer *out);
/* The same, on stderr. `subject` may be NULL. */
int transfer_complain(const struct transfer *transfer, const char *subject);

/* Each sends a prepared request and waits. The first returns whether it succeeded; the second dies if not. */
bool transfer_perform(struct transfer *transfer);
struct span transfer_need(struct transfer *transfer);
/* For a request that is safe to repeat: the same as transfer_perform, but rides out an outage. */
bool transfer_persist(struct transfer *transfer);

/* Paces the tries of one kind of request. Starts as {0}, and is set to that again after a success. */
struct outage {
    int64_t since_us, retry_at_us;
};

/* Notes a failed transfer. True if it is worth repeating at retry_at_us. */
bool outage_allows_retry(struct outage *outage, const struct transfer *transfer);

#endif
