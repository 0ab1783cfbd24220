#include "base/json_write.h"

#include "base/quantity.h"
#include "base/timestamp.h"

#include <unistr.h>

void json_begin_value(struct buffer *out, const char *name) {
    size_t name_length = name ? strlen(name) : 0;
    char *start = buffer_reserve(out, name_length + 4);
    char *to = start;
    if (out->length > 0 && to[-1] != '{' && to[-1] != '[' && to[-1] != ':' && to[-1] != '\n' && to[-1] != ' ')
        *to++ = ',';
    if (name) {
        *to++ = '"';
        to = mempcpy(to, name, name_length);
        *to++ = '"';
        *to++ = ':';
    }
    buffer_advance(out, (size_t)(to - start));
}

void json_open(struct buffer *out, const char *name, char bracket) {
    json_begin_value(out, name);
    buffer_append_char(out, bracket);
}

void json_close(struct buffer *out, char bracket) {
    buffer_append_char(out, bracket);
}

/* Writes one character that is not plain ASCII text, and returns how many bytes it took. */
static size_t put_special(struct buffer *out, const char *at, size_t left) {
    static const char MEANINGS[] = "\"\\\n\r\t";
    static const char HEX[] = "0123456789abcdef";
    const char *known = memchr(MEANINGS, *at, sizeof MEANINGS - 1);
    if (known) {
        buffer_append(out, (char[]){'\\', "\"\\nrt"[known - MEANINGS]}, 2);
        return 1;
    }
    if ((unsigned char)*at < ' ') {
        buffer_append(out, (char[]){'\\', 'u', '0', '0', HEX[*at >> 4], HEX[*at & 15]}, 6);
        return 1;
    }
    ucs4_t character = 0;
    int length = u8_mbtoucr(&character, (const uint8_t *)at, left);
    if (length < 0) {
        buffer_append_text(out, "\xef\xbf\xbd");
        return 1;
    }
    buffer_append(out, at, (size_t)length);
    return (size_t)length;
}

void json_put_text(struct buffer *out, const char *name, struct span text) {
    json_open(out, name, '"');
    for (size_t at = 0; at < text.length;) {
        size_t plain = at;
        while (plain < text.length && (signed char)text.data[plain] >= ' ' && text.data[plain] != '"' &&
               text.data[plain] != '\\')
            plain++;
        buffer_append(out, text.data + at, plain - at);
        at = plain < text.length ? plain + put_special(out, text.data + plain, text.length - plain) : plain;
    }
    json_close(out, '"');
}

void json_put_string(struct buffer *out, const char *name, const char *text) {
    if (text)
        json_put_text(out, name, span_of(text));
    else
        json_put_null(out, name);
}

void json_put_raw(struct buffer *out, const char *name, struct span json) {
    if (json.length == 0)
        json = span_of("null");
    json_begin_value(out, name);
    buffer_append(out, json.data, json.length);
}

void json_put_null(struct buffer *out, const char *name) {
    json_put_raw(out, name, span_of("null"));
}

void json_put_bool(struct buffer *out, const char *name, bool value) {
    json_put_raw(out, name, span_of(value ? "true" : "false"));
}

void json_put_integer(struct buffer *out, const char *name, int64_t value) {
    json_begin_value(out, name);
    buffer_append_integer(out, value);
}

void json_put_time(struct buffer *out, const char *name, int64_t wall_ms) {
    if (wall_ms == 0) {
        json_put_null(out, name);
        return;
    }
    json_open(out, name, '"');
    timestamp_append(out, wall_ms);
    json_close(out, '"');
}

void json_put_duration(struct buffer *out, const char *name, int64_t ms) {
    json_open(out, name, '"');
    duration_append(out, ms);
    json_close(out, '"');
}
