/* attempt->wake_fd is UNARMED, an eventfd, or SPENT once the attempt is interrupted. It is also the futex
 * on which interrupt_sleep waits. */
#include "runner/interrupt.h"

#include "base/clock.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { UNARMED = 0, SPENT = -1 };

/* Guards every wake_fd, so that a late interrupt cannot write to a descriptor that has moved on. */
static pthread_mutex_t wake_lock = PTHREAD_MUTEX_INITIALIZER;

void attempt_interrupt(struct attempt *attempt) {
    pthread_mutex_lock(&wake_lock);
    int armed = attempt->wake_fd;
    attempt->wake_fd = SPENT;
    atomic_store(&attempt->interrupted, true);
    if (armed > UNARMED)
        eventfd_write(armed, 1);
    else if (armed == UNARMED)
        syscall(SYS_futex, &attempt->wake_fd, FUTEX_WAKE_PRIVATE, 1);
    pthread_mutex_unlock(&wake_lock);
}

bool interrupt_arm(struct attempt *attempt, int wake_fd) {
    pthread_mutex_lock(&wake_lock);
    bool armed = !atomic_load(&attempt->interrupted);
    if (armed)
        attempt->wake_fd = wake_fd;
    pthread_mutex_unlock(&wake_lock);
    return armed;
}

void interrupt_disarm(struct attempt *attempt, int wake_fd) {
    pthread_mutex_lock(&wake_lock);
    bool spent = attempt->wake_fd == SPENT;
    if (!spent)
        attempt->wake_fd = UNARMED;
    pthread_mutex_unlock(&wake_lock);
    eventfd_t count;
    if (spent)
        eventfd_read(wake_fd, &count);
}

bool interrupt_sleep(struct attempt *attempt, int64_t deadline_us) {
    struct timespec until = clock_timespec(deadline_us);
    while (clock_steady_us() < deadline_us) {
        if (atomic_load(&attempt->interrupted))
            return false;
        syscall(SYS_futex, &attempt->wake_fd, FUTEX_WAIT_BITSET_PRIVATE, UNARMED, &until, NULL,
                FUTEX_BITSET_MATCH_ANY);
    }
    return true;
}
