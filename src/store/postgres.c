/* The PostgreSQL driver. A transaction begins by taking one lock, so there is one writer at a time, as with
 * SQLite. Writes are only queued, so a turn costs one round trip for each read and one for its commit. */
#include "base/clock.h"
#include "store/postgres_keeper.h"
#include "store/postgres_schema.h"

#include <endian.h>

enum { POSITION_UNKNOWN = -1 };

struct postgres_store {
    struct store store;
    char *url;
    struct postgres_link link;
    struct keeper keeper;
    Oid task_type, task_array_type; /* looked up again after a failure, which may have been a restore */

    int64_t position;  /* the serial of the last record that this node has read or written */
    bool is_caught_up; /* in this transaction */
};

static struct postgres_store *self_of(struct store *store) {
    return CONTAINER_OF(store, struct postgres_store, store);
}

static void pass_on_failure(struct postgres_store *self) {
    if (self->link.error[0])
        store_fail(&self->store, "%s", self->link.error);
}

static void run(struct postgres_store *self, const char *sql, struct values parameters, row_visitor *visit,
                void *context) {
    link_queue(&self->link, sql, parameters);
    if (visit || !self->link.is_in_transaction)
        link_exchange(&self->link, visit, context);
    pass_on_failure(self);
}

static void begin(struct store *store) {
    struct postgres_store *self = self_of(store);
    self->link.is_in_transaction = true;
    self->is_caught_up = false;
    run(self, "BEGIN ISOLATION LEVEL READ COMMITTED", (struct values){0}, NULL, NULL);
    /* A copy is no node, and may take its time. */
    int64_t stall_ms = self->keeper.has_thread ? keeper_stall_ms(&self->keeper) : 0;
    run(self,
        "SELECT set_config('idle_in_transaction_session_timeout', $1::text, true),"
        " pg_advisory_xact_lock(" WRITER_LOCK ")",
        VALUES(integer_value(stall_ms)), NULL, NULL);
}

static void begin_snapshot(struct store *store) {
    self_of(store)->link.is_in_transaction = true;
    run(self_of(store), "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", (struct values){0}, NULL, NULL);
}

static void commit(struct store *store) {
    struct postgres_store *self = self_of(store);
    link_queue(&self->link, "COMMIT", (struct values){0});
    self->link.is_in_transaction = self->is_caught_up = false;
    link_exchange(&self->link, NULL, NULL);
    pass_on_failure(self);
}

static void rollback(struct store *store) {
    struct postgres_store *self = self_of(store);
    link_reset(&self->link);
    self->position = POSITION_UNKNOWN;
    self->is_caught_up = false;
    self->task_type = 0;
}

struct journal_reader {
    struct postgres_store *self;
    struct journal_follower *follower;
    bool is_whole;
    int64_t last_serial;
};

/* The first row holds the time and the last serial, and the others are records. */
static void read_journal(void *context, struct values row) {
    struct journal_reader *reader = context;
    struct journal_follower *follower = reader->follower;
    int64_t serial = row.items[0].integer;
    if (!row.items[2].bytes.data) {
        follower->clock_us = row.items[1].integer;
        follower->heard_us = clock_steady_us();
        reader->is_whole = reader->is_whole && serial >= reader->self->position;
        reader->last_serial = serial;
        return;
    }
    reader->is_whole = reader->is_whole && serial == ++reader->self->position;
    if (reader->is_whole && follower->visit)
        follower->visit(follower->context, (enum record_kind)row.items[1].integer, row.items[2].bytes.data,
                        row.items[3].bytes);
}

static bool catch_up(struct store *store, struct journal_follower *follower) {
    struct postgres_store *self = self_of(store);
    struct journal_reader reader = {self, follower, self->position != POSITION_UNKNOWN};
    run(self,
        "SELECT coalesce(max(serial), 0), (extract(epoch FROM clock_timestamp()) * 1e6)::bigint, NULL, NULL"
        " FROM record UNION ALL (SELECT serial, kind, name, value FROM record WHERE serial > $1 ORDER BY "
        "serial)",
        VALUES(integer_value(reader.is_whole ? self->position : INT64_MAX)), read_journal, &reader);
    self->position = reader.last_serial;
    self->is_caught_up = self->link.is_in_transaction;
    return reader.is_whole && !store_error(store);
}

