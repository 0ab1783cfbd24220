/* `map`: turns the parts in map.h, prints the results in order, and stops cleanly. */
#include "cli/map.h"

#include "cli/commands.h"
#include "cli/interrupt.h"
#include "cli/progress.h"
#include "cli/terminal.h"

enum {
    DEFAULT_JOBS = 4096,
    JOBS_MAX = 1000000,
    SPARE_SLOTS = 12288,
    SETTLE_MS = 5 * SECOND_MS,
    PRINT_AT_ONCE = 64 * KIB
};

static void print_ready(struct map *map) {
    struct buffer out = {0};
    while (map->printed < map->sent && !map->stop_status && !interrupt_status()) {
        struct slot *slot = map_slot(map, map->printed);
        if (slot->stage != SLOT_DONE)
            break;
        buffer_append(&out, slot->text->data, slot->text->length);
        if (slot->complaint || out.length >= PRINT_AT_ONCE)
            terminal_print(&out);
        if (slot->complaint) {
            complain("line %ld: %s", slot->line, slot->complaint);
            map->stop_status = map->invocation->options[OPTION_HALT] ? STATUS_FAILED : 0;
        }
        map_release(map, slot);
        map->printed++;
    }
    terminal_print(&out);
}

static struct tally tally_of(const struct map *map) {
    const struct map_reader *reader = &map->reader;
    struct tally tally = {map->done, map->failed, .is_total_exact = reader->is_spent};
    if (reader->is_spent)
        tally.total = map->read;
    else if (reader->size > 0 && reader->used > 0)
        tally.total =
            MAX((size_t)((double)map->read * (double)reader->size / (double)reader->used), map->read);
    tally.is_held_back = map->sender.was_refused && map->sent < map->read && map->unfinished == 0 &&
                         clock_steady_us() < map->sender.resume_at_us;
    return tally;
}

static bool is_over(const struct map *map) {
    return map->stop_status || interrupt_status() ||
           (map->send_status ? map->printed == map->sent : map->reader.is_spent && map->printed == map->read);
}

static void run(struct map *map, struct progress *progress) {
    for (;;) {
        map->wake_at_us = NEVER;
        size_t printed = map->printed;
        map_take_batch_reply(map);
        map_collect(map);
        bool wants_input = map_take_lines(map);
        /* With --halt, nothing more is sent once a failure is known, though its turn has not come. */
        bool is_halting = map->invocation->options[OPTION_HALT] && map->failed > 0 && map->unfinished > 0;
        bool may_send = map->held_output < HELD_OUTPUT_MAX && !is_halting && !interrupt_status();
        map_send(map, may_send ? map->read : 0);
        print_ready(map);
        if (is_over(map))
            return;
        int64_t redraw_at_us = progress_update(progress, tally_of(map));
        /* Printing has made room, which the parts before it have yet to see. */
        if (client_wait(map->printed > printed ? 0 : MIN(map->wake_at_us, redraw_at_us),
                        wants_input ? STDIN_FILENO : -1))
            map_read_input(map);
    }
}

/* Learns the ids of the tasks that may have been stored, so that they can be cancelled. */
static void settle_batches(struct map *map) {
    struct map_sender *sender = &map->sender;
    for (int64_t deadline_us = clock_deadline(SETTLE_MS);; client_wait(map->wake_at_us, -1)) {
        map->wake_at_us = deadline_us;
        map_take_batch_reply(map);
        map_send(map, sender->doubtful);
        if (sender->count == 0 && (map->sent >= sender->doubtful || map->send_status))
            return;
        if (clock_steady_us() >= deadline_us) {
            sender->doubtful = MAX(sender->doubtful, sender->end);
            return;
        }
    }
}

static void cancel_rest(struct map *map) {
    interrupt_with(map->stop_status); /* which shortens the patience with an outage */
    settle_batches(map);
    size_t cancelled = map_cancel(map);
    if (cancelled > 0 && interrupt_status() != STATUS_BROKEN_PIPE)
        complain("cancelled %zu unfinished task%s", cancelled, cancelled == 1 ? "" : "s");
    if (cancelled < map->unfinished)
        complain("%zu could not be cancelled, and may still run; see taskpool tasks --handler %s",
                 map->unfinished - cancelled, map->invocation->operands[0]);
}

static void report_unsent(const struct map *map) {
    if (map->sent < map->sender.doubtful)
        complain("lines %ld to %ld may have been accepted; no later one was", map_slot(map, map->sent)->line,
                 map_slot(map, map->sender.doubtful - 1)->line);
    else if (map->send_status && map->sent < map->read && map->sender.was_accepted)
        complain("line %ld and those after it were not submitted", map_slot(map, map->sent)->line);
}

static void free_map(struct map *map) {
    for (; map->printed < map->read; map->printed++)
        map_release(map, map_slot(map, map->printed));
    for (size_t i = 0; i < WATCHER_COUNT; i++)
        transfer_free(&map->watchers[i].transfer);
    transfer_free(&map->sender.transfer);
    buffer_free(&map->sender.common);
    buffer_free(&map->reader.unread);
    buffer_free(&map->scratch);
    free(map->slots);
}

int command_map(const struct invocation *invocation) {
    if (invocation->options[OPTION_RAW] && invocation->options[OPTION_JSON])
        die(STATUS_USAGE, "give either --raw or --json, not both");
    int64_t jobs = options_count(invocation, OPTION_JOBS, DEFAULT_JOBS);
    struct map map = {invocation, .jobs = (size_t)MIN(jobs, JOBS_MAX)};
    map.slot_count = map.jobs + SPARE_SLOTS; /* for results that wait behind a slow task */
    map.slots = xcalloc(map.slot_count, sizeof *map.slots);
    map_open_input(&map);
    map_open_sender(&map);
    interrupt_catch();
    struct progress progress =
        progress_start(!invocation->options[OPTION_QUIET] && !terminal_is(STDIN_FILENO));
    run(&map, &progress);
    progress_finish(&progress, tally_of(&map));
    if (map.stop_status || interrupt_status())
        cancel_rest(&map);
    else if (map.failed > 0)
        complain("%zu of %zu failed", map.failed, map.done);
    report_unsent(&map);
    int status = map.stop_status ?: map.send_status ?: map.failed > 0 ? STATUS_FAILED : 0;
    free_map(&map);
    return status;
}
