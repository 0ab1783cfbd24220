/* base64.h - bytes as text. Any thread may call. */
#ifndef RUNNER_BASE64_H
#define RUNNER_BASE64_H

#include "runner/handler.h"

void base64_append(struct buffer *out, struct span bytes);

/* Writes the members input_base64 and media_type, for an input that is not JSON. */
void base64_put_input(struct buffer *out, struct input input);

#endif
