/* The commands that describe the service as a whole. */
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/table.h"
#include "cli/terminal.h"

/* `name` is both the end of the path and the reply's member. */
static int list(const struct invocation *invocation, const char *name, const struct column *columns,
                const char *if_empty) {
    struct transfer transfer = {0};
    transfer_prepare(&transfer, "GET /v1/{}", name);
    struct span reply = transfer_need(&transfer);
    if (invocation->options[OPTION_JSON]) {
        terminal_print_json(reply);
    } else {
        struct table table = {columns};
        table_add_all(&table, value_items(reply, name));
        table_print(&table, if_empty);
    }
    transfer_free(&transfer);
    return 0;
}

int command_handlers(const struct invocation *invocation) {
    static const struct column COLUMNS[] = {
        {"HANDLER", "name"},
        {"KIND", "kind"},
        {"POOL", "pool"},
        {"TIMEOUT", "timeout", COLUMN_RIGHT},
        {"ATTEMPTS", "retry.max_attempts", COLUMN_RIGHT},
        {0},
    };
    return list(invocation, "handlers", COLUMNS, "this token may use no handler");
}

static void cell_when(struct buffer *out, struct span schedule) {
    if (value_is_null(schedule, "cron"))
        buffer_printf(out, "every %s", value_excerpt(schedule, "every").text);
    else
        buffer_printf(out, "%s %s", value_excerpt(schedule, "cron").text,
                      value_excerpt(schedule, "timezone").text);
}

int command_schedules(const struct invocation *invocation) {
    static const struct column COLUMNS[] = {
        {"SCHEDULE", "name"},
        {"WHEN", "", 0, cell_when},
        {"HANDLER", "handler"},
        {"NEXT", "next_run"},
        {"SINCE-SUCCESS", "last_success", COLUMN_RIGHT | COLUMN_OPTIONAL, cell_age},
        {"RUNS", "runs", COLUMN_RIGHT | COLUMN_OPTIONAL},
        {"SKIPS", "skips", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_ALARM},
        {0},
    };
    return list(invocation, "schedules", COLUMNS,
                "there are no schedules; they go in the daemon's configuration file");
}

static void cell_self(struct buffer *out, struct span is_self) {
    buffer_append_text(out, span_equals(is_self, span_of("true")) ? "yes" : "no");
}

int command_nodes(const struct invocation *invocation) {
    static const struct column COLUMNS[] = {
        {"NODE", "id"},
        {"HOST", "host"},
        {"PID", "pid", COLUMN_RIGHT | COLUMN_OPTIONAL},
        {"VERSION", "version", COLUMN_OPTIONAL},
        {"UP", "started_at", COLUMN_RIGHT, cell_age},
        {"SEEN", "seen_at", COLUMN_RIGHT, cell_age},
        {"THREADS", "threads", COLUMN_RIGHT},
        {"ACTIVE", "active", COLUMN_RIGHT},
        {"SELF", "self", 0, cell_self},
        {0},
    };
    return list(invocation, "nodes", COLUMNS, "no node is alive");
}

int command_health(const struct invocation *invocation) {
    struct transfer transfer = {0};
    transfer_prepare(&transfer, "GET /readyz", NULL);
    int status = transfer_perform(&transfer) ? 0 : transfer_complain(&transfer, NULL);
    if (invocation->options[OPTION_JSON] && !value_is_null(transfer.json, ""))
        terminal_print_json(transfer.json);
    else if (status == 0)
        terminal_print_line("%s is %s", client_address(), value_excerpt(transfer.json, "status").text);
    transfer_free(&transfer);
    return status;
}
