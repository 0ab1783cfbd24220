#include "base/cron.h"
#include "base/timestamp.h"
#include "support/test.h"

/* Checks the runs that follow `from`. Times are in UTC, to the minute; `runs` has them with spaces between.
 */
static void assert_runs(const char *expression, const char *zone, const char *from, const char *runs) {
    struct fault fault;
    struct cron *cron = cron_parse(expression, zone, &fault);
    if (!cron)
        test_fail("%s: %s", expression, fault.message);
    int64_t at_ms = 0;
    assert_true(timestamp_parse(format("%s:00Z", from), &at_ms));
    const char *found = "";
    while (strlen(found) < strlen(runs)) {
        struct buffer time = {0};
        at_ms = cron_next(cron, at_ms);
        timestamp_append(&time, at_ms);
        found = format("%s%s%.16s", found, *found ? " " : "", (char *)keep(buffer_take(&time)));
    }
    cron_free(cron);
    if (strcmp(found, runs) != 0)
        test_fail("\"%s\" in %s fires at\n  %s, not\n  %s", expression, zone, found, runs);
}

/* From a Wednesday. */
static void assert_runs_in_2031(const char *expression, const char *runs) {
    assert_runs(expression, "UTC", "2031-01-01T00:00", runs);
}

static void assert_refused(const char *expression, const char *zone, const char *field, const char *words) {
    struct fault fault;
    assert_null(cron_parse(expression, zone, &fault));
    assert_string_equal(fault.field, field);
    assert_contains(fault.message, words);
}

TEST(the_next_run_is_strictly_later) {
    struct cron *cron = cron_parse("* * * * *", "UTC", &(struct fault){0});
    const int64_t minute_ms = 32000000 * MINUTE_MS;
    assert_int_equal(cron_next(cron, minute_ms - 1), minute_ms);
    assert_int_equal(cron_next(cron, minute_ms), minute_ms + MINUTE_MS);
    cron_free(cron);
}

TEST(lists_ranges_and_steps_combine) {
    assert_runs_in_2031("*/25 * * * *", "2031-01-01T00:25 2031-01-01T00:50 2031-01-01T01:00");
    assert_runs_in_2031("5,10-20/10 3 * * *",
                        "2031-01-01T03:05 2031-01-01T03:10 2031-01-01T03:20 2031-01-02T03:05");
    assert_runs_in_2031("0 18/4 * * *", "2031-01-01T18:00 2031-01-01T22:00 2031-01-02T18:00");
    assert_runs_in_2031(" 05\t04  * * *\n", "2031-01-01T04:05");
}

TEST(months_and_weekdays_have_names_and_sunday_has_two_numbers) {
    assert_runs_in_2031("0 0 1 FEB,oct-Dec/2 *", "2031-02-01T00:00 2031-10-01T00:00 2031-12-01T00:00");
    assert_runs_in_2031("0 0 * * sat-sun", "2031-01-04T00:00 2031-01-05T00:00 2031-01-11T00:00");
    assert_runs_in_2031("0 0 * * 0", "2031-01-05T00:00");
    assert_runs_in_2031("0 0 * * 7", "2031-01-05T00:00");
}

TEST(shorthands_stand_for_whole_expressions) {
    assert_runs_in_2031("@hourly", "2031-01-01T01:00");
    assert_runs_in_2031("@Daily", "2031-01-02T00:00");
    assert_runs_in_2031(" @midnight\n", "2031-01-02T00:00");
    assert_runs_in_2031("@weekly", "2031-01-05T00:00");
    assert_runs_in_2031("@monthly", "2031-02-01T00:00");
    assert_runs_in_2031("@yearly", "2032-01-01T00:00");
    assert_runs_in_2031("@annually", "2032-01-01T00:00");
}

TEST(a_day_matches_either_day_field_when_both_are_restricted) {
    assert_runs_in_2031("0 0 13 * fri", "2031-01-03T00:00 2031-01-10T00:00 2031-01-13T00:00");
    assert_runs_in_2031("0 0 */10 * fri", "2031-01-03T00:00 2031-01-10T00:00 2031-01-11T00:00");
    assert_runs_in_2031("0 0 30 feb mon", "2031-02-03T00:00");
}

