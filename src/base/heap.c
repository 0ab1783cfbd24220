#include "base/heap.h"

static void place(struct heap *heap, size_t index, struct heap_node *node) {
    heap->nodes[index] = node;
    node->position = index + 1;
}

/* Moves the hole at `index` to where `node` belongs, and fills it. */
static void settle(struct heap *heap, size_t index, struct heap_node *node) {
    while (index > 0 && heap_before(node, heap->nodes[(index - 1) / 2])) {
        place(heap, index, heap->nodes[(index - 1) / 2]);
        index = (index - 1) / 2;
    }
    for (size_t child; (child = 2 * index + 1) < heap->count; index = child) {
        child += child + 1 < heap->count && heap_before(heap->nodes[child + 1], heap->nodes[child]);
        if (!heap_before(heap->nodes[child], node))
            break;
        place(heap, index, heap->nodes[child]);
    }
    place(heap, index, node);
}

void heap_insert(struct heap *heap, struct heap_node *node) {
    if (heap->count == heap->capacity) {
        heap->capacity = MAX(heap->capacity * 2, 16);
        heap->nodes = xrealloc(heap->nodes, heap->capacity * sizeof(struct heap_node *));
    }
    settle(heap, heap->count++, node);
}

void heap_remove(struct heap *heap, struct heap_node *node) {
    if (node->position == 0)
        return;
    struct heap_node *last = heap->nodes[--heap->count];
    if (last != node)
        settle(heap, node->position - 1, last);
    node->position = 0;
}

void heap_free(struct heap *heap) {
    free(heap->nodes);
    *heap = (struct heap){0};
}
