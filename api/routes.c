#include "api/routes.h"

#include <stdio.h>

/* A literal segment must come before a {placeholder} that would match it. */
const struct route ROUTES[] = {
    {"POST", "/v1/tasks", FOR_SUBMITTERS, handle_submit},
    {"POST", "/v1/handlers/{name}/tasks", FOR_SUBMITTERS | FOR_SIGNERS, handle_submit_to_handler},
    {"POST", "/v1/batches", FOR_SUBMITTERS, handle_submit_batch},
    {"GET", "/v1/tasks", FOR_SUBMITTERS, handle_list_tasks},
    {"POST", "/v1/tasks/cancel", FOR_SUBMITTERS, handle_cancel_tasks},
    {"POST", "/v1/tasks/retry", FOR_SUBMITTERS, handle_retry_tasks},
    {"GET", "/v1/tasks/{id}", FOR_SUBMITTERS, handle_get_task},
    {"GET", "/v1/tasks/{id}/input", FOR_SUBMITTERS, handle_get_input},
    {"GET", "/v1/tasks/{id}/output", FOR_SUBMITTERS, handle_get_output},
    {"POST", "/v1/tasks/{id}/cancel", FOR_SUBMITTERS, handle_cancel_task},
    {"POST", "/v1/tasks/{id}/retry", FOR_SUBMITTERS, handle_retry_task},
    {"GET", "/v1/pools", FOR_MONITORS, handle_list_pools},
    {"GET", "/v1/pools/{name}", FOR_MONITORS, handle_get_pool},
    {"PUT", "/v1/pools/{name}", FOR_ADMINS, handle_put_pool},
    {"PATCH", "/v1/pools/{name}", FOR_ADMINS, handle_patch_pool},
    {"DELETE", "/v1/pools/{name}", FOR_ADMINS, handle_delete_pool},
    {"GET", "/v1/pools/{name}/metrics", FOR_MONITORS, handle_get_pool_metrics},
    {"GET", "/v1/pools/{name}/changes", FOR_MONITORS, handle_get_pool_changes},
    {"GET", "/v1/pools/{name}/threads", FOR_MONITORS, handle_get_pool_threads},
    {"POST", "/v1/pools/{name}/shutdown", FOR_ADMINS, handle_shut_down_pool},
    {"POST", "/v1/pools/{name}/start", FOR_ADMINS, handle_start_pool},
    {"POST", "/v1/pools/{name}/recycle", FOR_ADMINS, handle_recycle_pool},
    {"GET", "/v1/handlers", FOR_MONITORS | FOR_SUBMITTERS, handle_list_handlers},
    {"GET", "/v1/schedules", FOR_MONITORS, handle_list_schedules},
    {"GET", "/v1/nodes", FOR_MONITORS, handle_list_nodes},
    {"GET", "/v1/caller", FOR_MONITORS | FOR_SUBMITTERS, handle_get_caller},
    {"GET", "/v1/events", FOR_MONITORS | FOR_SUBMITTERS, handle_events},
    {"GET", "/metrics", FOR_MONITORS, handle_metrics},
    {"GET", "/healthz", FOR_ANYONE, handle_health},
    {"GET", "/readyz", FOR_ANYONE, handle_readiness},
    {"GET", "/openapi.yaml", FOR_ANYONE, handle_openapi},
    {"GET", "/", FOR_ANYONE, handle_dashboard},
    {"GET", "/dashboard/{name}", FOR_ANYONE, handle_dashboard_file},
    {0},
};

/* `value` gets the segment that stands for the pattern's placeholder. A trailing slash is forgiven. */
static bool path_matches(const char *pattern, const char *path, struct span *value) {
    while (*pattern) {
        if (*pattern == '{') {
            *value = (struct span){path, strcspn(path, "/")};
            if (value->length == 0)
                return false;
            path += value->length;
            pattern = strchr(pattern, '}') + 1;
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return path[0] == '\0' || (path[0] == '/' && path[1] == '\0');
}

/* A value that is too long, or holds a NUL, becomes one that names nothing. */
static void keep_path_value(struct request *request, struct span value) {
    char *kept = request->path_value;
    memcpy(kept, value.data, MIN(value.length, sizeof request->path_value - 1));
    size_t length = MHD_http_unescape(kept);
    if (length != strlen(kept))
        kept[strlen(kept)] = '?';
}

bool routes_find(struct request *request, const char *method, const char *path) {
    const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;
    const char *matched = NULL;
    char *allowed = request->allowed_methods;
    for (const struct route *route = ROUTES; route->path; route++) {
        struct span value = span_of("");
        if (!path_matches(route->path, path, &value) || (matched && strcmp(matched, route->path) != 0))
            continue;
        if (strcmp(route->method, wanted) == 0) {
            request->route = route;
            keep_path_value(request, value);
            return true;
        }
        allowed = stpcpy(stpcpy(allowed, matched ? ", " : ""), route->method);
        matched = route->path;
    }
    if (matched)
        return reply_refuse(&request->reply, PROBLEM_METHOD_NOT_ALLOWED, NULL,
                            "%s does not take %.20s; use %s", matched, method, request->allowed_methods);
    return reply_refuse(&request->reply, PROBLEM_NOT_FOUND, NULL,
                        "there is nothing at %.200s; /openapi.yaml describes the API, which starts with /v1/",
                        path);
}
