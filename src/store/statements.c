#include "store/statements.h"

#include "store/driver.h"

/* A partial index serves only queries that repeat its condition word for word. */
#define UNFINISHED "state < 9"
#define FINISHED "state >= 9"
_Static_assert(TASK_SUCCEEDED == 9, "the schema names the first final state by its number");

#define TASKS "SELECT * FROM task WHERE "
#define IN_LANE UNFINISHED " AND state = $3 AND pool = $4 AND lane = $5"
#define PAGE " LIMIT $1 OFFSET $2"

#define STRETCH_END(order)                                                                                   \
    "SELECT id FROM task WHERE id > $1 AND id < $2 ORDER BY id " order " LIMIT 1 OFFSET $3"
#define IN_STRETCH "id > $1 AND id < $2"
#define IN_STATES "state BETWEEN $3 AND $4"
#define BY_STATE_INDEX(condition)                                                                            \
    "id IN (SELECT id FROM task WHERE " condition " AND " IN_STATES " AND id + 0 > $1 AND id + 0 < $2)"
#define SEARCH(source, order)                                                                                \
    TASKS source " AND ($5 IS NULL OR pool = $5) AND ($6 IS NULL OR handler = $6)"                           \
                 " AND ($7 IS NULL OR key = $7) AND ($8 IS NULL OR error_code = $8)"                         \
                 " AND ($9 IS NULL OR token = $9) AND ($10 = 0 OR finished_at > $10)"                        \
                 " AND ($11 = 0 OR (finished_at > 0 AND finished_at < $11)) ORDER BY id " order " LIMIT $12"

const char *const STATEMENTS[STATEMENT_COUNT] = {
    [SQL_TASK_BY_ID] = TASKS "id = $3" PAGE,
    [SQL_TASK_BY_IDEMPOTENCY_KEY] = TASKS "token = $3 AND idempotency_key = $4" PAGE,
    [SQL_TASKS_IN_QUEUE] = TASKS IN_LANE " AND (rank, seq) > ($6, $7) ORDER BY rank, seq" PAGE,
    [SQL_TASKS_OF_LOWEST_PRIORITY] =
        TASKS IN_LANE " AND rank = (SELECT max(rank) FROM task WHERE " IN_LANE ") ORDER BY seq" PAGE,
    [SQL_TASKS_DUE] = TASKS "due > 0 AND (due, id) > ($3, $4) ORDER BY due, id" PAGE,
    [SQL_TASKS_OF_KEY] = TASKS "key_slot > 0 AND pool = $3 AND key = $4 ORDER BY key_slot, seq" PAGE,
    [SQL_TASKS_AFTER_KEY] = TASKS "key_slot > 0 AND pool = $3 AND key > $4 ORDER BY key" PAGE,
    [SQL_TASKS_FINISHED] =
        TASKS FINISHED " AND state = $3 AND (finished_at, id) > ($4, $5) ORDER BY finished_at, id" PAGE,

    [SQL_STRETCH_END] = STRETCH_END("ASC"),
    [SQL_STRETCH_END_DESCENDING] = STRETCH_END("DESC"),
    [SQL_SEARCH] = SEARCH(IN_STRETCH " AND " IN_STATES, "ASC"),
    [SQL_SEARCH_DESCENDING] = SEARCH(IN_STRETCH " AND " IN_STATES, "DESC"),
    [SQL_SEARCH_UNFINISHED] = SEARCH(BY_STATE_INDEX(UNFINISHED), "ASC"),
    [SQL_SEARCH_UNFINISHED_DESCENDING] = SEARCH(BY_STATE_INDEX(UNFINISHED), "DESC"),
    [SQL_SEARCH_FINISHED] = SEARCH(BY_STATE_INDEX(FINISHED), "ASC"),
    [SQL_SEARCH_FINISHED_DESCENDING] = SEARCH(BY_STATE_INDEX(FINISHED), "DESC"),

    [SQL_PUT_BLOB] = "INSERT INTO blob VALUES ($1, $2, $3, $4)"
                     " ON CONFLICT (task, kind, number) DO UPDATE SET bytes = excluded.bytes",
    [SQL_BLOBS] = "SELECT number, bytes FROM blob WHERE task = $1 AND kind = $2 AND number >= $3 ORDER BY "
                  "number LIMIT $4",
    [SQL_DELETE_BLOBS] = "DELETE FROM blob WHERE task = $1 AND kind BETWEEN $2 AND $3",
    [SQL_PUT_LINK] = "INSERT INTO link VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
    [SQL_LINKS] = "SELECT * FROM link WHERE parent = $1 ORDER BY child, place LIMIT $2",
    [SQL_DELETE_LINK] = "DELETE FROM link WHERE parent = $1 AND child = $2 AND place = $3",
    [SQL_PUT_RECORD] = "INSERT INTO record VALUES ($1, $2, $3) ON CONFLICT (kind, name) DO UPDATE SET value "
                       "= excluded.value",
    [SQL_RECORDS] = "SELECT name, value FROM record WHERE kind = $1",
    [SQL_DELETE_RECORD] = "DELETE FROM record WHERE kind = $1 AND name = $2",
    [SQL_PUT_CHANGE] = "INSERT INTO change VALUES ($1, $2, $3)",
    [SQL_CHANGES] = "SELECT id, entry FROM change WHERE pool = $1 ORDER BY id DESC",
    [SQL_TRIM_CHANGES] =
        "DELETE FROM change WHERE pool = $1"
        " AND id <= (SELECT id FROM change WHERE pool = $1 ORDER BY id DESC LIMIT 1 OFFSET $2)",
    [SQL_DELETE_CHANGES] = "DELETE FROM change WHERE pool = $1",

    [SQL_COUNT_RECORDS] = "SELECT count(*) FROM record",
    [SQL_ALL_TASKS] = "SELECT * FROM task",
    [SQL_ALL_BLOBS] = "SELECT * FROM blob",
    [SQL_ALL_LINKS] = "SELECT * FROM link",
    [SQL_ALL_RECORDS] = "SELECT * FROM record",
    [SQL_ALL_CHANGES] = "SELECT * FROM change",
};

