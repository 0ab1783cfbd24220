/* Preloaded into the daemon, so that a test can steer its disk by creating files in its folder:
 *
 *   hold-syncs   a sync creates sync-is-held, and does not return until hold-syncs is gone
 *   fail-syncs   a sync fails with EIO
 *   disk-full    a write at an offset, which is how SQLite writes, fails with ENOSPC */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

static int steered_sync(long call, int file) {
    if (exists("hold-syncs"))
        close(open("sync-is-held", O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    while (exists("hold-syncs"))
        usleep(1000);
    if (exists("fail-syncs")) {
        errno = EIO;
        return -1;
    }
    return (int)syscall(call, file);
}

int fsync(int file) {
    return steered_sync(SYS_fsync, file);
}

int fdatasync(int file) {
    return steered_sync(SYS_fdatasync, file);
}

ssize_t pwrite64(int file, const void *data, size_t length, off64_t offset) {
    if (exists("disk-full")) {
        errno = ENOSPC;
        return -1;
    }
    return syscall(SYS_pwrite64, file, data, length, offset);
}
