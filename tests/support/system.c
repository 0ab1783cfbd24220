#include "support/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int remove_entry(const char *path, const struct stat *details, int kind, struct FTW *place) {
    (void)details, (void)kind, (void)place;
    return remove(path);
}

static void leave_scratch_folder(void *folder) {
    /* Orphans come to this process, so killing children until none is left reaches every descendant. */
    pid_t child = 0;
    while (waitpid(-1, NULL, WNOHANG) >= 0) {
        if (process_children(getpid(), &child, 1) > 0) {
            kill(child, SIGKILL);
            waitpid(child, NULL, 0);
        }
    }
    if (chdir("/") == 0)
        nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void enter_scratch_folder(void) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    char *folder = keep(xstrdup("/tmp/taskpoold-test-XXXXXX"));
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
    defer(leave_scratch_folder, folder);
}

const char *repository_path(const char *path) {
    /* Every test program lies three folders down, as in build/tests/api/. */
    char *top = keep(realpath("/proc/self/exe", NULL));
    for (int level = 0; level < 4; level++)
        *strrchr(top, '/') = '\0';
    return format("%s/%s", top, path);
}

void write_bytes(const char *path, struct span content) {
    FILE *file = fopen(path, "we");
    if (!file || fwrite(content.data, 1, content.length, file) != content.length || fclose(file) != 0)
        test_fail("cannot write %s: %m", path);
}

void write_file(const char *path, const char *format, ...) {
    FORMAT_ARGUMENTS(text, format_list, format);
    write_bytes(path, span_of(text));
}

struct span read_bytes(const char *path) {
    enum { CHUNK = 2048 };
    struct buffer content = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    for (ssize_t got; (got = read(file, buffer_reserve(&content, CHUNK), CHUNK)) > 0;)
        buffer_advance(&content, (size_t)got);
    if (file >= 0)
        close(file);
    keep(content.data);
    return buffer_span(&content);
}

const char *read_file(const char *path) {
    return read_bytes(path).data;
}

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

pid_t process_start(const char *const *command, const char *const *variables, const char *output) {
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid > 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(open(output, O_WRONLY | O_CREAT | O_APPEND, 0600), STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    signal(SIGINT, SIG_DFL); /* a shell ignores it in its background jobs */
    for (; *variables; variables++)
        putenv(xstrdup(*variables));
    execvp(command[0], (char *const *)command);
    perror(command[0]);
    _exit(127);
}

bool process_has_exited(pid_t pid, int *status) {
    int raw = 0;
    if (waitpid(pid, &raw, WNOHANG) != pid)
        return false;
    *status = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
    return true;
}

bool process_is_alive(pid_t pid) {
    const char *status = read_file(format("/proc/%d/status", pid));
    return *status && !strstr(status, "\nState:\tZ") && !strstr(status, "\nState:\tX");
}

int64_t process_status(pid_t pid, const char *name) {
    const char *label = format("\n%s:", name);
    const char *line = strstr(read_file(format("/proc/%d/status", pid)), label);
    return line ? strtoll(line + strlen(label), NULL, 10) : -1;
}

int64_t process_cpu_ms(pid_t pid) {
    clockid_t clock = 0;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        test_fail("process %d is gone", pid);
    return used.tv_sec * SECOND_MS + used.tv_nsec / 1000000;
}

size_t process_descriptor_count(pid_t pid) {
    size_t count = 0;
    DIR *descriptors = opendir(format("/proc/%d/fd", pid));
    if (!descriptors)
        test_fail("cannot list the descriptors of process %d: %m", pid);
    for (const struct dirent *entry; (entry = readdir(descriptors));)
        count += entry->d_name[0] != '.';
    closedir(descriptors);
    return count;
}

size_t process_children(pid_t parent, pid_t *children, size_t room) {
    size_t count = 0;
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; count < room && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && process_status(pid, "PPid") == parent)
            children[count++] = pid;
    }
    closedir(processes);
    return count;
}

struct outcome shell(const char *format, ...) {
    FORMAT_ARGUMENTS(command, format_list, format);
    unlink("shell.log");
    pid_t pid =
        process_start((const char *[]){"bash", "-c", command, NULL}, (const char *[]){NULL}, "shell.log");
    struct outcome outcome = {0};
    WAIT_UNTIL(process_has_exited(pid, &outcome.status));
    outcome.output = read_file("shell.log");
    return outcome;
}
