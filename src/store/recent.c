#include "store/recent.h"

#include "store/driver.h"

#include <endian.h>

#define NULL_LENGTH UINT32_MAX
_Static_assert(TASK_COLUMN_COUNT <= 32, "each column needs a bit of the mask");

static const struct task_row BLANK;

struct recent_task *recent_find_idempotent(const struct recent *recent, struct span idempotency_key) {
    struct recent_task *task = NULL;
    HASH_FIND(by_idempotency_key, recent->idempotent, idempotency_key.data, (unsigned)idempotency_key.length,
              task);
    return task;
}

bool recent_suits(const struct recent *recent, const struct task_row *row) {
    /* Two tokens may use the same idempotency key, but only one of their tasks can be here. */
    const struct recent_task *namesake =
        row->idempotency_key ? recent_find_idempotent(recent, bytes_span(row->idempotency_key)) : NULL;
    return row->state >= TASK_CLAIMED && row->key_slot == KEY_NONE && !row->due &&
           (!namesake || namesake->row.id == row->id);
}

struct recent_task *recent_find(const struct recent *recent, int64_t id) {
    struct recent_task *task = NULL;
    HASH_FIND(hh, recent->tasks, &id, sizeof id, task);
    return task;
}

static void put_u32(struct buffer *log, uint32_t value) {
    buffer_append(log, &(uint32_t){htole32(value)}, sizeof value);
}

static void put_INTEGER(struct buffer *log, int64_t value) {
    buffer_append(log, &(uint64_t){htole64((uint64_t)value)}, sizeof value);
}

static void put_TEXT(struct buffer *log, const struct bytes *value) {
    put_u32(log, value ? (uint32_t)value->length : NULL_LENGTH);
    if (value)
        buffer_append(log, value->data, value->length);
}

#define put_BLOB put_TEXT

/* Bytes are immutable and the old row holds its own, so the same pointer means the same value. */
#define MARK_IF_CHANGED(type, name) mask |= (uint32_t)(row->name != old->name) << column++;
#define PUT_IF_MARKED(type, name)                                                                            \
    if (mask >> column++ & 1)                                                                                \
        put_##type(log, row->name);

static void log_change(struct buffer *log, const struct task_row *old, const struct task_row *row) {
    uint32_t mask = 0;
    int column = 0;
    TASK_COLUMNS(MARK_IF_CHANGED)
    mask &= ~1U; /* the id */
    if (!mask)
        return;
    put_INTEGER(log, row->id);
    put_u32(log, mask);
    column = 0;
    TASK_COLUMNS(PUT_IF_MARKED)
}

static struct recent_task *add(struct recent *recent, int64_t id) {
    struct recent_task *task = xmalloc(sizeof *task);
    *task = (struct recent_task){.row.id = id};
    HASH_ADD(hh, recent->tasks, row.id, sizeof id, task);
    return task;
}

static void free_task(struct recent_task *task) {
    task_row_release(&task->row);
    free(task);
}

/* These two go around any change of a task's row. */
static void unindex(struct recent *recent, struct recent_task *task) {
    recent->finished_count -= task_state_is_final(task->row.state);
    if (task->row.idempotency_key)
        HASH_DELETE(by_idempotency_key, recent->idempotent, task);
}

static void reindex(struct recent *recent, struct recent_task *task) {
    const struct bytes *key = task->row.idempotency_key;
    recent->finished_count += task_state_is_final(task->row.state);
    if (key)
        HASH_ADD_KEYPTR(by_idempotency_key, recent->idempotent, key->data, (unsigned)key->length, task);
}

static void drop(struct recent *recent, struct recent_task *task) {
    unindex(recent, task);
    HASH_DEL(recent->tasks, task);
    free_task(task);
}

void recent_put(struct recent *recent, struct recent_task *task, const struct task_row *row) {
    task = task ?: add(recent, row->id);
    log_change(&recent->log, &task->row, row);
    unindex(recent, task);
    task_row_assign(&task->row, row);
    reindex(recent, task);
}

void recent_remove(struct recent *recent, struct recent_task *task) {
    put_INTEGER(&recent->log, task->row.id);
    put_u32(&recent->log, 0);
    drop(recent, task);
}

void recent_fold(struct recent *recent, size_t spared_bytes,
                 void (*write)(void *context, const struct task_write *writes, size_t count), void *context) {
    struct task_write *writes = xmalloc(HASH_COUNT(recent->tasks) * sizeof *writes);
    size_t count = 0;
    buffer_truncate(&recent->log, 0);
    for (struct recent_task *task = recent->tasks; task; task = task->hh.next) {
        if (task->was_spared || task_state_is_final(task->row.state) || recent->log.length >= spared_bytes) {
            writes[count++] = (struct task_write){&task->row, .is_new = true};
        } else {
            task->was_spared = true;
            log_change(&recent->log, &BLANK, &task->row);
        }
    }
    write(context, writes, count);
    for (size_t i = 0; i < count; i++)
        drop(recent, CONTAINER_OF(writes[i].row, struct recent_task, row));
    free(writes);
}

/* Reading past the end gives zeros, and leaves `log` with no data. */
static bool take(struct span *log, void *value, size_t size) {
    memset(value, 0, size);
    if (log->length < size) {
        *log = (struct span){0};
        return false;
    }
    memcpy(value, log->data, size);
    *log = (struct span){log->data + size, log->length - size};
    return true;
}

static uint32_t take_u32(struct span *log) {
    uint32_t value;
    take(log, &value, sizeof value);
    return le32toh(value);
}

static void take_INTEGER(struct span *log, int64_t *field) {
    take(log, field, sizeof *field);
    *field = (int64_t)le64toh((uint64_t)*field);
}

static void take_TEXT(struct span *log, struct bytes **field) {
    uint32_t length = take_u32(log);
    bytes_release(*field);
    *field = NULL;
    if (length == NULL_LENGTH)
        return;
    if (!log->data || length > log->length) {
        *log = (struct span){0};
        return;
    }
    *field = bytes_copy((struct span){log->data, length});
    *log = (struct span){log->data + length, log->length - length};
}

#define take_BLOB take_TEXT
#define TAKE_IF_MARKED(type, name)                                                                           \
    if (mask >> column++ & 1)                                                                                \
        take_##type(&log, &task->row.name);

bool recent_replay(struct recent *recent, struct span log) {
    while (log.length > 0) {
        int64_t id = 0;
        take_INTEGER(&log, &id);
        uint32_t mask = take_u32(&log) & ~1U;
        struct recent_task *task = recent_find(recent, id) ?: add(recent, id);
        unindex(recent, task);
        int column = 0;
        TASK_COLUMNS(TAKE_IF_MARKED)
        reindex(recent, task);
        if (!mask)
            drop(recent, task);
    }
    return log.data != NULL;
}

void recent_clear(struct recent *recent) {
    HASH_CLEAR(by_idempotency_key, recent->idempotent);
    TABLE_FREE(recent->tasks, free_task);
    buffer_free(&recent->log);
    recent->finished_count = 0;
}
