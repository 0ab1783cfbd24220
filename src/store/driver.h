/* driver.h - what a database must do to serve as a store. Private to this folder. */
#ifndef STORE_DRIVER_H
#define STORE_DRIVER_H

#include "store/statements.h"
#include "store/store.h"

/* To change the layout: raise this, change the schema, and have each driver migrate what came before. */
enum { STORE_FORMAT = 1 };

enum value_type { VALUE_INTEGER, VALUE_TEXT, VALUE_BLOB };

/* A parameter or a column. Bytes are borrowed, and are SQL's NULL when their data is NULL. Text that a
 * driver returns is followed by a NUL. */
struct value {
    enum value_type type;
    int64_t integer;
    struct span bytes;
};

struct values {
    const struct value *items;
    size_t count;
};

#define VALUES(...)                                                                                          \
    ((struct values){(struct value[]){__VA_ARGS__}, COUNT_OF(((struct value[]){__VA_ARGS__}))})

typedef void row_visitor(void *context, struct values columns);

static inline struct value integer_value(int64_t integer) {
    return (struct value){VALUE_INTEGER, .integer = integer};
}

/* Keeps the first column in the int64_t that is its context. */
row_visitor store_read_integer;

struct sharing_driver {
    bool (*catch_up)(struct store *store, struct journal_follower *follower);
    void (*join)(struct store *store, int64_t node, int64_t lease_ms);
    void (*describe_node)(struct store *store, struct span description);
    int64_t (*safe_until_us)(struct store *store);
    /* Each row holds an index into `names`. */
    void (*scan_unused_keys)(struct store *store, const struct key_name *names, size_t count,
                             row_visitor *visit, void *context);
};

/* None of these is called while the store has failed, but for rollback and close. */
struct store_driver {
    void (*begin)(struct store *store);
    /* A transaction that only reads, and sees one moment. */
    void (*begin_snapshot)(struct store *store);
    void (*commit)(struct store *store);
    void (*rollback)(struct store *store);
    /* `visit` is NULL for a statement that returns no rows. */
    void (*execute)(struct store *store, enum statement statement, struct values parameters,
                    row_visitor *visit, void *context);
    void (*get_tasks)(struct store *store, const int64_t *ids, size_t count, row_visitor *visit,
                      void *context);
    void (*put_tasks)(struct store *store, const struct task_write *writes, size_t count);
    void (*delete_tasks)(struct store *store, const int64_t *ids, size_t count);
    bool (*has_room)(struct store *store);
    int64_t (*size_bytes)(struct store *store);
    void (*close)(struct store *store);
    const struct sharing_driver *sharing; /* NULL if one daemon has the store to itself */
};

/* Each driver's own struct starts with this. */
struct store {
    const struct store_driver *driver;
    bool is_durable;
    char error[256]; /* empty unless it has failed */
};

/* Keeps the first failure. */
PRINTF_LIKE(2) void store_fail(struct store *store, const char *format, ...);
void store_execute(struct store *store, enum statement statement, struct values parameters,
                   row_visitor *visit, void *context);

#define COUNT_COLUMN(type, name) +1
enum { TASK_COLUMN_COUNT = 0 TASK_COLUMNS(COUNT_COLUMN) };

/* Between a row and its columns, in the order of TASK_COLUMNS. */
void task_row_to_values(const struct task_row *row, struct value values[TASK_COLUMN_COUNT]);
struct task_row task_row_from_values(const struct value values[TASK_COLUMN_COUNT]);

struct store *sqlite_store_open(const char *location, enum store_access access, struct fault *fault);
struct store *postgres_store_open(const char *url, enum store_access access, struct fault *fault);
bool postgres_check_url(const char *url, struct fault *fault);

#endif
