/* Preloaded into the daemon, so that a test can make its wall clock jump: the symbolic link clock-offset,
 * in its folder, "points to" the seconds to add. The link steady-offset does the same for the steady clock.
 */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    char offset[24] = "";
    const char *link = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ? "clock-offset"
                       : clock == CLOCK_MONOTONIC                                ? "steady-offset"
                                                                                 : NULL;
    if (link && readlink(link, offset, sizeof offset - 1) > 0)
        now->tv_sec += strtol(offset, NULL, 10);
    return result;
}
