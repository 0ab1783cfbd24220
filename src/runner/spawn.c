#include "runner/spawn.h"

#include "base/clock.h"
#include "runner/guardian.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* glibc's clone under its other name. ThreadSanitizer takes a call to clone() for a fork. */
int clone_directly(int (*run)(void *), void *stack, int flags, void *argument, ...) __asm__("__clone");

enum { CHILD_STACK_SIZE = 32 * 1024, KERNEL_SIGSET_SIZE = (NSIG - 1) / 8 };

static struct rlimit first_descriptor_limit;

struct child {
    const struct launch *launch;
    const int *fds;
    int error;
};

void spawn_remember_limits(void) {
    getrlimit(RLIMIT_NOFILE, &first_descriptor_limit);
}

/* The child shares the daemon's memory, so it takes no lock and allocates nothing. It makes raw system
 * calls wherever a sanitizer would otherwise record the child's change as the daemon's. */

static bool lower_limit(__rlimit_resource_t resource, rlim_t soft, rlim_t hard) {
    struct rlimit limit;
    if (syscall(SYS_prlimit64, 0, resource, NULL, &limit) < 0)
        return false;
    limit = (struct rlimit){MIN(soft, limit.rlim_max), MIN(hard, limit.rlim_max)};
    return syscall(SYS_prlimit64, 0, resource, &limit, NULL) == 0;
}

static bool set_limits(struct process_limits limits) {
    if (first_descriptor_limit.rlim_cur > 0)
        syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, &first_descriptor_limit, NULL);
    /* RLIMIT_AS would count the address space that Node.js, Go and the JVM only reserve. */
    rlim_t bytes = (rlim_t)limits.memory_bytes;
    rlim_t seconds = (rlim_t)((limits.cpu_time_ms + SECOND_MS - 1) / SECOND_MS);
    return (bytes == 0 || lower_limit(RLIMIT_DATA, bytes, bytes)) &&
           (seconds == 0 || lower_limit(RLIMIT_CPU, seconds, seconds + 1));
}

static bool set_descriptors(const int *fds) {
    for (int fd = 0; fd < SPAWN_FD_COUNT; fd++)
        if ((fds[fd] == fd ? syscall(SYS_fcntl, fd, F_SETFD, 0) : syscall(SYS_dup3, fds[fd], fd, 0)) < 0)
            return false;
    closefrom(SPAWN_FD_COUNT);
    return true;
}

static void reset_signals(void) {
    static const uint64_t ZEROS[8]; /* both the default action and the empty mask */
    for (int signal = 1; signal < NSIG; signal++)
        syscall(SYS_rt_sigaction, signal, ZEROS, NULL, KERNEL_SIGSET_SIZE);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, ZEROS, NULL, KERNEL_SIGSET_SIZE);
}

/* Not instrumented, since a sanitizer would never see it return. */
__attribute__((no_sanitize("address", "thread"))) static int run_child(void *argument) {
    struct child *child = argument;
    const struct launch *launch = child->launch;
    guardian_watch(setsid());
    /* A second line of defence, in case the guardian is killed too. */
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    if (set_descriptors(child->fds) && chdir(launch->cwd) == 0 && set_limits(launch->limits)) {
        reset_signals();
        syscall(SYS_execve, launch->program, launch->argv, launch->envp);
    }
    child->error = errno;
    return 127;
}

int spawn(const struct launch *launch, const int fds[SPAWN_FD_COUNT], pid_t *pid, int *pidfd) {
    _Alignas(16) char stack[CHILD_STACK_SIZE];
    struct child child = {.launch = launch, .fds = fds};
    /* No signal handler may run in the child. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    *pid = clone_directly(run_child, stack + sizeof stack, CLONE_VM | CLONE_VFORK | CLONE_PIDFD | SIGCHLD,
                          &child, pidfd);
    int error = *pid < 0 ? errno : child.error;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (*pid > 0 && error != 0) {
        close(*pidfd);
        spawn_reap(*pid);
    }
    return error;
}

int spawn_reap(pid_t pid) {
    guardian_forget(pid);
    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}
