/* screen.h - takes over the terminal, and gives it back as it was. */
#ifndef CLI_SCREEN_H
#define CLI_SCREEN_H

#include "base/buffer.h"

enum key { KEY_NONE, KEY_UP, KEY_DOWN, KEY_QUIT };

/* Between these two the process must not die(). A change of size ends a wait, as an interrupt does. */
void screen_open(void);
void screen_close(void);

/* Replaces what is shown with as many of the lines as fit. */
void screen_draw(struct span lines);

/* What to wait on for keys; -1 if stdin is not a terminal. */
int screen_key_fd(void);
/* Blocks unless that is readable. */
enum key screen_read_key(void);

#endif
