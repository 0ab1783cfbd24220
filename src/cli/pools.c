/* The commands that show and change pools. */
#include "cli/pools.h"

#include "base/json_write.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/interrupt.h"
#include "cli/terminal.h"
#include "cli/text.h"

enum { TERMINATION_POLL_MS = 100 };

void cell_pool_state(struct buffer *out, struct span pool) {
    bool is_open = value_is(pool, "state", "running") || value_is(pool, "state", "not_started");
    bool is_full = !value_is(pool, "queue_capacity", "unbounded") &&
                   value_number(pool, "metrics.queued") >= value_number(pool, "queue_capacity") &&
                   value_number(pool, "metrics.active") >= value_number(pool, "max_size") &&
                   !value_is(pool, "type", "event_loop"); /* whose capacity is for each loop */
    if (is_open && span_equals(value_at(pool, "paused"), span_of("true")))
        buffer_append_text(out, "paused");
    else if (is_open && is_full)
        buffer_append_text(out, "full");
    else
        value_append(out, pool, "state");
}

static void append_share(struct buffer *out, struct span pool, const char *used, const char *limit) {
    value_append(out, pool, used);
    if (!value_is(pool, limit, "unbounded")) {
        buffer_append_char(out, '/');
        value_append(out, pool, limit);
    }
}

void cell_pool_active(struct buffer *out, struct span pool) {
    append_share(out, pool, "metrics.active", "max_size");
}

void cell_pool_queued(struct buffer *out, struct span pool) {
    append_share(out, pool, "metrics.queued", "queue_capacity");
}

static const struct column POOL_COLUMNS[] = {
    {"POOL", "name"},
    {"STATE", "", COLUMN_STATE, cell_pool_state},
    {"ACTIVE", "", COLUMN_RIGHT, cell_pool_active},
    {"QUEUED", "", COLUMN_RIGHT, cell_pool_queued},
    {"OLDEST", "metrics.oldest_queued_ms", COLUMN_RIGHT | COLUMN_OPTIONAL, cell_interval},
    {"DONE", "metrics.completed", COLUMN_RIGHT},
    {"DEAD", "metrics.dead_letters", COLUMN_RIGHT | COLUMN_ALARM},
    {"REJECTED", "metrics.rejected", COLUMN_RIGHT | COLUMN_ALARM | COLUMN_OPTIONAL},
    {"POLICY", "policy", COLUMN_OPTIONAL},
    {"TYPE", "type", COLUMN_OPTIONAL},
    {0},
};

static const struct column THREAD_COLUMNS[] = {
    {"THREAD", "name"},
    {"TASK", "task"},
    {"FOR", "since", COLUMN_RIGHT, cell_age},
    {"HANDLER", "handler"},
    {0},
};

void pools_append_threads(struct buffer *out, struct span reply) {
    struct table table = {THREAD_COLUMNS};
    struct span thread;
    for (struct json_cursor threads = value_items(reply, "threads"); json_next(&threads, NULL, &thread);)
        if (!value_is(thread, "state", "idle"))
            table_add(&table, thread);
    if (table.cells.count > 0) {
        buffer_append_char(out, '\n');
        table_finish(&table, out);
    }
}

/* Every member, so that a setting or a metric that the daemon gains shows without a change here. */
static void append_members(struct buffer *out, struct span object) {
    struct span name;
    struct span value;
    struct json_cursor members = json_enter(object.data[0] == '{' ? object : span_of("{}"));
    while (json_next(&members, &name, &value)) {
        if (value_is(name, "", "metrics"))
            continue;
        struct buffer text = {0};
        if (value.data[0] == '[')
            cell_list(&text, value);
        else
            value_append(&text, value, "");
        table_append_field(out, value_excerpt(name, "").text, buffer_span(&text), NULL);
        buffer_free(&text);
    }
}

static void print_pool(struct transfer *transfer, const char *name) {
    struct buffer out = {0};
    append_members(&out, transfer->json);
    buffer_append_char(&out, '\n');
    append_members(&out, value_at(transfer->json, "metrics"));
    transfer_prepare(transfer, "GET /v1/pools/{}/threads", name);
    pools_append_threads(&out, transfer_need(transfer));
    terminal_print(&out);
}

int command_pools(const struct invocation *invocation) {
    const char *name = invocation->operand_count > 0 ? invocation->operands[0] : NULL;
    struct transfer transfer = {0};
    transfer_prepare(&transfer, name ? "GET /v1/pools/{}" : "GET /v1/pools", name);
    struct span reply = transfer_need(&transfer);
    if (invocation->options[OPTION_JSON]) {
        terminal_print_json(reply);
    } else if (name) {
        print_pool(&transfer, name);
    } else {
        struct table table = {POOL_COLUMNS};
        table_add_all(&table, value_items(reply, "pools"));
        table_print(&table, "there are no pools");
    }
    transfer_free(&transfer);
    return 0;
}

