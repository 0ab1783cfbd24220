/* quantity.h - durations, sizes and rates as people write them. Any thread may call. */
#ifndef BASE_QUANTITY_H
#define BASE_QUANTITY_H

#include "base/buffer.h"
#include "base/clock.h"

/* Long enough for anything, and short enough that sums of durations cannot overflow. */
#define DURATION_MAX_MS (36500 * DAY_MS)

/* "250ms", "1.5s", "1h30m", "7d" or "0". */
bool duration_parse(const char *text, int64_t *ms);
/* The form that reads best and parses back: "60s", "1h30m". */
void duration_append(struct buffer *out, int64_t ms);

/* "4096", "64KiB", "16MiB" or "2GB". */
bool size_parse(const char *text, int64_t *bytes);

struct rate {
    int64_t count; /* 0 for no limit */
    int64_t period_ms;
};

/* "100/s", "20/m", "500/h" or "3/10s". */
bool rate_parse(const char *text, struct rate *rate);
void rate_append(struct buffer *out, struct rate rate);

#endif
