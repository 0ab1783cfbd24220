/* interrupt.h - the reasons to stop early, and the exit statuses. The client has one thread. */
#ifndef CLI_INTERRUPT_H
#define CLI_INTERRUPT_H

#include <signal.h>

enum {
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_UNREACHABLE = 69, /* these two as in sysexits.h */
    STATUS_TRY_LATER = 75,
    STATUS_TIMED_OUT = 124, /* as timeout(1) */
    STATUS_SIGNAL = 128,    /* plus its number */
    STATUS_BROKEN_PIPE = STATUS_SIGNAL + SIGPIPE,
};

/* From now on the first INT, TERM or HUP is only recorded, so that the command can clean up. */
void interrupt_catch(void);
/* Records a reason that is not a signal, unless there is one already. */
void interrupt_with(int status);
/* 0, or the status that the first reason calls for. */
int interrupt_status(void);

/* Makes `signal_number` do nothing but end a wait. */
void interrupt_wake_on(int signal_number);
/* Readable after each of the above, until drained. */
int interrupt_fd(void);
void interrupt_drain(void);

/* Ends the process by the recorded signal, if there is one, so that a shell's loop stops too. */
void interrupt_pass_on(void);

#endif
