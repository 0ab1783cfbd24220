/* postgres_keeper.h - a thread with a connection of its own, which renews the node's lease and keeps house.
 * It never takes the writer's lock, so no slow turn can cost a node its lease. Private to this folder. */
#ifndef STORE_POSTGRES_KEEPER_H
#define STORE_POSTGRES_KEEPER_H

#include "store/postgres_link.h"

#include <pthread.h>
#include <semaphore.h>

/* Starts as {.link = {url}, .mutex = PTHREAD_MUTEX_INITIALIZER}. */
struct keeper {
    struct postgres_link link;
    int64_t node, lease_ms;
    pthread_t thread;
    bool has_thread;
    sem_t stop;
    int64_t next_trim_us, trim_through;

    /* Any thread may read these. */
    _Atomic int64_t safe_until_us, size_bytes;

    pthread_mutex_t mutex;
    struct bytes *description; /* under the mutex */
};

/* Takes the lease before it returns. On failure, the link says why. */
bool keeper_start(struct keeper *keeper, int64_t node, int64_t lease_ms);
void keeper_describe(struct keeper *keeper, struct span description);
/* Gives the lease up. */
void keeper_stop(struct keeper *keeper);

/* How long a node may sit on the writer's lock without a word. */
int64_t keeper_stall_ms(const struct keeper *keeper);

#endif
