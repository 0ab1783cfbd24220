/* The store's operations, written once over whichever driver is open. */
#include "store/driver.h"

#include <stdarg.h>
#include <stdio.h>

enum { STRETCH_LENGTH = 4096, CHANGES_KEPT = 1000 };

static struct value text(const char *value) {
    return (struct value){VALUE_TEXT, .bytes = value ? span_of(value) : (struct span){0}};
}

static struct value column_text(const struct bytes *value) {
    return (struct value){VALUE_TEXT, .bytes = bytes_span(value)};
}

static bool is_url(const char *location) {
    return strstr(location, "://") != NULL;
}

bool store_check_location(const char *location, struct fault *fault) {
    if (!is_url(location))
        return true;
    if (strstr(location, "postgres://") == location || strstr(location, "postgresql://") == location)
        return postgres_check_url(location, fault);
    return fault_set(fault, NULL, "the store must be a file, memory, or a URL that starts with postgres://");
}

struct store *store_open(const char *location, enum store_access access, struct fault *fault) {
    if (!store_check_location(location, fault))
        return NULL;
    return (is_url(location) ? postgres_store_open : sqlite_store_open)(location, access, fault);
}

void store_close(struct store *store) {
    store->driver->close(store);
}

bool store_is_durable(const struct store *store) {
    return store->is_durable;
}

const char *store_error(const struct store *store) {
    return store->error[0] ? store->error : NULL;
}

void store_fail(struct store *store, const char *format, ...) {
    if (store_error(store))
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(store->error, sizeof store->error, format, arguments);
    va_end(arguments);
}

bool store_has_room(struct store *store) {
    return store->driver->has_room(store);
}

int64_t store_size_bytes(struct store *store) {
    return store->driver->size_bytes(store);
}

void store_begin(struct store *store) {
    if (!store_error(store))
        store->driver->begin(store);
}

bool store_commit(struct store *store) {
    if (!store_error(store))
        store->driver->commit(store);
    return !store_error(store);
}

void store_rollback(struct store *store) {
    store->driver->rollback(store);
    store->error[0] = '\0';
}

void store_execute(struct store *store, enum statement statement, struct values parameters,
                   row_visitor *visit, void *context) {
    if (!store_error(store))
        store->driver->execute(store, statement, parameters, visit, context);
}

static void change(struct store *store, enum statement statement, struct values parameters) {
    store_execute(store, statement, parameters, NULL, NULL);
}

struct task_reader {
    task_visitor *visit;
    void *context;
    int64_t count, last_id;
};

static void read_task(void *context, struct values columns) {
    struct task_reader *reader = context;
    struct task_row row = task_row_from_values(columns.items);
    reader->count++;
    reader->last_id = row.id;
    reader->visit(reader->context, &row);
}

void store_scan_tasks(struct store *store, const struct selector *selector, task_visitor *visit,
                      void *context) {
    const struct task_row *like = &selector->like;
    struct value parameters[7] = {integer_value(selector->limit), integer_value(selector->offset)};
    struct value *next = parameters + FIRST_LIKE_PARAMETER;
    switch (selector->selection) {
    case SELECT_ID:
        *next++ = integer_value(like->id);
        break;
    case SELECT_IDEMPOTENT:
        *next++ = column_text(like->token);
        *next++ = column_text(like->idempotency_key);
        break;
    case SELECT_QUEUE:
    case SELECT_VICTIM:
        *next++ = integer_value(like->state);
        *next++ = column_text(like->pool);
        *next++ = integer_value(like->lane);
        if (selector->selection == SELECT_QUEUE) {
            *next++ = integer_value(like->rank);
            *next++ = integer_value(like->seq);
        }
        break;
    case SELECT_DUE:
        *next++ = integer_value(like->due);
        *next++ = integer_value(like->id);
        break;
    case SELECT_KEY:
    case SELECT_NEXT_KEY:
        *next++ = column_text(like->pool);
        *next++ = column_text(like->key);
        break;
    case SELECT_FINISHED:
        *next++ = integer_value(like->state);
        *next++ = integer_value(like->finished_at);
        *next++ = integer_value(like->id);
        break;
    }
    store_execute(store, (enum statement)selector->selection,
                  (struct values){parameters, (size_t)(next - parameters)}, read_task,
                  &(struct task_reader){visit, context});
}

