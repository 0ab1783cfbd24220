#include "base/cron.h"

#include "base/clock.h"

#include <glib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR, LARGEST_CLOCK_SHIFT = 3 * HOUR };
enum { MINUTES, HOURS, DAYS, MONTHS, WEEKDAYS, FIELD_COUNT };

static const struct cron_field {
    const char *name;
    int min, max;
    const char *words; /* three letters each, from `min` on */
} FIELDS[FIELD_COUNT] = {
    {"minute", 0, 59, ""},
    {"hour", 0, 23, ""},
    {"day of the month", 1, 31, ""},
    {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
    {"day of the week", 0, 7, "sunmontuewedthufrisat"},
};

static const char *const SHORTHANDS[][2] = {
    {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}, {"@monthly", "0 0 1 * *"}, {"@weekly", "0 0 * * 0"},
    {"@daily", "0 0 * * *"},  {"@midnight", "0 0 * * *"}, {"@hourly", "0 * * * *"},
};

struct cron {
    uint64_t allowed[FIELD_COUNT]; /* a bit for each value */
    bool either_day;
    GTimeZone *zone;
};

static bool allows(const struct cron *cron, int field, int value) {
    return cron->allowed[field] >> value & 1;
}

static bool take(const char **text, char wanted) {
    return **text == wanted && ++*text;
}

/* -1 if there is none. */
static int read_number(const char **text) {
    size_t digits = strspn(*text, "0123456789");
    int number = digits > 0 && digits <= 4 ? (int)strtol(*text, NULL, 10) : -1;
    *text += digits;
    return number;
}

static int read_value(const char **text, const struct cron_field *field) {
    for (const char *word = field->words; *word; word += 3) {
        if (strncasecmp(*text, word, 3) == 0) {
            *text += 3;
            return field->min + (int)(word - field->words) / 3;
        }
    }
    return read_number(text);
}

/* Reads "*", "N" or "N-M", with an optional "/STEP". Returns 0 if it is invalid. */
static uint64_t read_range(const char **text, const struct cron_field *field, bool *step_is_too_long) {
    bool is_weekday = field == &FIELDS[WEEKDAYS];
    int first = field->min;
    int last = is_weekday ? 6 : field->max;
    if (!take(text, '*')) {
        first = read_value(text, field);
        last = take(text, '-') ? read_value(text, field) : **text == '/' ? MAX(last, first) : first;
    }
    int step = take(text, '/') ? read_number(text) : 1;
    if (is_weekday && last == 0 && first > 0)
        last = 7; /* fri-sun */
    *step_is_too_long = step > field->max - field->min + 1;
    if (first < field->min || last > field->max || first > last || step < 1 || *step_is_too_long)
        return 0;
    uint64_t bits = 0;
    for (int value = first; value <= last; value += step)
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): no field's min is negative */
        bits |= (uint64_t)1 << (is_weekday ? value % 7 : value);
    return bits;
}

static bool read_field(const char *text, size_t length, int index, struct cron *cron, struct fault *fault) {
    const struct cron_field *field = &FIELDS[index];
    const char *at = text;
    uint64_t bits = 0;
    bool step_is_too_long = false;
    do {
        bits = read_range(&at, field, &step_is_too_long);
        cron->allowed[index] |= bits;
    } while (bits && take(&at, ','));
    if (step_is_too_long)
        return fault_set(
            fault, "cron",
            "\"%.*s\" has a step too long for the %s field, where counting starts again each time; "
            "for an interval, write every: 90m or the like instead of cron",
            (int)MIN(length, 40), text, field->name);
    return (bits && at == text + length) ||
           fault_set(fault, "cron",
                     "\"%.*s\" is not a valid %s; use %d to %d, *, a range like %d-5 or a step like */2",
                     (int)MIN(length, 40), text, field->name, field->min, field->max, field->min);
}

static bool read_fields(const char *expression, struct cron *cron, struct fault *fault) {
    const char *starts[FIELD_COUNT];
    size_t lengths[FIELD_COUNT];
    int count = 0;
    for (const char *at = expression; *(at += strspn(at, BLANKS)); count++) {
        starts[MIN(count, WEEKDAYS)] = at;
        at += lengths[MIN(count, WEEKDAYS)] = strcspn(at, BLANKS);
    }
    if (count != FIELD_COUNT)
        return fault_set(
            fault, "cron",
            "\"%.80s\" must be five fields (minute hour day month weekday), as in \"30 2 * * *\", or "
            "a word such as @daily",
            expression);
    for (int i = 0; i < FIELD_COUNT; i++)
        if (!read_field(starts[i], lengths[i], i, cron, fault))
            return false;
    cron->either_day =
        __builtin_popcountll(cron->allowed[DAYS]) < 31 && __builtin_popcountll(cron->allowed[WEEKDAYS]) < 7;
    return true;
}