static void print_state(const struct invocation *invocation, struct span pool) {
    if (invocation->options[OPTION_JSON])
        terminal_print_json(pool);
    else
        terminal_print_line("%s %s", value_excerpt(pool, "name").text, value_excerpt(pool, "state").text);
}

static struct excerpt setting_text(struct span value) {
    return value_excerpt(value_is_null(value, "") ? span_of("\"none\"") : value, "");
}

static void print_changes(struct span before, struct span after) {
    static const char *const NOT_SETTINGS[] = {"state", "metrics", "hints", "overridden"};
    size_t count = 0;
    struct span name;
    struct span value;
    for (struct json_cursor members = json_enter(after); json_next(&members, &name, &value);) {
        struct excerpt setting = value_excerpt(name, "");
        struct span old = value_at(before, setting.text);
        bool is_change = !span_equals(old, value);
        for (size_t i = 0; i < COUNT_OF(NOT_SETTINGS); i++)
            is_change &= strcmp(setting.text, NOT_SETTINGS[i]) != 0;
        if (is_change)
            terminal_print_line("%s: %s -> %s", setting.text, setting_text(old).text,
                                setting_text(value).text);
        count += is_change;
    }
    if (count == 0)
        terminal_print_line("nothing changed");
}

int command_set(const struct invocation *invocation) {
    const char *name = invocation->operands[0];
    bool creates = invocation->options[OPTION_CREATE];
    struct transfer before = {0};
    struct transfer change = {0};
    if (invocation->operand_count == 1 && !creates)
        die(STATUS_USAGE, "say what to set, as in max_size=8; taskpool pools %s lists the settings", name);
    transfer_prepare(&change, creates ? "PUT /v1/pools/{}" : "PATCH /v1/pools/{}", name);
    input_from_words(invocation->operands + 1, invocation->operand_count - 1, &change.body);
    transfer_prepare(&before, "GET /v1/pools/{}", name);
    if (!transfer_perform(&before) && value_is(before.json, "code", "not_found") && !creates)
        die(STATUS_FAILED, "there is no pool \"%s\"; taskpool pools lists them, and --create makes one",
            name);
    struct span pool = transfer_need(&change);
    if (invocation->options[OPTION_JSON])
        terminal_print_json(pool);
    else if (change.status == 201)
        terminal_print_line("created %s", name);
    else
        print_changes(before.json, pool);
    struct span hint;
    for (struct json_cursor hints = value_items(pool, "hints"); json_next(&hints, NULL, &hint);)
        complain("hint: %s", value_excerpt(hint, "").text);
    transfer_free(&before);
    transfer_free(&change);
    return 0;
}

int command_shutdown(const struct invocation *invocation) {
    const char *name = invocation->operands[0];
    struct transfer transfer = {0};
    transfer_prepare(&transfer, "POST /v1/pools/{}/shutdown", name);
    if (invocation->options[OPTION_WAIT])
        target_add_query(&transfer.target, "wait", LONG_POLL);
    json_open(&transfer.body, NULL, '{');
    options_append_members(invocation, SHUTDOWN_OPTIONS, &transfer.body);
    json_close(&transfer.body, '}');
    struct span pool = transfer_need(&transfer);
    size_t unrun = 0;
    struct span id;
    for (struct json_cursor ids = value_items(pool, "unrun"); json_next(&ids, NULL, &id);)
        unrun++;
    if (unrun > 0)
        complain("queued tasks were cancelled; taskpool tasks --pool %s --state cancelled lists them", name);
    int status = 0;
    transfer_prepare(&transfer, "GET /v1/pools/{}", name);
    while (status == 0 && invocation->options[OPTION_WAIT] &&
           (value_is(transfer.json, "state", "quiescing") || value_is(transfer.json, "state", "shutdown") ||
            value_is(transfer.json, "state", "stopping"))) {
        client_pause_until(clock_deadline(TERMINATION_POLL_MS));
        status = transfer_persist(&transfer) ? 0 : transfer_complain(&transfer, NULL);
    }
    if (status == 0)
        print_state(invocation, transfer.json);
    transfer_free(&transfer);
    return status;
}

int command_start(const struct invocation *invocation) {
    struct transfer transfer = {0};
    transfer_prepare(&transfer, "POST /v1/pools/{}/start", invocation->operands[0]);
    print_state(invocation, transfer_need(&transfer));
    transfer_free(&transfer);
    return 0;
}
