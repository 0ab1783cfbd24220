/* loop.h - an event loop over epoll: descriptors and timers. It and all that is registered with it belong
 * to the one thread that calls loop_wait. */
#ifndef BASE_LOOP_H
#define BASE_LOOP_H

#include "base/heap.h"

#include <sys/epoll.h>

/* Both are embedded in their owners, and start zeroed but for the function. */
struct loop_watch {
    void (*ready)(struct loop_watch *watch);
    int fd;
    bool is_active;
};

struct loop_timer {
    void (*ring)(struct loop_timer *timer);
    struct heap_node node;
};

enum { LOOP_EVENTS_AT_ONCE = 64 };

struct loop {
    int epoll_fd;
    struct heap timers;
    struct epoll_event events[LOOP_EVENTS_AT_ONCE];
    int event_count;
};

/* False, with errno set, on failure. */
bool loop_open(struct loop *loop);
void loop_close(struct loop *loop);

bool loop_watch(struct loop *loop, struct loop_watch *watch, int fd, uint32_t events);
/* Does nothing to a watch that is not active. The watch may be freed at once. */
void loop_unwatch(struct loop *loop, struct loop_watch *watch);

/* NEVER unsets it. */
void loop_set_timer(struct loop *loop, struct loop_timer *timer, int64_t steady_us);

static inline bool loop_timer_is_set(const struct loop_timer *timer) {
    return timer->node.position != 0;
}

/* Sleeps until something is ready or the deadline has come, then runs what is ready. */
void loop_wait(struct loop *loop, int64_t deadline_us);

#endif
