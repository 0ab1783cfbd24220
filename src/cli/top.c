/* `top`: the pools, and what the chosen one's threads are running. It never blocks on the daemon, so the keys
 * work while that is away. */
#include "base/json_write.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/interrupt.h"
#include "cli/pools.h"
#include "cli/screen.h"
#include "cli/terminal.h"
#include "cli/text.h"

enum { SHORTEST_INTERVAL_MS = 50, LATE_MS = 3 * SECOND_MS, HEADING_ROWS = 3 };

struct top {
    struct transfer pools_request, threads_request;
    bool awaits_pools, awaits_threads;
    int64_t asked_at_us, sampled_at_us;
    struct strings rows;   /* each is {"pool": ..., "done": per second, "refused": per second} */
    struct buffer threads; /* the reply for the chosen pool */
    struct buffer trouble; /* why the rows are stale */
    size_t chosen;
};

static void cell_mark(struct buffer *out, struct span is_chosen) {
    buffer_append_text(out, value_is_null(is_chosen, "") ? " " : ">");
}

static void cell_rate(struct buffer *out, struct span rate) {
    double number = value_number(rate, "");
    if (!value_is_null(rate, ""))
        buffer_printf(out, "%.*f", number > 0 && number < 10, number);
}

static const struct column COLUMNS[] = {
    {" ", "chosen", 0, cell_mark},
    {"POOL", "pool.name"},
    {"STATE", "pool", COLUMN_STATE, cell_pool_state},
    {"ACTIVE", "pool", COLUMN_RIGHT, cell_pool_active},
    {"QUEUED", "pool", COLUMN_RIGHT, cell_pool_queued},
    {"OLDEST", "pool.metrics.oldest_queued_ms", COLUMN_RIGHT | COLUMN_OPTIONAL, cell_interval},
    {"DONE/S", "done", COLUMN_RIGHT, cell_rate},
    {"REJ/S", "refused", COLUMN_RIGHT | COLUMN_ALARM | COLUMN_OPTIONAL, cell_rate},
    {"DEAD", "pool.metrics.dead_letters", COLUMN_RIGHT | COLUMN_ALARM | COLUMN_OPTIONAL},
    {"WAIT-P95", "pool.metrics.wait_ms.p95", COLUMN_RIGHT | COLUMN_OPTIONAL, cell_interval},
    {"RUN-P95", "pool.metrics.run_ms.p95", COLUMN_RIGHT | COLUMN_OPTIONAL, cell_interval},
    {"POLICY", "pool.policy", COLUMN_OPTIONAL},
    {0},
};

/* The row of the same pool, which is most likely where it was; or the count if there is none. */
static size_t find_row(const struct strings *rows, struct span pool, size_t guess) {
    for (size_t i = 0; i < rows->count; i++) {
        size_t index = (guess + i) % rows->count;
        if (span_equals(value_at(span_of(rows->items[index]), "pool.name"), value_at(pool, "name")))
            return index;
    }
    return rows->count;
}

static void put_rate(struct buffer *row, const char *name, const char *counter, struct span pool,
                     struct span old_pool, double seconds) {
    double growth = value_number(pool, counter) - value_number(old_pool, counter);
    if (growth >= 0) { /* or the daemon has restarted */
        json_begin_value(row, name);
        buffer_printf(row, "%f", growth / seconds);
    }
}

static void take_pools(struct top *top) {
    int64_t now_us = clock_steady_us();
    double seconds = (double)MAX(now_us - top->sampled_at_us, 1) / US_PER_SECOND;
    struct strings rows = {0};
    size_t chosen = 0;
    struct span pool;
    for (struct json_cursor pools = value_items(top->pools_request.json, "pools");
         json_next(&pools, NULL, &pool);) {
        struct buffer row = {0};
        json_open(&row, NULL, '{');
        json_put_raw(&row, "pool", pool);
        size_t old = find_row(&top->rows, pool, rows.count);
        if (old < top->rows.count) {
            struct span old_pool = value_at(span_of(top->rows.items[old]), "pool");
            put_rate(&row, "done", "metrics.completed", pool, old_pool, seconds);
            put_rate(&row, "refused", "metrics.rejected", pool, old_pool, seconds);
            chosen = old == top->chosen ? rows.count : chosen;
        }
        json_close(&row, '}');
        strings_add(&rows, buffer_take(&row));
    }
    strings_free(&top->rows);
    top->rows = rows;
    top->chosen = chosen;
    top->sampled_at_us = now_us;
}

static void ask_for_threads(struct top *top) {
    transfer_stop(&top->threads_request);
    top->awaits_threads = top->chosen < top->rows.count;
    if (!top->awaits_threads)
        return;
    transfer_prepare(&top->threads_request, "GET /v1/pools/{}/threads",
                     value_excerpt(span_of(top->rows.items[top->chosen]), "pool.name").text);
    transfer_start(&top->threads_request);
}

