/* postgres_link.h - one connection to PostgreSQL, and its round trips. Private to this folder.
 *
 * Statements are queued and travel together. Nothing outlives a transaction on the server, neither a
 * setting nor a prepared statement, so a pooler may hand each transaction to another backend. A failure
 * drops the connection and is sticky until link_reset; the next statement then connects again.
 * One thread at a time uses a link. */
#ifndef STORE_POSTGRES_LINK_H
#define STORE_POSTGRES_LINK_H

#include "store/driver.h"

#include <libpq-fe.h>

/* The advisory lock that a writer holds: "tpol". */
#define WRITER_LOCK "1953525612"

enum { TYPE_BYTEA = 17, TYPE_BIGINT = 20, TYPE_BYTEA_ARRAY = 1001, TYPE_BIGINT_ARRAY = 1016 };

/* Starts as {url}. */
struct postgres_link {
    const char *url; /* borrowed */
    /* May be NULL. A wait that begins before this steady time ends at it. */
    const _Atomic int64_t *give_up_us;
    char error[256]; /* empty unless it has failed */

    PGconn *connection;
    int64_t next_connect_us;
    bool is_in_transaction; /* the caller's to set, once it has queued a BEGIN */
    bool has_settings;
    int queued;
    size_t queued_bytes;
};

/* Integers go as bigint, and bytes as bytea, so that no encoding or collation has a say. */
void link_queue(struct postgres_link *link, const char *sql, struct values parameters);
/* For arrays of one type, which are already in its binary form. It frees them. */
void link_queue_arrays(struct postgres_link *link, const char *sql, Oid type, struct buffer *arrays,
                       size_t count);
/* One round trip for all that is queued. `visit`, which may be NULL, gets the last statement's rows. */
bool link_exchange(struct postgres_link *link, row_visitor *visit, void *context);
bool link_query(struct postgres_link *link, const char *sql, struct values parameters, row_visitor *visit,
                void *context);
/* The first column of the last row, or 0. */
int64_t link_query_integer(struct postgres_link *link, const char *sql);

/* Ends any transaction, by hanging up, and clears the failure. */
void link_reset(struct postgres_link *link);
void link_close(struct postgres_link *link);

#endif
