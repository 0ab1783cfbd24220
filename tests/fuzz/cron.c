/* An expression on one line, then a byte that picks the zone and four that give the time in seconds. */
#include "base/cron.h"
#include "base/clock.h"
#include "fuzz/fuzz.h"

/* Among them a half-hour change, one at midnight, and a day that was skipped whole. */
static const char *const ZONES[] = {
    "UTC",          "Europe/Berlin",  "America/New_York", "Australia/Lord_Howe",
    "Pacific/Apia", "America/Havana", "Asia/Kathmandu"};

/* Apia's calendar jumped in 2011; no daemon will be asked about a time before this one. */
#define EARLIEST_MS ((int64_t)1700000000000)

static void check_next(const struct cron *cron, int64_t from) {
    int64_t next = cron_next(cron, from);
    REQUIRE(next > from && next % MINUTE_MS == 0);
    REQUIRE(cron_next(cron, from + (next - from) / 2) == next);
    REQUIRE(cron_next(cron, next - 1) == next);
    REQUIRE(cron_next(cron, next) > next);
}

static void fuzz(struct span input) {
    char *expression = take_line(&input);
    const char *zone = ZONES[take_byte(&input) % COUNT_OF(ZONES)];
    int64_t seconds = 0;
    for (int i = 0; i < 4; i++)
        seconds = seconds << 8 | take_byte(&input);
    struct fault fault = {0};
    struct cron *cron = cron_parse(expression, zone, &fault);
    if (cron)
        check_next(cron, EARLIEST_MS + seconds * SECOND_MS);
    else
        REQUIRE(is_explained(&fault) && strcmp(fault.field, "cron") == 0);
    cron_free(cron);
    free(expression);
}
