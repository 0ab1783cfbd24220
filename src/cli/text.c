#include "cli/text.h"

#include "base/clock.h"

#include <unictype.h>
#include <unistr.h>
#include <uniwidth.h>

enum {
    ESCAPE = 0x1b,
    SEQUENCE_MAX = 64,
    CUT_SHORT = -2,
    LINE_SEPARATOR = 0x2028,
    PARAGRAPH_SEPARATOR = 0x2029
};

static int decode(struct span text, size_t at, ucs4_t *character) {
    return u8_mbtoucr(character, (const uint8_t *)text.data + at, text.length - at);
}

/* Returns how many bytes it took. */
static size_t append_character(struct buffer *out, struct span text, size_t at) {
    ucs4_t character = 0;
    int length = decode(text, at, &character);
    if (length < 0)
        buffer_append_text(out, "\ufffd");
    else if (character == '\n' || character == '\r' || character == '\t')
        buffer_append_text(out, character == '\n' ? "\\n" : character == '\r' ? "\\r" : "\\t");
    else if (uc_is_property_iso_control(character) || uc_is_property_bidi_control(character) ||
             character == LINE_SEPARATOR || character == PARAGRAPH_SEPARATOR)
        buffer_printf(out, "\\u%04x", character);
    else
        buffer_append(out, text.data + at, (size_t)length);
    return (size_t)MAX(length, 1);
}

void text_append_safe(struct buffer *out, struct span text) {
    for (size_t at = 0; at < text.length;)
        at += append_character(out, text, at);
}

/* The length of the sequence at `at` if it sets a colour or clears the line; else 0, or CUT_SHORT. */
static int harmless_sequence(struct span text, size_t at) {
    for (int length = 1; length < SEQUENCE_MAX; length++) {
        if (at + (size_t)length == text.length)
            return CUT_SHORT;
        char next = text.data[at + (size_t)length];
        if (length > 1 && (next == 'm' || next == 'K'))
            return length + 1;
        if (length == 1 ? next != '[' : next < '0' || next > ';')
            break;
    }
    return 0;
}

size_t text_append_safe_output(struct buffer *out, struct span text, bool is_last) {
    size_t at = 0;
    while (at < text.length) {
        char first = text.data[at];
        ucs4_t character = 0;
        int kept =
            first == ESCAPE ? harmless_sequence(text, at) : first == '\n' || first == '\r' || first == '\t';
        if (!is_last && (kept == CUT_SHORT || decode(text, at, &character) == CUT_SHORT))
            break;
        if (kept > 0)
            buffer_append(out, text.data + at, (size_t)kept);
        at += kept > 0 ? (size_t)kept : append_character(out, text, at);
    }
    return at;
}

size_t text_width(struct span text) {
    return (size_t)u8_width((const uint8_t *)text.data, text.length, "UTF-8");
}

void text_append_clipped(struct buffer *out, struct span text, size_t width) {
    if (text_width(text) <= width) {
        buffer_append(out, text.data, text.length);
        return;
    }
    size_t at = 0;
    for (size_t used = 0;;) {
        ucs4_t character = 0;
        int length = decode(text, at, &character);
        used += (size_t)MAX(uc_width(character, "UTF-8"), 0);
        if (used >= width)
            break;
        at += (size_t)length;
    }
    buffer_append(out, text.data, at);
    buffer_append_text(out, width > 0 ? "…" : "");
}

void text_append_interval(struct buffer *out, double ms) {
    int64_t whole = (int64_t)MIN(MAX(ms, 0), 1e15);
    if (whole < 10 && ms > (double)whole)
        buffer_printf(out, "%.1fms", ms);
    else if (whole < SECOND_MS)
        buffer_printf(out, "%ldms", whole);
    else if (whole < MINUTE_MS)
        buffer_printf(out, "%ld.%lds", whole / SECOND_MS, whole % SECOND_MS / 100);
    else if (whole < HOUR_MS)
        buffer_printf(out, "%ldm%02lds", whole / MINUTE_MS, whole % MINUTE_MS / SECOND_MS);
    else if (whole < DAY_MS)
        buffer_printf(out, "%ldh%02ldm", whole / HOUR_MS, whole % HOUR_MS / MINUTE_MS);
    else
        buffer_printf(out, "%ldd%02ldh", whole / DAY_MS, whole % DAY_MS / HOUR_MS);
}
