/* cluster.h - several daemons on the test's PostgreSQL server. They share the test's folder. */
#ifndef SUPPORT_CLUSTER_H
#define SUPPORT_CLUSTER_H

#include "support/api.h"
#include "support/postgres.h"

/* As serve. */
#define join(...) serve(__VA_ARGS__, .store = postgres_url(MAIN_DATABASE))

/* Evaluates the expression with requests going to that node, as they then continue to. */
#define ON(node, expression) (daemon_use(node), (expression))

/* `mark` adds its input to the file `marks`. `pid` prints its parent, which is the node that ran it. `gate`
 * prints "before", and "after" once the file that its input names exists. */
#define SCRIPT(name, script) name ": {command: [sh, -c, '" script "', sh, '{{input}}']"
#define MARK SCRIPT("mark", "echo \"$1\" >> marks") "}"
#define PID SCRIPT("pid", "printf $PPID") "}"
#define GATE                                                                                                 \
    SCRIPT("gate",                                                                                           \
           "echo $$ > \"$1.pid\"; echo before; until [ -e \"$1\" ]; do sleep 0.02; done; echo after")        \
    "}"

static inline pid_t await_gate(const char *name) {
    WAIT_UNTIL(strchr(read_file(format("%s.pid", name)), '\n'));
    return (pid_t)strtol(read_file(format("%s.pid", name)), NULL, 10);
}

#endif
