/* Sends lines in batches that fit the pool.
 *
 * One batch is under way at a time, so tasks are accepted in the order of their lines, which keys and
 * `single` pools depend on. A batch is refused whole, and a token may not be allowed to read the pool's size,
 * so the room is found as TCP finds it: the allowance doubles until the first refusal, falls at each, and
 * then creeps up. */
#include "base/json_write.h"
#include "cli/map.h"
#include "cli/terminal.h"
#include "cli/value.h"

#include <stdio.h>

enum {
    FIRST_ALLOWANCE = 4,
    CREEP_DIVISOR = 8,
    BATCH_MAX = 2048,
    BATCH_BYTES = MIB,
    /* Quick tasks come back with their batch, which saves a request for each. The wait for that grows with
     * the batch, and delays the results of those that are quick among slow ones. */
    BASE_WAIT_MS = 10,
    TASKS_PER_WAIT_MS = 10,
};

void map_open_sender(struct map *map) {
    const struct invocation *invocation = map->invocation;
    struct map_sender *sender = &map->sender;
    *sender = (struct map_sender){.key = task_unique_key(),
                                  .batch_limit = BATCH_MAX,
                                  .allowance = MIN(FIRST_ALLOWANCE, map->jobs),
                                  .widen_at_us = NEVER};
    json_open(&sender->common, NULL, '{');
    json_put_string(&sender->common, "handler", invocation->operands[0]);
    options_append_members(invocation, TASK_OPTIONS, &sender->common);
    if (invocation->options[OPTION_ATTEMPTS]) {
        json_open(&sender->common, "retry", '{');
        options_append_members(invocation, TAKES(ATTEMPTS), &sender->common);
        json_close(&sender->common, '}');
    }
}

static void append_descriptor(struct map_sender *sender, const struct slot *slot) {
    struct buffer *body = &sender->transfer.body;
    char key[sizeof sender->key + 24];
    snprintf(key, sizeof key, "%s-%08ld", sender->key.text, slot->line);
    json_put_raw(body, NULL, buffer_span(&sender->common));
    json_put_string(body, "idempotency_key", key);
    json_put_raw(body, "input", bytes_span(slot->text));
    json_close(body, '}');
}

static void start_batch(struct map *map, size_t most, size_t end) {
    struct map_sender *sender = &map->sender;
    struct transfer *transfer = &sender->transfer;
    transfer_prepare(transfer, "POST /v1/batches", NULL);
    buffer_append_text(&transfer->body, "{\"mode\":\"all\",\"tasks\":[");
    for (sender->end = map->sent; sender->end < end && sender->count < most; sender->end++) {
        const struct slot *slot = map_slot(map, sender->end);
        if (slot->stage != SLOT_UNSENT)
            continue;
        if (sender->count > 0 && transfer->body.length + slot->text->length > BATCH_BYTES)
            break;
        append_descriptor(sender, slot);
        sender->count++;
    }
    buffer_append_text(&transfer->body, "]}");
    buffer_printf(&transfer->target, "?wait=%zums", BASE_WAIT_MS + sender->count / TASKS_PER_WAIT_MS);
    transfer_start(transfer);
}

void map_send(struct map *map, size_t end) {
    struct map_sender *sender = &map->sender;
    if (sender->count > 0)
        return;
    while (map->sent < map->read && map_slot(map, map->sent)->stage != SLOT_UNSENT)
        map->sent++;
    if (map->sent >= end || map->send_status)
        return;
    int64_t now_us = clock_steady_us();
    if (now_us < sender->resume_at_us) {
        map->wake_at_us = MIN(map->wake_at_us, sender->resume_at_us);
        return;
    }
    bool wants_more = map->unfinished + (end - map->sent) > sender->allowance;
    if (wants_more && now_us >= sender->widen_at_us)
        sender->allowance =
            MIN(sender->allowance +
                    (sender->was_refused ? sender->allowance / CREEP_DIVISOR + 1 : sender->allowance),
                map->jobs);
    if (sender->allowance > map->unfinished)
        start_batch(map, MIN(sender->allowance - map->unfinished, sender->batch_limit), end);
    else if (sender->allowance < map->jobs)
        map->wake_at_us = MIN(map->wake_at_us, sender->widen_at_us);
}

