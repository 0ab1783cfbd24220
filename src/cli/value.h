/* value.h - picks values out of checked JSON, without copying it. A path looks like "metrics.queued", and ""
 * is the value itself. What is absent reads as null. */
#ifndef CLI_VALUE_H
#define CLI_VALUE_H

#include "base/json_scan.h"

struct span value_at(struct span json, const char *path);
bool value_is_null(struct span json, const char *path);
/* Whether it is this string, which must need no escaping. */
bool value_is(struct span json, const char *path, const char *word);
/* 0 if it is not a number. */
double value_number(struct span json, const char *path);
/* In milliseconds since 1970; 0 if it is not a time. */
int64_t value_time(struct span json, const char *path);
/* The items of an array; none if it is anything else. */
struct json_cursor value_items(struct span json, const char *path);

/* Appends it as safe text: a string without its quotes, null as nothing, and anything else as JSON. */
void value_append(struct buffer *out, struct span json, const char *path);

/* The start of the same, for a message. It lasts until the end of the statement that asks for it. */
struct excerpt {
    char text[1024];
};

struct excerpt value_excerpt(struct span json, const char *path);

#endif