/* A version whose value is NULL says that the record is deleted. */
static void append_record(struct postgres_store *self, struct values record) {
    if (!self->is_caught_up)
        catch_up(&self->store, &(struct journal_follower){0});
    run(self, "INSERT INTO record VALUES ($1, $2, $3, $4)",
        VALUES(record.items[0], record.items[1],
               record.count > 2 ? record.items[2] : (struct value){VALUE_TEXT},
               integer_value(++self->position)),
        NULL, NULL);
}

#define LATEST_RECORDS(columns, condition)                                                                   \
    "SELECT " columns " FROM (SELECT DISTINCT ON (kind, name) * FROM record WHERE " condition                \
    " ORDER BY kind DESC, name DESC, serial DESC) latest WHERE value IS NOT NULL"

static void execute(struct store *store, enum statement statement, struct values parameters,
                    row_visitor *visit, void *context) {
    static const char *const OWN[STATEMENT_COUNT] = {
        [SQL_RECORDS] = LATEST_RECORDS("name, value", "kind = $1"),
        [SQL_ALL_RECORDS] = LATEST_RECORDS("kind, name, value", "kind < 4"),
        [SQL_NODES] = ("SELECT node, (extract(epoch FROM renewed) * 1e3)::bigint, description FROM lease"
                       " WHERE expires > clock_timestamp() ORDER BY node"),
    };
    _Static_assert(RECORD_NODE == 4, "a copy leaves out the kinds that concern only live nodes");
    if (statement == SQL_PUT_RECORD || statement == SQL_DELETE_RECORD)
        append_record(self_of(store), parameters);
    else
        run(self_of(store), OWN[statement] ?: STATEMENTS[statement], parameters, visit, context);
}

/* Arrays, in the server's binary form */

static void put_u32(struct buffer *out, size_t value) {
    buffer_append(out, &(uint32_t){htobe32((uint32_t)value)}, sizeof(uint32_t));
}

static void put_bigint(struct buffer *out, int64_t value) {
    put_u32(out, sizeof value);
    buffer_append(out, &(uint64_t){htobe64((uint64_t)value)}, sizeof value);
}

static void put_bytea(struct buffer *out, struct span value) {
    put_u32(out, value.data ? value.length : UINT32_MAX);
    if (value.data)
        buffer_append(out, value.data, value.length);
}

static struct buffer open_array(Oid item_type, size_t count) {
    struct buffer out = {0};
    const size_t header[] = {/* dimensions */ 1, /* has nulls */ 0, item_type, count, /* first index */ 1};
    for (size_t i = 0; i < COUNT_OF(header); i++)
        put_u32(&out, header[i]);
    return out;
}

static void put_task(struct buffer *out, const struct task_row *row) {
    struct value values[TASK_COLUMN_COUNT];
    task_row_to_values(row, values);
    size_t start = out->length;
    put_u32(out, 0);
    put_u32(out, TASK_COLUMN_COUNT);
    for (const struct value *value = values; value < values + TASK_COLUMN_COUNT; value++) {
        put_u32(out, value->type == VALUE_INTEGER ? TYPE_BIGINT : TYPE_BYTEA);
        if (value->type == VALUE_INTEGER)
            put_bigint(out, value->integer);
        else
            put_bytea(out, value->bytes);
    }
    uint32_t length = htobe32((uint32_t)(out->length - start - sizeof length));
    memcpy(out->data + start, &length, sizeof length);
}

static void queue_for_ids(struct postgres_store *self, const char *sql, const int64_t *ids, size_t count) {
    struct buffer array = open_array(TYPE_BIGINT, count);
    for (size_t i = 0; i < count; i++)
        put_bigint(&array, ids[i]);
    link_queue_arrays(&self->link, sql, TYPE_BIGINT_ARRAY, &array, 1);
}

static void get_tasks(struct store *store, const int64_t *ids, size_t count, row_visitor *visit,
                      void *context) {
    queue_for_ids(self_of(store), "SELECT * FROM task WHERE id = ANY($1)", ids, count);
    link_exchange(&self_of(store)->link, visit, context);
    pass_on_failure(self_of(store));
}

