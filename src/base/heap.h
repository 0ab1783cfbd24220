/* heap.h - a priority queue of nodes embedded in their owners, with removal from the middle.
 * The heap owns no node, and takes no lock. */
#ifndef BASE_HEAP_H
#define BASE_HEAP_H

#include "base/memory.h"

/* The least (major, minor) comes first. Change neither while the node is in a heap. */
struct heap_node {
    int64_t major, minor;
    size_t position; /* 1-based; 0 when in no heap */
};

/* Starts as {0}. */
struct heap {
    struct heap_node **nodes;
    size_t count, capacity;
};

static inline bool heap_before(const struct heap_node *a, const struct heap_node *b) {
    return a->major != b->major ? a->major < b->major : a->minor < b->minor;
}

static inline struct heap_node *heap_first(const struct heap *heap) {
    return heap->count > 0 ? heap->nodes[0] : NULL;
}

void heap_insert(struct heap *heap, struct heap_node *node);
/* Does nothing to a node that is in no heap. */
void heap_remove(struct heap *heap, struct heap_node *node);
void heap_free(struct heap *heap);

#endif
