/* fault.h - why some input was refused, in words for whoever wrote it. */
#ifndef BASE_FAULT_H
#define BASE_FAULT_H

#include "base/memory.h"

struct fault {
    char field[160];   /* a path such as "retry.backoff" or "command[2]"; empty if no field is at fault */
    char message[640]; /* what is wrong and how to fix it: lower case, no full stop, never a secret */
    int line;          /* in the configuration file; 0 if unknown */
};

/* Fills the fault and returns false, so that a check can end in `return fault_set(...)`.
 * `field` may be NULL. */
PRINTF_LIKE(3) bool fault_set(struct fault *fault, const char *field, const char *format, ...);

/* Puts an enclosing name, or an index such as "[3]", in front of the field. Returns false. */
PRINTF_LIKE(2) bool fault_within(struct fault *fault, const char *format, ...);

#endif
