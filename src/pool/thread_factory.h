/* thread_factory.h - how a pool's threads are made and how they look to the system. */
#ifndef POOL_THREAD_FACTORY_H
#define POOL_THREAD_FACTORY_H

#include "base/buffer.h"

#include <pthread.h>

struct thread_factory {
    char prefix[80];
    int nice; /* added to the daemon's own */
};

/* Returns 0 or an errno. Any thread may call. */
int thread_factory_start(pthread_t *thread, void *(*body)(void *), void *argument);

/* "PREFIX-N". The caller releases it. */
NEVER_NULL struct bytes *thread_factory_name(const struct thread_factory *factory, int64_t number);

/* Gives the calling thread its name and niceness, which the processes it starts inherit. */
void thread_factory_dress(const struct thread_factory *factory, int64_t number);

#endif
