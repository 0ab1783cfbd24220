#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *checked(void *memory) {
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xmalloc(size_t size) {
    return checked(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size) {
    return checked(calloc(MAX(count, 1), size));
}

void *xrealloc(void *memory, size_t size) {
    return checked(realloc(memory, MAX(size, 1)));
}

char *xstrndup(const char *text, size_t length) {
    return checked(strndup(text, length));
}

char *xasprintf(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

char *xstrdup(const char *text) {
    return text ? checked(strdup(text)) : NULL;
}
