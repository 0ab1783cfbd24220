#include "config/config.h"

#include "base/address.h"
#include "base/file.h"
#include "config/sections.h"

#include <libgen.h>
#include <unistd.h>

enum { FILE_SIZE_MAX = 16 * MIB };

/* The top of the file. Sections are decoded afterwards, in the order in which they refer to each other. */
struct top {
    struct config config;
    const cJSON *pools, *handlers, *schedules, *tokens;
};

static const char *const LOG_FORMATS[] = {"text", "json", NULL};

static const struct field TLS_FIELDS[] = {
    {FIELD("cert", FIELD_TEXT, struct config_tls, cert), .min = 1},
    {FIELD("key", FIELD_TEXT, struct config_tls, key), .min = 1},
    {0},
};

#define SETTING(name, type, member) FIELD(name, type, struct top, config.member)
#define SECTION(member) #member, &FIELD_NODE, offsetof(struct top, member)

static const struct field TOP_FIELDS[] = {
    {SETTING("listen", FIELD_TEXT, listen), .min = 1},
    {SETTING("store", FIELD_TEXT, store), .min = 1},
    {SETTING("retention", FIELD_DURATION, retention_ms)},
    {SETTING("failed_retention", FIELD_DURATION, failed_retention_ms)},
    {SETTING("retention_max", FIELD_CAPACITY, retention_max), .min = 1},
    {SETTING("shutdown_timeout", FIELD_DURATION, shutdown_timeout_ms)},
    {SETTING("lease", FIELD_DURATION, lease_ms), .min = SECOND_MS},
    {SETTING("max_body", FIELD_SIZE, max_body), .min = 1, .max = BODIES_IN_FLIGHT_MAX},
    {SETTING("log_format", FIELD_ENUM, log_format), .choices = LOG_FORMATS},
    {SETTING("tls", FIELD_OBJECT, tls), .members = TLS_FIELDS},
    {SECTION(pools)},
    {SECTION(handlers)},
    {SECTION(schedules)},
    {SECTION(tokens)},
    {0},
};

void config_resolve_path(const struct config *config, char **path) {
    if (*path && **path != '/') {
        char *relative = *path;
        *path = xasprintf("%s/%s", config->folder, relative);
        free(relative);
    }
}

typedef bool entry_adder(struct config *config, const char *name, const cJSON *node, struct fault *fault);

static bool add_entries(struct config *config, const char *section, const cJSON *entries, entry_adder *add,
                        struct fault *fault) {
    if (entries && !cJSON_IsObject(entries) && !(cJSON_IsArray(entries) && !entries->child))
        return fault_set(fault, section, "expected entries like \"name: {...}\", but found %s",
                         tree_show(entries).text);
    const cJSON *entry = NULL;
    cJSON_ArrayForEach(entry, entries) {
        if (cJSON_GetObjectItemCaseSensitive(entries, entry->string) != entry) {
            fault_set(fault, NULL, "is given twice; rename or remove one");
            fault->line = entry->valueint;
        } else if (name_check(entry->string, fault) && add(config, entry->string, entry, fault)) {
            continue;
        }
        return fault_within(fault, "%s.%s", section, entry->string);
    }
    return true;
}

static bool add_tokens(struct config *config, const cJSON *tokens, struct fault *fault) {
    if (tokens && !cJSON_IsArray(tokens) && !(cJSON_IsObject(tokens) && !tokens->child))
        return fault_set(fault, "tokens", "must be a list; start each token with \"- \"");
    int index = 0;
    for (const cJSON *token = tokens ? tokens->child : NULL; token; token = token->next, index++)
        if (!config_add_token(config, token, fault))
            return fault_within(fault, "tokens[%d]", index);
    return true;
}

static bool check_references(const struct config *config, struct fault *fault) {
    for (const struct config_pool *pool = config->pools; pool; pool = pool->hh.next)
        if (!config_check_hooks(config, &pool->settings, fault))
            return fault_within(fault, "pools.%s", pool->name);
    for (const struct config_handler *entry = config->handlers; entry; entry = entry->hh.next) {
        const char *callback = entry->handler->on_finish;
        if (callback && !config_need_handler(config, callback, NULL, "on_finish", fault))
            return fault_within(fault, "handlers.%s", entry->name->data);
    }
    return true;
}

static bool decode_sections(struct config *config, const struct top *top, struct fault *fault) {
    bool mentions_default = cJSON_GetObjectItemCaseSensitive(top->pools, DEFAULT_POOL) != NULL;
    return (mentions_default || config_add_pool(config, DEFAULT_POOL, NULL, fault)) &&
           add_entries(config, "pools", top->pools, config_add_pool, fault) &&
           add_entries(config, "handlers", top->handlers, config_add_handler, fault) &&
           config_add_builtin_handlers(config, fault) && check_references(config, fault) &&
           add_entries(config, "schedules", top->schedules, config_add_schedule, fault) &&
           add_tokens(config, top->tokens, fault);
}

static void override(char **setting, const char *value) {
    if (value) {
        free(*setting);
        *setting = xstrdup(value);
    }
}

