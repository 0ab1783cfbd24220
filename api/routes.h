/* routes.h - the route table: every request that the daemon serves, and who may make it. */
#ifndef API_ROUTES_H
#define API_ROUTES_H

#include "api/state.h"

enum {
    FOR_ANYONE = 0,
    FOR_ADMINS = 1 << ROLE_ADMIN,
    FOR_MONITORS = 1 << ROLE_MONITOR | FOR_ADMINS,
    FOR_SUBMITTERS = 1 << ROLE_SUBMIT | FOR_ADMINS,
    FOR_SIGNERS = 1 << 8, /* also takes a token that is proved by a signature */
};

struct route {
    const char *method;
    const char *path; /* as openapi.yaml has it */
    unsigned roles;
    void (*handle)(struct request *request);
};

/* Ends with {0}. */
extern const struct route ROUTES[];

/* Sets request->route and request->path_value, or refuses the request. */
bool routes_find(struct request *request, const char *method, const char *path);

/* submissions.c */
void handle_submit(struct request *request);
void handle_submit_to_handler(struct request *request);
void handle_submit_batch(struct request *request);
/* tasks.c */
void handle_get_task(struct request *request);
void handle_get_input(struct request *request);
void handle_cancel_task(struct request *request);
void handle_retry_task(struct request *request);
void handle_list_tasks(struct request *request);
void handle_cancel_tasks(struct request *request);
void handle_retry_tasks(struct request *request);
/* output.c */
void handle_get_output(struct request *request);
/* pools.c */
void handle_list_pools(struct request *request);
void handle_get_pool(struct request *request);
void handle_put_pool(struct request *request);
void handle_patch_pool(struct request *request);
void handle_delete_pool(struct request *request);
void handle_get_pool_metrics(struct request *request);
void handle_get_pool_changes(struct request *request);
void handle_get_pool_threads(struct request *request);
void handle_shut_down_pool(struct request *request);
void handle_start_pool(struct request *request);
void handle_recycle_pool(struct request *request);
/* catalog.c */
void handle_list_handlers(struct request *request);
void handle_list_schedules(struct request *request);
void handle_list_nodes(struct request *request);
void handle_get_caller(struct request *request);
/* events.c */
void handle_events(struct request *request);
/* prometheus.c */
void handle_metrics(struct request *request);
/* health.c */
void handle_health(struct request *request);
void handle_readiness(struct request *request);
/* assets.c */
void handle_openapi(struct request *request);
void handle_dashboard(struct request *request);
void handle_dashboard_file(struct request *request);

#endif
