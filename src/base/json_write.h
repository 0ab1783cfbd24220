/* json_write.h - appends JSON to a buffer, with no tree between. Any thread may call.
 *
 * `name` is the member's name inside an object and NULL elsewhere; it is written as it is, so it must
 * need no escaping. Commas follow from the buffer's last character. */
#ifndef BASE_JSON_WRITE_H
#define BASE_JSON_WRITE_H

#include "base/buffer.h"

/* Writes what goes before a value. The caller then appends the value itself. */
void json_begin_value(struct buffer *out, const char *name);

/* `bracket` is one of { [ to open, and } ] to close. */
void json_open(struct buffer *out, const char *name, char bracket);
void json_close(struct buffer *out, char bracket);

/* Any bytes as a string: those that are not UTF-8 become U+FFFD. */
void json_put_text(struct buffer *out, const char *name, struct span text);
/* The same for a C string; NULL is null. */
void json_put_string(struct buffer *out, const char *name, const char *text);
/* Text that is JSON already; empty is null. */
void json_put_raw(struct buffer *out, const char *name, struct span json);
void json_put_null(struct buffer *out, const char *name);
void json_put_bool(struct buffer *out, const char *name, bool value);
void json_put_integer(struct buffer *out, const char *name, int64_t value);
/* RFC 3339; 0 is null. */
void json_put_time(struct buffer *out, const char *name, int64_t wall_ms);
void json_put_duration(struct buffer *out, const char *name, int64_t ms);

#endif
