#include "base/timestamp.h"

#include "base/clock.h"

#include <ctype.h>

void timestamp_append(struct buffer *out, int64_t wall_ms) {
    /* Every reply carries times, and nearly all fall in the second that was last written. */
    static _Thread_local struct {
        time_t second;
        size_t length;
        char text[32];
    } last;
    time_t second = wall_ms / SECOND_MS;
    if (last.length == 0 || last.second != second) {
        struct tm parts;
        last.second = second;
        last.length = strftime(last.text, sizeof last.text, "%Y-%m-%dT%H:%M:%S.", gmtime_r(&second, &parts));
    }
    int ms = (int)(wall_ms % SECOND_MS);
    char tail[] = {(char)('0' + ms / 100), (char)('0' + ms / 10 % 10), (char)('0' + ms % 10), 'Z'};
    buffer_append(out, last.text, last.length);
    buffer_append(out, tail, sizeof tail);
}

bool timestamp_parse(const char *text, int64_t *wall_ms) {
    struct tm parts = {0};
    const char *at = strptime(text, "%Y-%m-%d", &parts);
    if (!at || at - text != 10 || *at == '\0' || !strchr("Tt ", *at))
        return false;
    at = strptime(at + 1, "%H:%M:%S", &parts);
    if (!at)
        return false;
    int ms = 0;
    if (at[0] == '.' && isdigit((unsigned char)at[1])) {
        at++;
        for (int scale = 100; isdigit((unsigned char)*at); at++, scale /= 10)
            ms += (*at - '0') * scale;
    }
    at = strcmp(at, "z") == 0 ? "" : strptime(at, "%z", &parts);
    if (!at || *at != '\0')
        return false;

    long offset = parts.tm_gmtoff;
    int day = parts.tm_mday;
    int64_t seconds = timegm(&parts);
    bool day_exists = parts.tm_mday == day; /* timegm turns 30 February into March */
    *wall_ms = (seconds - offset) * SECOND_MS + ms;
    return day_exists && *wall_ms >= 0 && *wall_ms < 253402300800000; /* the year 10000 */
}
