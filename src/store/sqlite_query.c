#include "store/sqlite_query.h"

#include <errno.h>

/* Rows that share a statement share the cost of opening the table and its indexes. */
enum { ROWS_AT_ONCE = 16 };

static void fail(struct sqlite_store *self) {
    int code = sqlite3_errcode(self->file.db);
    errno = code == SQLITE_IOERR ? sqlite3_system_errno(self->file.db) : 0;
    bool is_full = code == SQLITE_FULL || errno == ENOSPC || errno == EDQUOT;
    if (errno)
        store_fail(&self->store, "%s (%m)", sqlite3_errmsg(self->file.db));
    else
        store_fail(&self->store, "%s", sqlite3_errmsg(self->file.db));
    if (is_full)
        sqlite_file_spend_reserve(&self->file);
}

#define NAME_COLUMN(type, name) #name,
static const char *const COLUMN_NAMES[] = {TASK_COLUMNS(NAME_COLUMN)};

static void append_insert(struct buffer *sql, int rows) {
    buffer_append_text(sql, "INSERT OR FAIL INTO task VALUES ");
    for (int i = 0; i < rows * TASK_COLUMN_COUNT; i++)
        buffer_append_text(sql, i == 0 ? "(?" : i % TASK_COLUMN_COUNT == 0 ? "), (?" : ", ?");
    buffer_append_char(sql, ')');
}

static void append_sql(struct buffer *sql, int statement) {
    static const char *const OWN[PREPARED_COUNT] = {
        [SQL_BEGIN] = "BEGIN IMMEDIATE",
        [SQL_SNAPSHOT] = "BEGIN",
        [SQL_COMMIT] = "COMMIT",
        [SQL_DELETE_TASK] = "DELETE FROM task WHERE id = $1",
        [SQL_PUT_LOG_PAGE] = "INSERT OR REPLACE INTO recent VALUES ($1, $2)",
        [SQL_LOG_PAGES] = "SELECT bytes FROM recent WHERE page = $1",
    };
    if (statement == SQL_INSERT_TASK || statement == SQL_INSERT_TASKS) {
        append_insert(sql, statement == SQL_INSERT_TASK ? 1 : ROWS_AT_ONCE);
    } else if (statement == SQL_UPDATE_TASK) {
        for (int i = 1; i < TASK_COLUMN_COUNT; i++)
            buffer_printf(sql, "%s%s = $%d", i == 1 ? "UPDATE OR FAIL task SET " : ", ", COLUMN_NAMES[i],
                          i + 1);
        buffer_append_text(sql, " WHERE id = $1");
    } else {
        buffer_append_text(sql, statement < STATEMENT_COUNT ? STATEMENTS[statement] : OWN[statement]);
    }
}

static sqlite3_stmt *prepare(struct sqlite_store *self, int statement) {
    if (!self->prepared[statement]) {
        struct buffer sql = {0};
        append_sql(&sql, statement);
        for (char *mark = sql.data; (mark = strchr(mark, '$'));)
            *mark = '?'; /* SQLite's spelling of a numbered parameter */
        sqlite3_prepare_v3(self->file.db, sql.data, -1, SQLITE_PREPARE_PERSISTENT, &self->prepared[statement],
                           NULL);
        buffer_free(&sql);
    }
    return self->prepared[statement];
}

static int bind(sqlite3_stmt *query, int position, const struct value *value) {
    if (value->type == VALUE_INTEGER)
        return sqlite3_bind_int64(query, position, value->integer);
    if (value->type == VALUE_TEXT)
        return sqlite3_bind_text(query, position, value->bytes.data, (int)value->bytes.length, SQLITE_STATIC);
    return sqlite3_bind_blob(query, position, value->bytes.data, (int)value->bytes.length, SQLITE_STATIC);
}

static struct value read_column(sqlite3_value *column) {
    int type = sqlite3_value_type(column);
    if (type == SQLITE_INTEGER)
        return (struct value){VALUE_INTEGER, .integer = sqlite3_value_int64(column)};
    if (type == SQLITE_NULL)
        return (struct value){VALUE_TEXT};
    const char *data =
        type == SQLITE_BLOB ? sqlite3_value_blob(column) : (const void *)sqlite3_value_text(column);
    return (struct value){type == SQLITE_BLOB ? VALUE_BLOB : VALUE_TEXT,
                          .bytes = {data ?: "", (size_t)sqlite3_value_bytes(column)}};
}

void sqlite_run(struct sqlite_store *self, int statement, struct values parameters, row_visitor *visit,
                void *context) {
    if (store_error(&self->store))
        return;
    sqlite3_stmt *query = prepare(self, statement);
    int status = query ? SQLITE_OK : SQLITE_ERROR;
    for (size_t i = 0; i < parameters.count && status == SQLITE_OK; i++)
        status = bind(query, (int)i + 1, &parameters.items[i]);
    if (status == SQLITE_OK) {
        while ((status = sqlite3_step(query)) == SQLITE_ROW && visit) {
            struct value columns[TASK_COLUMN_COUNT];
            int count = MIN(sqlite3_data_count(query), TASK_COLUMN_COUNT);
            for (int i = 0; i < count; i++)
                columns[i] = read_column(sqlite3_column_value(query, i));
            visit(context, (struct values){columns, (size_t)count});
        }
    }
    if (status != SQLITE_DONE)
        fail(self);
    sqlite3_reset(query);
}

void sqlite_write_rows(void *self, const struct task_write *writes, size_t count) {
    struct value values[ROWS_AT_ONCE * TASK_COLUMN_COUNT];
    for (size_t done = 0, rows; done < count; done += rows) {
        rows = 0;
        while (rows < ROWS_AT_ONCE && done + rows < count && writes[done + rows].is_new)
            rows++;
        int statement = rows == ROWS_AT_ONCE ? SQL_INSERT_TASKS
                        : rows > 0           ? SQL_INSERT_TASK
                                             : SQL_UPDATE_TASK;
        rows = rows == ROWS_AT_ONCE ? rows : 1;
        for (size_t i = 0; i < rows; i++)
            task_row_to_values(writes[done + i].row, values + i * TASK_COLUMN_COUNT);
        sqlite_run(self, statement, (struct values){values, rows * TASK_COLUMN_COUNT}, NULL, NULL);
    }
}
