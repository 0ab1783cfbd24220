/* task.h - what several commands need to know of a task, given as the API's JSON. */
#ifndef CLI_TASK_H
#define CLI_TASK_H

#include "cli/client.h"

bool task_state_is_final(struct span state);
bool task_is_final(struct span task);

/* "t_1 failed: exit_status: ...", as safe text. */
void task_append_fate(struct buffer *out, struct span task);
/* 0 if it succeeded. Otherwise says why not, and returns its command's exit code or a status of ours. */
int task_report_failure(struct span task);

/* Leaves the task in `transfer` once it is final. False if the transfer failed. */
bool task_await(struct transfer *transfer, const char *id);

/* An idempotency key that no other process makes, so that a submission can be sent again. */
struct unique_key {
    char text[24];
};

struct unique_key task_unique_key(void);

#endif
