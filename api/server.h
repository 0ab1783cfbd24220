/* server.h - the HTTP front end. It runs on the main thread, owns the connections, and never waits for the
 * disk, a child or a query: those are the engine's. All of this folder belongs to that one thread. */
#ifndef API_SERVER_H
#define API_SERVER_H

#include "base/loop.h"
#include "engine/engine.h"

struct server;

/* Binds the address, so that a taken port is found out before any task starts. Retains the config. */
struct server *server_create(struct loop *loop, struct config *config, struct fault *fault);
/* Call it after engine_destroy, since the engine's hooks point here. */
void server_destroy(struct server *server);

struct engine_hooks server_hooks(struct server *server);
/* Starts the engine, and serves until the engine has stopped and the last replies are sent. */
void server_run(struct server *server, struct engine *engine);

/* Puts another configuration in force, or logs why not. Retains it. */
void server_reload(struct server *server, struct config *config);
/* Checks what only the front end can: the certificate. */
bool server_check(const struct config *config, struct fault *fault);

#endif
