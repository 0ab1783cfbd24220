#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

enum { SMALLEST_CAPACITY = 512 };

char *buffer_reserve(struct buffer *buffer, size_t extra) {
    size_t needed = buffer->length + extra + 1;
    if (needed > buffer->capacity) {
        buffer->capacity = MAX(MAX(needed, buffer->capacity * 2), SMALLEST_CAPACITY);
        buffer->data = xrealloc(buffer->data, buffer->capacity);
        buffer->data[buffer->length] = '\0';
    }
    return buffer->data + buffer->length;
}

void buffer_append_integer(struct buffer *buffer, int64_t value) {
    char digits[20];
    char *first = digits + sizeof digits;
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do {
        *--first = (char)('0' + magnitude % 10);
        magnitude /= 10;
    } while (magnitude > 0);
    if (value < 0)
        *--first = '-';
    buffer_append(buffer, first, (size_t)(digits + sizeof digits - first));
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    for (size_t room = 128;;) {
        va_list arguments;
        va_start(arguments, format);
        size_t length = (size_t)vsnprintf(buffer_reserve(buffer, room), room + 1, format, arguments);
        va_end(arguments);
        if (length <= room) {
            buffer_advance(buffer, length);
            return;
        }
        room = length;
    }
}

void buffer_truncate(struct buffer *buffer, size_t length) {
    if (length < buffer->length) {
        buffer->length = length;
        buffer->data[length] = '\0';
    }
}

void buffer_consume(struct buffer *buffer, size_t length) {
    if (length > 0) {
        buffer->length -= length;
        memmove(buffer->data, buffer->data + length, buffer->length + 1);
    }
}

char *buffer_take(struct buffer *buffer) {
    buffer_reserve(buffer, 0);
    char *text = buffer->data;
    *buffer = (struct buffer){0};
    return text;
}

void buffer_free(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}

struct bytes *bytes_copy(struct span content) {
    struct bytes *bytes = xmalloc(sizeof *bytes + content.length + 1);
    atomic_init(&bytes->references, 1);
    bytes->length = content.length;
    if (content.length > 0)
        memcpy(bytes->data, content.data, content.length);
    bytes->data[content.length] = '\0';
    return bytes;
}

struct bytes *bytes_retain(struct bytes *bytes) {
    if (bytes)
        atomic_fetch_add_explicit(&bytes->references, 1, memory_order_relaxed);
    return bytes;
}

void bytes_release(struct bytes *bytes) {
    if (bytes && atomic_fetch_sub_explicit(&bytes->references, 1, memory_order_acq_rel) == 1)
        free(bytes);
}
