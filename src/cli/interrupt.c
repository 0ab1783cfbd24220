#include "cli/interrupt.h"

#include "base/memory.h"

#include <errno.h>
#include <sys/eventfd.h>

static volatile sig_atomic_t first_status;
static int wake_fd = -1;

int interrupt_fd(void) {
    if (wake_fd < 0)
        wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return wake_fd;
}

void interrupt_drain(void) {
    eventfd_t count = 0;
    eventfd_read(wake_fd, &count);
}

static void wake(int signal_number) {
    (void)signal_number;
    int saved = errno;
    eventfd_write(wake_fd, 1);
    errno = saved;
}

void interrupt_with(int status) {
    if (!first_status)
        first_status = status;
    wake(0);
}

int interrupt_status(void) {
    return first_status;
}

static void record(int signal_number) {
    interrupt_with(STATUS_SIGNAL + signal_number);
}

void interrupt_catch(void) {
    static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};
    interrupt_fd();
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        struct sigaction action;
        sigaction(SIGNALS[i], NULL, &action);
        if (action.sa_handler == SIG_IGN) /* by nohup, say */
            continue;
        /* A second Ctrl-C ends the process. A second HUP must not: a closing terminal sends two. */
        action = (struct sigaction){.sa_handler = record,
                                    .sa_flags = SIGNALS[i] == SIGINT ? (int)SA_RESETHAND : 0};
        sigaction(SIGNALS[i], &action, NULL);
    }
}

void interrupt_wake_on(int signal_number) {
    interrupt_fd();
    sigaction(signal_number, &(struct sigaction){.sa_handler = wake, .sa_flags = SA_RESTART}, NULL);
}

void interrupt_pass_on(void) {
    if (first_status > STATUS_SIGNAL) {
        signal(first_status - STATUS_SIGNAL, SIG_DFL);
        raise(first_status - STATUS_SIGNAL);
    }
}
