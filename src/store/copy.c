/* Copies a whole store, table by table, through the drivers, so any kind can be copied into any other. */
#include "store/driver.h"

enum { TASKS_AT_ONCE = 1024 };

struct copier {
    struct store *to;
    enum statement put;
    int64_t task_count;
    size_t gathered;
    struct task_row rows[TASKS_AT_ONCE];
    struct task_write writes[TASKS_AT_ONCE];
};

static void write_gathered(struct copier *copier) {
    store_put_tasks(copier->to, copier->writes, copier->gathered);
    while (copier->gathered > 0)
        task_row_release(&copier->rows[--copier->gathered]);
}

static void copy_task(void *context, struct values columns) {
    struct copier *copier = context;
    struct task_row *row = &copier->rows[copier->gathered];
    *row = task_row_from_values(columns.items);
    copier->writes[copier->gathered++] = (struct task_write){row, .is_new = true};
    copier->task_count++;
    if (copier->gathered == TASKS_AT_ONCE)
        write_gathered(copier);
}

/* Not every database tells text from other bytes. */
static void copy_row(void *context, struct values columns) {
    const struct copier *copier = context;
    struct value values[TASK_COLUMN_COUNT];
    for (size_t i = 0; i < columns.count; i++) {
        values[i] = columns.items[i];
        if (values[i].type != VALUE_INTEGER)
            values[i].type = copier->put == SQL_PUT_BLOB ? VALUE_BLOB : VALUE_TEXT;
    }
    store_execute(copier->to, copier->put, (struct values){values, columns.count}, NULL, NULL);
}

static int64_t copy_tables(struct store *from, struct store *to) {
    static const struct {
        enum statement all, put;
    } TABLES[] = {{SQL_ALL_BLOBS, SQL_PUT_BLOB},
                  {SQL_ALL_LINKS, SQL_PUT_LINK},
                  {SQL_ALL_RECORDS, SQL_PUT_RECORD},
                  {SQL_ALL_CHANGES, SQL_PUT_CHANGE}};
    struct copier *copier = xcalloc(1, sizeof *copier);
    copier->to = to;
    from->driver->begin_snapshot(from);
    store_execute(from, SQL_ALL_TASKS, (struct values){0}, copy_task, copier);
    write_gathered(copier);
    for (size_t i = 0; i < COUNT_OF(TABLES); i++) {
        copier->put = TABLES[i].put;
        store_execute(from, TABLES[i].all, (struct values){0}, copy_row, copier);
    }
    int64_t task_count = copier->task_count;
    free(copier);
    return task_count;
}

bool store_copy(struct store *from, struct store *to, int64_t *task_count, struct fault *fault) {
    /* A daemon writes records as it starts, so a store without any has never been used. */
    int64_t records = 0;
    store_begin(to);
    store_execute(to, SQL_COUNT_RECORDS, (struct values){0}, store_read_integer, &records);
    if (records > 0)
        return fault_set(fault, NULL,
                         "the store to copy to is not empty; name a new file or an unused database");
    *task_count = copy_tables(from, to);
    if (store_error(from))
        return fault_set(fault, NULL, "cannot read the store: %s", store_error(from));
    return store_commit(to) || fault_set(fault, NULL, "cannot write the copy: %s", store_error(to));
}
