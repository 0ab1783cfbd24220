/* store.h - rows in and out. The store decides nothing.
 *
 * One thread at a time uses a store, and every call is synchronous. A failure is sticky: from then
 * on writes do nothing and reads find nothing, until store_rollback. So a caller checks once, at
 * store_commit, or with store_error after reading outside a transaction. */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include "base/fault.h"
#include "store/task_row.h"

struct store;

enum store_access {
    STORE_SERVE, /* create it if need be, and keep other daemons out of a file */
    STORE_READ,  /* it must exist, and a daemon may be serving it */
};

/* `location` is a file's path, "memory" or a postgres:// URL. Returns NULL on failure. */
struct store *store_open(const char *location, enum store_access access, struct fault *fault);
void store_close(struct store *store);
/* What can be told of a location without opening it. The fault never shows a URL. */
bool store_check_location(const char *location, struct fault *fault);

bool store_is_durable(const struct store *store);
/* Why it failed, or NULL. */
const char *store_error(const struct store *store);
/* False while the disk is so full that what is left should go to finishing and deleting tasks. */
bool store_has_room(struct store *store);
int64_t store_size_bytes(struct store *store);

void store_begin(struct store *store);
/* True once the transaction is on disk. After false, it may or may not have been stored. */
bool store_commit(struct store *store);
/* Ends any transaction and clears the failure. */
void store_rollback(struct store *store);

/* Tasks */

/* Each names the fields of `like` that it reads. */
enum selection {
    SELECT_ID,         /* id */
    SELECT_IDEMPOTENT, /* token, idempotency_key */
    SELECT_QUEUE,      /* state, pool, lane: unfinished tasks in queue order, after (rank, seq) */
    SELECT_VICTIM,     /* state, pool, lane: the unfinished tasks of the lowest priority, oldest first */
    SELECT_DUE,        /* every task with a due time, soonest first, after (due, id) */
    SELECT_KEY,        /* pool, key: its holders, then its line in order */
    SELECT_NEXT_KEY,   /* pool: tasks that have a slot, by key, after `key` */
    SELECT_FINISHED,   /* state: oldest first, after (finished_at, id) */
};

struct selector {
    enum selection selection;
    struct task_row like; /* borrowed */
    int64_t limit, offset;
};

/* Takes over the row. It must not call the store. */
typedef void task_visitor(void *context, struct task_row *row);

void store_scan_tasks(struct store *store, const struct selector *selector, task_visitor *visit,
                      void *context);

/* Visits those of them that exist, in any order. */
void store_get_tasks(struct store *store, const int64_t *ids, size_t count, task_visitor *visit,
                     void *context);

/* NULL and 0 match anything. */
struct task_filter {
    const char *pool, *handler, *key, *error_code, *token;
    enum task_state first_state, last_state;
    int64_t finished_after, finished_before;
};

/* A walk through the tasks by id. Few filters have an index, so each step covers a bounded stretch. */
struct task_search {
    struct task_filter filter;
    int64_t above, below; /* the ids still to look at lie strictly between */
    bool newest_first;
    bool states_are_rare; /* few enough tasks are in these states to take them in one stretch */
};

/* Visits up to `limit` matches and moves the search on. False when it has come to its end. */
bool store_search_tasks(struct store *store, struct task_search *search, int64_t limit, task_visitor *visit,
                        void *context);

struct task_write {
    const struct task_row *row;
    bool is_new;
};

void store_put_tasks(struct store *store, const struct task_write *writes, size_t count);
/* Leaves blobs and links, which few tasks have. */
void store_delete_tasks(struct store *store, const int64_t *ids, size_t count);

/* Blobs: what is too large or too seldom read to be rewritten with every change of a row */

enum blob_kind { BLOB_INPUT, BLOB_RESULT, BLOB_STDOUT, BLOB_STDERR, BLOB_HISTORY, BLOB_PARENT_RESULT };

struct blob_key {
    int64_t task;
    enum blob_kind kind;
    int64_t number;
};

/* The bytes are borrowed. It must not call the store. */
typedef void blob_visitor(void *context, int64_t number, struct span bytes);

void store_put_blob(struct store *store, struct blob_key key, struct span bytes);
/* Visits up to `limit` of the task's blobs of that kind, in order, from key.number on. */
void store_scan_blobs(struct store *store, struct blob_key key, int64_t limit, blob_visitor *visit,
                      void *context);
void store_delete_blobs(struct store *store, int64_t task, enum blob_kind first, enum blob_kind last);

/* Links: `parent` is entry `position` in the `after` of `child` */

struct link {
    int64_t parent, child, position;
};

void store_put_link(struct store *store, struct link link);
void store_delete_link(struct store *store, struct link link);
/* Returns how many it put in `links`. */
size_t store_get_links(struct store *store, int64_t parent, struct link *links, size_t limit);

/* Records: small named JSON texts */

enum record_kind { RECORD_META, RECORD_POOL, RECORD_QUEUE, RECORD_SCHEDULE, RECORD_NODE, RECORD_NEWS };

/* Both texts are borrowed. It must not call the store. */
typedef void record_visitor(void *context, const char *name, struct span value);

void store_put_record(struct store *store, enum record_kind kind, const char *name, struct span value);
void store_delete_record(struct store *store, enum record_kind kind, const char *name);
void store_scan_records(struct store *store, enum record_kind kind, record_visitor *visit, void *context);

/* Changes: each pool's log, of which the newest entries are kept */

void store_add_change(struct store *store, const char *pool, int64_t id, struct span entry);
/* Newest first. */
void store_scan_changes(struct store *store, const char *pool, blob_visitor *visit, void *context);
void store_delete_changes(struct store *store, const char *pool);

/* Sharing: several nodes on one store. A transaction keeps the other nodes' out. All but the first of
 * these require a store that is shared. */

bool store_is_shared(const struct store *store);

struct journal_follower {
    /* May be NULL. A deleted record's value has no data. It must not call the store. */
    void (*visit)(void *context, enum record_kind kind, const char *name, struct span value);
    void *context;
    /* Set by the store: the database's wall clock, and the steady time at which this node heard of it. */
    int64_t clock_us, heard_us;
};

/* Visits, in order, the records that other nodes have written since the last call. In a transaction, it
 * comes first. False if some may have been missed, as they are at first and after a rollback. */
bool store_catch_up(struct store *store, struct journal_follower *follower);

/* Takes a lease, which is renewed in the background until store_close. */
void store_join(struct store *store, int64_t node, int64_t lease_ms);
/* What the next renewal says of this node. */
void store_describe_node(struct store *store, struct span description);
/* The steady time by which this node must stop its tasks, unless its lease is renewed. */
int64_t store_safe_until_us(struct store *store);

/* The description is borrowed. It must not call the store. */
typedef void node_visitor(void *context, int64_t node, int64_t renewed_at, struct span description);
/* Visits the nodes whose leases have not run out. */
void store_scan_nodes(struct store *store, node_visitor *visit, void *context);

/* A key within its pool, or, in the pool IDEMPOTENCY_POOL, an idempotency key of any token. */
struct key_name {
    const char *pool, *key;
};
#define IDEMPOTENCY_POOL ""

/* It must not call the store. */
typedef void key_visitor(void *context, const struct key_name *name);
/* Visits the idempotency keys that no task has, and the keys with no task in their slots or line. */
void store_scan_unused_keys(struct store *store, const struct key_name *names, size_t count,
                            key_visitor *visit, void *context);

/* Copies one consistent moment of `from` into `to`, which must be empty. */
bool store_copy(struct store *from, struct store *to, int64_t *task_count, struct fault *fault);

#endif
