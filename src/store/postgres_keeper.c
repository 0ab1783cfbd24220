#include "store/postgres_keeper.h"

#include "base/clock.h"

#include <errno.h>
#include <stdio.h>

enum {
    RENEW_MS_MAX = SECOND_MS,
    RETRY_MS = 100,
    STALL_MS_MIN = 2 * SECOND_MS,
    TRIM_MS = 15 * SECOND_MS, /* a node that falls further behind may find a gap, and reloads */
};

static const char RENEW[] =
    "INSERT INTO lease VALUES ($1, clock_timestamp(), clock_timestamp() + $2 * interval '1 ms', $3)"
    " ON CONFLICT (node) DO UPDATE SET (renewed, expires, description) ="
    " (excluded.renewed, excluded.expires, excluded.description)";

/* The server's own timeout covers a holder that froze between two round trips, but not within one. */
static const char END_STALLED_WRITER[] =
    "SELECT pg_terminate_backend(pid) FROM pg_locks l JOIN pg_stat_activity a USING (pid)"
    " WHERE locktype = 'advisory' AND granted AND objid = " WRITER_LOCK " AND objsubid = 1"
    " AND datname = current_database() AND usename = current_user AND wait_event_type = 'Client'"
    " AND query_start < clock_timestamp() - $1 * interval '1 ms'";

static const char SIZE[] = "SELECT sum(pg_total_relation_size(name))::bigint"
                           " FROM unnest('{task, blob, link, record, change}'::regclass[]) name";

static const char TRIM[] = "DELETE FROM record r WHERE serial < $1 AND (value IS NULL OR serial <"
                           " (SELECT max(serial) FROM record WHERE kind = r.kind AND name = r.name))";

int64_t keeper_stall_ms(const struct keeper *keeper) {
    return MAX(keeper->lease_ms / 3, STALL_MS_MIN);
}

void keeper_describe(struct keeper *keeper, struct span description) {
    pthread_mutex_lock(&keeper->mutex);
    bytes_release(keeper->description);
    keeper->description = bytes_copy(description);
    pthread_mutex_unlock(&keeper->mutex);
}

static bool renew(struct keeper *keeper) {
    int64_t sent_us = clock_steady_us();
    pthread_mutex_lock(&keeper->mutex);
    struct bytes *description = bytes_retain(keeper->description);
    pthread_mutex_unlock(&keeper->mutex);
    bool renewed = link_query(&keeper->link, RENEW,
                              VALUES(integer_value(keeper->node), integer_value(keeper->lease_ms),
                                     {VALUE_TEXT, .bytes = bytes_span(description)}),
                              NULL, NULL);
    bytes_release(description);
    /* The last third is for stopping tasks, before others may take them. */
    if (renewed)
        keeper->safe_until_us = sent_us + keeper->lease_ms * US_PER_MS * 2 / 3;
    return renewed;
}

/* One node at a time, or their deletes could deadlock; the others need not wait for it. */
static void trim(struct keeper *keeper) {
    struct postgres_link *link = &keeper->link;
    link_queue(link, "BEGIN ISOLATION LEVEL READ COMMITTED", (struct values){0});
    link->is_in_transaction = true;
    if (link_query_integer(link, "SELECT pg_try_advisory_xact_lock(" WRITER_LOCK ", 1)::int::bigint")) {
        link_queue(link, TRIM, VALUES(integer_value(keeper->trim_through)));
        link_queue(link, "DELETE FROM lease WHERE expires < clock_timestamp() - interval '1 hour'",
                   (struct values){0});
    }
    link_queue(link, "COMMIT", (struct values){0});
    link->is_in_transaction = link->has_settings = false;
    keeper->trim_through = link_query_integer(link, "SELECT max(serial) FROM record");
    keeper->next_trim_us = clock_deadline(TRIM_MS);
}

static void keep_house(struct keeper *keeper) {
    link_queue(&keeper->link, END_STALLED_WRITER, VALUES(integer_value(keeper_stall_ms(keeper))));
    keeper->size_bytes = link_query_integer(&keeper->link, SIZE);
    if (clock_steady_us() >= keeper->next_trim_us)
        trim(keeper);
}

static void *run_keeper(void *argument) {
    struct keeper *keeper = argument;
    pthread_setname_np(pthread_self(), "lease");
    for (bool renewed = true;; renewed = renew(keeper)) {
        if (renewed)
            keep_house(keeper);
        link_reset(&keeper->link);
        struct timespec wake =
            clock_timespec(clock_deadline(renewed ? MIN(keeper->lease_ms / 10, RENEW_MS_MAX) : RETRY_MS));
        if (sem_clockwait(&keeper->stop, CLOCK_MONOTONIC, &wake) == 0)
            return NULL;
    }
}

bool keeper_start(struct keeper *keeper, int64_t node, int64_t lease_ms) {
    keeper->node = node;
    keeper->lease_ms = lease_ms;
    keeper->link.give_up_us = &keeper->safe_until_us;
    if (!renew(keeper))
        return false;
    sem_init(&keeper->stop, 0, 0);
    errno = pthread_create(&keeper->thread, NULL, run_keeper, keeper);
    keeper->has_thread = errno == 0;
    if (!keeper->has_thread)
        snprintf(keeper->link.error, sizeof keeper->link.error, "cannot create the lease's thread: %m");
    return keeper->has_thread;
}

void keeper_stop(struct keeper *keeper) {
    if (keeper->has_thread) {
        sem_post(&keeper->stop);
        pthread_join(keeper->thread, NULL);
        sem_destroy(&keeper->stop);
        /* With no connection it would have to wait for one, and the lease will run out anyway. */
        if (keeper->link.connection)
            link_query(&keeper->link, "DELETE FROM lease WHERE node = $1",
                       VALUES(integer_value(keeper->node)), NULL, NULL);
    }
    link_close(&keeper->link);
    bytes_release(keeper->description);
}
