/* Preloaded into the daemon: while the file no-threads is in its folder, pthread_create fails as it does at
 * the limit on processes. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                   void *argument) {
    __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
    return access("no-threads", F_OK) == 0 ? EAGAIN : create(thread, attributes, body, argument);
}
