/* Durations, sizes, rates and times. Whatever is read must be in range, and read the same once written. */
#include "base/quantity.h"
#include "base/timestamp.h"
#include "fuzz/fuzz.h"

static void check_time(const char *text, bool (*parse)(const char *, int64_t *),
                       void (*append)(struct buffer *, int64_t), int64_t max) {
    int64_t value = -1;
    int64_t again = -1;
    if (!parse(text, &value))
        return;
    REQUIRE(value >= 0 && value <= max);
    struct buffer written = {0};
    append(&written, value);
    REQUIRE(parse(written.data, &again) && again == value);
    buffer_free(&written);
}

static void check_rate(const char *text) {
    struct rate rate;
    struct rate again;
    if (!rate_parse(text, &rate))
        return;
    REQUIRE(rate.count > 0 && rate.period_ms > 0 && rate.period_ms <= DURATION_MAX_MS);
    struct buffer written = {0};
    rate_append(&written, rate);
    REQUIRE(rate_parse(written.data, &again) && again.count == rate.count &&
            again.period_ms == rate.period_ms);
    buffer_free(&written);
}

static void fuzz(struct span input) {
    char *text = take_line(&input);
    check_time(text, duration_parse, duration_append, DURATION_MAX_MS);
    check_time(text, timestamp_parse, timestamp_append, 253402300799999); /* the end of the year 9999 */
    check_time(text, size_parse, buffer_append_integer, INT64_MAX);
    check_rate(text);
    free(text);
}
