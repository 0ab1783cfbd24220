/* Undoes what the daemon may have inherited that would get in the way of running children. */
#include "runner/runner.h"
#include "runner/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Passes signals on to the daemon, reaps orphans, and ends as the daemon does. */
static _Noreturn void act_as_init(pid_t daemon, const sigset_t *signals) {
    for (;;) {
        siginfo_t signal;
        if (sigwaitinfo(signals, &signal) < 0)
            continue;
        /* What the terminal sends reaches the daemon too, and a second signal would cut its shutdown short.
         */
        if (signal.si_signo != SIGCHLD && signal.si_code != SI_KERNEL)
            kill(daemon, signal.si_signo);
        int status;
        for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;)
            if (child == daemon)
                _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    }
}

/* PID 1 inherits every orphan, and the daemon waits only for its own children. So it moves to a child. */
static void leave_pid_one(void) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t daemon = fork();
    if (daemon > 0)
        act_as_init(daemon, &all);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

void runner_main(void) {
    /* A pipe that took the number of a closed standard stream would be mistaken for it. */
    int spare;
    while ((spare = open("/dev/null", O_RDWR)) >= 0 && spare <= STDERR_FILENO)
        continue;
    close(spare);
    /* If it is ignored, exit statuses are lost. */
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    spawn_remember_limits();
    if (getpid() == 1)
        leave_pid_one();
}
