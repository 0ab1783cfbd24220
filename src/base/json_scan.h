/* json_scan.h - reads JSON where it lies, so that every number and string keeps its exact text.
 *
 * cJSON rewrites numbers, cuts strings at \u0000, accepts malformed text and spends 64 bytes on each
 * value, so users' JSON never goes through it. Nothing here allocates, except into a buffer passed
 * in. Any thread may call. Every function but json_check requires text that has passed json_check. */
#ifndef BASE_JSON_SCAN_H
#define BASE_JSON_SCAN_H

#include "base/buffer.h"
#include "base/fault.h"

enum { JSON_MAX_DEPTH = 200 };

/* Accepts exactly RFC 8259 in UTF-8, to JSON_MAX_DEPTH. Narrows `text` to the value, without a
 * byte-order mark or surrounding white space. The fault gives the place and the likely cause. */
bool json_check(struct span *text, struct fault *fault);
/* The same to twice the depth, for a reply that wraps values which are at the limit themselves. */
bool json_check_envelope(struct span *text, struct fault *fault);

struct json_cursor {
    const char *at, *end;
};

/* Steps through an object or an array. `name` gets each member's quoted name; pass NULL for arrays. */
struct json_cursor json_enter(struct span container);
bool json_next(struct json_cursor *cursor, struct span *name, struct span *value);

/* Finds a member by its exact name. The last of a repeated name wins, as in most languages.
 * False if it is absent or `object` is not an object. */
bool json_member(struct span object, struct span name, struct span *value);

/* Appends the value without white space between tokens, so on one line. */
void json_compact(struct buffer *out, struct span value);

/* Appends the text of a quoted string. It may hold NUL; a lone surrogate becomes U+FFFD. */
void json_unquote(struct buffer *out, struct span string);

#endif
