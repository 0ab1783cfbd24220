#include "cli/progress.h"

#include "base/clock.h"
#include "cli/terminal.h"
#include "cli/text.h"

enum { FIRST_DRAW_MS = 300, REDRAW_MS = 100, BAR_MIN = 10, BAR_MAX = 40, WORDS_ROOM = 50 };

struct progress progress_start(bool is_wanted) {
    bool is_shown = is_wanted && terminal_can_redraw(STDERR_FILENO);
    return (struct progress){clock_steady_us(), is_shown ? clock_deadline(FIRST_DRAW_MS) : NEVER};
}

static double elapsed_ms(const struct progress *progress) {
    return (double)(clock_steady_us() - progress->started_at_us) / US_PER_MS;
}

static void append_rate(struct buffer *out, const struct progress *progress, struct tally tally) {
    double rate = (double)tally.done * SECOND_MS / elapsed_ms(progress);
    buffer_printf(out, "%.*f/s", rate < 10, rate);
}

static void append_words(struct buffer *out, const struct progress *progress, struct tally tally) {
    if (tally.total > 0)
        buffer_printf(out, "%3zu%%  %zu/%s%zu", tally.done * 100 / tally.total, tally.done,
                      tally.is_total_exact ? "" : "~", tally.total);
    else
        buffer_printf(out, "%zu done", tally.done);
    if (tally.failed > 0)
        buffer_printf(out, "  %zu failed", tally.failed);
    buffer_append_text(out, "  ");
    append_rate(out, progress, tally);
    if (tally.is_held_back) {
        buffer_append_text(out, "  waiting for room");
    } else if (tally.done > 0 && tally.total > tally.done) {
        buffer_append_text(out, "  ");
        text_append_interval(out,
                             elapsed_ms(progress) * (double)(tally.total - tally.done) / (double)tally.done);
        buffer_append_text(out, " left");
    }
}

static void append_cells(struct buffer *out, size_t count, const char *cell, const char *style) {
    struct buffer cells = {0};
    while (count-- > 0)
        buffer_append_text(&cells, cell);
    terminal_append_styled(out, STDERR_FILENO, style, buffer_span(&cells));
    buffer_free(&cells);
}

int64_t progress_update(struct progress *progress, struct tally tally) {
    if (clock_steady_us() < progress->redraw_at_us)
        return progress->redraw_at_us;
    /* One short of the edge, since a line that wraps cannot be redrawn. */
    size_t room = terminal_size(STDERR_FILENO).columns - 1;
    struct buffer line = {0};
    if (tally.total > 0 && room >= WORDS_ROOM + BAR_MIN) {
        size_t width = MIN(room - WORDS_ROOM, BAR_MAX);
        size_t filled = width * tally.done / tally.total;
        append_cells(&line, filled, "█", tally.failed > 0 ? STYLE_YELLOW : STYLE_GREEN);
        append_cells(&line, width - filled, "░", STYLE_DIM);
        buffer_append_char(&line, ' ');
        room -= width + 1;
    }
    struct buffer words = {0};
    append_words(&words, progress, tally);
    text_append_clipped(&line, buffer_span(&words), room);
    terminal_show_status(buffer_span(&line));
    buffer_free(&words);
    buffer_free(&line);
    progress->was_drawn = true;
    return progress->redraw_at_us = clock_deadline(REDRAW_MS);
}

void progress_finish(const struct progress *progress, struct tally tally) {
    if (!progress->was_drawn)
        return;
    struct buffer summary = {0};
    text_append_interval(&summary, elapsed_ms(progress));
    buffer_append_text(&summary, ", ");
    append_rate(&summary, progress, tally);
    complain("%zu done in %s", tally.done, summary.data);
    buffer_free(&summary);
}
