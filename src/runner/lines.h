/* lines.h - splits bytes that arrive in pieces into lines of bounded length. */
#ifndef RUNNER_LINES_H
#define RUNNER_LINES_H

#include "base/buffer.h"

/* Starts as {.max_length = N}. */
struct lines {
    size_t max_length;
    bool cut;              /* the line just given was too long; the rest of it will be skipped */
    struct buffer partial; /* the owner frees it */
    bool given;            /* `partial` is the line just given */
};

/* Takes the next line, without its line feed, from the front of `bytes`. False once `bytes` is used up.
 * The line lasts until the next call. */
bool lines_next(struct lines *lines, struct span *bytes, struct span *line);

#endif
