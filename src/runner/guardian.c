#include "runner/guardian.h"

#include "base/clock.h"
#include "base/log.h"
#include "runner/runner.h"
#include "runner/session.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PID_LIMIT = 4 * 1024 * 1024, /* the most that Linux allows */
    SWEEPS_MAX = 200,            /* a process that runs as another user may never die */
    SWEEP_PAUSE_US = 5000,
    RESTART_PAUSE_MS = 250,
};

static atomic_uchar *watched;

/* Belongs to the loop's thread. */
static struct {
    pid_t pid;       /* positive while there is one */
    int lifeline[2]; /* a pipe; the daemon keeps the reading end too, for a successor */
    struct loop *loop;
    struct loop_watch exit;
    struct loop_timer restart;
    int64_t next_start_us;
} guardian;

static unsigned char bit_of(pid_t session) {
    return (unsigned char)(1U << session % 8);
}

void guardian_watch(pid_t session) {
    if (watched)
        atomic_fetch_or(&watched[session / 8], bit_of(session));
}

void guardian_forget(pid_t session) {
    if (watched)
        atomic_fetch_and(&watched[session / 8], (unsigned char)~bit_of(session));
}

static bool is_watched(pid_t session) {
    return atomic_load(&watched[session / 8]) & bit_of(session);
}

/* Runs with every signal blocked. The daemon may have had threads, so it allocates nothing. */
static _Noreturn void guard(int ready) {
    /* Its own session and name keep it clear of a kill aimed at the daemon's group or name. */
    setsid();
    prctl(PR_SET_NAME, "task-guardian");
    dup2(guardian.lifeline[0], STDIN_FILENO);
    close(ready);
    closefrom(STDIN_FILENO + 1);
    char byte;
    while (read(STDIN_FILENO, &byte, 1) > 0)
        continue;
    for (int sweep = 0; sweep < SWEEPS_MAX && sessions_kill(is_watched); sweep++)
        usleep(SWEEP_PAUSE_US);
    _exit(0);
}

static void reap(void) {
    if (guardian.exit.fd >= 0)
        close(guardian.exit.fd);
    waitpid(guardian.pid, NULL, 0);
    guardian.pid = 0;
}

/* False, with errno set, on failure. */
static bool start(void) {
    int ready[2];
    if (pipe2(ready, O_CLOEXEC) < 0)
        return false;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0)
        guard(ready[1]);
    int pidfd = pid > 0 ? pidfd_open(pid, 0) : -1;
    bool started = pidfd >= 0 && loop_watch(guardian.loop, &guardian.exit, pidfd, EPOLLIN);
    int error = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    close(ready[1]);
    /* No task may count on the guardian until it has left the daemon's group. */
    char byte;
    while (read(ready[0], &byte, 1) > 0)
        continue;
    close(ready[0]);
    guardian.exit.fd = pidfd;
    guardian.pid = pid;
    if (!started && pid > 0) {
        kill(pid, SIGKILL);
        reap();
    }
    errno = error;
    return started;
}

static void replace(struct loop_timer *timer) {
    static _Atomic int64_t last_error;
    guardian.next_start_us = clock_deadline(RESTART_PAUSE_MS);
    if (start()) {
        log_warn("the guardian process is replaced, since it was killed");
        return;
    }
    if (log_is_due(&last_error))
        log_error(
            "cannot replace the guardian process (%m); until that works, a task's children would outlive "
            "a daemon that is killed");
    loop_set_timer(guardian.loop, timer, guardian.next_start_us);
}

static void on_exit_of_guardian(struct loop_watch *watch) {
    loop_unwatch(guardian.loop, watch);
    reap();
    loop_set_timer(guardian.loop, &guardian.restart, guardian.next_start_us);
}

bool runner_start(struct loop *loop, struct fault *fault) {
    void *shared = mmap(NULL, PID_LIMIT / 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED || pipe2(guardian.lifeline, O_CLOEXEC) < 0)
        return fault_set(fault, NULL, "cannot prepare the guardian process: %m");
    watched = shared;
    guardian.loop = loop;
    guardian.exit.ready = on_exit_of_guardian;
    guardian.restart.ring = replace;
    return start() || fault_set(fault, NULL, "cannot start the guardian process: %m");
}

void runner_stop(void) {
    if (guardian.pid <= 0)
        return;
    close(guardian.lifeline[1]);
    reap();
}
