/* system.h - files and processes for tests. Relative paths lie in the test's own folder. */
#ifndef SUPPORT_SYSTEM_H
#define SUPPORT_SYSTEM_H

#include "support/test.h"

#include <sys/types.h>

/* Called before each test. When it ends, the folder goes, and so does every process that it left. */
void enter_scratch_folder(void);

/* The absolute form of a path relative to the top of the repository. */
const char *repository_path(const char *path);

void write_bytes(const char *path, struct span content);
PRINTF_LIKE(2) void write_file(const char *path, const char *format, ...);
/* A file that does not exist reads as empty. Both are followed by a NUL. */
struct span read_bytes(const char *path);
const char *read_file(const char *path);
bool file_exists(const char *path);

/* Starts a program with `output` appended to by its stdout and stderr, and NAME=value `variables` added to
 * its environment. Both lists end with NULL. It is killed if the test program dies. */
pid_t process_start(const char *const *command, const char *const *variables, const char *output);
/* For a process from process_start. `status` gets its exit code, or 128 plus the signal that ended it. */
bool process_has_exited(pid_t pid, int *status);
/* For any process. A zombie is not alive. */
bool process_is_alive(pid_t pid);
/* Fills `children`, zombies included, and returns how many there are. */
size_t process_children(pid_t parent, pid_t *children, size_t room);
/* The number after "NAME:" in /proc/PID/status. */
int64_t process_status(pid_t pid, const char *name);
/* The processor time that all its threads have used. */
int64_t process_cpu_ms(pid_t pid);
size_t process_descriptor_count(pid_t pid);

struct outcome {
    int status;
    const char *output; /* stdout and stderr */
};

/* Runs a bash command to its end. */
PRINTF_LIKE(1) struct outcome shell(const char *format, ...);

#endif