static bool ever_fires(const struct cron *cron) {
    static const int LONGEST[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    int first_day = __builtin_ctzll(cron->allowed[DAYS]);
    for (int month = 1; month <= 12; month++)
        if (allows(cron, MONTHS, month) && first_day <= LONGEST[month - 1])
            return true;
    return cron->either_day;
}

static bool load_zone(const char *timezone, struct cron *cron, struct fault *fault) {
    /* GLib also takes POSIX rules, in which "UTC+2" lies west of Greenwich: the opposite of what is meant. */
    bool is_posix_rule =
        !strchr(timezone, '/') && strpbrk(timezone, "0123456789") && !strchr("+-", timezone[0]);
    cron->zone = is_posix_rule ? NULL : g_time_zone_new_identifier(timezone);
    return cron->zone ||
           fault_set(fault, "timezone",
                     "\"%.80s\" is not a known time zone; use a name like Europe/Berlin or UTC", timezone);
}

static const char *expand_shorthand(const char *expression) {
    const char *word = expression + strspn(expression, BLANKS);
    for (size_t i = 0; i < COUNT_OF(SHORTHANDS); i++) {
        size_t length = strlen(SHORTHANDS[i][0]);
        if (strncasecmp(word, SHORTHANDS[i][0], length) == 0 && !word[length + strspn(word + length, BLANKS)])
            return SHORTHANDS[i][1];
    }
    return expression;
}

struct cron *cron_parse(const char *expression, const char *timezone, struct fault *fault) {
    expression = expand_shorthand(expression);
    struct cron *cron = xcalloc(1, sizeof *cron);
    if (read_fields(expression, cron, fault) &&
        (ever_fires(cron) ||
         fault_set(fault, "cron", "\"%.80s\" never fires, since its months have no such day", expression)) &&
        load_zone(timezone, cron, fault))
        return cron;
    cron_free(cron);
    return NULL;
}

void cron_free(struct cron *cron) {
    if (cron && cron->zone)
        g_time_zone_unref(cron->zone);
    free(cron);
}

/* The first match after `local`, both as seconds on a clock that never changes. */
static time_t next_local(const struct cron *cron, time_t local) {
    for (local += MINUTE - local % MINUTE;;) {
        struct tm parts;
        gmtime_r(&local, &parts);
        int days = allows(cron, DAYS, parts.tm_mday) + allows(cron, WEEKDAYS, parts.tm_wday);
        if (!allows(cron, MONTHS, parts.tm_mon + 1) || days < (cron->either_day ? 1 : 2))
            local += DAY - local % DAY;
        else if (!allows(cron, HOURS, parts.tm_hour))
            local += HOUR - local % HOUR;
        else if (!allows(cron, MINUTES, parts.tm_min))
            local += MINUTE;
        else
            return local;
    }
}

static time_t offset_at(const struct cron *cron, time_t utc) {
    return g_time_zone_get_offset(cron->zone,
                                  g_time_zone_find_interval(cron->zone, G_TIME_TYPE_UNIVERSAL, utc));
}

/* When a local time fires after `after`, or NEVER. Around a change it has two readings, or none. */
static int64_t firing(const struct cron *cron, time_t local, time_t after) {
    bool every_hour = cron->allowed[HOURS] == ((uint64_t)1 << 24) - 1;
    time_t by_old_offset = local - offset_at(cron, local - DAY);
    time_t by_new_offset = local - offset_at(cron, local + DAY);
    bool old_holds = by_old_offset + offset_at(cron, by_old_offset) == local;
    bool new_holds = by_new_offset + offset_at(cron, by_new_offset) == local;
    if (by_old_offset > after && (old_holds || (!new_holds && !every_hour)))
        return by_old_offset;
    return by_new_offset > after && new_holds && (every_hour || !old_holds) ? by_new_offset : NEVER;
}

int64_t cron_next(const struct cron *cron, int64_t wall_ms) {
    time_t after = wall_ms / SECOND_MS;
    int64_t soonest = NEVER;
    time_t local = after + offset_at(cron, after) - LARGEST_CLOCK_SHIFT;
    /* Near a change, local times do not fire in their own order, so look a little past the first. */
    do {
        local = next_local(cron, local);
        int64_t utc = firing(cron, local, after);
        soonest = MIN(soonest, utc);
    } while (soonest == NEVER || local < soonest + offset_at(cron, soonest) + LARGEST_CLOCK_SHIFT);
    return soonest * SECOND_MS;
}
