/* Awaits, or cancels, the tasks that outlasted their batch. Each watcher holds a request for one of them. */
#include "cli/map.h"
#include "cli/terminal.h"

enum { REPEAT_PAUSE_MS = 100 }; /* a daemon that is stopping answers at once */

static void assign(struct watcher *watcher, struct slot *slot, const char *request) {
    watcher->slot = slot;
    watcher->resume_at_us = 0;
    watcher->outage = (struct outage){0};
    transfer_prepare(&watcher->transfer, request, slot->text->data);
    transfer_start(&watcher->transfer);
}

/* Sends its request again through an outage. True if it has an answer, or has given up. */
static bool is_answered(struct map *map, struct watcher *watcher) {
    if (!watcher->slot || watcher->transfer.is_active)
        return false;
    if (!watcher->resume_at_us) {
        if (!outage_allows_retry(&watcher->outage, &watcher->transfer))
            return true;
        watcher->resume_at_us = watcher->outage.retry_at_us;
    }
    if (clock_steady_us() < watcher->resume_at_us) {
        map->wake_at_us = MIN(map->wake_at_us, watcher->resume_at_us);
    } else {
        watcher->resume_at_us = 0;
        transfer_start(&watcher->transfer);
    }
    return false;
}

static void take_answer(struct map *map, struct watcher *watcher) {
    struct slot *slot = watcher->slot;
    if (transfer_succeeded(&watcher->transfer))
        map_take_task(map, slot, watcher->transfer.json);
    else if (watcher->transfer.status == 404) /* sending it again might run it twice */
        map_fail(
            map, slot,
            xasprintf("%s is gone: it expired, or was in a memory store that restarted", slot->text->data));
    else if (!map->stop_status)
        map->stop_status = transfer_complain(&watcher->transfer, NULL);
    if (slot->stage == SLOT_DONE) {
        watcher->slot = NULL;
        return;
    }
    watcher->outage = (struct outage){0};
    watcher->resume_at_us = clock_deadline(REPEAT_PAUSE_MS);
    map->wake_at_us = MIN(map->wake_at_us, watcher->resume_at_us);
}

/* The oldest come first, so the one whose turn it is to be printed is always watched. */
static struct slot *next_to_watch(struct map *map) {
    map->watched = MAX(map->watched, map->printed);
    while (map->watched < map->sent && map_slot(map, map->watched)->stage != SLOT_ACCEPTED)
        map->watched++;
    if (map->watched >= map->sent || (map->held_output >= HELD_OUTPUT_MAX && map->watched != map->printed))
        return NULL;
    return map_slot(map, map->watched++);
}

void map_collect(struct map *map) {
    for (struct watcher *watcher = map->watchers; watcher < map->watchers + WATCHER_COUNT; watcher++) {
        if (is_answered(map, watcher))
            take_answer(map, watcher);
        struct slot *slot = watcher->slot ? NULL : next_to_watch(map);
        if (slot)
            assign(watcher, slot, "GET /v1/tasks/{}?wait=" LONG_POLL);
    }
}

size_t map_cancel(struct map *map) {
    for (struct watcher *watcher = map->watchers; watcher < map->watchers + WATCHER_COUNT; watcher++) {
        transfer_stop(&watcher->transfer);
        watcher->slot = NULL;
    }
    size_t cancelled = 0;
    bool has_failed = false;
    /* Newest first, or each thread that a cancel frees would start another. */
    for (size_t next = map->sent;; client_wait(map->wake_at_us, -1)) {
        bool is_busy = false;
        map->wake_at_us = NEVER;
        for (struct watcher *watcher = map->watchers; watcher < map->watchers + WATCHER_COUNT; watcher++) {
            if (is_answered(map, watcher)) {
                bool is_over = transfer_succeeded(&watcher->transfer) || watcher->transfer.status == 404;
                cancelled += is_over;
                has_failed |= !is_over;
                watcher->slot = NULL;
            }
            while (!watcher->slot && !has_failed && next > map->printed)
                if (map_slot(map, --next)->stage == SLOT_ACCEPTED)
                    assign(watcher, map_slot(map, next), "POST /v1/tasks/{}/cancel");
            is_busy |= watcher->slot != NULL;
        }
        if (!is_busy)
            return cancelled;
    }
}
