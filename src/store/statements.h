/* statements.h - the schema and the queries, in SQL that every driver accepts. Private to this folder.
 * Parameters are $1, $2 and so on; users' text is never part of a statement. */
#ifndef STORE_STATEMENTS_H
#define STORE_STATEMENTS_H

#include "base/buffer.h"

enum statement {
    /* In the order of enum selection. */
    SQL_TASK_BY_ID,
    SQL_TASK_BY_IDEMPOTENCY_KEY,
    SQL_TASKS_IN_QUEUE,
    SQL_TASKS_OF_LOWEST_PRIORITY,
    SQL_TASKS_DUE,
    SQL_TASKS_OF_KEY,
    SQL_TASKS_AFTER_KEY,
    SQL_TASKS_FINISHED,

    /* Each oldest first, and followed by its newest-first twin. */
    SQL_STRETCH_END,
    SQL_STRETCH_END_DESCENDING,
    SQL_SEARCH,
    SQL_SEARCH_DESCENDING,
    SQL_SEARCH_UNFINISHED,
    SQL_SEARCH_UNFINISHED_DESCENDING,
    SQL_SEARCH_FINISHED,
    SQL_SEARCH_FINISHED_DESCENDING,

    SQL_PUT_BLOB,
    SQL_BLOBS,
    SQL_DELETE_BLOBS,
    SQL_PUT_LINK,
    SQL_LINKS,
    SQL_DELETE_LINK,
    SQL_PUT_RECORD,
    SQL_RECORDS,
    SQL_DELETE_RECORD,
    SQL_PUT_CHANGE,
    SQL_CHANGES,
    SQL_TRIM_CHANGES,
    SQL_DELETE_CHANGES,
    SQL_NODES, /* a shared store has its own */

    SQL_COUNT_RECORDS,
    SQL_ALL_TASKS,
    SQL_ALL_BLOBS,
    SQL_ALL_LINKS,
    SQL_ALL_RECORDS,
    SQL_ALL_CHANGES,
    STATEMENT_COUNT
};

/* A selection's parameters are its limit, its offset, and then the fields that it reads. */
enum { FIRST_LIKE_PARAMETER = 2 };

extern const char *const STATEMENTS[STATEMENT_COUNT];

struct dialect {
    const char *types[3];   /* its names for the kinds of column, indexed by enum value_type */
    const char *then_by_id; /* orders an index's ties; empty if the database does that by itself */
};

void statements_append_schema(struct buffer *sql, struct dialect dialect);

#endif
