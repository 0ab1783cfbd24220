#include "cli/task.h"

#include "cli/interrupt.h"
#include "cli/table.h"
#include "cli/terminal.h"

#include <stdio.h>

enum { REPEAT_PAUSE_MS = 100, EXIT_CODE_MAX = 255 };

bool task_state_is_final(struct span state) {
    return value_is(state, "", "succeeded") || value_is(state, "", "failed") ||
           value_is(state, "", "cancelled") || value_is(state, "", "discarded");
}

bool task_is_final(struct span task) {
    return task_state_is_final(value_at(task, "state"));
}

void task_append_fate(struct buffer *out, struct span task) {
    value_append(out, task, "id");
    buffer_append_text(out, value_is(task, "state", "failed") ? " " : " is ");
    value_append(out, task, "state");
    if (!value_is_null(task, "error")) {
        buffer_append_text(out, ": ");
        value_append(out, task, "error.message");
    }
}

int task_report_failure(struct span task) {
    if (value_is(task, "state", "succeeded"))
        return 0;
    struct buffer fate = {0};
    task_append_fate(&fate, task);
    complain("%s", fate.data);
    buffer_free(&fate);
    if (value_is(task, "error.code", "timeout"))
        return STATUS_TIMED_OUT;
    double code = value_number(task, "result.exit_code");
    return code >= 1 && code <= EXIT_CODE_MAX ? (int)code : STATUS_FAILED;
}

bool task_await(struct transfer *transfer, const char *id) {
    transfer_prepare(transfer, "GET /v1/tasks/{}?wait=" LONG_POLL, id);
    while (transfer_persist(transfer)) {
        if (task_is_final(transfer->json))
            return true;
        client_pause_until(clock_deadline(REPEAT_PAUSE_MS)); /* a daemon that is stopping answers at once */
    }
    return false;
}

struct unique_key task_unique_key(void) {
    struct unique_key key;
    /* The time comes first, since the store adds to the end of its index faster than to the middle. */
    snprintf(key.text, sizeof key.text, "%08lx%08x%06x", clock_wall_ms() / SECOND_MS, arc4random(),
             arc4random() >> 8);
    return key;
}
