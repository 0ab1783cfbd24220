#include "runner/handler.h"

#include "base/clock.h"
#include "runner/launch.h"
#include "runner/params.h"
#include "runner/plan.h"
#include "runner/request.h"

enum { KEY_MAX = 256 };

const char *const HANDLER_KIND_NAMES[] = {"builtin", "command", "worker", "url", NULL};

/* Stands in for the id when input is checked before there is a task. No real id is longer. */
static const char SAMPLE_TASK_ID[] = "0000000000000000000000000000000000000000";

struct handler *handler_create(const char *name, enum handler_kind kind) {
    struct handler *handler = xmalloc(sizeof *handler);
    *handler = (struct handler){
        .references = 1,
        .name = xstrdup(name),
        .kind = kind,
        .timeout_ms = kind == HANDLER_URL ? MINUTE_MS : 0,
        .retry = {-1, -1, -1},
        .max_output = 16 * MIB,
        .kill_grace_ms = 5 * SECOND_MS,
        .start_timeout_ms = 2 * MINUTE_MS,
        .method = kind == HANDLER_URL ? xstrdup("POST") : NULL,
    };
    return handler;
}

struct handler *handler_retain(struct handler *handler) {
    if (handler)
        atomic_fetch_add_explicit(&handler->references, 1, memory_order_relaxed);
    return handler;
}

static void free_plan(struct handler *handler) {
    struct handler_plan *plan = handler->plan;
    if (!plan)
        return;
    template_free(&plan->key);
    params_free(handler);
    launch_plan_free(plan->launch);
    request_plan_free(plan->request);
    free(plan);
    handler->plan = NULL;
}

void handler_release(struct handler *handler) {
    if (!handler || atomic_fetch_sub_explicit(&handler->references, 1, memory_order_acq_rel) > 1)
        return;
    free_plan(handler);
    free(handler->name);
    strings_free(&handler->pools);
    free(handler->on_finish);
    free(handler->key);
    pairs_free(&handler->params);
    strings_free(&handler->argv);
    pairs_free(&handler->env);
    free(handler->cwd);
    free(handler->stdin_template);
    free(handler->url);
    free(handler->method);
    pairs_free(&handler->headers);
    free(handler->signing_secret);
    free(handler->ca_file);
    free(handler);
}

static bool prepare_key(struct handler *handler, struct fault *fault) {
    struct template *key = &handler->plan->key;
    if (!template_compile(key, handler->key, TEMPLATE_OPERAND, KEY_MAX, fault))
        return fault_within(fault, "key");
    if (key->uses_task_id)
        return fault_set(fault, "key", "{{task.id}} would give every task a key of its own; remove the key");
    if (!key->uses_input && (key->count == 0 || strlen(handler->key) > KEY_MAX))
        return fault_set(fault, "key", "a key must be 1 to %d bytes long", KEY_MAX);
    return true;
}

bool handler_prepare(struct handler *handler, const char *folder, struct fault *fault) {
    free_plan(handler);
    handler->plan = xcalloc(1, sizeof *handler->plan);
    if ((handler->key && !prepare_key(handler, fault)) || !params_prepare(handler, fault))
        return false;
    switch (handler->kind) {
    case HANDLER_BUILTIN:
        return builtin_prepare(handler, fault);
    case HANDLER_COMMAND:
    case HANDLER_WORKER:
        return launch_prepare(handler, folder, fault);
    case HANDLER_URL:
        return request_prepare(handler, fault);
    }
    abort();
}

bool handler_check_input(const struct handler *handler, struct input input, struct fault *fault) {
    if (!params_check(handler, input, fault))
        return false;
    struct template_values values = {input, SAMPLE_TASK_ID};
    switch (handler->kind) {
    case HANDLER_BUILTIN:
        return builtin_check_input(handler, input, fault);
    case HANDLER_COMMAND:
    case HANDLER_WORKER:
        return launch_check_input(handler, &values, fault);
    case HANDLER_URL:
        return request_check_input(handler, &values, fault);
    }
    abort();
}

bool handler_render_key(const struct handler *handler, struct input input, struct buffer *key,
                        struct fault *fault) {
    const struct template *template = &handler->plan->key;
    size_t start = key->length;
    if (!template_render(template, &(struct template_values){.input = input}, key, fault))
        return false;
    const char *path = template_first_input(template);
    return key->length > start || fault_set(fault, path, "%s is the task's key, so it cannot be empty", path);
}
