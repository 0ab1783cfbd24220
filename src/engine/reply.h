/* reply.h - what a client is told, and every way in which a request can be refused. */
#ifndef ENGINE_REPLY_H
#define ENGINE_REPLY_H

#include "base/buffer.h"
#include "base/fault.h"
#include "engine/problem.h"

enum { SMALL_REPLY = 64 * KIB };

/* Starts as {0}. Whoever holds it frees the body. */
struct reply {
    unsigned status; /* 0 until there is an answer */
    enum problem problem;
    const char *media_type; /* NULL for JSON; lives as long as the request */
    int64_t task_id;        /* for Location, or 0 */
    int64_t retry_after_s;
    struct buffer body;
};

/* Replaces the reply with an RFC 9457 problem. `field` may be NULL. Returns false, so that a check can
 * end in `return reply_refuse(...)`. */
PRINTF_LIKE(4)
bool reply_refuse(struct reply *reply, enum problem problem, const char *field, const char *detail, ...);
bool reply_refuse_fault(struct reply *reply, enum problem problem, const struct fault *fault);

/* Refusals that more than one place gives. */
bool reply_refuse_unknown_pool(struct reply *reply, const char *name);
bool reply_refuse_pool_shutdown(struct reply *reply, const char *name);
bool reply_refuse_unknown_task(struct reply *reply);

/* Counts a reply over SMALL_REPLY toward the limit on those that clients have yet to read, and notes the
 * amount in `charge`. Past the limit a read is refused; the sender of a change must hear that it was made.
 * Any thread may call these. */
void reply_charge(struct reply *reply, bool is_read, size_t *charge);
void reply_release_charge(size_t *charge);

/* Reopens a reply's JSON object for more members. Close it again with json_close. */
NEVER_NULL struct buffer *reply_extend(struct reply *reply);

#endif
