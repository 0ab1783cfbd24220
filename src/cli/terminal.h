/* terminal.h - everything that the client writes goes through here, unbuffered.
 *
 * A pipe or a file gets exact bytes, and a terminal gets safe text. When stdout cannot be written, that is
 * recorded as an interrupt, so the command stops as it would for Ctrl-C. */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include "base/buffer.h"

#include <unistd.h>

/* Parameters of the terminal's "select graphic rendition". */
#define STYLE_BOLD "1"
#define STYLE_DIM "2"
#define STYLE_RED "31"
#define STYLE_GREEN "32"
#define STYLE_YELLOW "33"
#define STYLE_CYAN "36"

/* Ends every style. */
#define TERMINAL_PLAIN "\033[0m"

void terminal_open(void);
bool terminal_is(int fd);
/* Whether it is one that can move its cursor. */
bool terminal_can_redraw(int fd);

struct terminal_size {
    size_t columns, rows;
};

/* SIZE_MAX both ways for what is not a terminal. */
struct terminal_size terminal_size(int fd);

/* Appends safe text, in `style` unless that is NULL or `fd` takes no colour. */
void terminal_append_styled(struct buffer *out, int fd, const char *style, struct span text);

/* Writes the bytes as they are. */
void terminal_write(int fd, struct span bytes);
/* Writes the buffer to stdout as it is, and frees it. */
void terminal_print(struct buffer *text);
/* Prints a line of safe text. */
PRINTF_LIKE(1) void terminal_print_line(const char *format, ...);
/* Appends JSON as a line for stdout. */
void terminal_append_json(struct buffer *out, struct span json);
void terminal_print_json(struct span json);
/* Writes a piece of a program's output. An empty piece marks its end. */
void terminal_relay(int fd, struct span piece);

/* Shows a line on stderr until something else is written. Empty removes it. */
void terminal_show_status(struct span line);

/* A line on stderr, after the program's name. */
PRINTF_LIKE(1) void complain(const char *format, ...);
PRINTF_LIKE(2) _Noreturn void die(int status, const char *format, ...);

#endif
