#include "base/loop.h"

#include "base/clock.h"

#include <unistd.h>

bool loop_open(struct loop *loop) {
    *loop = (struct loop){.epoll_fd = epoll_create1(EPOLL_CLOEXEC)};
    return loop->epoll_fd >= 0;
}

void loop_close(struct loop *loop) {
    close(loop->epoll_fd);
    heap_free(&loop->timers);
}

bool loop_watch(struct loop *loop, struct loop_watch *watch, int fd, uint32_t events) {
    watch->fd = fd;
    watch->is_active =
        epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){events, {.ptr = watch}}) == 0;
    return watch->is_active;
}

void loop_unwatch(struct loop *loop, struct loop_watch *watch) {
    if (!watch->is_active)
        return;
    watch->is_active = false;
    epoll_ctl(loop->epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
    for (int i = 0; i < loop->event_count; i++)
        if (loop->events[i].data.ptr == watch)
            loop->events[i].data.ptr = NULL;
}

void loop_set_timer(struct loop *loop, struct loop_timer *timer, int64_t steady_us) {
    heap_remove(&loop->timers, &timer->node);
    timer->node.major = steady_us;
    if (steady_us != NEVER)
        heap_insert(&loop->timers, &timer->node);
}

void loop_wait(struct loop *loop, int64_t deadline_us) {
    struct heap_node *first = heap_first(&loop->timers);
    int timeout = clock_poll_timeout(first ? MIN(first->major, deadline_us) : deadline_us);
    loop->event_count = epoll_wait(loop->epoll_fd, loop->events, LOOP_EVENTS_AT_ONCE, timeout);
    for (int i = 0; i < loop->event_count; i++) {
        struct loop_watch *watch = loop->events[i].data.ptr;
        if (watch && watch->ready)
            watch->ready(watch);
    }
    loop->event_count = 0;
    for (int64_t now = clock_steady_us(); (first = heap_first(&loop->timers)) && first->major <= now;) {
        struct loop_timer *timer = CONTAINER_OF(first, struct loop_timer, node);
        heap_remove(&loop->timers, first);
        timer->ring(timer);
    }
}
