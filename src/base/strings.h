/* strings.h - short lists of owned strings, and of owned name and value pairs. Both start as {0}. */
#ifndef BASE_STRINGS_H
#define BASE_STRINGS_H

#include "base/memory.h"

struct strings {
    char **items; /* followed by a NULL, once there is one */
    size_t count;
};

/* Takes `text`, which the list later frees. */
void strings_add(struct strings *list, char *text);
bool strings_contain(const struct strings *list, const char *text);
void strings_free(struct strings *list);

/* names.items[i] goes with values.items[i]. */
struct pairs {
    struct strings names, values;
};

void pairs_free(struct pairs *pairs);

#endif
