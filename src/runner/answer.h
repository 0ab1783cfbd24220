/* answer.h - the lines of the worker protocol: writes a task, and reads what a worker says of it. */
#ifndef RUNNER_ANSWER_H
#define RUNNER_ANSWER_H

#include "runner/report.h"

enum answer {
    ANSWER_PENDING, /* progress, or a blank line */
    ANSWER_GIVEN,   /* the attempt has its outcome */
    ANSWER_BROKEN,  /* the attempt has its outcome, and the worker is out of step */
};

void answer_write_task(struct buffer *out, const struct attempt *attempt);

/* The longest line that can hold a result within the handler's max_output. */
size_t answer_max_length(const struct handler *handler);

/* `cut` says that the line was longer than that, and this is its start. */
enum answer answer_read(struct report *report, struct span line, bool cut);

/* GIVEN for {"ready": true}, with no outcome. */
enum answer answer_read_greeting(struct span line);

#endif
