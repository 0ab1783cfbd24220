#include "store/postgres_schema.h"

#define RELATIONS                                                                                            \
    "SELECT count(*) FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"                          \
    " WHERE n.nspname = 'taskpoold'"

/* A record is never updated, but followed by a newer version. So the table is also the journal that nodes
 * read, and the version that is wanted is found at once however many dead ones an old snapshot keeps.
 * Nothing is compressed, since that would be done while holding the writer's lock. */
static const char OWN_SCHEMA[] =
    "ALTER TABLE record DROP CONSTRAINT record_pkey, ADD serial bigint PRIMARY KEY, ALTER value SET STORAGE "
    "EXTERNAL;"
    "CREATE INDEX record_version ON record (kind, name, serial);"
    "ALTER TABLE blob ALTER bytes SET STORAGE EXTERNAL;"
    "ALTER TABLE task SET (autovacuum_vacuum_scale_factor = 0.02, toast_tuple_target = 8160);"
    "CREATE TABLE lease (node bigint PRIMARY KEY, renewed timestamptz, expires timestamptz, description "
    "bytea);"
    "CREATE TABLE format (version bigint);";

static void create(struct postgres_link *link) {
    /* A role may be given the schema without the right to create one. */
    if (!link_query_integer(link, "SELECT count(*) FROM pg_namespace WHERE nspname = 'taskpoold'"))
        link_queue(link, "CREATE SCHEMA taskpoold", (struct values){0});
    struct buffer sql = {0};
    statements_append_schema(&sql, (struct dialect){{"bigint", "bytea", "bytea"}, ", id"});
    buffer_printf(&sql, "%sINSERT INTO format VALUES (%d)", OWN_SCHEMA, STORE_FORMAT);
    for (char *rest = sql.data, *statement; (statement = strsep(&rest, ";"));)
        link_queue(link, statement, (struct values){0});
    buffer_free(&sql);
}

static bool check_or_create(struct postgres_link *link, enum store_access access, struct fault *fault) {
    if (link_query_integer(link, RELATIONS) == 0) {
        if (access == STORE_READ)
            return fault_set(fault, NULL, "the database holds no taskpoold store");
        create(link);
        return true;
    }
    if (link_query_integer(link, RELATIONS " AND relname IN ('format', 'lease')") != 2)
        return fault_set(
            fault, NULL,
            "the schema taskpoold in that database is not a taskpoold store; name another database");
    int64_t format = link_query_integer(link, "SELECT version FROM format");
    return format <= STORE_FORMAT ||
           fault_set(
               fault, NULL,
               "the database has format version %ld, newer than the %d that this taskpoold knows; upgrade it",
               format, STORE_FORMAT);
}

bool postgres_schema_open(struct postgres_link *link, enum store_access access, struct fault *fault) {
    link_queue(link, "BEGIN ISOLATION LEVEL READ COMMITTED", (struct values){0});
    link->is_in_transaction = true;
    /* Not the writer's lock, which a frozen node may hold. */
    link_queue(link, "SELECT pg_advisory_xact_lock(" WRITER_LOCK ", 0)", (struct values){0});
    bool is_usable = check_or_create(link, access, fault);
    link_queue(link, "COMMIT", (struct values){0});
    link->is_in_transaction = false;
    if (!link_exchange(link, NULL, NULL))
        return fault_set(fault, NULL, "cannot open the store: %s", link->error);
    return is_usable;
}
