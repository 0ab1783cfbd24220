#include "api/headers.h"

#include <ctype.h>
#include <strings.h>

#define HEADER(name, member, ...)                                                                            \
    { name, sizeof(name) - 1, offsetof(struct headers, member), __VA_ARGS__ }

static const struct header {
    const char *name;
    size_t length, offset;
    bool may_repeat;
} HEADERS[] = {
    HEADER("host", host),
    HEADER("content-type", content_type, .may_repeat = true),
    HEADER("content-length", content_length),
    HEADER("authorization", authorization),
    HEADER("origin", origin),
    HEADER("sec-fetch-site", fetch_site),
    HEADER("expect", expect, .may_repeat = true),
    HEADER("transfer-encoding", transfer_encoding),
    HEADER("content-encoding", content_encoding),
    HEADER("idempotency-key", idempotency_key),
    HEADER("prefer", prefer, .may_repeat = true),
    HEADER("x-hub-signature-256", signature),
    HEADER("x-github-delivery", delivery),
    HEADER("cookie", cookie, .may_repeat = true),
};

static bool is_token(const char *name, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)name[i]) && name[i] != '-' &&
            (!name[i] || !strchr("!#$%&'*+.^_`|~", name[i])))
            return false;
    return length > 0;
}

static bool comes_from_proxy(const char *name) {
    return strcasecmp(name, "forwarded") == 0 || strncasecmp(name, "x-forwarded-", 12) == 0 ||
           strcasecmp(name, "x-real-ip") == 0;
}

static enum MHD_Result read_header(void *context, enum MHD_ValueKind kind, const char *name,
                                   size_t name_length, const char *value, size_t value_length) {
    (void)kind;
    struct headers *headers = context;
    /* libmicrohttpd joins a folded line to the name before it, so "Content-Leng: 5" and " th" would make a
     * length that no proxy saw. It has to move the name to do so, to a place after the value. */
    if ((uintptr_t)name > (uintptr_t)value || memchr(value, '\r', value_length))
        headers->bad_header = name;
    headers->end = value + value_length;
    for (const struct header *header = HEADERS; header < HEADERS + COUNT_OF(HEADERS); header++) {
        if (header->length != name_length || strcasecmp(header->name, name) != 0)
            continue;
        const char **slot = (const char **)(void *)((char *)headers + header->offset);
        if (*slot && !header->may_repeat)
            headers->bad_header = name;
        if (slot != &headers->prefer || strcasestr(value, "wait"))
            *slot = value;
        return MHD_YES;
    }
    if (!is_token(name, name_length))
        headers->bad_header = name;
    else if (comes_from_proxy(name))
        headers->proxy_header = name;
    return MHD_YES;
}

static bool refuse(struct request *request, const char *detail) {
    return reply_refuse(&request->reply, PROBLEM_INVALID_REQUEST, NULL, "%s", detail);
}

/* Were there no room left for the reply's headers, a task would be stored and its sender never told. */
static bool check_room(struct request *request, size_t size) {
    enum { ENTRY_SIZE = 64, ROOM = CONNECTION_BUFFER - 2 * KIB };
    int entries = MHD_get_connection_values(
        request->connection->http, MHD_HEADER_KIND | MHD_COOKIE_KIND | MHD_GET_ARGUMENT_KIND, NULL, NULL);
    size_t cookie_copy = strlen(request->headers.cookie ?: "");
    return size + (size_t)entries * ENTRY_SIZE + cookie_copy <= ROOM ||
           reply_refuse(
               &request->reply, PROBLEM_HEADERS_TOO_LARGE, NULL,
               "the request line and headers are over the limit of %ld KiB; send fewer or shorter ones",
               ROOM / KIB);
}

bool headers_read(struct request *request, const char *method, size_t *length) {
    struct headers *headers = &request->headers;
    MHD_get_connection_values_n(request->connection->http, MHD_HEADER_KIND, read_header, headers);
    if (headers->bad_header)
        return reply_refuse(
            &request->reply, PROBLEM_INVALID_REQUEST, NULL,
            "the header \"%.80s\" is malformed, folded or repeated; send it once, as \"Name: value\"",
            headers->bad_header);
    /* libmicrohttpd takes a line that starts with a colon or a NUL for the blank one that ends the headers.
     */
    size_t size = MHD_get_connection_info(request->connection->http, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)
                      ->header_size;
    if (headers->end && method + size > headers->end + strlen("\r\n\r\n"))
        return refuse(request, "a header is malformed; send each as \"Name: value\"");
    if (!check_room(request, size))
        return false;
    if (headers->transfer_encoding && headers->content_length)
        return refuse(request, "Content-Length and Transfer-Encoding disagree about the body; send just one");
    if (headers->transfer_encoding && strcasecmp(headers->transfer_encoding, "chunked") != 0)
        return refuse(request, "the only Transfer-Encoding is chunked; send the body without any other");
    if (headers->transfer_encoding && request->is_http_1_0)
        return refuse(request, "HTTP/1.0 has no Transfer-Encoding; send a Content-Length");
    if (headers->content_encoding && strcasecmp(headers->content_encoding, "identity") != 0)
        return refuse(request, "a Content-Encoding is not undone here; send the body uncompressed");
    const char *digits = headers->content_length ?: "0";
    *length = strtoull(digits, NULL, 10);
    return (digits[0] && digits[strspn(digits, "0123456789")] == '\0') ||
           refuse(request, "Content-Length is not a number; send the body's length in bytes");
}
