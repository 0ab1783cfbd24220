#include "runner/url.h"

#include "base/clock.h"
#include "base/json_write.h"
#include "runner/outcome.h"
#include "runner/report.h"
#include "runner/request.h"
#include "runner/trust.h"

#include <curl/curl.h>
#include <pthread.h>
#include <unistr.h>

enum {
    BUFFER_SIZE = 16 * 1024, /* each way; the least that curl takes for sending */
    CONNECTIONS_MAX = 8,     /* idle ones, for each thread */
    POLL_MAX_MS = 60 * 1000,
};

struct url_client {
    CURLM *multi; /* holds the connections, and lets a wait be interrupted */
    CURL *easy;
};

struct transfer {
    CURL *easy;
    struct request request;
    struct report report; /* the reply's body is its stdout */
    bool distrusted;
    struct fault fault;
};

static void start_curl(void) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

static struct url_client *create_client(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);
    struct url_client *client = xmalloc(sizeof *client);
    *client = (struct url_client){curl_multi_init(), curl_easy_init()};
    if (!client->multi || !client->easy)
        abort(); /* out of memory */
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)CONNECTIONS_MAX);
    return client;
}

void url_client_free(struct url_client *client) {
    if (!client)
        return;
    curl_easy_cleanup(client->easy);
    curl_multi_cleanup(client->multi);
    free(client);
}

static size_t receive_body(char *bytes, size_t size, size_t count, void *context) {
    struct transfer *transfer = context;
    report_output(&transfer->report, STREAM_STDOUT, (struct span){bytes, size * count});
    return transfer->report.streams[STREAM_STDOUT].cut ? CURL_WRITEFUNC_ERROR : size * count;
}

/* Runs once connected, and before anything of the request is sent. */
// NOLINTNEXTLINE(readability-non-const-parameter): curl sets the signature
static int check_server(void *context, char *remote_ip, char *local_ip, int remote_port, int local_port) {
    (void)remote_ip, (void)local_ip, (void)remote_port, (void)local_port;
    struct transfer *transfer = context;
    const struct request *request = &transfer->request;
    transfer->distrusted = !trust_verify(request->trust, transfer->easy, request->tls_host, &transfer->fault);
    return transfer->distrusted ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static void configure_tls(struct transfer *transfer) {
    CURL *easy = transfer->easy;
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_SSL_SESSIONID_CACHE, 0L);
    /* check_server takes the place of curl's own check of the chain; trust.h says why. */
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    if (curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, check_server) == CURLE_OK) {
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
}

static void configure(struct transfer *transfer) {
    CURL *easy = transfer->easy;
    const struct request *request = &transfer->request;
    curl_easy_setopt(easy, CURLOPT_URL, request->url.data);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, request->headers);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(easy, CURLOPT_NOBODY, (long)(strcmp(request->method, "HEAD") == 0));
    if (request->has_body) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.length);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body.length > 0 ? request->body.data : "");
    }
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "taskpoold");
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    /* An interrupt leaves a slow DNS lookup behind, to end by itself. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    /* A thread has one request at a time, so HTTP/2 would only cost memory. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)BUFFER_SIZE);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)BUFFER_SIZE);
    /* curl sends a request again, unasked, when a kept connection dies before the reply. */
    if (transfer->report.attempt->handler->at_most_once) {
        curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, 1L);
        curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, 1L);
    }
    if (request->tls_host)
        configure_tls(transfer);
}

/* False means that the attempt has its outcome. */
static bool perform(CURLM *multi, struct attempt *attempt, int wake_fd, CURLcode *code) {
    int64_t deadline_us = attempt_deadline(attempt);
    for (;;) {
        int count = 0;
        CURLMcode error = curl_multi_perform(multi, &count);
        const CURLMsg *done = curl_multi_info_read(multi, &count);
        if (done) {
            *code = done->data.result;
            return true;
        }
        if (atomic_load(&attempt->interrupted)) {
            attempt->outcome.kind = OUTCOME_INTERRUPTED;
            return false;
        }
        if (clock_steady_us() >= deadline_us) {
            outcome_timeout(attempt);
            return false;
        }
        struct curl_waitfd wake = {.fd = wake_fd, .events = CURL_WAIT_POLLIN};
        int timeout_ms = clock_poll_timeout(MIN(deadline_us, clock_deadline(POLL_MAX_MS)));
        if (error == CURLM_OK)
            error = curl_multi_poll(multi, &wake, 1, timeout_ms, NULL);
        if (error != CURLM_OK) {
            outcome_fail(attempt, OUTCOME_FAILED, "network", "%s", curl_multi_strerror(error));
            return false;
        }
    }
}