void store_get_tasks(struct store *store, const int64_t *ids, size_t count, task_visitor *visit,
                     void *context) {
    if (count > 0 && !store_error(store))
        store->driver->get_tasks(store, ids, count, read_task, &(struct task_reader){visit, context});
}

void store_read_integer(void *context, struct values columns) {
    *(int64_t *)context = columns.items[0].integer;
}

bool store_search_tasks(struct store *store, struct task_search *search, int64_t limit, task_visitor *visit,
                        void *context) {
    const struct task_filter *filter = &search->filter;
    bool descending = search->newest_first;
    int64_t above = search->above;
    int64_t below = search->below;
    int64_t stretch_end = 0;
    enum statement statement = SQL_SEARCH;
    if (search->states_are_rare && task_state_is_final(filter->first_state)) {
        statement = SQL_SEARCH_FINISHED;
    } else if (search->states_are_rare && !task_state_is_final(filter->last_state)) {
        statement = SQL_SEARCH_UNFINISHED;
    } else {
        store_execute(store, SQL_STRETCH_END + descending,
                      VALUES(integer_value(above), integer_value(below), integer_value(STRETCH_LENGTH)),
                      store_read_integer, &stretch_end);
        if (stretch_end && descending)
            above = stretch_end - 1;
        else if (stretch_end)
            below = stretch_end + 1;
    }

    struct task_reader reader = {visit, context};
    store_execute(store, statement + descending,
                  VALUES(integer_value(above), integer_value(below), integer_value(filter->first_state),
                         integer_value(filter->last_state), text(filter->pool), text(filter->handler),
                         text(filter->key), text(filter->error_code), text(filter->token),
                         integer_value(filter->finished_after), integer_value(filter->finished_before),
                         integer_value(limit)),
                  read_task, &reader);
    int64_t reached = reader.count == limit ? reader.last_id : stretch_end;
    if (reached)
        *(descending ? &search->below : &search->above) = reached;
    return reached != 0;
}

void store_put_tasks(struct store *store, const struct task_write *writes, size_t count) {
    if (count > 0 && !store_error(store))
        store->driver->put_tasks(store, writes, count);
}

void store_delete_tasks(struct store *store, const int64_t *ids, size_t count) {
    if (count > 0 && !store_error(store))
        store->driver->delete_tasks(store, ids, count);
}

void store_put_blob(struct store *store, struct blob_key key, struct span bytes) {
    change(store, SQL_PUT_BLOB,
           VALUES(integer_value(key.task), integer_value(key.kind), integer_value(key.number),
                  {VALUE_BLOB, .bytes = bytes}));
}

struct blob_reader {
    blob_visitor *visit;
    void *context;
};

static void read_blob(void *context, struct values columns) {
    const struct blob_reader *reader = context;
    reader->visit(reader->context, columns.items[0].integer, columns.items[1].bytes);
}

void store_scan_blobs(struct store *store, struct blob_key key, int64_t limit, blob_visitor *visit,
                      void *context) {
    store_execute(store, SQL_BLOBS,
                  VALUES(integer_value(key.task), integer_value(key.kind), integer_value(key.number),
                         integer_value(limit)),
                  read_blob, &(struct blob_reader){visit, context});
}

void store_delete_blobs(struct store *store, int64_t task, enum blob_kind first, enum blob_kind last) {
    change(store, SQL_DELETE_BLOBS, VALUES(integer_value(task), integer_value(first), integer_value(last)));
}

void store_put_link(struct store *store, struct link link) {
    change(store, SQL_PUT_LINK,
           VALUES(integer_value(link.parent), integer_value(link.child), integer_value(link.position)));
}

