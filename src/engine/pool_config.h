/* pool_config.h - how the file and the API change a pool's settings.
 *
 * The file gives the base, and the API's changes lie over it. One of those stands until the file gives
 * that setting a value other than the one it last gave. */
#ifndef ENGINE_POOL_CONFIG_H
#define ENGINE_POOL_CONFIG_H

#include "engine/state.h"

/* Whether live pools could take on what this configuration says. */
bool pool_config_check_file(const struct engine *engine, const struct config *config, struct fault *fault);
/* Brings the pools into line with engine->config. */
void pool_config_follow_file(struct engine *engine);

static inline struct pool_call *pool_call_of(struct call *call) {
    return CONTAINER_OF(call, struct pool_call, call);
}

/* Replies with the pool as it was last published, or with a 404. */
void pool_answer(struct engine *engine, struct call *call);

#endif
