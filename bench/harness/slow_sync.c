/* Preloaded to add 1 ms to every sync, about what a cloud disk takes. */
#include <sys/syscall.h>
#include <unistd.h>

static int slowly(long call, int fd) {
    usleep(1000);
    return (int)syscall(call, fd);
}

int fsync(int fd) {
    return slowly(SYS_fsync, fd);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int fdatasync(int fd) {
    return slowly(SYS_fdatasync, fd);
}