void store_delete_link(struct store *store, struct link link) {
    change(store, SQL_DELETE_LINK,
           VALUES(integer_value(link.parent), integer_value(link.child), integer_value(link.position)));
}

static void read_link(void *context, struct values columns) {
    struct link **next = context;
    *(*next)++ = (struct link){columns.items[0].integer, columns.items[1].integer, columns.items[2].integer};
}

size_t store_get_links(struct store *store, int64_t parent, struct link *links, size_t limit) {
    struct link *next = links;
    store_execute(store, SQL_LINKS, VALUES(integer_value(parent), integer_value((int64_t)limit)), read_link,
                  &next);
    return (size_t)(next - links);
}

void store_put_record(struct store *store, enum record_kind kind, const char *name, struct span value) {
    change(store, SQL_PUT_RECORD, VALUES(integer_value(kind), text(name), {VALUE_TEXT, .bytes = value}));
}

void store_delete_record(struct store *store, enum record_kind kind, const char *name) {
    change(store, SQL_DELETE_RECORD, VALUES(integer_value(kind), text(name)));
}

struct record_reader {
    record_visitor *visit;
    void *context;
};

static void read_record(void *context, struct values columns) {
    const struct record_reader *reader = context;
    reader->visit(reader->context, columns.items[0].bytes.data, columns.items[1].bytes);
}

void store_scan_records(struct store *store, enum record_kind kind, record_visitor *visit, void *context) {
    store_execute(store, SQL_RECORDS, VALUES(integer_value(kind)), read_record,
                  &(struct record_reader){visit, context});
}

void store_add_change(struct store *store, const char *pool, int64_t id, struct span entry) {
    change(store, SQL_PUT_CHANGE, VALUES(text(pool), integer_value(id), {VALUE_TEXT, .bytes = entry}));
    change(store, SQL_TRIM_CHANGES, VALUES(text(pool), integer_value(CHANGES_KEPT)));
}

void store_scan_changes(struct store *store, const char *pool, blob_visitor *visit, void *context) {
    store_execute(store, SQL_CHANGES, VALUES(text(pool)), read_blob, &(struct blob_reader){visit, context});
}

void store_delete_changes(struct store *store, const char *pool) {
    change(store, SQL_DELETE_CHANGES, VALUES(text(pool)));
}

bool store_is_shared(const struct store *store) {
    return store->driver->sharing != NULL;
}

bool store_catch_up(struct store *store, struct journal_follower *follower) {
    return !store_error(store) && store->driver->sharing->catch_up(store, follower);
}

void store_join(struct store *store, int64_t node, int64_t lease_ms) {
    store->driver->sharing->join(store, node, lease_ms);
}

void store_describe_node(struct store *store, struct span description) {
    store->driver->sharing->describe_node(store, description);
}

int64_t store_safe_until_us(struct store *store) {
    return store->driver->sharing->safe_until_us(store);
}

struct node_reader {
    node_visitor *visit;
    void *context;
};

static void read_node(void *context, struct values columns) {
    const struct node_reader *reader = context;
    reader->visit(reader->context, columns.items[0].integer, columns.items[1].integer,
                  columns.items[2].bytes);
}

void store_scan_nodes(struct store *store, node_visitor *visit, void *context) {
    store_execute(store, SQL_NODES, (struct values){0}, read_node, &(struct node_reader){visit, context});
}

struct key_reader {
    const struct key_name *names;
    key_visitor *visit;
    void *context;
};

static void read_key(void *context, struct values columns) {
    const struct key_reader *reader = context;
    reader->visit(reader->context, &reader->names[columns.items[0].integer]);
}

void store_scan_unused_keys(struct store *store, const struct key_name *names, size_t count,
                            key_visitor *visit, void *context) {
    if (!store_error(store))
        store->driver->sharing->scan_unused_keys(store, names, count, read_key,
                                                 &(struct key_reader){names, visit, context});
}
