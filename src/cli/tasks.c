/* The commands for tasks that exist already. */
#include "base/json_write.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/interrupt.h"
#include "cli/table.h"
#include "cli/task.h"
#include "cli/terminal.h"
#include "cli/text.h"

#include <stdio.h>

enum { DEFAULT_LIMIT = 20, SHOWN_WIDTH = 2000 };

static void cell_run_time(struct buffer *out, struct span task) {
    int64_t start_ms = value_time(task, "started_at");
    int64_t end_ms = value_is(task, "state", "running") ? clock_wall_ms() : value_time(task, "finished_at");
    if (start_ms && end_ms)
        text_append_interval(out, (double)(end_ms - start_ms));
}

static void cell_note(struct buffer *out, struct span task) {
    if (!value_is_null(task, "error"))
        cell_error(out, value_at(task, "error"));
    else if (!task_is_final(task))
        value_append(out, task, value_is(task, "state", "scheduled") ? "due_at" : "progress");
}

static const struct column TASK_COLUMNS[] = {
    {"ID", "id"},
    {"STATE", "state", COLUMN_STATE},
    {"HANDLER", "handler"},
    {"POOL", "pool", COLUMN_OPTIONAL},
    {"AGE", "created_at", COLUMN_RIGHT, cell_age},
    {"RAN", "", COLUMN_RIGHT | COLUMN_OPTIONAL, cell_run_time},
    {"TRIES", "attempts", COLUMN_RIGHT | COLUMN_OPTIONAL},
    {"KEY", "key", COLUMN_OPTIONAL},
    {"NOTE", "", 0, cell_note},
    {0},
};

/* Returns how many tasks the page has. */
static int64_t take_page(const struct invocation *invocation, struct span page, struct table *table) {
    struct buffer out = {0};
    int64_t count = 0;
    struct span task;
    for (struct json_cursor tasks = value_items(page, "tasks"); json_next(&tasks, NULL, &task); count++) {
        if (invocation->options[OPTION_QUIET])
            buffer_printf(&out, "%s\n", value_excerpt(task, "id").text);
        else if (!invocation->options[OPTION_JSON])
            table_add(table, task);
    }
    if (invocation->options[OPTION_JSON] && !invocation->options[OPTION_QUIET])
        terminal_append_json(&out, page);
    terminal_print(&out);
    return count;
}

int command_tasks(const struct invocation *invocation) {
    struct transfer transfer = {0};
    struct table table = {TASK_COLUMNS};
    struct excerpt cursor = {0};
    int64_t wanted = options_count(invocation, OPTION_LIMIT, DEFAULT_LIMIT);
    do {
        char limit[24];
        snprintf(limit, sizeof limit, "%ld", wanted);
        transfer_prepare(&transfer, "GET /v1/tasks", NULL);
        options_append_query(invocation, FILTER_OPTIONS, &transfer.target);
        target_add_query(&transfer.target, "limit", limit);
        if (cursor.text[0])
            target_add_query(&transfer.target, "cursor", cursor.text);
        wanted -= take_page(invocation, transfer_need(&transfer), &table);
        cursor = value_excerpt(transfer.json, "next_cursor");
    } while (cursor.text[0] && wanted > 0 && !interrupt_status());
    if (!(invocation->given & (TAKES(JSON) | TAKES(QUIET)))) {
        table_print(&table, invocation->given & FILTER_OPTIONS
                                ? "no task matches"
                                : "there are no tasks; try taskpool run echo hello=world");
        if (cursor.text[0] && !invocation->options[OPTION_LIMIT])
            complain("these are the newest %d; --limit lists more", DEFAULT_LIMIT);
    }
    transfer_free(&transfer);
    return 0;
}

/* As JSON, so that "1" and 1 differ. */
static void cell_json(struct buffer *out, struct span value) {
    struct buffer text = {0};
    if (!value_is_null(value, ""))
        text_append_safe(&text, value);
    text_append_clipped(out, buffer_span(&text), SHOWN_WIDTH);
    buffer_free(&text);
}

static const struct column TASK_FIELDS[] = {
    {"id", "id"},
    {"state", "state", COLUMN_STATE},
    {"error", "error", COLUMN_ALARM, cell_error},
    {"handler", "handler"},
    {"pool", "pool"},
    {"priority", "priority"},
    {"key", "key"},
    {"schedule", "schedule"},
    {"after", "after", 0, cell_list},
    {"on_finish", "on_finish"},
    {"timeout", "timeout"},
    {"retry", "retry"},
    {"attempts", "attempts"},
    {"thread", "thread"},
    {"created", "created_at"},
    {"due", "due_at"},
    {"started", "started_at"},
    {"finished", "finished_at"},
    {"ran", "", 0, cell_run_time},
    {"progress", "progress", 0, cell_json},
    {"media_type", "media_type"},
    {"input", "input", 0, cell_json},
    {"result", "result", 0, cell_json},
    {0},
};

