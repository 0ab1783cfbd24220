#include "cli/screen.h"

#include "cli/interrupt.h"
#include "cli/terminal.h"

#include <termios.h>

/* The alternate screen, with no cursor and no wrapping. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define CLEAR_LINE "\033[K"
#define CLEAR_BELOW "\033[J"

enum { CONTROL_C = 3 };

static struct termios original;

int screen_key_fd(void) {
    return terminal_is(STDIN_FILENO) ? STDIN_FILENO : -1;
}

void screen_open(void) {
    interrupt_catch();
    interrupt_wake_on(SIGWINCH);
    if (tcgetattr(screen_key_fd(), &original) == 0) {
        /* Without ISIG, no key can end or suspend the process with the terminal left like this. */
        struct termios raw = original;
        raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG);
        raw.c_cc[VMIN] = 1;
        raw.c_cc[VTIME] = 0;
        tcsetattr(screen_key_fd(), TCSANOW, &raw);
    }
    terminal_write(STDOUT_FILENO, span_of(ENTER));
}

void screen_close(void) {
    terminal_write(STDOUT_FILENO, span_of(LEAVE));
    tcsetattr(screen_key_fd(), TCSAFLUSH, &original);
}

void screen_draw(struct span lines) {
    struct buffer out = {0};
    const char *end = lines.data + lines.length;
    size_t rows = terminal_size(STDOUT_FILENO).rows;
    buffer_append_text(&out, HOME);
    for (const char *line = lines.data; line < end && rows > 0;) {
        const char *stop = memchr(line, '\n', (size_t)(end - line)) ?: end;
        buffer_append_text(&out, CLEAR_LINE);
        buffer_append(&out, line, (size_t)(stop - line));
        buffer_append_text(&out, --rows > 0 ? "\n" : "");
        line = stop + 1;
    }
    buffer_append_text(&out, rows > 0 ? CLEAR_BELOW : "");
    terminal_print(&out);
}

enum key screen_read_key(void) {
    /* An arrow is ESC [ A or ESC O A, and comes a byte at a time like any other key. */
    static char previous;
    char key = 0;
    if (read(screen_key_fd(), &key, 1) != 1 || key == 'q' || key == CONTROL_C)
        return KEY_QUIT;
    bool is_arrow = previous == '[' || previous == 'O';
    previous = key;
    if (key == 'k' || (is_arrow && key == 'A'))
        return KEY_UP;
    return key == 'j' || (is_arrow && key == 'B') ? KEY_DOWN : KEY_NONE;
}
