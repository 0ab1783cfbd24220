/* follow.h - relays a task's output, and picks it up again after an outage. */
#ifndef CLI_FOLLOW_H
#define CLI_FOLLOW_H

#include <stdbool.h>

struct follow_plan {
    const char *id;
    bool until_end; /* or only what there is now */
    bool is_log;    /* both streams go to stderr, and a token that may not read them does without */
    bool is_silent; /* nothing is relayed */
    bool owns_task; /* an interrupt cancels it */
};

/* Returns 0, or says what went wrong and returns the exit status for it. */
int follow_task(struct follow_plan plan);

#endif
