#include "pool/thread_factory.h"

#include "base/log.h"

#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum { STACK_SIZE = 256 * KIB, SYSTEM_NAME_MAX = 15 };

int thread_factory_start(pthread_t *thread, void *(*body)(void *), void *argument) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int error = pthread_create(thread, &attributes, body, argument);
    pthread_attr_destroy(&attributes);
    return error;
}

struct bytes *thread_factory_name(const struct thread_factory *factory, int64_t number) {
    char name[sizeof factory->prefix + 24];
    snprintf(name, sizeof name, "%s-%ld", factory->prefix, number);
    return bytes_copy(span_of(name));
}

void thread_factory_dress(const struct thread_factory *factory, int64_t number) {
    /* The system keeps 15 characters; the number is what tells threads apart, so the prefix gives way. */
    char name[SYSTEM_NAME_MAX + 1];
    int room = MAX(SYSTEM_NAME_MAX - snprintf(NULL, 0, "-%ld", number), 0);
    snprintf(name, sizeof name, "%.*s-%ld", room, factory->prefix, number);
    pthread_setname_np(pthread_self(), name);

    static _Atomic int64_t last_warning;
    int nice = getpriority(PRIO_PROCESS, (id_t)getpid()) + factory->nice;
    if (setpriority(PRIO_PROCESS, (id_t)gettid(), nice) != 0 && log_is_due(&last_warning))
        log_warn("thread %s cannot take nice %d: %m; lowering it needs CAP_SYS_NICE", name, factory->nice);
}