static void accept_batch(struct map *map) {
    struct map_sender *sender = &map->sender;
    struct json_cursor tasks = value_items(sender->transfer.json, "tasks");
    for (; map->sent < sender->end; map->sent++) {
        struct slot *slot = map_slot(map, map->sent);
        struct span task;
        if (slot->stage != SLOT_UNSENT)
            continue;
        if (json_next(&tasks, NULL, &task) && task.data[0] == '{')
            map_take_task(map, slot, task);
        else
            map_fail(
                map, slot,
                xstrdup("the reply to its batch left it out; check that TASKPOOL_URL leads to a taskpoold"));
    }
    sender->was_accepted = true;
    if (!sender->was_refused)
        sender->widen_at_us = 0;
    sender->batch_limit = MIN(sender->batch_limit * 2, BATCH_MAX);
}

static void back_off(struct map *map) {
    struct map_sender *sender = &map->sender;
    sender->was_refused = true;
    sender->allowance = MAX(map->unfinished + sender->count / 2, 1);
    sender->widen_at_us = clock_deadline(transfer_retry_after_ms(&sender->transfer));
    /* Otherwise there may be room for fewer, or there will be when a task of ours ends. */
    if (sender->count == 1 && map->unfinished == 0)
        sender->resume_at_us = sender->widen_at_us;
}

static void fail_line(struct map *map, size_t index, const char *reason) {
    size_t number = map->sent;
    while (map_slot(map, number)->stage != SLOT_UNSENT || index-- > 0)
        number++;
    map_fail(map, map_slot(map, number), xstrdup(reason));
}

/* A refusal that one line's input has caused fails that line alone. False if it is of another kind. */
static bool single_out_line(struct map *map) {
    static const char TASKS[] = "tasks[";
    struct map_sender *sender = &map->sender;
    struct span problem = sender->transfer.json;
    struct excerpt field = value_excerpt(problem, "field");
    struct excerpt detail = value_excerpt(problem, "detail");
    char *rest = field.text;
    size_t index = strncmp(field.text, TASKS, strlen(TASKS)) == 0
                       ? strtoul(field.text + strlen(TASKS), &rest, 10)
                       : SIZE_MAX;
    if (index < sender->count && strncmp(rest, "].input", strlen("].input")) == 0) {
        fail_line(map, index, strchr(detail.text, ' ') ? strchr(detail.text, ' ') + 1 : detail.text);
        sender->batch_limit = index + 1;
        return true;
    }
    /* These two name no task, so the batch is halved until it passes or one is left. */
    if (sender->transfer.status != 413 && !value_is(problem, "code", "invalid_json"))
        return false;
    if (sender->count == 1)
        fail_line(map, 0, detail.text[0] ? detail.text : "too large for the proxy in front of the daemon");
    sender->batch_limit = MAX(sender->count / 2, 1);
    return true;
}

static void take_failure(struct map *map) {
    struct map_sender *sender = &map->sender;
    const struct transfer *transfer = &sender->transfer;
    bool is_shut_down = value_is(transfer->json, "code", "pool_shutdown");
    if (transfer_met_outage(transfer) && !is_shut_down)
        sender->doubtful = MAX(sender->doubtful, sender->end);
    /* A pool that is shut down half way is probably being restarted; one that is so from the start is a
     * mistake. */
    if ((sender->was_accepted || !is_shut_down) && outage_allows_retry(&sender->outage, transfer))
        sender->resume_at_us = sender->outage.retry_at_us;
    else
        map->send_status = transfer_complain(transfer, NULL);
}

void map_take_batch_reply(struct map *map) {
    struct map_sender *sender = &map->sender;
    if (sender->count == 0 || sender->transfer.is_active)
        return;
    if (!transfer_met_outage(&sender->transfer))
        sender->outage = (struct outage){0};
    if (transfer_succeeded(&sender->transfer))
        accept_batch(map);
    else if (sender->transfer.status == 429)
        back_off(map);
    else if (!single_out_line(map))
        take_failure(map);
    sender->count = 0;
}
