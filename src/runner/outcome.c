#include "runner/outcome.h"

#include "base/quantity.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum { MESSAGE_MAX = 4096 };

void outcome_fail(struct attempt *attempt, enum outcome_kind kind, const char *code, const char *format,
                  ...) {
    char message[MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    free(attempt->outcome.error_message);
    attempt->outcome.kind = kind;
    attempt->outcome.error_code = code;
    attempt->outcome.error_message = xstrdup(message);
}

void outcome_invalid_input(struct attempt *attempt, const struct fault *fault) {
    outcome_fail(attempt, OUTCOME_REFUSED, "invalid_input", "%s", fault->message);
}

void outcome_timeout(struct attempt *attempt) {
    struct buffer limit = {0};
    duration_append(&limit, attempt->timeout_ms);
    outcome_fail(attempt, OUTCOME_FAILED, "timeout", "stopped at its timeout of %s", limit.data);
    buffer_free(&limit);
}

void outcome_too_large(struct attempt *attempt, const char *what) {
    outcome_fail(attempt, OUTCOME_REFUSED, "output_too_large",
                 "%s is larger than max_output (%" PRId64
                 " bytes); raise the handler's max_output, or set truncate: true",
                 what, attempt->handler->max_output);
}

void outcome_take_result(struct attempt *attempt, struct buffer *json) {
    attempt->outcome.result = bytes_copy(buffer_span(json));
    buffer_free(json);
}

int64_t attempt_deadline(const struct attempt *attempt) {
    return attempt->timeout_ms > 0 ? clock_deadline(attempt->timeout_ms) : NEVER;
}

const char *outcome_start_hint(int error) {
    switch (error) {
    case ENOEXEC:
        return "; a script needs a first line such as #!/bin/sh";
    case ENOENT:
        return "; check the program, its #! line and the handler's cwd";
    case EAGAIN:
        return "; raise the limit on processes (ulimit -u, TasksMax or pids.max)";
    case EMFILE:
        return "; raise the limit on descriptors (ulimit -n), or lower max_size";
    default:
        return "";
    }
}
