/* The SQLite driver: WAL with synchronous=FULL, so a commit is one sync. One connection writes and
 * checkpoints, which keeps clear of the WAL-reset race in SQLite before 3.51.3. */
#include "store/driver.h"
#include "store/sqlite_file.h"

#include <errno.h>

enum {
    SQL_BEGIN = STATEMENT_COUNT,
    SQL_SNAPSHOT,
    SQL_COMMIT,
    SQL_INSERT,
    SQL_UPDATE,
    SQL_DELETE,
    PREPARED_COUNT
};

struct sqlite_store {
    struct store store;
    struct sqlite_file file;
    sqlite3_stmt *prepared[PREPARED_COUNT];
};

static struct sqlite_store *self_of(struct store *store) {
    return CONTAINER_OF(store, struct sqlite_store, store);
}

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

static void append_sql(struct buffer *sql, int statement) {
    switch (statement) {
    case SQL_BEGIN:
        buffer_append_text(sql, "BEGIN IMMEDIATE");
        break;
    case SQL_SNAPSHOT:
        buffer_append_text(sql, "BEGIN");
        break;
    case SQL_COMMIT:
        buffer_append_text(sql, "COMMIT");
        break;
    case SQL_INSERT:
        for (int i = 0; i < TASK_COLUMN_COUNT; i++)
            buffer_printf(sql, "%s$%d", i == 0 ? "INSERT OR FAIL INTO task VALUES (" : ", ", i + 1);
        buffer_append_text(sql, ")");
        break;
    case SQL_UPDATE:
        for (int i = 1; i < TASK_COLUMN_COUNT; i++)
            buffer_printf(sql, "%s%s = $%d", i == 1 ? "UPDATE OR FAIL task SET " : ", ", COLUMN_NAMES[i],
                          i + 1);
        buffer_append_text(sql, " WHERE id = $1");
        break;
    case SQL_DELETE:
        buffer_append_text(sql, "DELETE FROM task WHERE id = $1");
        break;
    default:
        buffer_append_text(sql, STATEMENTS[statement]);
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

static void run(struct sqlite_store *self, int statement, struct values parameters, row_visitor *visit,
                void *context) {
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

static void execute(struct store *store, enum statement statement, struct values parameters,
                    row_visitor *visit, void *context) {
    run(self_of(store), (int)statement, parameters, visit, context);
}

static void begin(struct store *store) {
    run(self_of(store), SQL_BEGIN, (struct values){0}, NULL, NULL);
}

static void begin_snapshot(struct store *store) {
    run(self_of(store), SQL_SNAPSHOT, (struct values){0}, NULL, NULL);
}

static void commit(struct store *store) {
    run(self_of(store), SQL_COMMIT, (struct values){0}, NULL, NULL);
}

static void rollback(struct store *store) {
    sqlite3 *db = self_of(store)->file.db;
    if (!sqlite3_get_autocommit(db))
        sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
    /* If the log could not grow, emptying it lets the next commit write over its start. */
    sqlite3_wal_checkpoint_v2(db, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
}

static void put_tasks(struct store *store, const struct task_write *writes, size_t count) {
    for (size_t i = 0; i < count && !store_error(store); i++) {
        struct value values[TASK_COLUMN_COUNT];
        task_row_to_values(writes[i].row, values);
        run(self_of(store), writes[i].is_new ? SQL_INSERT : SQL_UPDATE,
            (struct values){values, TASK_COLUMN_COUNT}, NULL, NULL);
    }
}

static void delete_tasks(struct store *store, const int64_t *ids, size_t count) {
    for (size_t i = 0; i < count && !store_error(store); i++)
        run(self_of(store), SQL_DELETE, VALUES({VALUE_INTEGER, .integer = ids[i]}), NULL, NULL);
}

static bool has_room(struct store *store) {
    return sqlite_file_keep_reserve(&self_of(store)->file);
}

static int64_t size_bytes(struct store *store) {
    return sqlite_file_size(&self_of(store)->file);
}

static void close_store(struct store *store) {
    struct sqlite_store *self = self_of(store);
    for (int i = 0; i < PREPARED_COUNT; i++)
        sqlite3_finalize(self->prepared[i]);
    sqlite_file_close(&self->file);
    free(self);
}

static const struct store_driver DRIVER = {
    .begin = begin,
    .begin_snapshot = begin_snapshot,
    .commit = commit,
    .rollback = rollback,
    .execute = execute,
    .put_tasks = put_tasks,
    .delete_tasks = delete_tasks,
    .has_room = has_room,
    .size_bytes = size_bytes,
    .close = close_store,
};

struct store *sqlite_store_open(const char *location, enum store_access access, struct fault *fault) {
    struct sqlite_store *self = xcalloc(1, sizeof *self);
    self->store.driver = &DRIVER;
    if (!sqlite_file_open(&self->file, location, access, fault)) {
        close_store(&self->store);
        return NULL;
    }
    self->store.is_durable = self->file.path != NULL;
    return &self->store;
}
