#include "engine/fresh_keys.h"

#include "engine/ledger.h"
#include "engine/submit.h"

#include <glib.h>

struct fresh_keys {
    GArray *names;     /* their texts are the descriptors' */
    GHashTable *fresh; /* points into `names` */
};

static guint hash_name(const void *item) {
    const struct key_name *name = item;
    return g_str_hash(name->pool) ^ g_str_hash(name->key);
}

static gboolean same_name(const void *a, const void *b) {
    const struct key_name *first = a;
    const struct key_name *second = b;
    return strcmp(first->pool, second->pool) == 0 && strcmp(first->key, second->key) == 0;
}

static void add_names(GArray *names, const struct descriptor *descriptor) {
    if (descriptor->key)
        g_array_append_vals(names, &(struct key_name){descriptor->pool, descriptor->key}, 1);
    if (descriptor->idempotency_key)
        g_array_append_vals(names, &(struct key_name){IDEMPOTENCY_POOL, descriptor->idempotency_key}, 1);
}

static void note_fresh(void *table, const struct key_name *name) {
    g_hash_table_add(table, (void *)name);
}

void fresh_keys_find(struct engine *engine, struct call *first, const struct call *end) {
    if (!engine->is_shared)
        return;
    struct fresh_keys *keys = engine->cluster.fresh_keys = xmalloc(sizeof *keys);
    *keys = (struct fresh_keys){g_array_new(false, false, sizeof(struct key_name)),
                                g_hash_table_new(hash_name, same_name)};
    for (struct call *call = first; call != end; call = call->next)
        for (size_t i = 0; i < submit_task_count(call); i++)
            add_names(keys->names, &submit_call_of(call)->descriptors[i]);
    if (keys->names->len < 2)
        return;
    ledger_flush(engine);
    store_scan_unused_keys(engine->store, &g_array_index(keys->names, struct key_name, 0), keys->names->len,
                           note_fresh, keys->fresh);
}

void fresh_keys_forget(struct engine *engine) {
    struct fresh_keys *keys = engine->cluster.fresh_keys;
    if (!keys)
        return;
    g_hash_table_unref(keys->fresh);
    g_array_unref(keys->names);
    free(keys);
    engine->cluster.fresh_keys = NULL;
}

bool fresh_keys_take(struct engine *engine, struct key_name name) {
    return engine->cluster.fresh_keys && g_hash_table_remove(engine->cluster.fresh_keys->fresh, &name);
}
