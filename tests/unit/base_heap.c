#include "base/heap.h"
#include "support/test.h"

TEST(an_empty_heap_has_no_first_and_ignores_removal) {
    struct heap heap = {0};
    struct heap_node stranger = {0};
    heap_remove(&heap, &stranger);
    assert_null(heap_first(&heap));
}

TEST(random_inserts_and_removals_keep_the_least_first) {
    struct heap heap = {0};
    struct heap_node nodes[200] = {0};
    bool inside[COUNT_OF(nodes)] = {0};
    for (int step = 0; step < 20000; step++) {
        size_t chosen = random_below(COUNT_OF(nodes));
        if (heap_first(&heap) && random_below(4) == 0)
            chosen = (size_t)(heap_first(&heap) - nodes);
        if (inside[chosen]) {
            heap_remove(&heap, &nodes[chosen]);
        } else {
            nodes[chosen] = (struct heap_node){(int64_t)random_below(20) - 10, step};
            heap_insert(&heap, &nodes[chosen]);
        }
        inside[chosen] = !inside[chosen];

        const struct heap_node *least = NULL;
        size_t count = 0;
        for (size_t i = 0; i < COUNT_OF(nodes); i++) {
            count += inside[i];
            if (inside[i] && (!least || nodes[i].major < least->major ||
                              (nodes[i].major == least->major && nodes[i].minor < least->minor)))
                least = &nodes[i];
        }
        assert_ptr_equal(heap_first(&heap), least);
        assert_int_equal(heap.count, count);
    }
    heap_free(&heap);
}
