/* buffer.h - three ways to hold bytes: borrowed (span), growing (buffer) and shared (bytes). */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include "base/memory.h"

#include <stdatomic.h>
#include <string.h>

/* Borrowed from someone else, and not always followed by a NUL. */
struct span {
    const char *data;
    size_t length;
};

static inline struct span span_of(const char *text) {
    return (struct span){text, strlen(text)};
}

static inline bool span_equals(struct span a, struct span b) {
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

/* Starts as {0} and belongs to one thread at a time. Once written to, data is followed by a NUL. */
struct buffer {
    char *data;
    size_t length, capacity;
};

/* Makes room for `extra` more bytes and returns where they go; buffer_advance then counts them in. */
NEVER_NULL char *buffer_reserve(struct buffer *buffer, size_t extra);

static inline void buffer_advance(struct buffer *buffer, size_t written) {
    buffer->length += written;
    buffer->data[buffer->length] = '\0';
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t length) {
    char *end = buffer->length + length < buffer->capacity ? buffer->data + buffer->length
                                                           : buffer_reserve(buffer, length);
    if (length > 0)
        memcpy(end, data, length);
    buffer_advance(buffer, length);
}

static inline void buffer_append_text(struct buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

static inline void buffer_append_char(struct buffer *buffer, char character) {
    buffer_append(buffer, &character, 1);
}

static inline struct span buffer_span(const struct buffer *buffer) {
    return (struct span){buffer->data ? buffer->data : "", buffer->length};
}

void buffer_append_integer(struct buffer *buffer, int64_t value);
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);
/* Keeps the first `length` bytes, and the allocation. */
void buffer_truncate(struct buffer *buffer, size_t length);
/* Removes the first `length` bytes. */
void buffer_consume(struct buffer *buffer, size_t length);
/* Hands the text to the caller, who frees it, and leaves the buffer empty. */
NEVER_NULL char *buffer_take(struct buffer *buffer);
/* Leaves the buffer empty and usable. */
void buffer_free(struct buffer *buffer);

/* Immutable and counted, so any thread may hold a reference. data is followed by a NUL. */
struct bytes {
    atomic_size_t references;
    size_t length;
    char data[];
};

NEVER_NULL struct bytes *bytes_copy(struct span content);
/* Both accept NULL. */
struct bytes *bytes_retain(struct bytes *bytes);
void bytes_release(struct bytes *bytes);

/* NULL reads as empty. */
static inline struct span bytes_span(const struct bytes *bytes) {
    return bytes ? (struct span){bytes->data, bytes->length} : (struct span){"", 0};
}

#endif
