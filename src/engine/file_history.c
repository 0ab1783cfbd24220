#include "engine/file_history.h"

#include "engine/peers.h"
#include "engine/recovery.h"
#include "engine/schedules.h"

#include <glib.h>

#define HISTORY_RECORD "files"

/* The record is the digests, end to end. */
enum { DIGEST_LENGTH = FILE_DIGEST_SIZE - 1, HISTORY_LENGTH = 100 * DIGEST_LENGTH };

static void digest_file(const struct config *config, char digest[FILE_DIGEST_SIZE]) {
    struct buffer text = {0};
    for (const struct config_pool *pool = config->pools; pool; pool = pool->hh.next) {
        buffer_printf(&text, "\n%s {", pool->name);
        fields_encode(POOL_FIELDS, pool->given.presence.given, &pool->given.values, &text);
    }
    for (const struct config_schedule *schedule = config->schedules; schedule; schedule = schedule->hh.next) {
        char *timing = schedule_timing(schedule);
        buffer_printf(&text, "\n%s %s", schedule->name, timing);
        free(timing);
    }
    char *whole = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text.data, (gssize)text.length);
    g_strlcpy(digest, whole, FILE_DIGEST_SIZE);
    g_free(whole);
    buffer_free(&text);
}

static bool is_outdated(const struct engine *engine, struct span later_digests) {
    for (size_t at = 0; at < later_digests.length; at += DIGEST_LENGTH)
        if (!engine->cluster.file_is_pending ||
            peers_have_file(engine, (struct span){later_digests.data + at, DIGEST_LENGTH}))
            return true;
    return false;
}

bool file_history_admit(struct engine *engine) {
    struct cluster *cluster = &engine->cluster;
    if (!engine->is_shared)
        return true;
    digest_file(engine->config, cluster->file_digest);
    struct buffer history = recovery_read_meta(engine, HISTORY_RECORD);
    struct buffer reordered = {0};
    bool is_admitted = true;
    for (size_t at = 0; at + DIGEST_LENGTH <= history.length; at += DIGEST_LENGTH) {
        size_t end = at + DIGEST_LENGTH;
        if (memcmp(history.data + at, cluster->file_digest, DIGEST_LENGTH) == 0)
            is_admitted = !is_outdated(engine, (struct span){history.data + end, history.length - end});
        else if (history.length - at < HISTORY_LENGTH)
            buffer_append(&reordered, history.data + at, DIGEST_LENGTH);
    }
    buffer_append(&reordered, cluster->file_digest, DIGEST_LENGTH);
    if (is_admitted && !span_equals(buffer_span(&history), buffer_span(&reordered)))
        store_put_record(engine->store, RECORD_META, HISTORY_RECORD, buffer_span(&reordered));
    if (!is_admitted && cluster->file_is_pending)
        log_warn(
            "this node's file is older than another node's, so its pools and schedules are ignored for as "
            "long as that node runs");
    cluster->file_was_admitted = is_admitted;
    buffer_free(&history);
    buffer_free(&reordered);
    return is_admitted;
}