static bool check_listen(const struct config *config, const struct config_source *source,
                         struct fault *fault) {
    const char *field = source->listen ? "--listen" : "listen";
    struct address address;
    if (!address_parse(config->listen, &address, fault))
        return fault_within(fault, "%s", field);
    return config->tokens || address_is_local(&address) ||
           fault_set(
               fault, field,
               "other machines could reach %s, so it needs a token; set TASKPOOLD_TOKEN to a long random "
               "secret, add tokens to the file, or listen on 127.0.0.1",
               config->listen);
}

static bool resolve_places(struct config *config, const struct config_source *source, struct fault *fault) {
    if (strcmp(config->store, "memory") != 0 && !strstr(config->store, "://"))
        config_resolve_path(config, &config->store);
    if (strncmp(config->listen, "unix:", 5) == 0 && config->listen[5] != '/' && config->listen[5] != '\0') {
        char *listen = xasprintf("unix:%s/%s", config->folder, config->listen + 5);
        override(&config->listen, listen);
        free(listen);
    }
    override(&config->listen, source->listen);
    override(&config->store, source->store);
    config->retention_max = config->retention_max ?: strcmp(config->store, "memory") == 0 ? 100000 : 10000000;

    config_resolve_path(config, &config->tls.cert);
    config_resolve_path(config, &config->tls.key);
    if (!config->tls.cert != !config->tls.key)
        return fault_set(fault, "tls", "needs both cert and key; add the missing one");
    return true;
}

/* Names that start with "x-" or "." only hold anchors, as in Compose and GitLab files. */
static void drop_anchor_holders(cJSON *root) {
    for (cJSON *member = root->child, *following; member; member = following) {
        following = member->next;
        if (member->string && (strncmp(member->string, "x-", 2) == 0 || member->string[0] == '.'))
            cJSON_Delete(cJSON_DetachItemViaPointer(root, member));
    }
}

static bool decode(struct config *config, cJSON *root, const struct config_source *source,
                   struct fault *fault) {
    drop_anchor_holders(root);
    struct top top = {.config = *config};
    bool decoded = fields_decode(TOP_FIELDS, root, &top, NULL, fault);
    *config = top.config;
    config->tls.line = tree_line(root, "tls");
    return decoded && resolve_places(config, source, fault) && decode_sections(config, &top, fault) &&
           (!source->admin_token || config_add_admin_token(config, source->admin_token, fault)) &&
           check_listen(config, source, fault);
}

static cJSON *read_tree(const char *path, struct fault *fault) {
    struct buffer text = {0};
    cJSON *root = !path || file_read(path, FILE_SIZE_MAX, &text, fault)
                      ? tree_from_yaml(buffer_span(&text), fault)
                      : NULL;
    buffer_free(&text);
    return root;
}

static char *folder_of(const char *path) {
    char *copy = xstrdup(path ?: ".");
    char *folder = realpath(dirname(copy), NULL);
    free(copy);
    return folder ?: xstrdup(".");
}

struct config *config_load(const struct config_source *source, struct fault *fault) {
    cJSON *root = read_tree(source->path, fault);
    if (!root)
        return NULL;
    struct config *config = xmalloc(sizeof *config);
    *config = (struct config){.references = 1,
                              .folder = folder_of(source->path),
                              .listen = xstrdup("127.0.0.1:8470"),
                              .store = xstrdup("taskpoold.db"),
                              .retention_ms = 7 * DAY_MS,
                              .failed_retention_ms = 30 * DAY_MS,
                              .shutdown_timeout_ms = 20 * SECOND_MS,
                              .lease_ms = 15 * SECOND_MS,
                              .max_body = 16 * MIB};
    if (!decode(config, root, source, fault)) {
        fault->line = fault->line ?: tree_line(root, fault->field);
        config_release(config);
        config = NULL;
    }
    cJSON_Delete(root);
    return config;
}

char *config_explain(const struct config_source *source, const struct fault *fault) {
    struct buffer text = {0};
    if (source->path && fault->line && fault->field[0] != '-')
        buffer_printf(&text, "%s:%d: ", source->path, fault->line);
    buffer_printf(&text, "%s%s%s", fault->field, fault->field[0] ? ": " : "", fault->message);
    return buffer_take(&text);
}

struct config *config_retain(struct config *config) {
    config->references++;
    return config;
}

static void free_handler(struct config_handler *entry) {
    handler_release(entry->handler);
    bytes_release(entry->name);
    free(entry);
}

static void free_schedule(struct config_schedule *schedule) {
    free(schedule->cron_text);
    free(schedule->timezone);
    cron_free(schedule->cron);
    descriptor_free(&schedule->task);
    free(schedule);
}

static void free_token(struct config_token *token) {
    free(token->secret);
    strings_free(&token->handlers);
    free(token);
}

void config_release(struct config *config) {
    if (!config || --config->references > 0)
        return;
    TABLE_FREE(config->pools, free);
    TABLE_FREE(config->handlers, free_handler);
    TABLE_FREE(config->schedules, free_schedule);
    TABLE_FREE(config->tokens, free_token);
    free(config->folder);
    free(config->listen);
    free(config->store);
    free(config->tls.cert);
    free(config->tls.key);
    free(config);
}
