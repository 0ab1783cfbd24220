#include "config/sections.h"

static const char *const BUILTINS[] = {"noop", "echo", "sleep"};

static bool decode_argv(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    if (node->valuestring && strpbrk(node->valuestring, " \t"))
        return fault_set(
            fault, NULL,
            "%s must be a list, since no shell splits it; write it like [program, first, \"second one\"]",
            tree_show(node).text);
    return FIELD_TEXT_LIST.decode(field, node, value, fault);
}

static const struct field_type FIELD_ARGV = {decode_argv, NULL};

static const struct field LIMIT_FIELDS[] = {
    {FIELD("memory", FIELD_SIZE, struct process_limits, memory_bytes), .min = MIB},
    {FIELD("cpu_time", FIELD_DURATION, struct process_limits, cpu_time_ms), .min = 1},
    {0},
};

enum {
    FOR_COMMAND = 1 << HANDLER_COMMAND,
    FOR_WORKER = 1 << HANDLER_WORKER,
    FOR_URL = 1 << HANDLER_URL,
    FOR_PROCESSES = FOR_COMMAND | FOR_WORKER,
};

#define SETTING(name, type, member) FIELD(name, type, struct handler, member)

static const struct field HANDLER_FIELDS[] = {
    {SETTING("command", FIELD_ARGV, argv), .min = 1},
    {SETTING("worker", FIELD_ARGV, argv), .min = 1},
    {SETTING("url", FIELD_TEXT, url), .min = 1},
    {SETTING("pool", FIELD_TEXT_LIST, pools), .min = 1},
    {SETTING("timeout", FIELD_DURATION, timeout_ms)},
    {SETTING("retry", FIELD_RETRY, retry)},
    {SETTING("on_finish", FIELD_TEXT, on_finish), .min = 1},
    {SETTING("key", FIELD_TEXT, key), .min = 1},
    {SETTING("at_most_once", FIELD_BOOL, at_most_once)},
    {SETTING("max_output", FIELD_SIZE, max_output), .min = 1, .max = 64 * MIB},
    {SETTING("truncate", FIELD_BOOL, truncate)},
    {SETTING("params", FIELD_PAIRS, params)},
    {SETTING("env", FIELD_PAIRS, env), .only_for = FOR_PROCESSES},
    {SETTING("cwd", FIELD_TEXT, cwd), .min = 1, .only_for = FOR_PROCESSES},
    {SETTING("limits", FIELD_OBJECT, limits), .members = LIMIT_FIELDS, .only_for = FOR_PROCESSES},
    {SETTING("kill_grace", FIELD_DURATION, kill_grace_ms), .only_for = FOR_PROCESSES},
    {SETTING("stdin", FIELD_TEXT, stdin_template), .only_for = FOR_COMMAND},
    {SETTING("start_timeout", FIELD_DURATION, start_timeout_ms), .min = 1, .only_for = FOR_WORKER},
    {SETTING("max_tasks", FIELD_LIMIT, max_tasks), .min = 0, .only_for = FOR_WORKER},
    {SETTING("method", FIELD_TEXT, method), .min = 1, .only_for = FOR_URL},
    {SETTING("headers", FIELD_PAIRS, headers), .only_for = FOR_URL},
    {SETTING("signing_secret", FIELD_TEXT, signing_secret), .min = 1, .only_for = FOR_URL},
    {SETTING("ca_file", FIELD_TEXT, ca_file), .min = 1, .only_for = FOR_URL},
    {0},
};

static bool is_builtin(const char *name) {
    for (size_t i = 0; i < COUNT_OF(BUILTINS); i++)
        if (strcmp(name, BUILTINS[i]) == 0)
            return true;
    return false;
}

/* The first kind past `after` that the settings name, or else HANDLER_BUILTIN. */
static enum handler_kind next_kind(const cJSON *node, enum handler_kind after) {
    for (enum handler_kind kind = after + 1; node && HANDLER_KIND_NAMES[kind]; kind++) {
        const cJSON *member = tree_member(node, HANDLER_KIND_NAMES[kind]);
        if (member && !cJSON_IsNull(member))
            return kind;
    }
    return HANDLER_BUILTIN;
}

static bool check_settings(const struct handler *handler, const cJSON *node, uint64_t given,
                           struct fault *fault) {
    const char *kind = HANDLER_KIND_NAMES[handler->kind];
    if (handler->kind == HANDLER_BUILTIN && !is_builtin(handler->name))
        return fault_set(fault, NULL, "does not say what to run; give it a command, a worker or a url");
    if (handler->kind != HANDLER_BUILTIN && is_builtin(handler->name))
        return fault_set(fault, NULL, "\"%s\" is a built-in handler; choose another name", handler->name);
    enum handler_kind other = next_kind(node, handler->kind);
    if (other != HANDLER_BUILTIN)
        return fault_set(fault, HANDLER_KIND_NAMES[other], "cannot go with %s; keep one of them", kind);
    for (const struct field *field = HANDLER_FIELDS; field->name; field++)
        if (given & FIELD_BIT(field - HANDLER_FIELDS) && field->only_for &&
            !(field->only_for & 1U << handler->kind))
            return fault_set(fault, field->name, "does not apply to a %s handler; remove it", kind);
    if (handler->at_most_once && handler->retry.max_attempts > 1)
        return fault_set(fault, "retry", "cannot go with at_most_once; remove one of them");
    return true;
}

bool config_add_handler(struct config *config, const char *name, const cJSON *node, struct fault *fault) {
    struct handler *handler = handler_create(name, next_kind(node, HANDLER_BUILTIN));
    struct config_handler *entry = xcalloc(1, sizeof *entry);
    entry->handler = handler;
    entry->name = bytes_copy(span_of(name));
    HASH_ADD_KEYPTR(hh, config->handlers, entry->name->data, (unsigned)entry->name->length, entry);

    struct presence presence;
    if (!fields_decode(HANDLER_FIELDS, node, handler, &presence, fault) ||
        !check_settings(handler, node, presence.given, fault))
        return false;
    for (size_t i = 0; i < handler->pools.count; i++)
        if (!config_need_pool(config, handler->pools.items[i], fault))
            return false;
    handler->cwd = handler->cwd ?: xstrdup(config->folder);
    config_resolve_path(config, &handler->cwd);
    config_resolve_path(config, &handler->ca_file);
    return handler_prepare(handler, config->folder, fault);
}

bool config_add_builtin_handlers(struct config *config, struct fault *fault) {
    for (size_t i = 0; i < COUNT_OF(BUILTINS); i++)
        if (!config_find_handler(config, BUILTINS[i]) &&
            !config_add_handler(config, BUILTINS[i], NULL, fault))
            return false;
    return true;
}

const struct config_handler *config_find_handler(const struct config *config, const char *name) {
    const struct config_handler *entry = NULL;
    HASH_FIND_STR(config->handlers, name, entry);
    return entry;
}

struct handler *config_need_handler(const struct config *config, const char *name,
                                    const struct strings *allowed, const char *field, struct fault *fault) {
    const struct config_handler *entry = config_find_handler(config, name);
    if (entry)
        return entry->handler;
    struct suggester suggester = {.typed = name};
    for (entry = config->handlers; entry; entry = entry->hh.next)
        if (!allowed || strings_contain(allowed, entry->name->data))
            suggester_offer(&suggester, entry->name->data);
    if (name[0] == '\0')
        suggester.nearest = NULL;
    suggester_refuse(&suggester, fault, field, name[0] ? "there is no handler \"%.80s\"" : "is required%s",
                     name);
    return NULL;
}
