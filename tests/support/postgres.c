#include "support/postgres.h"

#include <libpq-fe.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static struct server {
    const char *name, *host, *url;
    pid_t pid;
} servers[4];

bool postgres_is_under_test(void) {
    return strcmp(getenv("TEST_STORE") ?: "", "postgres") == 0;
}

static void stop(struct server *server) {
    int status = 0;
    if (server->pid && kill(server->pid, SIGQUIT) == 0)
        WAIT_UNTIL(process_has_exited(server->pid, &status));
    server->pid = 0;
}

static void start(struct server *server) {
    const char *log = format("%s.log", server->name);
    server->pid = process_start((const char *[]){repository_path("tests/postgres/server"), "run",
                                                 repository_path("build/tests/postgres.tar"), server->name,
                                                 server->host, NULL},
                                (const char *[]){NULL}, log);
    for (int64_t since_us = clock_steady_us(); PQping(server->url) != PQPING_OK;)
        if (!process_is_alive(server->pid) || !test_pause(since_us))
            test_fail("PostgreSQL did not start:\n%s", read_file(log));
}

static void discard(void *server) {
    stop(server);
    *(struct server *)server = (struct server){0};
}

static struct server *obtain(const char *name) {
    struct server *server = servers;
    while (server->name && strcmp(server->name, name) != 0)
        server++;
    if (server->name)
        return server;
    int number = getpid() * (int)COUNT_OF(servers) + (int)(server - servers);
    server->name = name;
    server->host = format("127.%d.%d.%d", number >> 16 & 255, number >> 8 & 255, number & 255);
    server->url = format("postgres://postgres@%s:%d/postgres", server->host, POSTGRES_PORT);
    chmod(".", 0711); /* the server may run as another user */
    defer(discard, server);
    start(server);
    return server;
}

const char *postgres_url(const char *name) {
    return obtain(name)->url;
}

const char *postgres_host(const char *name) {
    return obtain(name)->host;
}

void postgres_stop(const char *name) {
    stop(obtain(name));
}

void postgres_start(const char *name) {
    start(obtain(name));
}

static const char *run(PGconn *session, const char *statements) {
    PGresult *result = PQexec(session, format("SET search_path = taskpoold; %s", statements));
    const char *value = format("%s", PQntuples(result) > 0 ? PQgetvalue(result, 0, 0) : "");
    PQclear(result);
    if (*PQerrorMessage(session))
        test_fail("%s: %s", statements, PQerrorMessage(session));
    return value;
}

const char *sql(const char *format, ...) {
    FORMAT_ARGUMENTS(statements, format_list, format);
    PGconn *session = PQconnectdb(postgres_url(MAIN_DATABASE));
    const char *value = run(session, statements);
    PQfinish(session);
    return value;
}

static void end_session(void *session) {
    PQfinish(session);
}

const char *sql_in_lasting_session(const char *statements) {
    PGconn *session = PQconnectdb(postgres_url(MAIN_DATABASE));
    defer(end_session, session);
    return run(session, statements);
}
