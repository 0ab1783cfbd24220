/* raw.h - plain sockets to the current daemon, for what libcurl would not send. */
#ifndef SUPPORT_RAW_H
#define SUPPORT_RAW_H

#include "support/test.h"

struct connection;

/* Closed when the test ends, if not before. */
struct connection *raw_connect(void);
PRINTF_LIKE(2) void raw_send(struct connection *connection, const char *format, ...);
/* Reads until `part` has come, or the daemon hangs up; NULL waits for the latter. Returns what was read. */
const char *raw_receive(struct connection *connection, const char *part);
void raw_close(struct connection *connection);

#endif
