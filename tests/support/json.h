/* json.h - reads and checks the JSON in a reply. A path looks like "tasks.0.id"; "" is the whole body.
 * A value that is missing, or of another type, fails the test and shows the reply. */
#ifndef SUPPORT_JSON_H
#define SUPPORT_JSON_H

#include "support/http.h"

/* Lets these functions read JSON that came from somewhere else. */
struct reply *json_document(const char *text);

bool has_value(const struct reply *reply, const char *path);
/* The value's exact JSON text. */
const char *json_at(const struct reply *reply, const char *path);
const char *text_at(const struct reply *reply, const char *path);
int64_t number_at(const struct reply *reply, const char *path);
/* In milliseconds since 1970. */
int64_t time_at(const struct reply *reply, const char *path);
/* Of an array. */
size_t length_at(const struct reply *reply, const char *path);

/* A pattern is JSON with ' for ". An object matches if the members that the pattern names do; an array, if
 * it has the same length and each item does; a number, if it has the same text. */
PRINTF_LIKE(2) bool json_matches(const struct reply *reply, const char *pattern, ...);
PRINTF_LIKE(2) void assert_json(const struct reply *reply, const char *pattern, ...);
/* Repeats GET `path` until the reply matches. */
PRINTF_LIKE(2) struct reply *await_json(const char *path, const char *pattern, ...);

/* Checks that the reply is a whole problem document whose `field` is as given (NULL for any) and whose
 * `detail` holds `words`. */
void assert_problem(const struct reply *reply, const char *field, const char *words);

#endif
