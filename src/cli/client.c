#include "cli/client.h"

#include "base/version.h"
#include "cli/interrupt.h"
#include "cli/terminal.h"
#include "cli/value.h"

#include <ctype.h>
#include <poll.h>

#define UNIX_SCHEME "unix:"

enum {
    CONNECT_MS = 10 * SECOND_MS,
    SILENCE_S = 60, /* more than LONG_POLL */
    KEPT_CONNECTIONS = 128,
    RECEIVE_BUFFER = 128 * KIB,
    KEPT_REPLY_MAX = 4 * MIB,
    SHORTEST_PAUSE_MS = 50,
    LONGEST_PAUSE_MS = 2 * SECOND_MS,
    INTERRUPTED_PATIENCE_MS = 5 * SECOND_MS,
    REMINDER_MS = 30 * SECOND_MS,
};

static struct {
    struct client_settings settings;
    CURLM *multi;
    char *base, *address, *authorization;
    const char *socket_path;
    bool was_reached;
    int64_t quiet_until_us; /* about outages */
} client;

static char *url_text(CURLU *url) {
    char *whole = NULL;
    curl_url_get(url, CURLUPART_URL, &whole, 0);
    size_t length = strlen(whole);
    char *text = xstrndup(whole, length - (whole[length - 1] == '/'));
    curl_free(whole);
    return text;
}

static void take_url(const char *text) {
    if (strncmp(text, UNIX_SCHEME, strlen(UNIX_SCHEME)) == 0 && text[strlen(UNIX_SCHEME)]) {
        client.socket_path = text + strlen(UNIX_SCHEME);
        client.base = xstrdup("http://localhost");
        client.address = xstrdup(text);
        return;
    }
    CURLU *url = curl_url();
    char *whole = xasprintf("%s%s", strstr(text, "://") ? "" : "http://", text);
    if (curl_url_set(url, CURLUPART_URL, whole, 0) != CURLUE_OK || strpbrk(text, "?#") ||
        (strncasecmp(whole, "http://", 7) != 0 && strncasecmp(whole, "https://", 8) != 0))
        die(STATUS_USAGE, "TASKPOOL_URL (or --url) must be http://HOST:PORT, https://HOST:PORT or unix:PATH");
    client.base = url_text(url);
    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
    client.address = url_text(url);
    curl_url_cleanup(url);
    free(whole);
}

static void take_token(const char *token) {
    size_t length = strlen(token);
    while (length > 0 && isspace((unsigned char)token[length - 1]))
        length--;
    for (size_t i = 0; i < length; i++)
        if (iscntrl((unsigned char)token[i]))
            die(STATUS_USAGE, "TASKPOOL_TOKEN holds a control character; set it to the token's secret alone");
    if (length > 0)
        client.authorization = xasprintf("Authorization: Bearer %.*s", (int)length, token);
}

void client_open(struct client_settings settings) {
    client.settings = settings;
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(client.multi = curl_multi_init()))
        die(STATUS_FAILED, "cannot start libcurl");
    curl_multi_setopt(client.multi, CURLMOPT_MAXCONNECTS, (long)KEPT_CONNECTIONS);
    take_url(settings.url);
    take_token(settings.token ?: "");
}

void client_close(void) {
    curl_multi_cleanup(client.multi);
    curl_global_cleanup();
    free(client.base);
    free(client.address);
    free(client.authorization);
}

const char *client_address(void) {
    return client.address;
}

static void append_escaped(struct buffer *out, const char *text) {
    char *escaped = curl_easy_escape(NULL, text, 0);
    buffer_append_text(out, escaped);
    curl_free(escaped);
}

void transfer_prepare(struct transfer *transfer, const char *request, const char *name) {
    const char *path = strchr(request, ' ') + 1;
    *(char *)mempcpy(transfer->method, request, (size_t)(path - 1 - request)) = '\0';
    size_t before = strcspn(path, "{");
    buffer_truncate(&transfer->body, 0);
    buffer_truncate(&transfer->target, 0);
    buffer_append(&transfer->target, path, before);
    if (name) {
        append_escaped(&transfer->target, name);
        buffer_append_text(&transfer->target, path + before + strlen("{}"));
    }
}

void target_add_query(struct buffer *target, const char *name, const char *value) {
    buffer_printf(target, "%c%s=", strchr(target->data, '?') ? '&' : '?', name);
    append_escaped(target, value);
}

