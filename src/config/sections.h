/* sections.h - decodes one named entry of the file into the config. Private to this folder.
 * The config owns what each adds, also after a failure. */
#ifndef CONFIG_SECTIONS_H
#define CONFIG_SECTIONS_H

#include "config/config.h"

bool config_add_pool(struct config *config, const char *name, const cJSON *node, struct fault *fault);
bool config_add_handler(struct config *config, const char *name, const cJSON *node, struct fault *fault);
/* Adds those that the file gave no settings. */
bool config_add_builtin_handlers(struct config *config, struct fault *fault);
/* Requires the pools and the handlers. */
bool config_add_schedule(struct config *config, const char *name, const cJSON *node, struct fault *fault);
bool config_add_token(struct config *config, const cJSON *node, struct fault *fault);
bool config_add_admin_token(struct config *config, const char *secret, struct fault *fault);

bool config_need_pool(const struct config *config, const char *name, struct fault *fault);

/* Makes `*path` absolute, if there is one, taking it as relative to the file's folder. */
void config_resolve_path(const struct config *config, char **path);

#endif
