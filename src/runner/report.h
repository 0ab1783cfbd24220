/* report.h - gathers an attempt's output and progress within bounds, and paces the listener's calls.
 * It belongs to the running thread. */
#ifndef RUNNER_REPORT_H
#define RUNNER_REPORT_H

#include "runner/runner.h"

enum { PROGRESS_MAX = 64 * 1024 };

struct capture {
    struct buffer kept; /* the stream's start; after report_finish, its end too */
    struct buffer tail; /* the latest of what did not fit there */
    size_t kept_max, tail_max;
    size_t reported;
    bool cut; /* some bytes were dropped */
};

struct report {
    struct attempt *attempt;
    struct capture streams[STREAM_COUNT];
    struct buffer progress; /* not yet reported */
    int64_t quiet_until_us;
};

/* A stream that is a log keeps its start and its end. stderr always is one. */
void report_init(struct report *report, struct attempt *attempt, bool stdout_is_log);
void report_free(struct report *report);

void report_output(struct report *report, enum stream stream, struct span bytes);
/* Gives the attempt its outcome for a result past max_output, of which `text` is at least the start. */
void report_large_result(struct report *report, struct span text);
/* Takes checked JSON, and ignores more than PROGRESS_MAX of it. */
void report_progress(struct report *report, struct span json);

/* Calls the listener if it is time to. Returns when to call again, or NEVER if nothing is waiting. */
int64_t report_pace(struct report *report);
/* Gives the listener all that is left. */
void report_finish(struct report *report);

#endif
