/* file.h - reads a small file whole. Any thread may call. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include "base/buffer.h"
#include "base/fault.h"

/* Appends the file, or refuses one of more than `limit` bytes. */
bool file_read(const char *path, size_t limit, struct buffer *out, struct fault *fault);

#endif
