/* trust.h - checks a server's certificate against authorities that all threads share.
 *
 * Left to itself, curl with GnuTLS parses and keeps every authority once for each connection, which is
 * megabytes a thread. So it is told to load none, and this check runs before each request is sent.
 * Any thread may call. */
#ifndef RUNNER_TRUST_H
#define RUNNER_TRUST_H

#include "base/fault.h"

#include <curl/curl.h>

struct trust;

/* The authorities in a PEM file, or NULL. Sets no field in the fault. */
struct trust *trust_load(const char *path, struct fault *fault);
/* Accepts NULL. */
void trust_free(struct trust *trust);

/* Whether the transfer is connected to `host`. A NULL trust stands for the system's authorities, which
 * are loaded on first use. */
bool trust_verify(const struct trust *trust, CURL *transfer, const char *host, struct fault *fault);

#endif