/* curl's detailed messages can quote the URL, which may hold a secret, so only its fixed ones are used. */
static void fail_in_transit(struct attempt *attempt, const struct transfer *transfer, CURLcode code) {
    long error = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &error);
    const char *detail = code == CURLE_COULDNT_CONNECT && error != 0 ? strerrordesc_np((int)error) : NULL;
    if (transfer->distrusted)
        outcome_fail(attempt, OUTCOME_FAILED, "network", "%s", transfer->fault.message);
    else
        outcome_fail(attempt, OUTCOME_FAILED, "network", "the request failed: %s%s%s",
                     curl_easy_strerror(code), detail ? ": " : "", detail ? detail : "");
}

/* Capped at a day; 0 if the header is absent, junk or in the past. */
static int64_t retry_after_ms(CURL *easy) {
    curl_off_t seconds = 0;
    curl_easy_getinfo(easy, CURLINFO_RETRY_AFTER, &seconds);
    /* curl takes a number that overflows for junk, where strtoll gives its greatest. */
    struct curl_header *header = NULL;
    if (seconds == 0 && curl_easy_header(easy, "Retry-After", 0, CURLH_HEADER, -1, &header) == CURLHE_OK)
        seconds = strtoll(header->value, NULL, 10);
    return MIN(MAX(seconds, 0), DAY_MS / SECOND_MS) * SECOND_MS;
}

static void judge_status(struct attempt *attempt, CURL *easy, long status) {
    if (status / 100 == 2)
        return;
    bool passing = status == 408 || status == 429 || status / 100 == 5;
    outcome_fail(attempt, passing ? OUTCOME_FAILED : OUTCOME_REFUSED, "http_status",
                 "the server answered %ld%s", status,
                 status / 100 == 3 ? "; redirects are not followed, so correct the handler's url" : "");
    if (passing)
        attempt->outcome.retry_after_ms = retry_after_ms(easy);
}

static void conclude(struct attempt *attempt, struct transfer *transfer, CURLcode code) {
    const struct capture *capture = &transfer->report.streams[STREAM_STDOUT];
    struct span body = buffer_span(&capture->kept);
    if (code != CURLE_OK && !capture->cut) {
        fail_in_transit(attempt, transfer, code);
        return;
    }
    /* The output is only needed where the result cannot show the exact bytes. */
    if (capture->cut || u8_check((const uint8_t *)body.data, body.length))
        report_finish(&transfer->report);
    if (capture->cut && !attempt->handler->truncate) {
        outcome_too_large(attempt, "the reply");
        return;
    }
    long status = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    struct buffer json = {0};
    json_open(&json, NULL, '{');
    json_put_integer(&json, "status", status);
    json_put_text(&json, "body", body);
    if (capture->cut)
        json_put_bool(&json, "truncated", true);
    json_close(&json, '}');
    outcome_take_result(attempt, &json);
    judge_status(attempt, transfer->easy, status);
}

static void send_request(struct url_client *client, struct transfer *transfer, struct attempt *attempt,
                         int wake_fd) {
    transfer->easy = client->easy;
    report_init(&transfer->report, attempt, false);
    configure(transfer);
    if (curl_multi_add_handle(client->multi, client->easy) != CURLM_OK)
        abort(); /* out of memory */
    CURLcode code = CURLE_OK;
    if (perform(client->multi, attempt, wake_fd, &code))
        conclude(attempt, transfer, code);
    curl_multi_remove_handle(client->multi, client->easy);
    curl_easy_reset(client->easy);
    report_free(&transfer->report);
}

void url_run(struct url_client **client, struct attempt *attempt, int wake_fd) {
    struct template_values values = {attempt->input, attempt->task_id};
    struct transfer transfer = {0};
    if (request_render(attempt->handler, &values, &transfer.request, &transfer.fault)) {
        if (!*client)
            *client = create_client();
        send_request(*client, &transfer, attempt, wake_fd);
    } else {
        outcome_invalid_input(attempt, &transfer.fault);
    }
    request_free(&transfer.request);
}
