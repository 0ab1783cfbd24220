/* http.h - requests to the current daemon, through libcurl.
 *
 * A request is written "METHOD /path" or "METHOD /path BODY", as for printf. Each ' in the format stands
 * for ", so that JSON reads well in C; arguments are passed as they are. With TEST_REPLIES set, every
 * reply is appended to that file, to be checked against openapi.yaml. */
#ifndef SUPPORT_HTTP_H
#define SUPPORT_HTTP_H

#include "support/test.h"

struct reply {
    const char *request; /* as written */
    int status;          /* 0 until the headers arrive, and if the connection fails */
    const char *body;    /* so far; followed by a NUL */
    size_t length;
};

/* Sends the request and returns its whole reply. The first fails the test on any other status. */
PRINTF_LIKE(2) struct reply *expect(int status, const char *format, ...);
PRINTF_LIKE(1) struct reply *request(const char *format, ...);

/* Returns once the request has been sent, for one that the daemon holds or streams. */
PRINTF_LIKE(1) struct reply *request_begin(const char *format, ...);
/* Takes in whatever has arrived, for all requests. */
bool reply_is_complete(struct reply *reply);
/* Waits for the rest, and checks its status. */
struct reply *reply_await(int status, struct reply *reply);
/* Waits until the body holds `part`. */
void reply_await_text(struct reply *reply, const char *part);
void reply_hang_up(struct reply *reply);

/* Sends a request `count` times, `connections` at once, and checks that each status is a 2xx. */
PRINTF_LIKE(3) struct reply **request_many(size_t count, size_t connections, const char *format, ...);

/* Empty if there is no such header. */
const char *reply_header(const struct reply *reply, const char *name);

/* These two apply to the next request only. "Name:" removes a header that libcurl would send. */
PRINTF_LIKE(1) void with_header(const char *format, ...);
void with_body(struct span body);
/* Applies until the test ends or it is called again; NULL for none. */
void use_token(const char *secret);

/* format_list, with each ' in the format turned into ". */
const char *format_json_list(const char *format, va_list arguments);

#endif
