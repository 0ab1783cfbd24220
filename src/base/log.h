/* log.h - one line an event, on stderr. Any thread may call.
 *
 * Control characters in a message are escaped, so users' text cannot forge a line. Callers keep
 * secrets and task input out. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include "base/memory.h"

enum log_format { LOG_TEXT, LOG_JSON };

void log_set_format(enum log_format format);

PRINTF_LIKE(2) void log_write(const char *level, const char *format, ...);

#define log_info(...) log_write("info", __VA_ARGS__)
#define log_warn(...) log_write("warn", __VA_ARGS__)
#define log_error(...) log_write("error", __VA_ARGS__)

/* Lets a line that could repeat without end through once in ten seconds. `last_us` starts as 0. */
bool log_is_due(_Atomic int64_t *last_us);

#endif
