#include "config/sections.h"

bool config_add_pool(struct config *config, const char *name, const cJSON *node, struct fault *fault) {
    if (HASH_COUNT(config->pools) >= POOLS_MAX)
        return fault_set(fault, NULL, "there are more pools than the limit of %d; remove some", POOLS_MAX);
    struct config_pool *pool = xcalloc(1, sizeof *pool);
    strncpy(pool->name, name, NAME_MAX_LENGTH);
    HASH_ADD_STR(config->pools, name, pool);
    if (!pool_patch_decode(node, &pool->given, fault))
        return false;
    pool_patch_link_sizes(&pool->given, pool->given.values.type);
    struct pool_patch implied = pool->given;
    return pool_settings_create(name, &implied, &pool->settings, fault);
}

bool config_need_pool(const struct config *config, const char *name, struct fault *fault) {
    const struct config_pool *pool = NULL;
    HASH_FIND_STR(config->pools, name, pool);
    if (pool)
        return true;
    struct suggester suggester = {.typed = name};
    for (pool = config->pools; pool; pool = pool->hh.next)
        suggester_offer(&suggester, pool->name);
    return suggester_refuse(&suggester, fault, "pool", "there is no \"%.80s\" under pools", name);
}

bool config_check_hooks(const struct config *config, const struct pool_settings *settings,
                        struct fault *fault) {
    for (size_t i = 0; i < settings->on_terminate.count; i++)
        if (!config_need_handler(config, settings->on_terminate.names[i], NULL, "on_terminate", fault))
            return false;
    return true;
}