static size_t take_piece(char *data, size_t size, size_t length, void *context) {
    (void)size;
    struct transfer *transfer = context;
    long status = 0;
    curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
    if (!transfer->receive || status != 200)
        buffer_append(&transfer->reply, data, length);
    else if (length > 0)
        transfer->receive(transfer, (struct span){data, length});
    return length;
}

static void set_connection_options(CURL *handle) {
    curl_easy_setopt(handle, CURLOPT_UNIX_SOCKET_PATH, client.socket_path);
    curl_easy_setopt(handle, CURLOPT_PROXY, ""); /* http_proxy would catch loopback too, and see the token */
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_MS);
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "taskpool/" TASKPOOLD_VERSION);
    if (client.settings.cacert) {
        curl_easy_setopt(handle, CURLOPT_CAINFO, client.settings.cacert);
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
}

static void set_request_options(struct transfer *transfer) {
    CURL *handle = transfer->handle;
    char *url = xasprintf("%s%s", client.base, transfer->target.data);
    curl_easy_setopt(handle, CURLOPT_URL, url);
    free(url);
    curl_slist_free_all(transfer->headers);
    transfer->headers = curl_slist_append(NULL, "Expect:");
    if (client.authorization)
        curl_slist_append(transfer->headers, client.authorization);
    if (strcmp(transfer->method, "GET") != 0) {
        char *type = xasprintf("Content-Type: %s", transfer->media_type ?: "application/json");
        curl_slist_append(transfer->headers, type);
        free(type);
        curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, transfer->method);
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)transfer->body.length);
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, buffer_span(&transfer->body).data);
    }
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, transfer->headers);
    if (!transfer->is_unhurried) {
        curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
        curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, (long)SILENCE_S);
    }
}

void transfer_start(struct transfer *transfer) {
    CURL *handle = transfer->handle = transfer->handle ?: curl_easy_init();
    curl_easy_reset(handle);
    set_connection_options(handle);
    set_request_options(transfer);
    curl_easy_setopt(handle, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->error);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_piece);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    if (transfer->reply.capacity > KEPT_REPLY_MAX)
        buffer_free(&transfer->reply);
    buffer_truncate(&transfer->reply, 0);
    transfer->json = span_of("null");
    transfer->status = 0;
    transfer->is_active = true;
    curl_multi_add_handle(client.multi, handle);
}

void transfer_stop(struct transfer *transfer) {
    if (transfer->is_active)
        curl_multi_remove_handle(client.multi, transfer->handle);
    transfer->is_active = false;
}

void transfer_free(struct transfer *transfer) {
    transfer_stop(transfer);
    curl_easy_cleanup(transfer->handle);
    curl_slist_free_all(transfer->headers);
    buffer_free(&transfer->target);
    buffer_free(&transfer->body);
    buffer_free(&transfer->reply);
}

static void conclude(CURL *handle, CURLcode result) {
    struct transfer *transfer = NULL;
    long sent = 0;
    curl_easy_getinfo(handle, CURLINFO_PRIVATE, &transfer);
    curl_easy_getinfo(handle, CURLINFO_REQUEST_SIZE, &sent);
    client.was_reached |= sent > 0;
    transfer_stop(transfer);
    transfer->result = result;
    if (result != CURLE_OK)
        return;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &transfer->status);
    struct span json = buffer_span(&transfer->reply);
    struct fault fault;
    if (json_check_envelope(&json, &fault))
        transfer->json = json;
}

bool client_wait(int64_t deadline_us, int fd) {
    struct curl_waitfd others[] = {{interrupt_fd(), CURL_WAIT_POLLIN}, {fd, CURL_WAIT_POLLIN}};
    int timeout = clock_poll_timeout(deadline_us);
    curl_multi_poll(client.multi, others, fd < 0 ? 1 : 2, timeout < 0 ? (int)DAY_MS : timeout, NULL);
    if (others[0].revents)
        interrupt_drain();
    int count = 0;
    curl_multi_perform(client.multi, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(client.multi, &count));)
        conclude(message->easy_handle, message->data.result);
    /* libcurl does not pass on POLLHUP, which is all that an emptied pipe reports. */
    return fd >= 0 && poll(&(struct pollfd){fd, POLLIN}, 1, 0) > 0;
}

void client_pause_until(int64_t deadline_us) {
    for (int before = interrupt_status(); clock_steady_us() < deadline_us && interrupt_status() == before;)
        client_wait(deadline_us, -1);
}

