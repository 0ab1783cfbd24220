/* postgres.h - a real PostgreSQL server for one test. Each name is a server of its own, which starts when
 * its URL is first asked for and is gone when the test ends. */
#ifndef SUPPORT_POSTGRES_H
#define SUPPORT_POSTGRES_H

#include "support/system.h"

enum { POSTGRES_PORT = 15432 };

/* The server that the test's daemons use by default. */
#define MAIN_DATABASE "database"

/* Whether TEST_STORE asks for the tests that choose no store to run on PostgreSQL. */
bool postgres_is_under_test(void);

const char *postgres_url(const char *name);
/* An address on loopback that no other test has. */
const char *postgres_host(const char *name);
/* As if it had crashed. */
void postgres_stop(const char *name);
void postgres_start(const char *name);

/* Runs SQL on the main server, with the store's schema in the path. Returns the first value, or "". */
PRINTF_LIKE(1) const char *sql(const char *format, ...);
/* The same in a session that stays open until the test ends. */
const char *sql_in_lasting_session(const char *statements);

#endif
