/* Preloaded into the daemon, to fail it at the worst moment: as it sends a COMMIT to PostgreSQL. A file in
 * its folder, named for the fault and the process, such as freeze-before-commit.1234, sets one off once. */
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static bool is_due(const char *fault) {
    char name[64];
    snprintf(name, sizeof name, "%s.%d", fault, getpid());
    return unlink(name) == 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t send(int fd, const void *data, size_t length, int flags) {
    /* Only a turn that has changed tasks is worth failing. */
    const char *commit = memmem(data, length, "COMMIT", strlen("COMMIT"));
    if (!commit || !memmem(data, length, "INTO task", strlen("INTO task")))
        return sendto(fd, data, length, flags, NULL, 0);
    if (is_due("freeze-before-commit"))
        raise(SIGSTOP);
    bool freezes = is_due("freeze-amid-commit");
    bool cuts_short = is_due("cut-before-commit");
    ssize_t sent = sendto(fd, data, freezes || cuts_short ? (size_t)(commit - (const char *)data) : length,
                          flags, NULL, 0);
    if (freezes)
        raise(SIGSTOP);
    if (!cuts_short && !is_due("cut-after-commit"))
        return sent;
    shutdown(fd, SHUT_WR);
    errno = ECONNRESET;
    return -1;
}
