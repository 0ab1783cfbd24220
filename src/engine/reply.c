#include "engine/reply.h"

#include "base/json_write.h"

#include <stdarg.h>
#include <stdio.h>

enum { REPLIES_IN_FLIGHT_MAX = 256 * MIB };

static _Atomic size_t replies_in_flight;

#define DESCRIBE_PROBLEM(constant, code, status, title) [PROBLEM_##constant] = {code, status, title},

static const struct {
    const char *code;
    unsigned status;
    const char *title;
} DESCRIPTIONS[] = {PROBLEMS(DESCRIBE_PROBLEM)};

bool reply_refuse(struct reply *reply, enum problem problem, const char *field, const char *detail, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, detail);
    vsnprintf(text, sizeof text, detail, arguments);
    va_end(arguments);

    unsigned status = DESCRIPTIONS[problem].status;
    buffer_free(&reply->body);
    *reply = (struct reply){.status = status,
                            .problem = problem,
                            .media_type = "application/problem+json",
                            .retry_after_s = status == 429 || status == 503};
    struct buffer *body = &reply->body;
    buffer_printf(body, "{\"type\":\"urn:taskpoold:problem:%s\"", DESCRIPTIONS[problem].code);
    json_put_string(body, "title", DESCRIPTIONS[problem].title);
    json_put_integer(body, "status", status);
    json_put_string(body, "code", DESCRIPTIONS[problem].code);
    json_put_string(body, "detail", text);
    if (field && field[0])
        json_put_string(body, "field", field);
    json_close(body, '}');
    return false;
}

bool reply_refuse_fault(struct reply *reply, enum problem problem, const struct fault *fault) {
    return reply_refuse(reply, problem, fault->field, "%s%s%s", fault->field, fault->field[0] ? ": " : "",
                        fault->message);
}

bool reply_refuse_unknown_pool(struct reply *reply, const char *name) {
    return reply_refuse(reply, PROBLEM_NOT_FOUND, NULL,
                        "there is no pool \"%.80s\"; GET /v1/pools lists them", name);
}

bool reply_refuse_pool_shutdown(struct reply *reply, const char *name) {
    return reply_refuse(reply, PROBLEM_POOL_SHUTDOWN, NULL,
                        "pool \"%s\" is shut down; POST /v1/pools/%s/start reopens it once it has terminated",
                        name, name);
}

bool reply_refuse_unknown_task(struct reply *reply) {
    return reply_refuse(reply, PROBLEM_NOT_FOUND, NULL,
                        "there is no such task; check the id, and that the task has not expired");
}

void reply_charge(struct reply *reply, bool is_read, size_t *charge) {
    size_t length = reply->body.length;
    if (length <= SMALL_REPLY)
        return;
    if (is_read && replies_in_flight > 0 && replies_in_flight + length > REPLIES_IN_FLIGHT_MAX) {
        reply_refuse(reply, PROBLEM_OVERLOADED, NULL,
                     "the replies now being sent come to the limit of 256 MiB; try again shortly");
        return;
    }
    *charge = length;
    replies_in_flight += length;
}

void reply_release_charge(size_t *charge) {
    if (*charge > 0)
        replies_in_flight -= *charge;
    *charge = 0;
}

struct buffer *reply_extend(struct reply *reply) {
    buffer_truncate(&reply->body, reply->body.length - 1);
    return &reply->body;
}
