/* table.h - uthash's hash tables and utlist's lists, with what they lack. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#define uthash_fatal(message) abort()
#include <uthash.h>
#include <utlist.h>

/* Empties a table, and passes each item to `free_item`. */
#define TABLE_FREE(table, free_item)                                                                         \
    do {                                                                                                     \
        __typeof__(table) item_ = (table);                                                                   \
        HASH_CLEAR(hh, table);                                                                               \
        for (__typeof__(table) next_; item_; item_ = next_) {                                                \
            next_ = item_->hh.next;                                                                          \
            free_item(item_);                                                                                \
        }                                                                                                    \
    } while (0)

#endif