bool transfer_succeeded(const struct transfer *transfer) {
    return transfer->status / 100 == 2 && (transfer->receive || transfer->json.data[0] == '{');
}

bool transfer_met_outage(const struct transfer *transfer) {
    return transfer->status ? transfer->status >= 502 && transfer->status <= 504 : client.was_reached;
}

int64_t transfer_retry_after_ms(const struct transfer *transfer) {
    curl_off_t seconds = 0;
    curl_easy_getinfo(transfer->handle, CURLINFO_RETRY_AFTER, &seconds);
    return MIN(MAX(seconds, 1), HOUR_MS / SECOND_MS) * SECOND_MS;
}

static const char *advice_for(CURLcode result) {
    switch (result) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return "set TASKPOOL_CACERT to a PEM file with its certificate, or its authority's";
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_UNSUPPORTED_PROTOCOL:
        return "check that it is running, and whether TASKPOOL_URL should say http or https";
    default:
        return "start taskpoold, or set TASKPOOL_URL to where it listens";
    }
}

int transfer_explain(const struct transfer *transfer, struct buffer *out) {
    if (!transfer->status) {
        buffer_printf(out, "no answer from %s (%s); %s", client.address, curl_easy_strerror(transfer->result),
                      advice_for(transfer->result));
        return STATUS_UNREACHABLE;
    }
    if (transfer->status == 401)
        buffer_append_text(out, client.authorization
                                    ? "the daemon does not know this token; check TASKPOOL_TOKEN"
                                    : "the daemon needs a token; set TASKPOOL_TOKEN to its secret");
    else if (!value_is_null(transfer->json, "detail"))
        value_append(out, transfer->json, "detail");
    else
        buffer_printf(
            out, "%s answered with status %ld, and not as taskpoold would; check TASKPOOL_URL and any proxy",
            client.address, transfer->status);
    return transfer->status == 429 || transfer_met_outage(transfer) ? STATUS_TRY_LATER : STATUS_FAILED;
}

int transfer_complain(const struct transfer *transfer, const char *subject) {
    struct buffer explanation = {0};
    int status = transfer_explain(transfer, &explanation);
    complain("%s%s%s", subject ?: "", subject ? ": " : "", explanation.data);
    buffer_free(&explanation);
    return status;
}

bool transfer_perform(struct transfer *transfer) {
    transfer_start(transfer);
    for (int64_t deadline_us = NEVER; transfer->is_active;) {
        if (interrupt_status())
            deadline_us = MIN(deadline_us, clock_deadline(INTERRUPTED_PATIENCE_MS));
        client_wait(deadline_us, -1);
        if (transfer->is_active && clock_steady_us() >= deadline_us)
            conclude(transfer->handle, CURLE_OPERATION_TIMEDOUT);
    }
    return transfer_succeeded(transfer);
}

struct span transfer_need(struct transfer *transfer) {
    if (!transfer_perform(transfer))
        _exit(transfer_complain(transfer, NULL));
    return transfer->json;
}

bool transfer_persist(struct transfer *transfer) {
    struct outage outage = {0};
    while (!transfer_perform(transfer)) {
        if (!outage_allows_retry(&outage, transfer))
            return false;
        client_pause_until(outage.retry_at_us);
    }
    return true;
}

bool outage_allows_retry(struct outage *outage, const struct transfer *transfer) {
    int64_t now_us = clock_steady_us();
    outage->since_us = outage->since_us ?: now_us;
    int64_t lasted_ms = (now_us - outage->since_us) / US_PER_MS;
    int64_t patience_ms =
        MIN(client.settings.patience_ms, interrupt_status() ? INTERRUPTED_PATIENCE_MS : NEVER);
    if (!transfer_met_outage(transfer) || lasted_ms >= patience_ms)
        return false;
    int64_t pause_ms = transfer->status ? transfer_retry_after_ms(transfer)
                                        : MIN(MAX(lasted_ms / 2, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
    outage->retry_at_us = clock_deadline(MIN(pause_ms, patience_ms - lasted_ms));
    if (now_us >= client.quiet_until_us) {
        client.quiet_until_us = clock_deadline(REMINDER_MS);
        if (value_is_null(transfer->json, "detail"))
            complain("lost touch with %s; trying again", client.address);
        else
            complain("%s; trying again", value_excerpt(transfer->json, "detail").text);
    }
    return true;
}