/* Every index is paid for by each task that enters it, so a plain task is in just one at a time. */
static const char INDEXES[] =
    "CREATE INDEX task_queue ON task (state, pool, lane, rank, seq) WHERE " UNFINISHED ";"
    "CREATE INDEX task_finished ON task (state, finished_at%s) WHERE " FINISHED ";"
    "CREATE INDEX task_due ON task (due%s) WHERE due > 0;"
    "CREATE INDEX task_key ON task (pool, key, key_slot, seq) WHERE key_slot > 0;"
    "CREATE UNIQUE INDEX task_idempotency ON task (idempotency_key, token) WHERE idempotency_key IS NOT "
    "NULL;";

#define DEFINE_COLUMN(type, name) buffer_printf(sql, #name " %s, ", types[VALUE_##type]);

void statements_append_schema(struct buffer *sql, struct dialect dialect) {
    const char *const *types = dialect.types;
    const char *integer = types[VALUE_INTEGER];
    const char *text = types[VALUE_TEXT];
    buffer_append_text(sql, "CREATE TABLE task (");
    TASK_COLUMNS(DEFINE_COLUMN)
    buffer_append_text(sql, "PRIMARY KEY (id));");
    buffer_printf(sql, INDEXES, dialect.then_by_id, dialect.then_by_id);
    buffer_printf(
        sql, "CREATE TABLE blob (task %s, kind %s, number %s, bytes %s, PRIMARY KEY (task, kind, number));",
        integer, integer, integer, types[VALUE_BLOB]);
    buffer_printf(sql,
                  "CREATE TABLE link (parent %s, child %s, place %s, PRIMARY KEY (parent, child, place));",
                  integer, integer, integer);
    buffer_printf(sql, "CREATE TABLE record (kind %s, name %s, value %s, PRIMARY KEY (kind, name));", integer,
                  text, text);
    buffer_printf(sql, "CREATE TABLE change (pool %s, id %s, entry %s, PRIMARY KEY (pool, id));", text,
                  integer, text);
}
