/* cron.h - five-field cron expressions in a time zone. Immutable once parsed; any thread may call.
 *
 * A day matches either day field when each of them leaves some days out. An expression with set
 * hours fires once on both daylight-saving days: a skipped time fires when it would have come, and a
 * repeated one the first time. One that fires every hour follows the clock through both changes. */
#ifndef BASE_CRON_H
#define BASE_CRON_H

#include "base/fault.h"

struct cron;

/* NULL on failure, with the fault at "cron" or "timezone". */
struct cron *cron_parse(const char *expression, const char *timezone, struct fault *fault);
/* Accepts NULL. */
void cron_free(struct cron *cron);

/* The first time it fires strictly after `wall_ms`. */
int64_t cron_next(const struct cron *cron, int64_t wall_ms);

#endif
