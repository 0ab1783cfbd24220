#include "runner/guardian.h"

#include "runner/runner.h"
#include "runner/session.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PID_LIMIT = 4 * 1024 * 1024, /* the most that Linux allows */
    SWEEPS_MAX = 200,            /* a process that runs as another user may never die */
    SWEEP_PAUSE_US = 5000,
};

static atomic_uchar *watched;
static pid_t guardian;
static int lifeline = -1;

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

/* Runs with every signal blocked. */
static _Noreturn void guard(int lifeline_end, int ready) {
    /* Its own session and name keep it clear of a kill aimed at the daemon's group or name. */
    setsid();
    prctl(PR_SET_NAME, "task-guardian");
    dup2(lifeline_end, STDIN_FILENO);
    close(ready);
    closefrom(STDIN_FILENO + 1);
    char byte;
    while (read(STDIN_FILENO, &byte, 1) > 0)
        continue;
    for (int sweep = 0; sweep < SWEEPS_MAX && sessions_kill(is_watched); sweep++)
        usleep(SWEEP_PAUSE_US);
    _exit(0);
}

bool runner_start(struct fault *fault) {
    void *shared = mmap(NULL, PID_LIMIT / 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int ends[2];
    int ready[2];
    if (shared == MAP_FAILED || pipe2(ends, O_CLOEXEC) < 0 || pipe2(ready, O_CLOEXEC) < 0)
        return fault_set(fault, NULL, "cannot prepare the guardian process: %m");
    watched = shared;

    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    guardian = fork();
    if (guardian == 0)
        guard(ends[0], ready[1]);
    bool started = guardian > 0 || fault_set(fault, NULL, "cannot start the guardian process: %m");
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    lifeline = ends[1];
    close(ends[0]);
    close(ready[1]);
    /* No task may start until the guardian has left the daemon's group. */
    char byte;
    while (read(ready[0], &byte, 1) > 0)
        continue;
    close(ready[0]);
    return started;
}

void runner_stop(void) {
    if (guardian <= 0)
        return;
    close(lifeline);
    waitpid(guardian, NULL, 0);
    guardian = 0;
}
