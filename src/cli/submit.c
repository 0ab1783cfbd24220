/* `submit` and `run`: one task. */
#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/input.h"
#include "cli/interrupt.h"
#include "cli/task.h"
#include "cli/terminal.h"
#include "cli/value.h"

enum { ASK_AGAIN_MS = 250, LAST_CHANCE_MS = 2 * SECOND_MS };

static void prepare_submission(struct transfer *transfer, const struct invocation *invocation) {
    char **words = invocation->operands + 1;
    size_t count = invocation->operand_count - 1;
    transfer_prepare(transfer, "POST /v1/handlers/{}/tasks", invocation->operands[0]);
    options_append_query(invocation, SUBMIT_OPTIONS, &transfer->target);
    if (!invocation->options[OPTION_IDEMPOTENCY_KEY])
        target_add_query(&transfer->target, "idempotency_key", task_unique_key().text);
    transfer->is_unhurried = true;
    transfer->media_type = invocation->options[OPTION_TYPE];
    if (!transfer->media_type)
        input_from_words(words, count, &transfer->body);
    else if (count == 1 && words[0][0] == '@' && !strpbrk(transfer->media_type, "\r\n"))
        input_from_file(words[0], &transfer->body);
    else
        die(STATUS_USAGE, "--type takes a media type and needs a file, as in --type image/png @cat.png");
}

/* A full pool holds the request under `block` and `caller_runs`, and under the latter the task runs
 * meanwhile. A repeat is answered as soon as the task exists, which gives the id to follow and to cancel. */
static void send_until_identified(struct transfer *first, struct transfer *repeat) {
    int64_t ask_again_at_us = clock_deadline(ASK_AGAIN_MS);
    int64_t give_up_at_us = NEVER;
    repeat->status = 0;
    transfer_start(first);
    while (first->is_active && !transfer_succeeded(repeat) && clock_steady_us() < give_up_at_us) {
        if (clock_steady_us() >= ask_again_at_us) {
            ask_again_at_us = NEVER;
            transfer_start(repeat);
        }
        client_wait(MIN(ask_again_at_us, give_up_at_us), -1);
        if (interrupt_status())
            give_up_at_us = MIN(give_up_at_us, clock_deadline(LAST_CHANCE_MS));
    }
    if (first->is_active && !transfer_succeeded(repeat))
        die(interrupt_status(), "interrupted before the daemon accepted the task");
    transfer_stop(first);
    transfer_stop(repeat);
}

static void pause_or_die(struct outage *outage, const struct transfer *transfer) {
    if (value_is(transfer->json, "code", "pool_shutdown") || !outage_allows_retry(outage, transfer)) {
        int status = transfer_complain(transfer, NULL);
        interrupt_pass_on();
        _exit(status);
    }
    client_pause_until(outage->retry_at_us);
}

int command_submit(const struct invocation *invocation) {
    struct transfer transfer = {0};
    prepare_submission(&transfer, invocation);
    for (struct outage outage = {0}; !transfer_perform(&transfer);)
        pause_or_die(&outage, &transfer);
    if (invocation->options[OPTION_JSON])
        terminal_print_json(transfer.json);
    else
        terminal_print_line("%s", value_excerpt(transfer.json, "id").text);
    int status = value_is(transfer.json, "state", "discarded") ? task_report_failure(transfer.json) : 0;
    transfer_free(&transfer);
    return status;
}

static bool is_command(const char *name) {
    struct transfer transfer = {0};
    transfer_prepare(&transfer, "GET /v1/handlers", NULL);
    struct json_cursor handlers = value_items(transfer_need(&transfer), "handlers");
    bool found = false;
    for (struct span handler; !found && json_next(&handlers, NULL, &handler);)
        found = value_is(handler, "name", name) && value_is(handler, "kind", "command");
    transfer_free(&transfer);
    return found;
}

/* Returns the id. */
static struct excerpt start_task(struct transfer *first) {
    struct transfer repeat = {.media_type = first->media_type, .is_unhurried = true};
    strcpy(repeat.method, "POST");
    buffer_append_text(&repeat.target, first->target.data);
    buffer_append(&repeat.body, first->body.data, first->body.length);
    for (struct outage outage = {0};; pause_or_die(&outage, first)) {
        send_until_identified(first, &repeat);
        if (transfer_succeeded(first) || transfer_succeeded(&repeat))
            break;
    }
    struct excerpt id = value_excerpt((transfer_succeeded(first) ? first : &repeat)->json, "id");
    transfer_free(&repeat);
    return id;
}

int command_run(const struct invocation *invocation) {
    struct transfer transfer = {0};
    prepare_submission(&transfer, invocation);
    bool has_streams = is_command(invocation->operands[0]);
    bool wants_json = invocation->options[OPTION_JSON];
    interrupt_catch();
    struct excerpt id = start_task(&transfer);
    int status = follow_task((struct follow_plan){id.text, .until_end = true, .is_log = !has_streams,
                                                  .is_silent = wants_json, .owns_task = true});
    if (status != 0) {
        complain("the task may still run; see taskpool show %s", id.text);
    } else if (!task_await(&transfer, id.text)) {
        status = transfer_complain(&transfer, id.text);
    } else {
        struct span task = transfer.json;
        if (wants_json || (!has_streams && !value_is_null(task, "result")))
            terminal_print_json(value_at(task, wants_json ? "" : "result"));
        status = task_report_failure(task);
    }
    transfer_free(&transfer);
    return status;
}
