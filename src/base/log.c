#include "base/log.h"

#include "base/clock.h"
#include "base/json_write.h"
#include "base/timestamp.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

static _Atomic enum log_format current_format;

void log_set_format(enum log_format format) {
    current_format = format;
}

static void write_text(struct buffer *line, const char *level, const char *message) {
    timestamp_append(line, clock_wall_ms());
    buffer_printf(line, " %-5s ", level);
    for (const unsigned char *at = (const unsigned char *)message; *at; at++) {
        if (iscntrl(*at))
            buffer_printf(line, "\\x%02x", *at);
        else
            buffer_append_char(line, (char)*at);
    }
}

static void write_json(struct buffer *line, const char *level, const char *message) {
    json_open(line, NULL, '{');
    json_put_time(line, "time", clock_wall_ms());
    json_put_string(line, "level", level);
    json_put_string(line, "message", message);
    json_close(line, '}');
}

void log_write(const char *level, const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    struct buffer line = {0};
    (current_format == LOG_JSON ? write_json : write_text)(&line, level, message);
    buffer_append_char(&line, '\n');
    fwrite(line.data, 1, line.length, stderr);
    buffer_free(&line);
}

bool log_is_due(_Atomic int64_t *last_us) {
    int64_t now = clock_steady_us();
    int64_t last = *last_us;
    return (last == 0 || now - last >= 10 * US_PER_SECOND) &&
           atomic_compare_exchange_strong(last_us, &last, now);
}
