#include "support/http.h"

#include "base/json_write.h"
#include "support/daemon.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <unistd.h>

struct exchange {
    struct reply reply;
    CURL *curl; /* NULL once complete */
    struct curl_slist *headers_sent;
    size_t upload_length;
    struct buffer headers, body;
    CURLcode result;
};

/* Lives for one test. */
static struct client {
    CURLM *transfers;
    const char *token;
    struct curl_slist *next_headers;
    struct span next_body;
} client;

static void close_client(void *unused) {
    (void)unused;
    curl_multi_cleanup(client.transfers);
    curl_slist_free_all(client.next_headers);
    client = (struct client){0};
}

static void open_client(void) {
    if (!client.transfers) {
        client.transfers = curl_multi_init();
        curl_multi_setopt(client.transfers, CURLMOPT_MAXCONNECTS, 1024L);
        defer(close_client, NULL);
    }
}

const char *format_json_list(const char *format, va_list arguments) {
    char *quoted = keep(xstrdup(format));
    for (char *at = strchr(quoted, '\''); at; at = strchr(at, '\''))
        *at = '"';
    return format_list(quoted, arguments);
}

void with_header(const char *format, ...) {
    FORMAT_ARGUMENTS(header, format_list, format);
    open_client();
    client.next_headers = curl_slist_append(client.next_headers, header);
}

void with_body(struct span body) {
    open_client();
    client.next_body = body;
}

void use_token(const char *secret) {
    open_client();
    client.token = secret;
}

static struct exchange *exchange_of(const struct reply *reply) {
    return CONTAINER_OF(reply, struct exchange, reply);
}

const char *reply_header(const struct reply *reply, const char *name) {
    const char *line = strcasestr(buffer_span(&exchange_of(reply)->headers).data, format("\n%s: ", name));
    const char *value = line ? line + strlen(name) + 3 : "";
    return format("%.*s", (int)strcspn(value, "\r\n"), value);
}

static void record(const struct reply *reply) {
    enum { LARGEST_RECORDED = 64 * 1024 };
    const char *path = getenv("TEST_REPLIES");
    if (!path || reply->length > LARGEST_RECORDED)
        return;
    const char *target = strchr(reply->request, ' ') + 1;
    struct buffer line = {0};
    json_open(&line, NULL, '{');
    json_put_text(&line, "method", (struct span){reply->request, strcspn(reply->request, " ")});
    json_put_text(&line, "target", (struct span){target, strcspn(target, " ")});
    json_put_integer(&line, "status", reply->status);
    json_put_string(&line, "type", reply_header(reply, "Content-Type"));
    json_put_text(&line, "body", (struct span){reply->body, reply->length});
    buffer_append_text(&line, "}\n");
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    assert_int_equal(write(file, line.data, line.length), line.length);
    close(file);
    buffer_free(&line);
}

static size_t take_header(char *data, size_t size, size_t count, void *argument) {
    struct exchange *exchange = argument;
    buffer_append(&exchange->headers, data, size * count);
    long status = 0;
    curl_easy_getinfo(exchange->curl, CURLINFO_RESPONSE_CODE, &status);
    exchange->reply.status = (int)status;
    return size * count;
}

static size_t take_body(char *data, size_t size, size_t count, void *argument) {
    struct exchange *exchange = argument;
    buffer_append(&exchange->body, data, size * count);
    exchange->reply.body = exchange->body.data;
    exchange->reply.length = exchange->body.length;
    return size * count;
}

void reply_hang_up(struct reply *reply) {
    struct exchange *exchange = exchange_of(reply);
    if (exchange->curl) {
        curl_multi_remove_handle(client.transfers, exchange->curl);
        curl_easy_cleanup(exchange->curl);
        curl_slist_free_all(exchange->headers_sent);
        exchange->curl = NULL;
    }
}

static void release(void *argument) {
    struct exchange *exchange = argument;
    reply_hang_up(&exchange->reply);
    buffer_free(&exchange->headers);
    buffer_free(&exchange->body);
}

static void advance_transfers(void) {
    int count = 0;
    curl_multi_perform(client.transfers, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(client.transfers, &count));) {
        struct exchange *exchange = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, (char **)&exchange);
        exchange->result = message->data.result;
        reply_hang_up(&exchange->reply);
        if (exchange->result == CURLE_OK)
            record(&exchange->reply);
        else
            exchange->reply.status = 0;
    }
}