static const struct column HISTORY_COLUMNS[] = {
    {"ATTEMPT", "attempt", COLUMN_RIGHT},
    {"FINISHED", "finished_at"},
    {"THREAD", "thread", COLUMN_OPTIONAL},
    {"ERROR", "error", 0, cell_error},
    {0},
};

int command_show(const struct invocation *invocation) {
    struct transfer transfer = {0};
    transfer_prepare(&transfer, "GET /v1/tasks/{}", invocation->operands[0]);
    struct span task = transfer_need(&transfer);
    struct buffer out = {0};
    if (invocation->options[OPTION_JSON]) {
        terminal_append_json(&out, task);
    } else {
        table_append_fields(&out, TASK_FIELDS, task);
        struct table history = {HISTORY_COLUMNS};
        table_add_all(&history, value_items(task, "history"));
        if (history.cells.count > 0) {
            buffer_append_char(&out, '\n');
            table_finish(&history, &out);
        }
    }
    terminal_print(&out);
    transfer_free(&transfer);
    return 0;
}

int command_logs(const struct invocation *invocation) {
    return follow_task(
        (struct follow_plan){invocation->operands[0], .until_end = invocation->options[OPTION_FOLLOW]});
}

static void print_state(const struct invocation *invocation, struct span task) {
    if (invocation->options[OPTION_JSON])
        terminal_print_json(task);
    else
        terminal_print_line("%s %s", value_excerpt(task, "id").text, value_excerpt(task, "state").text);
}

struct action {
    const char *for_one, *for_all; /* requests; NULL to send none */
    const char *done;
    bool hopes_for_success;
};

static int act_on_matches(const struct invocation *invocation, const struct action *action) {
    if (!(invocation->given & FILTER_OPTIONS))
        die(STATUS_USAGE, "name the tasks by their ids, or by a filter such as --pool or --state");
    if (invocation->options[OPTION_WAIT])
        die(STATUS_USAGE, "--wait needs ids; taskpool tasks --quiet lists them");
    struct transfer transfer = {.is_unhurried = true};
    transfer_prepare(&transfer, action->for_all, NULL);
    json_open(&transfer.body, NULL, '{');
    options_append_members(invocation, FILTER_OPTIONS, &transfer.body);
    json_close(&transfer.body, '}');
    struct span reply = transfer_need(&transfer);
    if (invocation->options[OPTION_JSON])
        terminal_print_json(reply);
    else
        terminal_print_line("%s %s task%s", action->done, value_excerpt(reply, "count").text,
                            value_number(reply, "count") == 1 ? "" : "s");
    transfer_free(&transfer);
    return 0;
}

/* One bad id does not stop the others. Returns the status for the first that went wrong. */
static int act(const struct invocation *invocation, const struct action *action) {
    if (invocation->operand_count == 0)
        return act_on_matches(invocation, action);
    if (invocation->given & FILTER_OPTIONS)
        die(STATUS_USAGE, "give either ids or filters, not both");
    bool waits = !action->for_one || invocation->options[OPTION_WAIT];
    struct transfer transfer = {0};
    int *statuses = xcalloc(invocation->operand_count, sizeof *statuses);
    for (size_t i = 0; action->for_one && i < invocation->operand_count; i++) {
        transfer_prepare(&transfer, action->for_one, invocation->operands[i]);
        if (!transfer_perform(&transfer))
            statuses[i] = transfer_complain(&transfer, invocation->operands[i]);
        else if (!waits)
            print_state(invocation, transfer.json);
    }
    int status = 0;
    for (size_t i = 0; i < invocation->operand_count; i++) {
        if (waits && statuses[i] == 0 && task_await(&transfer, invocation->operands[i])) {
            print_state(invocation, transfer.json);
            statuses[i] = action->hopes_for_success ? task_report_failure(transfer.json) : 0;
        } else if (waits && statuses[i] == 0) {
            statuses[i] = transfer_complain(&transfer, invocation->operands[i]);
        }
        status = status ?: statuses[i];
    }
    free(statuses);
    transfer_free(&transfer);
    return status;
}

int command_wait(const struct invocation *invocation) {
    return act(invocation, &(struct action){.hopes_for_success = true});
}

int command_cancel(const struct invocation *invocation) {
    /* Most tasks stop within the short wait, and so are not reported as still running. */
    return act(invocation,
               &(struct action){"POST /v1/tasks/{}/cancel?wait=500ms", "POST /v1/tasks/cancel", "cancelled"});
}

int command_retry(const struct invocation *invocation) {
    return act(invocation,
               &(struct action){"POST /v1/tasks/{}/retry", "POST /v1/tasks/retry", "retried", true});
}
