#include "engine/task_json.h"

#include "base/json_write.h"

#define ID_PREFIX "t_"
#define HEX_DIGITS "0123456789abcdef"

enum { PREFIX_LENGTH = 2, ID_DIGITS = 14 };

struct task_id task_id_format(int64_t id) {
    struct task_id formatted = {ID_PREFIX};
    for (int i = ID_DIGITS - 1; i >= 0; i--, id >>= 4)
        formatted.text[PREFIX_LENGTH + i] = HEX_DIGITS[id & 15];
    return formatted;
}

int64_t task_id_parse(const char *text) {
    if (strncmp(text, ID_PREFIX, PREFIX_LENGTH) != 0)
        return 0;
    const char *digits = text + PREFIX_LENGTH;
    return strspn(digits, HEX_DIGITS) == ID_DIGITS && digits[ID_DIGITS] == '\0' ? strtoll(digits, NULL, 16)
                                                                                : 0;
}

void json_put_task_id(struct buffer *out, const char *name, int64_t id) {
    json_put_string(out, name, id ? task_id_format(id).text : NULL);
}

const char *const TASK_STATE_NAMES[] = {"scheduled", "waiting",   "queued",    "running", "succeeded",
                                        "failed",    "cancelled", "discarded", NULL};

static const enum task_state FIRST_STATES[] = {TASK_SCHEDULED, TASK_DEPENDENT, TASK_BLOCKED,
                                               TASK_RUNNING,   TASK_SUCCEEDED, TASK_FAILED,
                                               TASK_CANCELLED, TASK_DISCARDED, TASK_STATE_COUNT};

void task_state_range(unsigned name_index, enum task_state *first, enum task_state *last) {
    *first = FIRST_STATES[name_index];
    *last = FIRST_STATES[name_index + 1] - 1;
}

const char *task_state_name(int64_t state) {
    size_t index = 0;
    while (index + 1 < COUNT_OF(FIRST_STATES) && state >= FIRST_STATES[index + 1])
        index++;
    return TASK_STATE_NAMES[index];
}

static void put_if_set(struct buffer *out, const char *name, const struct bytes *text) {
    if (text)
        json_put_text(out, name, bytes_span(text));
}

void task_json_members(struct buffer *out, const struct task_row *row) {
    json_put_task_id(out, "id", row->id);
    json_put_text(out, "handler", bytes_span(row->handler));
    json_put_text(out, "pool", bytes_span(row->pool));
    json_put_string(out, "state", task_state_name(row->state));
    json_put_integer(out, "priority", -row->rank);
    put_if_set(out, "key", row->key);
    put_if_set(out, "idempotency_key", row->idempotency_key);
    put_if_set(out, "schedule", row->schedule);
    put_if_set(out, "media_type", row->media_type);
    if (row->options)
        json_put_raw(out, NULL, (struct span){row->options->data + 1, row->options->length - 2});
    json_put_integer(out, "attempts", row->attempts);
    json_put_string(out, "thread", row->thread ? row->thread->data : NULL);
    json_put_time(out, "created_at", row->created_at);
    if (row->state == TASK_SCHEDULED)
        json_put_time(out, "due_at", row->due);
    json_put_time(out, "started_at", row->started_at);
    json_put_time(out, "finished_at", row->finished_at);
    json_put_raw(out, "progress", bytes_span(row->progress));
    json_put_raw(out, "error", bytes_span(row->error));
}
