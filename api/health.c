#include "api/routes.h"
#include "engine/view.h"

static void reply_with(struct request *request, const char *body) {
    request->reply.status = 200;
    buffer_append_text(&request->reply.body, body);
}

void handle_health(struct request *request) {
    reply_with(request, "{\"status\":\"ok\"}");
}

void handle_readiness(struct request *request) {
    struct engine_view view = engine_view(request->server->engine);
    if (view.is_stopping)
        reply_refuse(&request->reply, PROBLEM_SHUTTING_DOWN, NULL,
                     "the daemon is shutting down; send work elsewhere");
    else if (!view.can_write)
        reply_refuse(&request->reply, PROBLEM_STORE_UNAVAILABLE, NULL,
                     "the store cannot write; the log says why");
    else
        reply_with(request, "{\"status\":\"ready\"}");
}
