/* commands.h - each takes a command line that main.c has checked, and returns the exit status. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "cli/options.h"

typedef int command_function(const struct invocation *invocation);

command_function command_run, command_submit; /* submit.c */
command_function command_map;                 /* map.c */
command_function command_tasks, command_show, command_logs, command_wait, command_cancel,
    command_retry;                                                                   /* tasks.c */
command_function command_pools, command_set, command_shutdown, command_start;        /* pools.c */
command_function command_top;                                                        /* top.c */
command_function command_handlers, command_schedules, command_nodes, command_health; /* service.c */

#endif
