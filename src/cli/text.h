/* text.h - turns text that anyone may have written into text that cannot command a terminal. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include "base/buffer.h"

/* Appends it as one line. Controls, and marks that reorder text, are spelled as JSON spells them, so JSON on
 * one line keeps its meaning. Bytes that are not UTF-8 become U+FFFD. */
void text_append_safe(struct buffer *out, struct span text);

/* The same for a program's output, which keeps its lines, tabs, colours and progress bars. Returns how much
 * it took: unless `is_last`, it leaves a character or a colour that is cut short. */
size_t text_append_safe_output(struct buffer *out, struct span text, bool is_last);

/* In columns. Both take safe text. */
size_t text_width(struct span text);
/* Ends it with an ellipsis if it is wider than `width`. */
void text_append_clipped(struct buffer *out, struct span text, size_t width);

/* To about three digits: "0.4ms", "12.3s", "4m05s", "3d02h". */
void text_append_interval(struct buffer *out, double ms);

#endif
