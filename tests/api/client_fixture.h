/* client_fixture.h - runs the ASan build of taskpool, against the current daemon, from bash command lines.
 * Unlike a request, a command line is taken as it is written: ' is the shell's quote. */
#ifndef CLIENT_FIXTURE_H
#define CLIENT_FIXTURE_H

#include "support/api.h"

#include <unistd.h>

/* For `.listen`, so that a daemon comes back at the same address. */
#define SOCKET "unix:daemon.sock"

/* Handlers for any test. `script` runs the file of that name, with input.x as $1. */
#define SCRIPT_HANDLER "script: {command: [sh, script, '{{input.x}}']}"
/* Shell that waits until a file exists. */
#define AWAIT_FILE(name) "until [ -e " name " ]; do sleep 0.01; done; "

struct run {
    int status;
    const char *out, *err;
};

/* Ends a line of bash after which `taskpool` is ready for use. */
static inline const char *client_environment(void) {
    const char *address = daemon_current()->address;
    return format("set -o pipefail; unset TASKPOOL_TOKEN TASKPOOL_CACERT NO_COLOR; export PATH=%s:$PATH "
                  "TASKPOOL_URL=%s;",
                  repository_path("build/asan"), strstr(address, "unix:") ?: address);
}

/* One at a time: its stdout and stderr go to the files `out` and `err`. Start the command with `exec` to be
 * able to signal the client. */
PRINTF_LIKE(1) static inline pid_t client_start(const char *command_format, ...) {
    FORMAT_ARGUMENTS(command, format_list, command_format);
    unlink("out");
    unlink("err");
    const char *script = format("%s exec >out; %s", client_environment(), command);
    return process_start((const char *[]){"bash", "-c", script, NULL}, (const char *[]){NULL}, "err");
}

static inline struct run client_await(int expected_status, pid_t pid) {
    struct run run = {0};
    WAIT_UNTIL(process_has_exited(pid, &run.status));
    run.out = read_file("out");
    run.err = read_file("err");
    if (run.status != expected_status || strstr(run.err, "Sanitizer") || strstr(run.err, "runtime error:"))
        test_fail("the client exited with %d, and should with %d\n%.2000s\n%s", run.status, expected_status,
                  run.out, run.err);
    return run;
}

#define client(status, ...) client_await(status, client_start(__VA_ARGS__))

static inline void await_file_text(const char *path, const char *part) {
    for (int64_t since_us = clock_steady_us(); !strstr(read_file(path), part);)
        if (!test_pause(since_us))
            test_fail("%s never held \"%s\":\n%.2000s\n%s", path, part, read_file(path), read_file("err"));
}

static inline const char *newest_id(void) {
    WAIT_UNTIL(length_at(expect(200, "GET /v1/tasks?limit=1"), "tasks") > 0);
    return text_at(expect(200, "GET /v1/tasks?limit=1"), "tasks.0.id");
}

#endif
