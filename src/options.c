#include "options.h"

#include "base/version.h"

#include <getopt.h>
#include <stdio.h>

enum { EXIT_USAGE = 2 };

static const char HELP[] =
    "Usage: taskpoold [OPTION]...\n"
    "Stores tasks that are posted over HTTP, and runs them in bounded pools.\n"
    "\n"
    "  --config FILE    the YAML file of pools, handlers, schedules and tokens\n"
    "  --listen ADDR    HOST:PORT, [IPv6]:PORT or unix:PATH (default 127.0.0.1:8470)\n"
    "  --store STORE    an SQLite file (default taskpoold.db), memory, or a postgres:// URL\n"
    "  --check          validate the configuration, and exit\n"
    "  --copy-to STORE  copy the store into an empty one, and exit\n"
    "  --help           show this help\n"
    "  --version        show the version\n"
    "\n"
    "Flags win over TASKPOOLD_CONFIG, TASKPOOLD_LISTEN and TASKPOOLD_STORE, which win over the file.\n"
    "TASKPOOLD_TOKEN sets an admin token. SIGHUP reloads the file; SIGTERM stops gracefully.\n"
    "\n"
    "Try it:\n"
    "  taskpoold &\n"
    "  curl 'localhost:8470/v1/tasks?wait=5s' -d '{\"handler\": \"echo\", \"input\": \"hello\"}'\n";

static const struct option FLAGS[] = {
    {"config", required_argument, NULL, 'c'},  {"listen", required_argument, NULL, 'l'},
    {"store", required_argument, NULL, 's'},   {"check", no_argument, NULL, 'k'},
    {"copy-to", required_argument, NULL, 'o'}, {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},       {0},
};

/* Compose and systemd pass an unset variable on as an empty one. */
static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

struct options options_read(int argc, char **argv) {
    struct options options = {{variable("TASKPOOLD_CONFIG"), variable("TASKPOOLD_LISTEN"),
                               variable("TASKPOOLD_STORE"), variable("TASKPOOLD_TOKEN")}};
    for (int flag; (flag = getopt_long(argc, argv, "c:hV", FLAGS, NULL)) != -1;) {
        switch (flag) {
        case 'c':
            options.source.path = optarg;
            break;
        case 'l':
            options.source.listen = optarg;
            break;
        case 's':
            options.source.store = optarg;
            break;
        case 'k':
            options.check = true;
            break;
        case 'o':
            options.copy_to = optarg;
            break;
        case 'h':
            fputs(HELP, stdout);
            exit(EXIT_SUCCESS);
        case 'V':
            puts("taskpoold " TASKPOOLD_VERSION);
            exit(EXIT_SUCCESS);
        default:
            fputs("Try 'taskpoold --help'.\n", stderr);
            exit(EXIT_USAGE);
        }
    }
    if (optind < argc) {
        fprintf(stderr, "taskpoold: takes only options; to name a configuration file, write --config %s\n",
                argv[optind]);
        exit(EXIT_USAGE);
    }
    return options;
}
