/* raw.h - plain sockets to the current daemon, for what libcurl would not send. */
#ifndef SUPPORT_RAW_H
#define SUPPORT_RAW_H

#include "support/test.h"

struct connection;

/* Closed when the test ends, if not before. */
struct connection *raw_connect(void);
PRINTF_LIKE(2) void raw_send(struct connection *connection, const char *format, ...);
/* Waits until all is sent. False if the daemon hangs up first. */
bool raw_offer(struct connection *connection, struct span bytes);
/* Whether raw_receive would find something, if only that the daemon has hung up. */
bool raw_is_readable(const struct connection *connection);
/* Reads until `part` has come, or the daemon hangs up; NULL waits for the latter. Returns what was read. */
const char *raw_receive(struct connection *connection, const char *part);
void raw_close(struct connection *connection);

#endif
