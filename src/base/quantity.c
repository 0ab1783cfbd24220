#include "base/quantity.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

struct unit {
    const char *name;
    int64_t scale;
};

/* Largest first; the first of each scale is the one that is written. */
static const struct unit TIME_UNITS[] = {
    {"d", DAY_MS},         {"day", DAY_MS},        {"days", DAY_MS}, {"h", HOUR_MS},
    {"hour", HOUR_MS},     {"hours", HOUR_MS},     {"m", MINUTE_MS}, {"min", MINUTE_MS},
    {"minute", MINUTE_MS}, {"minutes", MINUTE_MS}, {"s", SECOND_MS}, {"sec", SECOND_MS},
    {"second", SECOND_MS}, {"seconds", SECOND_MS}, {"ms", 1},        {0}};

static const struct unit SIZE_UNITS[] = {{"", 1},      {"B", 1},        {"KiB", KIB},       {"Ki", KIB},
                                         {"MiB", MIB}, {"Mi", MIB},     {"GiB", KIB *MIB},  {"Gi", KIB *MIB},
                                         {"kB", 1000}, {"MB", 1000000}, {"GB", 1000000000}, {0}};

static int64_t read_unit(const char **text, const struct unit *units) {
    size_t length = strspn(*text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    for (; units->name; units++) {
        if (strlen(units->name) == length && strncasecmp(units->name, *text, length) == 0) {
            *text += length + strspn(*text + length, " ");
            return units->scale;
        }
    }
    return 0;
}

/* Reads a plain decimal and its unit, and moves past them. Returns a negative number if it cannot. */
static double read_amount(const char **text, const struct unit *units) {
    size_t length = strspn(*text, "0123456789.");
    char *end = NULL;
    double number = strtod(*text, &end);
    if (length == 0 || end != *text + length)
        return -1;
    *text = end + strspn(end, " ");
    /* It may mean months, and a retention read as minutes would delete tasks. */
    if (**text == 'M' && !isalpha((unsigned char)(*text)[1]))
        return -1;
    int64_t scale = read_unit(text, units);
    return scale > 0 ? number * (double)scale : -1;
}

bool duration_parse(const char *text, int64_t *ms) {
    enum { TEXT_MAX = 100 };
    if (strnlen(text, TEXT_MAX + 1) > TEXT_MAX)
        return false;
    double total = 0;
    if (strcmp(text, "0") != 0) {
        do {
            double part = read_amount(&text, TIME_UNITS);
            if (part < 0)
                return false;
            total += part;
        } while (*text);
    }
    if (total > (double)DURATION_MAX_MS)
        return false;
    /* A sliver of time must not round to 0, which can mean "no limit". */
    *ms = total > 0 ? MAX(llround(total), 1) : 0;
    return true;
}

void duration_append(struct buffer *out, int64_t ms) {
    if (ms <= MINUTE_MS && ms % SECOND_MS == 0) {
        buffer_printf(out, "%ds", (int)(ms / SECOND_MS));
        return;
    }
    for (const struct unit *unit = TIME_UNITS; unit->name; unit++) {
        if (ms >= unit->scale) {
            buffer_append_integer(out, ms / unit->scale);
            buffer_append_text(out, unit->name);
            ms %= unit->scale;
        }
    }
}

bool size_parse(const char *text, int64_t *bytes) {
    double amount = read_amount(&text, SIZE_UNITS);
    if (amount < 0 || amount > 1e15 || *text)
        return false;
    *bytes = llround(amount);
    return true;
}

bool rate_parse(const char *text, struct rate *rate) {
    char *end = NULL;
    rate->count = strtoll(text, &end, 10);
    const char *period = end + strspn(end, " ");
    if (rate->count < 1 || rate->count > 1000000000 || *period != '/')
        return false;
    period += 1 + strspn(period + 1, " ");
    rate->period_ms = read_unit(&period, TIME_UNITS);
    if (rate->period_ms > 0)
        return *period == '\0';
    return duration_parse(period, &rate->period_ms) && rate->period_ms > 0;
}

void rate_append(struct buffer *out, struct rate rate) {
    buffer_append_integer(out, rate.count);
    buffer_append_char(out, '/');
    for (const struct unit *unit = TIME_UNITS; unit->name; unit++) {
        if (rate.period_ms == unit->scale) {
            buffer_append_text(out, unit->name);
            return;
        }
    }
    duration_append(out, rate.period_ms);
}
