#include "support/daemon.h"

#include "base/strings.h"
#include "support/postgres.h"

#include <stdio.h>
#include <unistd.h>

static struct daemon *current;
static int daemon_count;

/* The one place that chooses the store for tests that do not name their own. */
static const char *store_under_test(void) {
    return postgres_is_under_test() ? postgres_url(MAIN_DATABASE) : SQLITE_FILE;
}

static const char *daemon_binary(void) {
    const char *path = current->launch.binary ?: getenv("TEST_DAEMON") ?: "build/asan/taskpoold";
    return path[0] == '/' ? path : repository_path(path);
}

struct daemon *daemon_current(void) {
    if (!current)
        test_fail("call serve first");
    return current;
}

void daemon_use(struct daemon *daemon) {
    current = daemon;
}

const char *daemon_log(void) {
    return read_file(daemon_current()->log_path) + current->log_start;
}

static void add_all(struct strings *list, const char *const *texts) {
    for (; *texts; texts++)
        strings_add(list, xstrdup(*texts));
}

static void add_flag(struct strings *command, const char *name, const char *value) {
    if (*value)
        add_all(command, (const char *[]){name, value, NULL});
}

static void spawn(void) {
    const struct launch *launch = &current->launch;
    struct strings command = {0};
    add_all(&command, launch->wrapper);
    strings_add(&command, xstrdup(daemon_binary()));
    if (launch->config) {
        write_file(current->config_path, "%s", launch->config);
        add_flag(&command, "--config", current->config_path);
    }
    add_flag(&command, "--listen", launch->listen ?: "127.0.0.1:0");
    add_flag(&command, "--store", launch->store ?: store_under_test());
    add_all(&command, launch->arguments);

    struct strings variables = {0};
    add_all(&variables,
            (const char *[]){"ASAN_OPTIONS=verify_asan_link_order=0", "UBSAN_OPTIONS=print_stacktrace=1",
                             "TSAN_OPTIONS=halt_on_error=1:atexit_sleep_ms=0", NULL});
    if (launch->fault)
        strings_add(&variables,
                    xasprintf("LD_PRELOAD=%s/%s.so", repository_path("build/tests/faults"), launch->fault));
    add_all(&variables, launch->variables);

    current->log_start = read_bytes(current->log_path).length;
    current->pid = current->child = process_start((const char *const *)command.items,
                                                  (const char *const *)variables.items, current->log_path);
    strings_free(&command);
    strings_free(&variables);
}

static bool has_exited(int *status) {
    if (!process_has_exited(current->child, status))
        return false;
    current->pid = current->child = 0;
    const char *log = daemon_log();
    if (strstr(log, "Sanitizer") || strstr(log, "runtime error:"))
        test_fail("a sanitizer found a fault in the daemon");
    return true;
}

int daemon_await_status(void) {
    int status = 0;
    WAIT_UNTIL(has_exited(&status));
    return status;
}

static bool is_listening(void) {
    static const char MARK[] = "listening on ";
    const char *address = strstr(daemon_log(), MARK);
    if (!address || !strchr(address, '\n'))
        return false;
    address += strlen(MARK);
    current->address = format("%.*s", (int)strcspn(address, " ,\"\n"), address);
    current->port = (int)strtol(strrchr(current->address, ':') + 1, NULL, 10);
    return true;
}

int daemon_try_start(void) {
    assert_int_equal(daemon_current()->child, 0);
    spawn();
    int status = DAEMON_LISTENS;
    WAIT_UNTIL(is_listening() || has_exited(&status));
    return status;
}

void daemon_start(void) {
    int status = daemon_try_start();
    if (status != DAEMON_LISTENS)
        test_fail("the daemon exited with %d instead of listening", status);
    /* A wrapper either becomes the daemon or stays as its parent. */
    if (current->launch.wrapper[0] &&
        strcmp(read_file(format("/proc/%d/comm", current->child)), "taskpoold\n") != 0)
        process_children(current->child, &current->pid, 1);
}

void daemon_signal(int number) {
    if (daemon_current()->pid == 0)
        test_fail("the daemon is not running");
    kill(current->pid, number);
}

void daemon_await_exit(void) {
    int status = daemon_await_status();
    if (status != 0)
        test_fail("the daemon exited with %d", status);
}

void daemon_stop(void) {
    daemon_signal(SIGTERM);
    daemon_signal(SIGINT);
    daemon_await_exit();
}

void daemon_restart(void) {
    daemon_stop();
    daemon_start();
}

void daemon_kill(void) {
    daemon_signal(SIGKILL);
    int status = daemon_await_status();
    if (status != 128 + SIGKILL && !current->launch.wrapper[0])
        test_fail("the daemon had already exited with %d", status);
    /* Spares the test the wait for its lease. The tests of clusters name their store, and do wait. */
    if (!current->launch.store && postgres_is_under_test())
        sql("UPDATE lease SET expires = now()");
}

void daemon_reload(const char *config) {
    daemon_current()->launch.config = config;
    write_file(current->config_path, "%s", config);
    daemon_signal(SIGHUP);
}

static void stop_after_success(void *daemon) {
    current = daemon;
    if (!test_was_cut_short() && current->child != 0)
        daemon_stop();
}

static void forget(void *argument) {
    enum { MOST_SHOWN = 12000 };
    const struct daemon *daemon = argument;
    struct span log = read_bytes(daemon->log_path);
    if (test_has_failed() && log.length > 0)
        fprintf(stderr, "--- %s\n%s---\n", daemon->log_path,
                log.data + log.length - MIN(log.length, MOST_SHOWN));
    current = NULL;
    daemon_count--;
}

static void create(struct launch launch) {
    if (launch.store && postgres_is_under_test())
        test_skip("it chooses its own store, so it has run already");
    if (launch.fault && strcmp(launch.fault, "threads") != 0 && postgres_is_under_test())
        test_skip("the database has its own clock and disk");
    if (launch.binary && strstr(getenv("TEST_DAEMON") ?: "", "tsan"))
        test_skip("it chooses its own build, so it has run already");
    store_under_test(); /* so that a server outlasts the daemon */
    const char *suffix = ++daemon_count == 1 ? "" : format("-%d", daemon_count);
    current = keep(xcalloc(1, sizeof *current));
    current->launch = launch;
    current->config_path = format("taskpoold%s.yaml", suffix);
    current->log_path = format("taskpoold%s.log", suffix);
    defer(forget, current);
    defer(stop_after_success, current);
}

struct daemon *daemon_serve(struct launch launch) {
    create(launch);
    daemon_start();
    return current;
}

struct outcome daemon_run_to_exit(struct launch launch) {
    struct daemon *before = current;
    create(launch);
    spawn();
    struct outcome outcome = {.status = daemon_await_status()};
    outcome.output = daemon_log();
    unlink(current->log_path); /* the caller has it, so a failure need not show it again */
    current = before;
    return outcome;
}
