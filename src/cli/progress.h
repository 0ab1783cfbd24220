/* progress.h - the progress bar, on stderr if that is a terminal. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include "base/memory.h"

struct tally {
    size_t done, failed; /* done includes failed */
    size_t total;        /* 0 if unknown */
    bool is_total_exact, is_held_back;
};

struct progress {
    int64_t started_at_us, redraw_at_us;
    bool was_drawn;
};

struct progress progress_start(bool is_wanted);
/* Draws it if it is time to. Returns when it next will be. */
int64_t progress_update(struct progress *progress, struct tally tally);
/* Replaces the bar, if there was one, with a summary. */
void progress_finish(const struct progress *progress, struct tally tally);

#endif
