/* The handlers that always exist: noop, echo and sleep. */
#include "base/json_scan.h"
#include "base/json_write.h"
#include "base/quantity.h"
#include "runner/base64.h"
#include "runner/interrupt.h"
#include "runner/outcome.h"
#include "runner/plan.h"
#include "runner/report.h"

struct builtin {
    const char *name;
    void (*run)(struct attempt *attempt);
};

static void run_noop(struct attempt *attempt) {
    (void)attempt;
}

static void give_result(struct attempt *attempt, struct span json) {
    if (json.length <= (size_t)attempt->handler->max_output) {
        attempt->outcome.result = bytes_copy(json);
        return;
    }
    struct report report;
    report_init(&report, attempt, false);
    report_large_result(&report, json);
    report_finish(&report);
    report_free(&report);
}

static void run_echo(struct attempt *attempt) {
    if (attempt->input.media_type) {
        struct buffer json = {0};
        json_open(&json, NULL, '{');
        base64_put_input(&json, attempt->input);
        json_close(&json, '}');
        give_result(attempt, buffer_span(&json));
        buffer_free(&json);
    } else if (attempt->input.content.length > 0) {
        give_result(attempt, attempt->input.content);
    }
}

static bool read_sleep_time(struct input input, int64_t *us, struct fault *fault) {
    struct span value;
    if (!input.media_type && json_member(input.content, span_of("ms"), &value)) {
        /* The object's next comma or brace ends the number. */
        char *end = NULL;
        double ms = strtod(value.data, &end);
        if (end == value.data + value.length && ms >= 0 && ms <= (double)DURATION_MAX_MS) {
            *us = (int64_t)(ms * (double)US_PER_MS);
            return true;
        }
    }
    return fault_set(fault, "input.ms",
                     "sleep needs input.ms, a number of milliseconds from 0 to 100 years, "
                     "as in {\"ms\": 250}");
}

static void run_sleep(struct attempt *attempt) {
    struct fault fault;
    int64_t us = 0;
    if (!read_sleep_time(attempt->input, &us, &fault)) {
        outcome_invalid_input(attempt, &fault);
        return;
    }
    bool too_long = attempt->timeout_ms > 0 && us > attempt->timeout_ms * US_PER_MS;
    if (!interrupt_sleep(attempt, too_long ? attempt_deadline(attempt) : clock_steady_us() + us))
        attempt->outcome.kind = OUTCOME_INTERRUPTED;
    else if (too_long)
        outcome_timeout(attempt);
}

static const struct builtin BUILTINS[] = {{"noop", run_noop}, {"echo", run_echo}, {"sleep", run_sleep}};

bool builtin_prepare(struct handler *handler, struct fault *fault) {
    for (size_t i = 0; i < COUNT_OF(BUILTINS); i++)
        if (strcmp(handler->name, BUILTINS[i].name) == 0)
            handler->plan->builtin = &BUILTINS[i];
    return handler->plan->builtin ||
           fault_set(fault, NULL, "the handler says nothing to run; give it a command, a worker or a url");
}

bool builtin_check_input(const struct handler *handler, struct input input, struct fault *fault) {
    int64_t us = 0;
    return handler->plan->builtin->run != run_sleep || read_sleep_time(input, &us, fault);
}

void builtin_run(struct attempt *attempt) {
    attempt->handler->plan->builtin->run(attempt);
}
