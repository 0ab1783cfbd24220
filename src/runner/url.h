/* url.h - the `url` kind: one HTTP request for each task, over connections that the thread keeps. */
#ifndef RUNNER_URL_H
#define RUNNER_URL_H

#include "runner/runner.h"

/* Belongs to one thread. */
struct url_client;

/* Creates the client if it is NULL. `wake_fd` is the thread's eventfd, which becomes readable when the
 * attempt is interrupted. */
void url_run(struct url_client **client, struct attempt *attempt, int wake_fd);
/* Accepts NULL. */
void url_client_free(struct url_client *client);

#endif
