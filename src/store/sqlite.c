/* The SQLite driver: WAL with synchronous=FULL, so a commit is one sync. One connection writes and
 * checkpoints, which keeps clear of the WAL-reset race in SQLite before 3.51.3.
 *
 * The log of recent tasks (recent.h) lies in the table `recent`, in rows that each fill one page and are
 * written over in place, so that a commit touches no other page for them. The log is the rows from 0 on that
 * have the generation of row 0; a fold begins the next generation. */
#include "store/sqlite_query.h"

#include <endian.h>

enum {
    LOG_PAGE_BYTES = 4032,
    LOG_PAGES_MAX = 1024,
    FOLD_AT_FINISHED = 1024, /* few enough that a fold holds a turn up by only a millisecond or so */
};

struct log_page {
    uint64_t generation, length; /* little-endian */
    char bytes[LOG_PAGE_BYTES];
};

static struct sqlite_store *self_of(struct store *store) {
    return CONTAINER_OF(store, struct sqlite_store, store);
}

static void run_plain(struct sqlite_store *self, int statement) {
    sqlite_run(self, statement, (struct values){0}, NULL, NULL);
}

static void read_log_page(void *context, struct values columns) {
    struct sqlite_store *self = context;
    struct log_page page = {0};
    memcpy(&page, columns.items[0].bytes.data, MIN(columns.items[0].bytes.length, sizeof page));
    if (self->log_pages == 0)
        self->log_generation = (int64_t)le64toh(page.generation);
    if (self->log_generation == (int64_t)le64toh(page.generation)) {
        buffer_append(&self->recent.log, page.bytes, MIN(le64toh(page.length), sizeof page.bytes));
        self->log_pages++;
    }
}

static void load_recent(struct sqlite_store *self) {
    if (self->recent_is_loaded)
        return;
    recent_clear(&self->recent);
    self->log_pages = 0;
    self->log_is_new = false;
    for (int64_t page = 0; page == self->log_pages; page++)
        sqlite_run(self, SQL_LOG_PAGES, VALUES(integer_value(page)), read_log_page, self);
    if (!recent_replay(&self->recent, buffer_span(&self->recent.log)))
        store_fail(&self->store, "the log of recent tasks is damaged; restore the store from a backup");
    buffer_truncate(&self->recent.log, 0);
    self->recent_is_loaded = !store_error(&self->store);
}

static void fold(struct sqlite_store *self, size_t spared_bytes) {
    recent_fold(&self->recent, spared_bytes, sqlite_write_rows, self);
    self->log_generation++;
    self->log_pages = 0;
    self->log_is_new = true;
}

static void store_log(struct sqlite_store *self) {
    struct buffer *log = &self->recent.log;
    if (self->recent.finished_count >= FOLD_AT_FINISHED ||
        (int64_t)log->length > (LOG_PAGES_MAX - self->log_pages) * LOG_PAGE_BYTES)
        fold(self, LOG_PAGES_MAX / 2 * LOG_PAGE_BYTES);
    for (size_t done = 0; done < log->length || self->log_is_new; done += LOG_PAGE_BYTES) {
        size_t length = MIN(log->length - done, LOG_PAGE_BYTES);
        struct log_page page = {htole64((uint64_t)self->log_generation), htole64(length)};
        memcpy(page.bytes, buffer_span(log).data + done, length);
        sqlite_run(self, SQL_PUT_LOG_PAGE,
                   VALUES(integer_value(self->log_pages++),
                          {VALUE_BLOB, .bytes = {(const char *)&page, sizeof page}}),
                   NULL, NULL);
        self->log_is_new = false;
    }
    buffer_truncate(log, 0);
}

static void begin(struct store *store) {
    run_plain(self_of(store), SQL_BEGIN);
    load_recent(self_of(store));
}

static void begin_snapshot(struct store *store) {
    run_plain(self_of(store), SQL_SNAPSHOT);
    self_of(store)->recent_is_loaded = false; /* a daemon may have written since */
    load_recent(self_of(store));
}

static void commit(struct store *store) {
    store_log(self_of(store));
    run_plain(self_of(store), SQL_COMMIT);
}