static void take_replies(struct top *top) {
    if (top->awaits_threads && !top->threads_request.is_active) {
        top->awaits_threads = false;
        buffer_truncate(&top->threads, 0);
        json_put_raw(&top->threads, NULL, top->threads_request.json);
    }
    if (!top->awaits_pools || top->pools_request.is_active)
        return;
    top->awaits_pools = false;
    buffer_truncate(&top->trouble, 0);
    if (!transfer_succeeded(&top->pools_request)) {
        transfer_explain(&top->pools_request, &top->trouble);
        return;
    }
    take_pools(top);
    if (!top->awaits_threads)
        ask_for_threads(top);
}

static void append_heading(struct buffer *out, const char *style, const char *text) {
    struct buffer line = {0};
    text_append_clipped(&line, span_of(text), terminal_size(STDOUT_FILENO).columns);
    terminal_append_styled(out, STDOUT_FILENO, style, buffer_span(&line));
    buffer_append_char(out, '\n');
    buffer_free(&line);
}

static void draw(const struct top *top) {
    struct buffer out = {0};
    char *title = xasprintf("taskpool top  %s  ↑↓ choose a pool  q quit", client_address());
    append_heading(&out, STYLE_DIM, title);
    free(title);
    bool is_late = top->awaits_pools && clock_steady_us() - top->asked_at_us >= LATE_MS * US_PER_MS;
    append_heading(&out, STYLE_RED,
                   is_late ? "the daemon is slow to answer; these figures are old"
                           : buffer_span(&top->trouble).data);

    /* The pools get two thirds of the screen, and scroll to keep the chosen one on it. */
    size_t shown = MAX(terminal_size(STDOUT_FILENO).rows * 2 / 3, HEADING_ROWS + 1) - HEADING_ROWS;
    size_t first = top->chosen < shown ? 0 : top->chosen + 1 - shown;
    struct table table = {COLUMNS};
    for (size_t i = first; i < MIN(first + shown, top->rows.count); i++) {
        char *row = xasprintf("{%s%s", i == top->chosen ? "\"chosen\":true," : "", top->rows.items[i] + 1);
        table_add(&table, span_of(row));
        free(row);
    }
    table_finish(&table, &out);
    if (shown < top->rows.count)
        buffer_printf(&out, "   %zu to %zu of %zu pools\n", first + 1, first + shown, top->rows.count);
    if (top->threads.length > 0)
        pools_append_threads(&out, buffer_span(&top->threads));
    screen_draw(buffer_span(&out));
    buffer_free(&out);
}

static void choose(struct top *top, size_t row) {
    if (row >= top->rows.count)
        return;
    top->chosen = row;
    buffer_truncate(&top->threads, 0);
    ask_for_threads(top);
}

static void watch(struct top *top, int64_t interval_ms) {
    for (enum key key = KEY_NONE; key != KEY_QUIT && !interrupt_status();) {
        take_replies(top);
        if (key != KEY_NONE)
            choose(top, key == KEY_UP ? top->chosen - 1 : top->chosen + 1);
        int64_t ask_at_us = top->asked_at_us + interval_ms * US_PER_MS;
        if (!top->awaits_pools && clock_steady_us() >= ask_at_us) {
            top->awaits_pools = true;
            top->asked_at_us = clock_steady_us();
            transfer_start(&top->pools_request);
        }
        draw(top);
        key = client_wait(top->awaits_pools ? clock_deadline(SECOND_MS) : ask_at_us, screen_key_fd())
                  ? screen_read_key()
                  : KEY_NONE;
    }
}

int command_top(const struct invocation *invocation) {
    int64_t interval_ms = MAX(options_duration(invocation, OPTION_INTERVAL, SECOND_MS), SHORTEST_INTERVAL_MS);
    bool wants_json = invocation->options[OPTION_JSON];
    if (!wants_json && !terminal_can_redraw(STDOUT_FILENO))
        die(STATUS_USAGE,
            "top needs a terminal; use taskpool pools, or top --json for a line at each update");
    struct top top = {.awaits_pools = true, .asked_at_us = clock_steady_us()};
    transfer_prepare(&top.pools_request, "GET /v1/pools", NULL);
    transfer_need(&top.pools_request);
    if (wants_json) {
        for (terminal_print_json(top.pools_request.json); !interrupt_status();) {
            client_pause_until(clock_deadline(interval_ms));
            if (!transfer_persist(&top.pools_request))
                interrupt_with(transfer_complain(&top.pools_request, NULL));
            else
                terminal_print_json(top.pools_request.json);
        }
    } else {
        screen_open();
        watch(&top, interval_ms);
        screen_close();
    }
    transfer_free(&top.pools_request);
    transfer_free(&top.threads_request);
    strings_free(&top.rows);
    buffer_free(&top.threads);
    buffer_free(&top.trouble);
    return 0;
}
