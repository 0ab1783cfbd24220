/* memory.h - allocation that cannot fail, and small helpers that every file needs.
 *
 * Input is bounded before it is allocated for, so running out of memory aborts: a restart recovers
 * every accepted task, which a half-finished turn could not promise. Any thread may call. */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN, MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define NEVER_NULL __attribute__((returns_nonnull))

#define KIB ((int64_t)1024)
#define MIB (1024 * KIB)

/* The caller frees each result with free(). */
NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xrealloc(void *memory, size_t size);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL PRINTF_LIKE(1) char *xasprintf(const char *format, ...);
/* NULL stays NULL. */
char *xstrdup(const char *text);

#endif
