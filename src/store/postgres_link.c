#include "store/postgres_link.h"

#include "base/clock.h"

#include <endian.h>
#include <poll.h>
#include <stdio.h>

enum {
    BINARY = 1,
    PARAMETERS_MAX = 12,
    QUEUED_MAX = 4096, /* past either of these, the queue goes out early */
    QUEUED_BYTES_MAX = 8 * MIB,
    CONNECT_MS = 5 * SECOND_MS,
    PAUSE_MS = 250,
    SILENCE_MS = MINUTE_MS,
};

/* A queue's tables change too fast for the planner's statistics, and every query here has an index. */
static const char SETTINGS[] =
    "SELECT set_config('search_path', 'taskpoold', true), set_config('enable_seqscan', 'off', true),"
    " set_config('enable_bitmapscan', 'off', true), set_config('enable_sort', 'off', true),"
    " set_config('jit', 'off', true), set_config('max_parallel_workers_per_gather', '0', true),"
    " set_config('synchronous_commit', CASE current_setting('synchronous_commit') WHEN 'off' THEN 'on'"
    " ELSE current_setting('synchronous_commit') END, true)";

bool postgres_check_url(const char *url, struct fault *fault) {
    /* libpq would take part of such a password for the host or the database, and quote it in errors. */
    const char *authority = strstr(url, "://") + strlen("://");
    const char *last_at = memrchr(authority, '@', strcspn(authority, "?"));
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    bool is_valid = options && (!last_at || last_at == authority + strcspn(authority, "@/"));
    PQconninfoFree(options);
    return is_valid ||
           fault_set(fault, NULL,
                     "the store's URL is malformed; write it as postgres://USER:PASSWORD@HOST:PORT/"
                     "DATABASE, with any @ / or %% in the password percent-encoded");
}

void link_close(struct postgres_link *link) {
    PQfinish(link->connection);
    link->connection = NULL;
    link->is_in_transaction = link->has_settings = false;
    link->queued = 0;
    link->queued_bytes = 0;
}

void link_reset(struct postgres_link *link) {
    if (link->is_in_transaction || link->queued > 0)
        link_close(link);
    link->error[0] = '\0';
}

static bool fail(struct postgres_link *link, const char *message) {
    message = message && *message ? message : "the connection was lost";
    snprintf(link->error, sizeof link->error, "PostgreSQL: %.*s", (int)strcspn(message, "\n"), message);
    link_close(link);
    return false;
}

static bool fail_as_told(struct postgres_link *link) {
    return fail(link, PQerrorMessage(link->connection));
}

static bool await(struct postgres_link *link, short events, int64_t patience_ms) {
    int64_t began_us = clock_steady_us();
    for (;;) {
        int64_t deadline_us = began_us + patience_ms * US_PER_MS;
        int64_t give_up_us = link->give_up_us ? *link->give_up_us : 0;
        if (give_up_us > began_us)
            deadline_us = MIN(deadline_us, give_up_us);
        int timeout_ms = clock_poll_timeout(deadline_us);
        if (poll(&(struct pollfd){PQsocket(link->connection), events}, 1, timeout_ms) > 0)
            return true;
        if (timeout_ms == 0)
            return fail(link, "the server does not answer");
    }
}

static void ignore_notice(void *context, const char *message) {
    (void)context, (void)message;
}

static bool connect_now(struct postgres_link *link) {
    /* The URL comes last, so that what it says wins. */
    static const char *const NAMES[] = {"application_name",    "tcp_user_timeout", "keepalives_idle",
                                        "keepalives_interval", "dbname",           NULL};
    link->connection =
        PQconnectStartParams(NAMES, (const char *[]){"taskpoold", "10000", "5", "2", link->url}, true);
    PQsetNoticeProcessor(link->connection, ignore_notice, NULL);
    for (PostgresPollingStatusType status = PGRES_POLLING_WRITING; status != PGRES_POLLING_OK;) {
        if (status == PGRES_POLLING_FAILED || PQstatus(link->connection) == CONNECTION_BAD)
            return fail_as_told(link);
        if (!await(link, status == PGRES_POLLING_READING ? POLLIN : POLLOUT, CONNECT_MS))
            return false;
        status = PQconnectPoll(link->connection);
    }
    return (PQsetnonblocking(link->connection, true) == 0 && PQenterPipelineMode(link->connection)) ||
           fail_as_told(link);
}

/* After a try that took long, requests fail at once for a while, rather than each waiting in turn. */
static bool connect_if_need_be(struct postgres_link *link) {
    if (link->connection || link->error[0])
        return !link->error[0];
    int64_t began_us = clock_steady_us();
    if (began_us < link->next_connect_us)
        return fail(link, "the server does not answer");
    if (connect_now(link))
        return true;
    link->next_connect_us = clock_steady_us() - began_us > US_PER_SECOND ? clock_deadline(PAUSE_MS) : 0;
    return false;
}

struct parameters {
    int count;
    Oid types[PARAMETERS_MAX];
    const char *values[PARAMETERS_MAX];
    int lengths[PARAMETERS_MAX], formats[PARAMETERS_MAX];
};

static void add_parameter(struct parameters *parameters, Oid type, struct span value) {
    int i = parameters->count++;
    parameters->types[i] = type;
    parameters->values[i] = value.data;
    parameters->lengths[i] = (int)value.length;
    parameters->formats[i] = BINARY;
}