bool reply_is_complete(struct reply *reply) {
    if (exchange_of(reply)->curl)
        advance_transfers();
    return !exchange_of(reply)->curl;
}

static void aim(CURL *curl, const char *target) {
    const char *address = daemon_current()->address;
    const char *socket_path = strstr(address, "unix:");
    if (socket_path) {
        curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, socket_path + strlen("unix:"));
        address = "http://localhost";
    }
    curl_easy_setopt(curl, CURLOPT_URL, format("%s%.*s", address, (int)strcspn(target, " "), target));
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_CAINFO, "cert.pem"); /* for a daemon that uses TLS */
}

static struct reply *launch(const char *text) {
    with_header("Expect:");
    if (client.token)
        with_header("Authorization: Bearer %s", client.token);
    const char *method = format("%.*s", (int)strcspn(text, " "), text);
    const char *target = text + strlen(method) + 1;
    const char *inline_body = strchr(target, ' ');
    struct span body = client.next_body.data ? client.next_body : span_of(inline_body ? inline_body + 1 : "");

    CURL *curl = curl_easy_init();
    struct exchange *exchange = keep(xmalloc(sizeof *exchange));
    *exchange = (struct exchange){{.request = text, .body = ""}, curl, client.next_headers, body.length};
    client.next_headers = NULL;
    client.next_body = (struct span){0};
    defer(release, exchange);

    aim(curl, target);
    if (body.length > 0 || method[0] == 'P') {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.length);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data);
    }
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)(strcmp(method, "HEAD") == 0));
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, exchange->headers_sent);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, exchange);
    curl_multi_add_handle(client.transfers, curl);
    return &exchange->reply;
}

static void wait_for_traffic(const struct reply *reply, int64_t since_us) {
    if (clock_steady_us() - since_us > 2 * PATIENCE_MS * US_PER_MS)
        test_fail("gave up waiting for the reply to %.300s\nso far: %s", reply->request, reply->body);
    curl_multi_poll(client.transfers, NULL, 0, 20, NULL);
}

static struct reply *complete(struct reply *reply) {
    for (int64_t since_us = clock_steady_us(); !reply_is_complete(reply);)
        wait_for_traffic(reply, since_us);
    return reply;
}

_Noreturn static void fail_status(const struct reply *reply, const char *wanted) {
    const char *got = reply->status ? reply->body : curl_easy_strerror(exchange_of(reply)->result);
    test_fail("%.300s\nexpected %s, got %d: %s", reply->request, wanted, reply->status, got);
}

struct reply *reply_await(int status, struct reply *reply) {
    if (complete(reply)->status != status)
        fail_status(reply, format("%d", status));
    return reply;
}

void reply_await_text(struct reply *reply, const char *part) {
    for (int64_t since_us = clock_steady_us(); !reply_is_complete(reply) && !strstr(reply->body, part);)
        wait_for_traffic(reply, since_us);
    assert_contains(reply->body, part);
}

struct reply *request(const char *format, ...) {
    FORMAT_ARGUMENTS(text, format_json_list, format);
    return complete(launch(text));
}

struct reply *expect(int status, const char *format, ...) {
    FORMAT_ARGUMENTS(text, format_json_list, format);
    return reply_await(status, launch(text));
}

static bool is_sent(const struct exchange *exchange) {
    long head_length = 0;
    curl_off_t uploaded = 0;
    curl_easy_getinfo(exchange->curl, CURLINFO_REQUEST_SIZE, &head_length);
    curl_easy_getinfo(exchange->curl, CURLINFO_SIZE_UPLOAD_T, &uploaded);
    return head_length > 0 && (size_t)uploaded >= exchange->upload_length;
}

struct reply *request_begin(const char *format, ...) {
    FORMAT_ARGUMENTS(text, format_json_list, format);
    struct reply *reply = launch(text);
    for (int64_t since_us = clock_steady_us(); !reply_is_complete(reply) && !is_sent(exchange_of(reply));)
        wait_for_traffic(reply, since_us);
    return reply;
}

struct reply **request_many(size_t count, size_t connections, const char *format, ...) {
    FORMAT_ARGUMENTS(text, format_json_list, format);
    struct reply **replies = keep(xcalloc(count, sizeof(struct reply *)));
    for (size_t sent = 0, answered = 0; answered < count; answered++) {
        while (sent < MIN(count, answered + connections))
            replies[sent++] = launch(text);
        if (complete(replies[answered])->status / 100 != 2)
            fail_status(replies[answered], "a 2xx");
    }
    return replies;
}
