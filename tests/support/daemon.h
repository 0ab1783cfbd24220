/* daemon.h - runs the real binary: the one that TEST_DAEMON names, or else build/asan/taskpoold.
 *
 * Requests, and the functions here, go to the daemon that was served last or chosen with daemon_use.
 * When the test ends each daemon is stopped; a sanitizer's report or an unclean exit fails the test. */
#ifndef SUPPORT_DAEMON_H
#define SUPPORT_DAEMON_H

#include "support/system.h"

#include <signal.h>

/* For `listen` and `store`: pass no such flag. */
#define NO_FLAG ""
/* For `store`, in a test that is about SQLite. */
#define SQLITE_FILE "taskpoold.db"
/* For `binary`, where the sanitizers would be what is measured, or it is started hundreds of times. */
#define RELEASE "build/taskpoold"

enum { LAUNCH_LIST_ROOM = 12 };

struct launch {
    const char *config; /* YAML, written to taskpoold.yaml; NULL for no file */
    const char *listen; /* by default a free port on loopback */
    const char *store;  /* by default the store under test, shared by the test's daemons */
    const char *binary; /* by default the one under test */
    const char *fault;  /* a library from tests/faults to preload, such as "disk" */
    const char *arguments[LAUNCH_LIST_ROOM];
    const char *variables[LAUNCH_LIST_ROOM]; /* NAME=value */
    const char *wrapper[LAUNCH_LIST_ROOM];   /* a command that runs the daemon, such as prlimit */
};

struct daemon {
    struct launch launch; /* may be changed before daemon_start */
    const char *config_path, *log_path;
    size_t log_start;    /* where the latest run's lines begin */
    pid_t child, pid;    /* the same unless a wrapper forks; 0 while it is down */
    const char *address; /* as logged: http://127.0.0.1:PORT */
    int port;
};

/* Starts a daemon and waits until it listens: serve("pools: {...}", .store = "memory"). */
#define serve(...) daemon_serve((struct launch){.config = __VA_ARGS__})
struct daemon *daemon_serve(struct launch launch);

/* The same for one that is expected to exit by itself. */
#define run_to_exit(...) daemon_run_to_exit((struct launch){.config = __VA_ARGS__})
struct outcome daemon_run_to_exit(struct launch launch);

struct daemon *daemon_current(void);
void daemon_use(struct daemon *daemon);

/* Starts it again, from launch.config and the same store. */
void daemon_start(void);
/* The same for one that may exit instead. Returns its exit status if it does. */
enum { DAEMON_LISTENS = -1 };
int daemon_try_start(void);
/* Two signals, so running tasks are not waited for. It must exit with 0. */
void daemon_stop(void);
void daemon_restart(void);
/* SIGKILL. */
void daemon_kill(void);
void daemon_signal(int number);
/* Waits for it to exit with 0. */
void daemon_await_exit(void);
/* Waits for it to exit in any way, and returns its status. */
int daemon_await_status(void);
/* Rewrites the file and sends SIGHUP. The caller waits for the effect. */
void daemon_reload(const char *config);

/* What the latest run has logged so far. */
const char *daemon_log(void);

#endif