static void rollback(struct store *store) {
    sqlite3 *db = self_of(store)->file.db;
    if (!sqlite3_get_autocommit(db))
        sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
    self_of(store)->recent_is_loaded = false;
    /* If the WAL could not grow, emptying it lets the next commit write over its start. */
    sqlite3_wal_checkpoint_v2(db, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
}

/* Whether the statement could select a recent task, other than by its id. */
static bool needs_fold(enum statement statement, struct values parameters) {
    if (statement == SQL_TASKS_IN_QUEUE || statement == SQL_TASKS_OF_LOWEST_PRIORITY)
        return parameters.items[FIRST_LIKE_PARAMETER].integer >= TASK_CLAIMED;
    return statement >= SQL_TASKS_FINISHED && statement <= SQL_SEARCH_FINISHED_DESCENDING;
}

static void visit_recent(const struct recent_task *task, row_visitor *visit, void *context) {
    struct value columns[TASK_COLUMN_COUNT];
    task_row_to_values(&task->row, columns);
    visit(context, (struct values){columns, TASK_COLUMN_COUNT});
}

/* A fold changes nothing that anyone can see, so a read succeeds even if its fold cannot be committed. */
static void fold_and_read(struct store *store, enum statement statement, struct values parameters,
                          row_visitor *visit, void *context) {
    struct sqlite_store *self = self_of(store);
    bool is_alone = sqlite3_get_autocommit(self->file.db);
    if (is_alone)
        begin(store);
    fold(self, 0);
    sqlite_run(self, (int)statement, parameters, visit, context);
    if (is_alone && !store_error(store) && !store_commit(store))
        store_rollback(store);
}

/* For the selections that name one task. */
static const struct recent_task *select_recent(const struct recent *recent, enum statement statement,
                                               struct values parameters) {
    if (statement == SQL_TASK_BY_ID)
        return recent_find(recent, parameters.items[FIRST_LIKE_PARAMETER].integer);
    if (statement != SQL_TASK_BY_IDEMPOTENCY_KEY)
        return NULL;
    const struct value *token = &parameters.items[FIRST_LIKE_PARAMETER];
    const struct recent_task *task = recent_find_idempotent(recent, token[1].bytes);
    return task && span_equals(bytes_span(task->row.token), token->bytes) ? task : NULL;
}

static void execute(struct store *store, enum statement statement, struct values parameters,
                    row_visitor *visit, void *context) {
    struct sqlite_store *self = self_of(store);
    load_recent(self);
    const struct recent_task *task = select_recent(&self->recent, statement, parameters);
    if (task)
        visit_recent(task, visit, context);
    else if (self->recent.tasks && needs_fold(statement, parameters))
        fold_and_read(store, statement, parameters, visit, context);
    else
        sqlite_run(self, (int)statement, parameters, visit, context);
    for (task = self->recent.tasks; task && statement == SQL_ALL_TASKS; task = task->hh.next)
        visit_recent(task, visit, context);
}

static void get_tasks(struct store *store, const int64_t *ids, size_t count, row_visitor *visit,
                      void *context) {
    for (size_t i = 0; i < count; i++)
        store_execute(store, SQL_TASK_BY_ID,
                      VALUES(integer_value(1), integer_value(0), integer_value(ids[i])), visit, context);
}

static void put_tasks(struct store *store, const struct task_write *writes, size_t count) {
    struct sqlite_store *self = self_of(store);
    struct task_write *rows = xmalloc(count * sizeof *rows);
    size_t row_count = 0;
    for (const struct task_write *write = writes; write < writes + count; write++) {
        struct recent_task *task = write->is_new ? NULL : recent_find(&self->recent, write->row->id);
        bool has_no_row = write->is_new || task;
        if (has_no_row && recent_suits(&self->recent, write->row)) {
            recent_put(&self->recent, task, write->row);
            continue;
        }
        rows[row_count++] = (struct task_write){write->row, .is_new = has_no_row};
        if (task)
            recent_remove(&self->recent, task);
    }
    sqlite_write_rows(self, rows, row_count);
    free(rows);
    /* Bounds the memory of a transaction that writes a great many. */
    if (self->recent.log.length > LOG_PAGES_MAX * (size_t)LOG_PAGE_BYTES)
        fold(self, 0);
}

static void delete_tasks(struct store *store, const int64_t *ids, size_t count) {
    struct sqlite_store *self = self_of(store);
    for (size_t i = 0; i < count; i++) {
        struct recent_task *task = recent_find(&self->recent, ids[i]);
        if (task)
            recent_remove(&self->recent, task);
        else
            sqlite_run(self, SQL_DELETE_TASK, VALUES(integer_value(ids[i])), NULL, NULL);
    }
}

static bool has_room(struct store *store) {
    return sqlite_file_keep_reserve(&self_of(store)->file);
}

static int64_t size_bytes(struct store *store) {
    return sqlite_file_size(&self_of(store)->file);
}

static void close_store(struct store *store) {
    struct sqlite_store *self = self_of(store);
    recent_clear(&self->recent);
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
    .get_tasks = get_tasks,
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
