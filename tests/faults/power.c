/* Preloaded into the daemon, to break one chosen write or sync of the store and to keep what a power cut
 * would leave.
 *
 *   FAULT=write FAULT_AT=N   the Nth write puts down half of its bytes, and then fails
 *   FAULT=sync FAULT_AT=N    the Nth sync fails
 *   FAULT=cut FAULT_AT=N     the process dies instead of making its Nth write or sync
 *
 * It creates the file fault-happened when that call comes. After each sync that succeeds, NAME.synced is a
 * copy of the file NAME. Nothing is really synced, which makes hundreds of runs quick. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_chosen(const char *kind) {
    static atomic_long count;
    const char *fault = getenv("FAULT") ?: "";
    bool cuts = strcmp(fault, "cut") == 0;
    if ((!cuts && strcmp(fault, kind) != 0) || ++count != strtol(getenv("FAULT_AT") ?: "0", NULL, 10))
        return false;
    close(open("fault-happened", O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    if (cuts)
        kill(getpid(), SIGKILL);
    return true;
}

static void keep_copy(int file) {
    char fd_path[32];
    char target[PATH_MAX] = "";
    char copy_path[PATH_MAX + 8];
    struct stat status;
    snprintf(fd_path, sizeof fd_path, "/proc/self/fd/%d", file);
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
        readlink(fd_path, target, sizeof target - 1) < 0)
        return;
    snprintf(copy_path, sizeof copy_path, "%s.synced", target);
    int copy = open("copying", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (sendfile(copy, file, &(off_t){0}, (size_t)status.st_size) != status.st_size ||
        rename("copying", copy_path) != 0)
        abort();
    close(copy);
}

int fdatasync(int file) {
    if (is_chosen("sync")) {
        errno = EIO;
        return -1;
    }
    keep_copy(file);
    return 0;
}

int fsync(int file) {
    return fdatasync(file);
}

/* SQLite writes in no other way. */
ssize_t pwrite64(int file, const void *data, size_t length, off64_t offset) {
    if (!is_chosen("write"))
        return syscall(SYS_pwrite64, file, data, length, offset);
    syscall(SYS_pwrite64, file, data, length / 2, offset);
    errno = EIO;
    return -1;
}
