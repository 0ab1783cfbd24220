/* input.h - makes a task's input, or a pool's settings, out of the words on the command line. */
#ifndef CLI_INPUT_H
#define CLI_INPUT_H

#include "base/buffer.h"
#include "base/fault.h"

/* More than any daemon takes. */
enum { INPUT_MAX = 256 * MIB };

/* From JSON, name=value pairs or @FILE; nothing if there are no words. Dies if they are wrong. */
void input_from_words(char **words, size_t count, struct buffer *out);
/* From @FILE, whatever it holds. Dies likewise. */
void input_from_file(const char *word, struct buffer *out);

/* Dies unless each word is name=value or name:=JSON, with a name of its own. Returns whether any value has a
 * place for a line, such as {}. */
bool input_check_pairs(char **words, size_t count);
/* Appends checked pairs as an object. `line`, unless NULL, fills the places. */
bool input_from_pairs(char **words, size_t count, const struct span *line, struct buffer *out,
                      struct fault *fault);

/* Appends a string, or refuses text that JSON could not carry exactly. */
bool input_from_text(struct span text, struct buffer *out, struct fault *fault);

#endif