TEST(a_day_field_that_allows_every_day_restricts_nothing) {
    assert_runs_in_2031("0 0 */1 * mon", "2031-01-06T00:00 2031-01-13T00:00");
    assert_runs_in_2031("0 0 15 * 0-6", "2031-01-15T00:00 2031-02-15T00:00");
}

TEST(short_months_and_leap_years_are_passed_over) {
    assert_runs_in_2031("0 0 31 * *", "2031-01-31T00:00 2031-03-31T00:00 2031-05-31T00:00");
    assert_runs("0 0 29 2 *", "UTC", "2095-01-01T00:00", "2096-02-29T00:00 2104-02-29T00:00");
}

TEST(a_zone_may_be_a_name_or_an_offset) {
    assert_runs("0 9 * * mon", "Asia/Kathmandu", "2031-01-01T00:00", "2031-01-06T03:15");
    assert_runs("0 9 * * mon", "Pacific/Kiritimati", "2031-01-01T00:00", "2031-01-05T19:00");
    assert_runs("0 9 * * *", "+02:00", "2031-01-01T00:00", "2031-01-01T07:00");
}

TEST(a_skipped_time_fires_when_it_would_have_come) {
    assert_runs("30 2 * * *", "Europe/Berlin", "2031-03-29T12:00", "2031-03-30T01:30 2031-03-31T00:30");
    assert_runs("30 2,3 * * *", "Europe/Berlin", "2031-03-29T12:00", "2031-03-30T01:30 2031-03-31T00:30");
    assert_runs("@daily", "America/Havana", "2031-03-08T12:00", "2031-03-09T05:00 2031-03-10T04:00");
    assert_runs("15 2 * * *", "Australia/Lord_Howe", "2031-10-04T00:00", "2031-10-04T15:45 2031-10-05T15:15");
}

TEST(a_repeated_time_fires_the_first_time_only) {
    assert_runs("30 2 * * *", "Europe/Berlin", "2031-10-25T12:00", "2031-10-26T00:30 2031-10-27T01:30");
    assert_runs("30 2 * * *", "Europe/Berlin", "2031-10-26T01:10", "2031-10-27T01:30");
}

TEST(an_hourly_time_follows_the_clock_through_both_changes) {
    assert_runs("30 * * * *", "Europe/Berlin", "2031-03-30T00:00",
                "2031-03-30T00:30 2031-03-30T01:30 2031-03-30T02:30");
    assert_runs("30 * * * *", "Europe/Berlin", "2031-10-26T00:00",
                "2031-10-26T00:30 2031-10-26T01:30 2031-10-26T02:30");
}

TEST(daylight_saving_goes_on_after_2037) {
    assert_runs("0 12 1 1,7 *", "Europe/Berlin", "2050-01-01T00:00", "2050-01-01T11:00 2050-07-01T10:00");
}

TEST(a_bad_expression_is_refused_with_the_part_at_fault) {
    const char *cases[][2] = {
        {"", "five fields"},        {"* * * *", "five fields"},    {"0 0 12 * * ?", "five fields"},
        {"@reboot", "five fields"}, {"60 * * * *", "minute"},      {"*/0 * * * *", "\"*/0\""},
        {"1, * * * *", "\"1,\""},   {"0 22-2 * * *", "hour"},      {"0 0 0 * *", "day of the month"},
        {"0 0 L * *", "\"L\""},     {"0 0 * 13 *", "month"},       {"0 0 * * 8", "day of the week"},
        {"0 0 * * mon#2", "mon#2"}, {"0 0 30 2 *", "never fires"}, {"0 0 31 4,6 *", "never fires"},
        {"*/90 * * * *", "every"},  {"0 */36 * * *", "every"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], "UTC", "cron", cases[i][1]);
}

TEST(an_unknown_or_misleading_zone_is_refused) {
    const char *zones[] = {"Europe/Berln", "UTC+2", "Berlin", "Europe"};
    for (size_t i = 0; i < COUNT_OF(zones); i++)
        assert_refused("@daily", zones[i], "timezone", zones[i]);
}
