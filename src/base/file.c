#include "base/file.h"

#include <stdio.h>

enum { PIECE = 16 * KIB };

bool file_read(const char *path, size_t limit, struct buffer *out, struct fault *fault) {
    FILE *file = fopen(path, "rbe");
    size_t start = out->length;
    while (file && !feof(file) && !ferror(file) && out->length - start <= limit)
        buffer_advance(out, fread(buffer_reserve(out, PIECE), 1, PIECE, file));
    bool read = (file && !ferror(file)) || fault_set(fault, NULL, "cannot read %s: %m", path);
    if (file)
        fclose(file);
    return read && (out->length - start <= limit ||
                    fault_set(fault, NULL, "%s is larger than the limit of %zu bytes", path, limit));
}
