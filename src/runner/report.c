#include "runner/report.h"

#include "base/clock.h"
#include "base/json_scan.h"
#include "base/json_write.h"
#include "runner/outcome.h"

enum { PIECE_MAX = 1024 * 1024, TAIL_MAX = 1024 * 1024, PAUSE_MS = 100 };

void report_init(struct report *report, struct attempt *attempt, bool stdout_is_log) {
    *report = (struct report){.attempt = attempt};
    size_t limit = (size_t)attempt->handler->max_output;
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        struct capture *capture = &report->streams[stream];
        capture->tail_max = stream == STREAM_STDERR || stdout_is_log ? MIN(limit / 2, TAIL_MAX) : 0;
        capture->kept_max = limit - capture->tail_max;
    }
}

void report_free(struct report *report) {
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        buffer_free(&report->streams[stream].kept);
        buffer_free(&report->streams[stream].tail);
    }
    buffer_free(&report->progress);
}

static void trim_tail(struct capture *capture) {
    if (capture->tail.length > capture->tail_max) {
        buffer_consume(&capture->tail, capture->tail.length - capture->tail_max);
        capture->cut = true;
    }
}

void report_output(struct report *report, enum stream stream, struct span bytes) {
    struct capture *capture = &report->streams[stream];
    size_t fitting = MIN(bytes.length, capture->kept_max - capture->kept.length);
    buffer_append(&capture->kept, bytes.data, fitting);
    if (fitting == bytes.length)
        return;
    buffer_append(&capture->tail, bytes.data + fitting, bytes.length - fitting);
    /* Trimming only at twice the size keeps the copying linear. */
    if (capture->tail.length > 2 * capture->tail_max)
        trim_tail(capture);
}

void report_large_result(struct report *report, struct span text) {
    struct attempt *attempt = report->attempt;
    text.length = MIN(text.length, (size_t)attempt->handler->max_output);
    if (attempt->handler->truncate) {
        struct buffer json = {0};
        json_put_text(&json, NULL, text);
        outcome_take_result(attempt, &json);
    } else {
        report_output(report, STREAM_STDOUT, text);
        outcome_too_large(attempt, "the result");
    }
}

void report_progress(struct report *report, struct span json) {
    if (json.length <= PROGRESS_MAX) {
        buffer_truncate(&report->progress, 0);
        json_compact(&report->progress, json);
    }
}

static void flush(struct report *report) {
    const struct attempt_listener *listener = report->attempt->listener;
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        struct capture *capture = &report->streams[stream];
        while (capture->reported < capture->kept.length) {
            struct span piece = {capture->kept.data + capture->reported,
                                 MIN(capture->kept.length - capture->reported, PIECE_MAX)};
            capture->reported += piece.length;
            if (listener)
                listener->output(report->attempt, stream, piece);
        }
    }
    if (listener && report->progress.length > 0)
        listener->progress(report->attempt, buffer_span(&report->progress));
    buffer_truncate(&report->progress, 0);
}

int64_t report_pace(struct report *report) {
    bool waiting = report->progress.length > 0;
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        waiting |= report->streams[stream].reported < report->streams[stream].kept.length;
    if (!waiting)
        return NEVER;
    if (clock_steady_us() < report->quiet_until_us)
        return report->quiet_until_us;
    flush(report);
    report->quiet_until_us = clock_deadline(PAUSE_MS);
    return NEVER;
}

void report_finish(struct report *report) {
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        struct capture *capture = &report->streams[stream];
        trim_tail(capture);
        if (capture->tail.length > 0)
            buffer_append(&capture->kept, capture->tail.data, capture->tail.length);
        buffer_free(&capture->tail);
    }
    flush(report);
}
