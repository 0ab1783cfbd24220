/* options.h - the daemon's command line, with the environment behind it. */
#ifndef OPTIONS_H
#define OPTIONS_H

#include "config/config.h"

/* The strings are the process's own. */
struct options {
    struct config_source source;
    bool check;
    const char *copy_to;
};

/* Exits after --help, --version or a mistake. */
struct options options_read(int argc, char **argv);

#endif
