/* names.h - the rules for names, and help for whoever mistypes one. Any thread may call. */
#ifndef CONFIG_NAMES_H
#define CONFIG_NAMES_H

#include "base/buffer.h"
#include "base/fault.h"

enum { NAME_MAX_LENGTH = 64, NAME_SIZE = NAME_MAX_LENGTH + 1 };

/* Whether this may name a pool, handler, schedule or token. */
bool name_check(const char *name, struct fault *fault);

/* Compares setting names and enum values, whatever their case, '-' or '_'. */
bool names_match(const char *a, const char *b);

/* Start with {.typed = ...}, offer every valid name, then refuse. */
struct suggester {
    const char *typed;
    const char *nearest;
    size_t distance;
    struct buffer all;
};

void suggester_offer(struct suggester *suggester, const char *name);
/* Sets the fault to `problem` followed by the nearest name, or by the choices if none is near. Frees the
 * suggester and returns false. */
PRINTF_LIKE(4)
bool suggester_refuse(struct suggester *suggester, struct fault *fault, const char *field,
                      const char *problem, ...);

#endif
