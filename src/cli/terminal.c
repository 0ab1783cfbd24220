#include "cli/terminal.h"

#include "base/json_scan.h"
#include "cli/interrupt.h"
#include "cli/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>

#define CLEAR_LINE "\r\033[K"

enum { STALL_MS = 200, DEFAULT_COLUMNS = 80, DEFAULT_ROWS = 24 };

static struct outlet {
    bool is_terminal, is_broken;
    bool may_be_styled;   /* by a program's output */
    struct buffer unsent; /* the cut-off end of the last piece of that */
} outlets[STDERR_FILENO + 1];

static bool is_dumb, wants_colour, shows_status;

void terminal_open(void) {
    signal(SIGPIPE, SIG_IGN);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        /* Or a socket would take the place of a closed one. This stand-in fails as that would have. */
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
            _exit(STATUS_FAILED);
        outlets[fd].is_terminal = isatty(fd);
    }
    wants_colour = !*(getenv("NO_COLOR") ?: "");
    is_dumb = strcmp(getenv("TERM") ?: "dumb", "dumb") == 0;
}

bool terminal_is(int fd) {
    return outlets[fd].is_terminal;
}

bool terminal_can_redraw(int fd) {
    return terminal_is(fd) && !is_dumb;
}

struct terminal_size terminal_size(int fd) {
    struct winsize size = {0};
    if (!terminal_is(fd))
        return (struct terminal_size){SIZE_MAX, SIZE_MAX};
    ioctl(fd, TIOCGWINSZ, &size);
    return (struct terminal_size){size.ws_col ?: DEFAULT_COLUMNS, size.ws_row ?: DEFAULT_ROWS};
}

void terminal_append_styled(struct buffer *out, int fd, const char *style, struct span text) {
    bool is_styled = style && wants_colour && terminal_can_redraw(fd) && text.length > 0;
    if (is_styled)
        buffer_printf(out, "\033[%sm", style);
    buffer_append(out, text.data, text.length);
    buffer_append_text(out, is_styled ? TERMINAL_PLAIN : "");
}

static void break_outlet(int fd, int error) {
    outlets[fd].is_broken = true;
    if (fd != STDOUT_FILENO || interrupt_status())
        return;
    interrupt_with(error == EPIPE ? STATUS_BROKEN_PIPE : STATUS_FAILED);
    if (error != EPIPE)
        complain("cannot write the output: %s", strerror(error));
}

static void write_all(int fd, struct span bytes) {
    struct pollfd room = {fd, POLLOUT};
    while (bytes.length > 0 && !outlets[fd].is_broken) {
        /* After Ctrl-C, a reader that has stalled must not hold up the cancelling. */
        if (interrupt_status() && poll(&room, 1, STALL_MS) == 0) {
            break_outlet(fd, EINTR);
            return;
        }
        ssize_t written =
            write(fd, bytes.data, interrupt_status() ? MIN(bytes.length, PIPE_BUF) : bytes.length);
        if (written >= 0)
            bytes = (struct span){bytes.data + written, bytes.length - (size_t)written};
        else if (errno == EAGAIN)
            poll(&room, 1, STALL_MS);
        else if (errno != EINTR)
            break_outlet(fd, errno);
    }
}

void terminal_write(int fd, struct span bytes) {
    if (bytes.length > 0 && terminal_is(fd))
        terminal_show_status(span_of(""));
    write_all(fd, bytes);
}

void terminal_show_status(struct span line) {
    if (!shows_status && line.length == 0)
        return;
    char *update = xasprintf(CLEAR_LINE "%.*s", (int)line.length, line.data);
    write_all(STDERR_FILENO, span_of(update));
    free(update);
    shows_status = line.length > 0;
}

void terminal_print(struct buffer *text) {
    terminal_write(STDOUT_FILENO, buffer_span(text));
    buffer_free(text);
}

void terminal_append_json(struct buffer *out, struct span json) {
    struct buffer compact = {0};
    json_compact(terminal_is(STDOUT_FILENO) ? &compact : out, json);
    text_append_safe(out, buffer_span(&compact));
    buffer_append_char(out, '\n');
    buffer_free(&compact);
}

void terminal_print_json(struct span json) {
    struct buffer line = {0};
    terminal_append_json(&line, json);
    terminal_print(&line);
}

void terminal_relay(int fd, struct span piece) {
    struct outlet *outlet = &outlets[fd];
    if (!outlet->is_terminal) {
        terminal_write(fd, piece);
        return;
    }
    bool is_last = piece.length == 0;
    struct buffer safe = {0};
    buffer_append(&outlet->unsent, piece.data, piece.length);
    buffer_consume(&outlet->unsent, text_append_safe_output(&safe, buffer_span(&outlet->unsent), is_last));
    outlet->may_be_styled |= strchr(buffer_span(&safe).data, '\033') != NULL;
    if (is_last && outlet->may_be_styled) {
        buffer_append_text(&safe, TERMINAL_PLAIN);
        outlet->may_be_styled = false;
    }
    terminal_write(fd, buffer_span(&safe));
    buffer_free(&safe);
}

__attribute__((format(printf, 3, 0))) static void write_line(int fd, const char *prefix, const char *format,
                                                             va_list arguments) {
    char *message = NULL;
    if (vasprintf(&message, format, arguments) < 0)
        abort();
    struct buffer line = {0};
    buffer_append_text(&line, prefix);
    text_append_safe(&line, span_of(message));
    buffer_append_char(&line, '\n');
    terminal_write(fd, buffer_span(&line));
    buffer_free(&line);
    free(message);
}

#define WRITE_LINE(fd, prefix, format)                                                                       \
    va_list arguments;                                                                                       \
    va_start(arguments, format);                                                                             \
    write_line(fd, prefix, format, arguments);                                                               \
    va_end(arguments)

void terminal_print_line(const char *format, ...) {
    WRITE_LINE(STDOUT_FILENO, "", format);
}

void complain(const char *format, ...) {
    WRITE_LINE(STDERR_FILENO, "taskpool: ", format);
}

void die(int status, const char *format, ...) {
    WRITE_LINE(STDERR_FILENO, "taskpool: ", format);
    interrupt_pass_on();
    _exit(status);
}
