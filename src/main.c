/* Wires the daemon together. */
#include "api/server.h"
#include "options.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

struct daemon {
    const struct config_source *source;
    struct loop loop;
    struct loop_watch signals, clock_changes;
    struct server *server;
    struct engine *engine;
    bool is_stopping;
};

static void log_hints(const struct config *config) {
    for (const struct config_pool *pool = config->pools; pool; pool = pool->hh.next) {
        char *hint = pool_settings_hint(&pool->settings);
        if (hint)
            log_warn("pools.%s: %s", pool->name, hint);
        free(hint);
    }
}

static void reload(struct daemon *daemon) {
    struct fault fault = {0};
    struct config *config = config_load(daemon->source, &fault);
    if (!config) {
        char *explanation = config_explain(daemon->source, &fault);
        log_error("the configuration is not reloaded: %s", explanation);
        free(explanation);
        return;
    }
    log_hints(config);
    server_reload(daemon->server, config);
    config_release(config);
}

static void on_signal(struct loop_watch *watch) {
    struct daemon *daemon = CONTAINER_OF(watch, struct daemon, signals);
    for (struct signalfd_siginfo info; read(watch->fd, &info, sizeof info) == sizeof info;) {
        if (info.ssi_signo == SIGHUP) {
            reload(daemon);
            continue;
        }
        log_info(daemon->is_stopping ? "stopping now"
                                     : "stopping once running tasks finish; signal again to stop them");
        daemon->is_stopping = true;
        engine_stop(daemon->engine);
    }
}

/* A timer that never fires, but is cancelled when the wall clock is set. */
static void watch_wall_clock(int fd) {
    timerfd_settime(fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET,
                    &(struct itimerspec){.it_value.tv_sec = 2 * (time_t)UINT32_MAX}, NULL);
}

static void on_clock_change(struct loop_watch *watch) {
    watch_wall_clock(watch->fd);
    engine_nudge(CONTAINER_OF(watch, struct daemon, clock_changes)->engine);
}

/* Before any thread exists, so that all inherit the blocked signals. */
static bool prepare_process(struct daemon *daemon, struct fault *fault) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a file at its size limit is then a failed write, like a full disk */

    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);

    bool prepared = loop_open(&daemon->loop) &&
                    loop_watch(&daemon->loop, &daemon->signals,
                               signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC), EPOLLIN) &&
                    loop_watch(&daemon->loop, &daemon->clock_changes,
                               timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC), EPOLLIN);
    watch_wall_clock(daemon->clock_changes.fd);
    return prepared ? runner_start(&daemon->loop, fault)
                    : fault_set(fault, NULL, "cannot set up the event loop: %m");
}

static bool serve_from(struct daemon *daemon, struct store *store, struct config *config,
                       struct fault *fault) {
    daemon->server = server_create(&daemon->loop, config, fault);
    if (!daemon->server)
        return false;
    daemon->engine = engine_create(store, config, server_hooks(daemon->server), fault);
    if (daemon->engine) {
        server_run(daemon->server, daemon->engine);
        engine_destroy(daemon->engine);
        log_info("stopped");
    }
    server_destroy(daemon->server);
    return daemon->engine != NULL;
}

static bool serve(const struct config_source *source, struct config *config, struct fault *fault) {
    struct daemon daemon = {source, .signals.ready = on_signal, .clock_changes.ready = on_clock_change};
    if (!prepare_process(&daemon, fault))
        return false;
    struct store *store = store_open(config->store, STORE_SERVE, fault);
    bool served = store && serve_from(&daemon, store, config, fault);
    if (store)
        store_close(store);
    loop_close(&daemon.loop);
    runner_stop();
    return served;
}

static bool copy_store(const char *source, const char *target, struct fault *fault) {
    if (strcmp(source, "memory") == 0 || strcmp(target, "memory") == 0)
        return fault_set(fault, NULL,
                         "a store in memory lasts only as long as its process, so it cannot be copied");
    struct store *from = store_open(source, STORE_READ, fault);
    struct store *to = from ? store_open(target, STORE_SERVE, fault) : NULL;
    int64_t count = 0;
    bool copied = to && store_copy(from, to, &count, fault);
    if (to)
        store_close(to);
    if (from)
        store_close(from);
    if (copied)
        printf("copied %ld tasks\n", count);
    return copied;
}

static bool run(const struct options *options, struct config *config, struct fault *fault) {
    log_set_format(config->log_format);
    if (options->copy_to)
        return copy_store(config->store, options->copy_to, fault);
    log_hints(config);
    if (!options->check)
        return serve(&options->source, config, fault);
    return store_check_location(config->store, fault) && server_check(config, fault) &&
           printf("%s is valid\n", options->source.path ?: "the configuration") > 0;
}

int main(int argc, char **argv) {
    runner_main();
    struct options options = options_read(argc, argv);
    struct fault fault = {0};
    struct config *config = config_load(&options.source, &fault);
    bool succeeded = config && run(&options, config, &fault);
    if (!succeeded) {
        char *explanation = config_explain(&options.source, &fault);
        log_error("%s", explanation);
        free(explanation);
    }
    config_release(config);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
