#include "base/quantity.h"
#include "base/timestamp.h"
#include "support/test.h"

enum { REFUSED = -1 };

struct example {
    const char *text;
    int64_t value;
};

static void check_examples(bool (*parse)(const char *, int64_t *), const struct example *examples) {
    for (; examples->text; examples++) {
        int64_t value = 0;
        if (!parse(examples->text, &value))
            value = REFUSED;
        if (value != examples->value)
            test_fail("`%s` gave %jd, not %jd", examples->text, (intmax_t)value, (intmax_t)examples->value);
    }
}

static const char *written(void (*append)(struct buffer *, int64_t), int64_t value) {
    struct buffer out = {0};
    append(&out, value);
    return keep(buffer_take(&out));
}

static void check_round_trips(void (*append)(struct buffer *, int64_t),
                              bool (*parse)(const char *, int64_t *), int64_t largest) {
    for (int round = 0; round < 20000; round++) {
        int64_t value = (int64_t)(random_below((uint64_t)largest + 1) >> random_below(44));
        check_examples(parse, (struct example[]){{written(append, value), value}, {0}});
    }
}

TEST(durations_need_a_unit_unless_they_are_zero) {
    check_examples(duration_parse, (struct example[]){{"0", 0},
                                                      {"0s", 0},
                                                      {"250ms", 250},
                                                      {"1.5s", 1500},
                                                      {"1h30m", 5400000},
                                                      {"7d", 604800000},
                                                      {"2 Minutes", 120000},
                                                      {"0.0001ms", 1},
                                                      {"36500d", DURATION_MAX_MS},
                                                      {"36501d", REFUSED},
                                                      {"60", REFUSED},
                                                      {"", REFUSED},
                                                      {"s", REFUSED},
                                                      {"-1s", REFUSED},
                                                      {"1h30", REFUSED},
                                                      {"1e3s", REFUSED},
                                                      {"0x1s", REFUSED},
                                                      {"1..5s", REFUSED},
                                                      {"1w", REFUSED},
                                                      {"6M", REFUSED},
                                                      {"6MS", 6},
                                                      {"infs", REFUSED},
                                                      {0}});
    assert_false(duration_parse(format("%ss", repeat("9", 400)), &(int64_t){0}));
}

TEST(durations_are_written_as_people_would_and_read_back) {
    assert_string_equal(written(duration_append, 0), "0s");
    assert_string_equal(written(duration_append, 250), "250ms");
    assert_string_equal(written(duration_append, MINUTE_MS), "60s");
    assert_string_equal(written(duration_append, 90 * MINUTE_MS), "1h30m");
    check_round_trips(duration_append, duration_parse, DURATION_MAX_MS);
}

TEST(sizes_take_binary_and_decimal_units) {
    check_examples(size_parse, (struct example[]){{"0", 0},
                                                  {"4096", 4096},
                                                  {"64KiB", 65536},
                                                  {"16 mib", 16777216},
                                                  {"1.5GiB", 1610612736},
                                                  {"2GB", 2000000000},
                                                  {"", REFUSED},
                                                  {"-1", REFUSED},
                                                  {"1M", REFUSED},
                                                  {"1KiB1", REFUSED},
                                                  {"99999999999GiB", REFUSED},
                                                  {0}});
}

TEST(rates_are_a_count_over_a_period) {
    const struct {
        const char *text, *canonical;
        struct rate rate;
    } examples[] = {{"100/s", "100/s", {100, SECOND_MS}},
                    {"20 / minute", "20/m", {20, MINUTE_MS}},
                    {"500/1h", "500/h", {500, HOUR_MS}},
                    {"3/10s", "3/10s", {3, 10 * SECOND_MS}}};
    struct rate rate;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        assert_true(rate_parse(examples[i].text, &rate));
        assert_memory_equal(&rate, &examples[i].rate, sizeof rate);
        struct buffer out = {0};
        rate_append(&out, rate);
        assert_string_equal(keep(buffer_take(&out)), examples[i].canonical);
    }
    const char *refused[] = {"",   "100", "0/s",  "-1/s",  "1.5/s",
                             "1/", "1/0", "1/0s", "1/s/s", "99999999999999999999/s"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (rate_parse(refused[i], &rate))
            test_fail("accepted `%s`", refused[i]);
}

TEST(times_need_a_real_date_and_an_offset) {
    check_examples(timestamp_parse, (struct example[]){{"1970-01-01T00:00:00Z", 0},
                                                       {"2001-09-09T01:46:40Z", 1000000000000},
                                                       {"2001-09-09t01:46:40.5z", 1000000000500},
                                                       {"2001-09-09 03:46:40.123999+02:00", 1000000000123},
                                                       {"2001-09-08T20:16:40-05:30", 1000000000000},
                                                       {"2024-02-29T00:00:00Z", 1709164800000},
                                                       {"2023-02-29T00:00:00Z", REFUSED},
                                                       {"2001-09-09T01:46:40", REFUSED},
                                                       {"2001-09-09", REFUSED},
                                                       {"2001-13-01T00:00:00Z", REFUSED},
                                                       {"2001-09-09T24:00:00Z", REFUSED},
                                                       {"2001-09-09T01:46:40Zx", REFUSED},
                                                       {"1969-12-31T23:59:58Z", REFUSED},
                                                       {"", REFUSED},
                                                       {0}});
}

TEST(times_are_written_in_utc_and_read_back) {
    assert_string_equal(written(timestamp_append, 1000000000007), "2001-09-09T01:46:40.007Z");
    check_round_trips(timestamp_append, timestamp_parse, 253402300799999);
}
