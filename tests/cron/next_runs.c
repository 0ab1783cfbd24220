/* Answers each line "ZONE SECONDS EXPRESSION" with the time of the next run, in seconds, or with the error.
 */
#include "base/clock.h"
#include "base/cron.h"

#include <stdio.h>
#include <string.h>

int main(void) {
    char line[1024];
    while (fgets(line, sizeof line, stdin)) {
        char *rest = line;
        const char *zone = strsep(&rest, " ");
        int64_t seconds = strtoll(rest ?: "", &rest, 10);
        struct fault fault;
        struct cron *cron = cron_parse(rest, zone, &fault);
        if (cron)
            printf("%ld\n", cron_next(cron, seconds * SECOND_MS) / SECOND_MS);
        else
            puts(fault.field);
        cron_free(cron);
    }
    return 0;
}