static void delete_tasks(struct store *store, const int64_t *ids, size_t count) {
    queue_for_ids(self_of(store), "DELETE FROM task WHERE id = ANY($1)", ids, count);
    pass_on_failure(self_of(store));
}

/* An update would write a whole new version of the row anyway, so one statement serves for both. */
static void put_tasks(struct store *store, const struct task_write *writes, size_t count) {
    struct postgres_store *self = self_of(store);
    if (!self->task_type) {
        self->task_type = (Oid)link_query_integer(&self->link, "SELECT 'task'::regtype::oid::bigint");
        self->task_array_type = (Oid)link_query_integer(&self->link, "SELECT 'task[]'::regtype::oid::bigint");
    }
    int64_t *replaced = xmalloc(count * sizeof *replaced);
    size_t replaced_count = 0;
    struct buffer rows = open_array(self->task_type, count);
    for (const struct task_write *write = writes; write < writes + count; write++) {
        if (!write->is_new)
            replaced[replaced_count++] = write->row->id;
        put_task(&rows, write->row);
    }
    if (replaced_count > 0)
        delete_tasks(store, replaced, replaced_count);
    link_queue_arrays(&self->link, "INSERT INTO task SELECT * FROM unnest($1)", self->task_array_type, &rows,
                      1);
    pass_on_failure(self);
    free(replaced);
}

/* With EXISTS instead of LIMIT, the planner may choose to read a whole index into a hash table. */
static void scan_unused_keys(struct store *store, const struct key_name *names, size_t count,
                             row_visitor *visit, void *context) {
    struct postgres_store *self = self_of(store);
    struct buffer arrays[] = {open_array(TYPE_BYTEA, count), open_array(TYPE_BYTEA, count)};
    for (size_t i = 0; i < count; i++) {
        put_bytea(&arrays[0], span_of(names[i].pool));
        put_bytea(&arrays[1], span_of(names[i].key));
    }
    link_queue_arrays(
        &self->link,
        "SELECT place - 1 FROM unnest($1, $2) WITH ORDINALITY name (pool, key, place) WHERE CASE"
        " WHEN pool = '' THEN (SELECT 1 FROM task WHERE idempotency_key = name.key ORDER BY token LIMIT 1)"
        " ELSE (SELECT 1 FROM task WHERE key_slot > 0 AND pool = name.pool AND key = name.key"
        " ORDER BY key_slot LIMIT 1) END IS NULL",
        TYPE_BYTEA_ARRAY, arrays, COUNT_OF(arrays));
    link_exchange(&self->link, visit, context);
    pass_on_failure(self);
}

static bool has_room(struct store *store) {
    (void)store;
    return true;
}

static int64_t size_bytes(struct store *store) {
    return self_of(store)->keeper.size_bytes;
}

static void join(struct store *store, int64_t node, int64_t lease_ms) {
    struct keeper *keeper = &self_of(store)->keeper;
    if (!keeper->has_thread && !keeper_start(keeper, node, lease_ms)) {
        store_fail(store, "%s", keeper->link.error);
        link_reset(&keeper->link);
    }
}

static void describe_node(struct store *store, struct span description) {
    keeper_describe(&self_of(store)->keeper, description);
}

static int64_t safe_until_us(struct store *store) {
    return self_of(store)->keeper.safe_until_us;
}

static void close_store(struct store *store) {
    struct postgres_store *self = self_of(store);
    link_close(&self->link);
    keeper_stop(&self->keeper);
    free(self->url);
    free(self);
}

static const struct sharing_driver SHARING = {catch_up, join, describe_node, safe_until_us, scan_unused_keys};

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
    .sharing = &SHARING,
};

struct store *postgres_store_open(const char *url, enum store_access access, struct fault *fault) {

    struct postgres_store *self = xmalloc(sizeof *self);
    char *own_url = xstrdup(url);
    *self = (struct postgres_store){.store = {&DRIVER, .is_durable = true},
                                    .url = own_url,
                                    .link = {own_url, &self->keeper.safe_until_us},
                                    .keeper = {.link = {own_url}, .mutex = PTHREAD_MUTEX_INITIALIZER},
                                    .position = POSITION_UNKNOWN};
    if (postgres_schema_open(&self->link, access, fault))
        return &self->store;
    close_store(&self->store);
    return NULL;
}
