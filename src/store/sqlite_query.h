/* sqlite_query.h - runs the SQLite driver's statements, each prepared once. Private to this folder. */
#ifndef STORE_SQLITE_QUERY_H
#define STORE_SQLITE_QUERY_H

#include "store/driver.h"
#include "store/recent.h"
#include "store/sqlite_file.h"

/* They carry on from enum statement. */
enum {
    SQL_BEGIN = STATEMENT_COUNT,
    SQL_SNAPSHOT,
    SQL_COMMIT,
    SQL_INSERT_TASK,
    SQL_INSERT_TASKS,
    SQL_UPDATE_TASK,
    SQL_DELETE_TASK,
    SQL_PUT_LOG_PAGE,
    SQL_LOG_PAGES,
    PREPARED_COUNT
};

struct sqlite_store {
    struct store store;
    struct sqlite_file file;
    sqlite3_stmt *prepared[PREPARED_COUNT];

    struct recent recent;
    bool recent_is_loaded, log_is_new;
    int64_t log_generation, log_pages;
};

/* Does nothing once the store has failed. */
void sqlite_run(struct sqlite_store *self, int statement, struct values parameters, row_visitor *visit,
                void *context);
/* Straight to the task table. */
void sqlite_write_rows(void *self, const struct task_write *writes, size_t count);

#endif