static void send_statement(struct postgres_link *link, const char *sql, const struct parameters *given) {
    if (link->error[0])
        return;
    link->queued++;
    for (int i = 0; i < given->count; i++)
        link->queued_bytes += (size_t)given->lengths[i];
    if (!PQsendQueryParams(link->connection, sql, given->count, given->types, given->values, given->lengths,
                           given->formats, BINARY))
        fail_as_told(link);
}

static void queue(struct postgres_link *link, const char *sql, const struct parameters *parameters) {
    if (link->queued >= QUEUED_MAX || link->queued_bytes >= QUEUED_BYTES_MAX)
        link_exchange(link, NULL, NULL);
    if (!connect_if_need_be(link))
        return;
    /* BEGIN must come first in its transaction, to choose the isolation. */
    if (!link->has_settings && strncmp(sql, "BEGIN", strlen("BEGIN")) != 0) {
        link->has_settings = true;
        send_statement(link, SETTINGS, &(struct parameters){0});
    }
    send_statement(link, sql, parameters);
}

void link_queue(struct postgres_link *link, const char *sql, struct values parameters) {
    struct parameters given = {0};
    uint64_t integers[PARAMETERS_MAX];
    for (size_t i = 0; i < parameters.count; i++) {
        const struct value *value = &parameters.items[i];
        integers[i] = htobe64((uint64_t)value->integer);
        if (value->type == VALUE_INTEGER)
            add_parameter(&given, TYPE_BIGINT, (struct span){(const char *)&integers[i], sizeof *integers});
        else
            add_parameter(&given, TYPE_BYTEA, value->bytes);
    }
    queue(link, sql, &given);
}

void link_queue_arrays(struct postgres_link *link, const char *sql, Oid type, struct buffer *arrays,
                       size_t count) {
    struct parameters given = {0};
    for (size_t i = 0; i < count; i++)
        add_parameter(&given, type, buffer_span(&arrays[i]));
    queue(link, sql, &given);
    for (size_t i = 0; i < count; i++)
        buffer_free(&arrays[i]);
}

/* Sends and receives until PQgetResult would not block. */
static bool await_result(struct postgres_link *link) {
    while (PQisBusy(link->connection)) {
        int unsent = PQflush(link->connection);
        /* Flushing reads too. */
        if (unsent >= 0 && !PQisBusy(link->connection))
            break;
        if (unsent >= 0 && !await(link, unsent ? POLLIN | POLLOUT : POLLIN, SILENCE_MS))
            return false;
        if (unsent < 0 || !PQconsumeInput(link->connection))
            return fail_as_told(link);
    }
    return true;
}

static void visit_row(const PGresult *row, row_visitor *visit, void *context) {
    struct value columns[TASK_COLUMN_COUNT];
    int count = MIN(PQnfields(row), TASK_COLUMN_COUNT);
    for (int i = 0; i < count; i++) {
        struct span bytes = {PQgetvalue(row, 0, i), (size_t)PQgetlength(row, 0, i)};
        uint64_t integer = 0;
        if (PQgetisnull(row, 0, i)) {
            columns[i] = (struct value){VALUE_BLOB};
        } else if (PQftype(row, i) == TYPE_BIGINT) {
            memcpy(&integer, bytes.data, sizeof integer);
            columns[i] = (struct value){VALUE_INTEGER, .integer = (int64_t)be64toh(integer)};
        } else {
            columns[i] = (struct value){VALUE_BLOB, .bytes = bytes};
        }
    }
    visit(context, (struct values){columns, (size_t)count});
}

/* Rows come one at a time, so that a copy of the whole store needs little memory. */
static bool read_statement(struct postgres_link *link, row_visitor *visit, void *context) {
    if (visit)
        PQsetSingleRowMode(link->connection);
    for (PGresult *result; await_result(link) && (result = PQgetResult(link->connection));) {
        ExecStatusType status = PQresultStatus(result);
        if (status == PGRES_SINGLE_TUPLE && visit)
            visit_row(result, visit, context);
        else if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK)
            fail(link, PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) ?: PQresultErrorMessage(result));
        PQclear(result);
        if (link->error[0])
            break;
    }
    return !link->error[0];
}

bool link_exchange(struct postgres_link *link, row_visitor *visit, void *context) {
    if (link->queued == 0)
        return !link->error[0];
    if (!PQpipelineSync(link->connection))
        return fail_as_told(link);
    for (; link->queued > 0; link->queued--)
        if (!read_statement(link, link->queued == 1 ? visit : NULL, context))
            return false;
    if (!await_result(link))
        return false;
    PGresult *end = PQgetResult(link->connection);
    bool is_in_step = PQresultStatus(end) == PGRES_PIPELINE_SYNC;
    PQclear(end);
    link->queued_bytes = 0;
    link->has_settings = link->has_settings && link->is_in_transaction;
    return is_in_step || fail_as_told(link);
}

bool link_query(struct postgres_link *link, const char *sql, struct values parameters, row_visitor *visit,
                void *context) {
    link_queue(link, sql, parameters);
    return link_exchange(link, visit, context);
}

int64_t link_query_integer(struct postgres_link *link, const char *sql) {
    int64_t integer = 0;
    link_query(link, sql, (struct values){0}, store_read_integer, &integer);
    return integer;
}
