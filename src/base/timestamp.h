/* timestamp.h - RFC 3339 times, as milliseconds since 1970. Any thread may call. */
#ifndef BASE_TIMESTAMP_H
#define BASE_TIMESTAMP_H

#include "base/buffer.h"

/* Appends the time in UTC with milliseconds: 2027-01-02T03:04:05.678Z. */
void timestamp_append(struct buffer *out, int64_t wall_ms);

/* Reads a date, a time and an offset. A time with no offset is ambiguous, so it is refused. */
bool timestamp_parse(const char *text, int64_t *wall_ms);

#endif
