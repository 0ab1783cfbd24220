#include "engine/ledger.h"

#include "base/json_write.h"
#include "engine/calls.h"
#include "engine/news.h"
#include "engine/pool.h"
#include "engine/recovery.h"

#define IDS_RECORD "ids"

enum {
    INLINE_MAX = KIB,          /* a larger value is a blob, since a row is rewritten whole */
    IDS_PER_MS = 4096,         /* ids start from the clock, so even a new or restored store repeats none */
    IDS_RESERVED = 1024 * 1024 /* at a time, to spare most commits a write */
};

int64_t ledger_next_id(struct engine *engine) {
    struct ledger *ledger = &engine->ledger;
    if (ledger->next_id >= ledger->ids_reserved) {
        ledger->ids_reserved = ledger->next_id + IDS_RESERVED;
        struct buffer value = {0};
        buffer_append_integer(&value, ledger->ids_reserved);
        store_put_record(engine->store, RECORD_META, IDS_RECORD, buffer_span(&value));
        buffer_free(&value);
    }
    return ledger->next_id++;
}

void ledger_load_ids(struct engine *engine) {
    struct ledger *ledger = &engine->ledger;
    ledger->next_id = MAX(ledger->next_id, engine->now_ms * IDS_PER_MS);
    ledger->ids_reserved = 0;
    struct buffer stored = recovery_read_meta(engine, IDS_RECORD);
    ledger->next_id = MAX(ledger->next_id, strtoll(buffer_span(&stored).data, NULL, 10));
    buffer_free(&stored);
}

static void visit(struct engine *engine, struct task *task) {
    if (!task->is_visited) {
        task->is_visited = true;
        LL_PREPEND2(engine->ledger.visited, task, next_visited);
    }
}

static struct task *find(const struct engine *engine, int64_t id) {
    struct task *task = NULL;
    HASH_FIND(hh, engine->ledger.tasks, &id, sizeof id, task);
    return task;
}

static struct task *add(struct engine *engine, int64_t id) {
    struct task *task = xmalloc(sizeof *task);
    *task = (struct task){.row = {.id = id, .state = TASK_NOWHERE}};
    HASH_ADD(hh, engine->ledger.tasks, row.id, sizeof id, task);
    visit(engine, task);
    return task;
}

struct task *ledger_create(struct engine *engine) {
    return add(engine, ledger_next_id(engine));
}

struct task *ledger_adopt(struct engine *engine, struct task_row *row) {
    struct task *task = find(engine, row->id);
    if (task && !task->is_stale) {
        task_row_release(row);
        return task;
    }
    task = task ?: add(engine, row->id);
    task_row_release(&task->row);
    task->row = *row;
    task->lane = pool_lane(pool_obtain(engine, row->pool->data), row->lane);
    task->is_stored = true;
    task->is_stale = task->is_gone = false;
    return task;
}

struct page_reader {
    struct engine *engine;
    struct task **next;
};

static void read_row(void *context, struct task_row *row) {
    struct page_reader *reader = context;
    *reader->next++ = ledger_adopt(reader->engine, row);
}

static size_t scan(struct engine *engine, const struct selector *selector, struct task **page) {
    struct page_reader reader = {engine, page};
    store_scan_tasks(engine->store, selector, read_row, &reader);
    return (size_t)(reader.next - page);
}

struct task *ledger_get(struct engine *engine, int64_t id) {
    struct task *task = find(engine, id);
    if (task && !task->is_stale)
        return task->is_gone ? NULL : task;
    struct task *stored = NULL;
    scan(engine, &(struct selector){SELECT_ID, {.id = id}, .limit = 1}, &stored);
    if (task && !stored && !store_error(engine->store)) {
        task->is_stale = false;
        task->is_gone = true;
    }
    return stored;
}

bool ledger_refresh(struct engine *engine, struct task *task) {
    return task->is_stale ? ledger_get(engine, task->row.id) != NULL : !task->is_gone;
}

static void add_id(struct id_list *list, int64_t id) {
    if (list->count == list->capacity) {
        list->capacity = MAX(list->capacity * 2, SLICE);
        list->items = xrealloc(list->items, list->capacity * sizeof *list->items);
    }
    list->items[list->count++] = id;
}

void ledger_mark_stale(struct engine *engine, int64_t id) {
    struct task *task = find(engine, id);
    if (task && !task->is_stale) {
        task->is_stale = true;
        add_id(&engine->ledger.stale, id);
    }
}

static void adopt_row(void *engine, struct task_row *row) {
    ledger_adopt(engine, row);
}

void ledger_refresh_stale(struct engine *engine) {
    struct id_list *stale = &engine->ledger.stale;
    store_get_tasks(engine->store, stale->items, stale->count, adopt_row, engine);
    for (size_t i = 0; i < stale->count && !store_error(engine->store); i++) {
        struct task *task = find(engine, stale->items[i]);
        if (!task)
            continue;
        task->is_gone |= task->is_stale;
        task->is_stale = false;
        engine->runs_need_review |= task->run != NULL;
        calls_wake_watchers(engine, task);
    }
    stale->count = 0;
}

void ledger_mark_dirty(struct engine *engine, struct task *task) {
    if (!task->is_dirty) {
        task->is_dirty = true;
        LL_PREPEND2(engine->ledger.dirty, task, next_dirty);
    }
}

void ledger_delete(struct engine *engine, struct task *task) {
    const int64_t has_blobs =
        TASK_LARGE_INPUT | TASK_LARGE_RESULT | TASK_HAS_OUTPUT | TASK_HAS_HISTORY | TASK_INHERITS_INPUT;
    if (task->row.flags & has_blobs)
        store_delete_blobs(engine->store, task->row.id, BLOB_INPUT, BLOB_PARENT_RESULT);
    task->is_gone = true;
    if (task->is_stored)
        add_id(&engine->ledger.deleted, task->row.id);
}

void ledger_unpin(struct engine *engine, struct task *task) {
    task->pins--;
    visit(engine, task);
}

/* An input or a result, which lies in the row or in a blob according to its size. */
struct value_place {
    struct bytes **small, **large;
    enum task_flag is_large;
    enum blob_kind blob;
};

static struct value_place input_place(struct task *task) {
    return (struct value_place){&task->row.input, &task->large_input, TASK_LARGE_INPUT, BLOB_INPUT};
}

static struct value_place result_place(struct task *task) {
    return (struct value_place){&task->row.result, &task->large_result, TASK_LARGE_RESULT, BLOB_RESULT};
}

static void read_blob(void *context, int64_t number, struct span bytes) {
    (void)number;
    *(struct bytes **)context = bytes_copy(bytes);
}

static struct bytes *get_value(struct engine *engine, struct task *task, struct value_place place) {
    if (!(task->row.flags & place.is_large))
        return *place.small;
    if (!*place.large) {
        store_scan_blobs(engine->store, (struct blob_key){task->row.id, place.blob}, 1, read_blob,
                         place.large);
        visit(engine, task);
    }
    return *place.large;
}

static void set_value(struct engine *engine, struct task *task, struct value_place place,
                      struct bytes *value) {
    bool is_large = value && value->length > INLINE_MAX;
    if (is_large) {
        store_put_blob(engine->store, (struct blob_key){task->row.id, place.blob}, bytes_span(value));
        visit(engine, task);
    } else if (task->row.flags & place.is_large) {
        store_delete_blobs(engine->store, task->row.id, place.blob, place.blob);
    }
    task->row.flags =
        is_large ? task->row.flags | place.is_large : task->row.flags & ~(int64_t)place.is_large;
    bytes_replace(place.small, is_large ? NULL : bytes_retain(value));
    bytes_replace(place.large, is_large ? bytes_retain(value) : NULL);
    ledger_mark_dirty(engine, task);
}

struct bytes *ledger_input(struct engine *engine, struct task *task) {
    return get_value(engine, task, input_place(task));
}

struct bytes *ledger_result(struct engine *engine, struct task *task) {
    return get_value(engine, task, result_place(task));
}

void ledger_set_input(struct engine *engine, struct task *task, struct bytes *input) {
    set_value(engine, task, input_place(task), input);
}

void ledger_set_result(struct engine *engine, struct task *task, struct bytes *result) {
    set_value(engine, task, result_place(task), result);
}

static void turn_page(struct engine *engine, struct ledger_cursor *cursor) {
    struct selector *selector = &cursor->selector;
    ledger_flush(engine);
    cursor->page = xrealloc(cursor->page, (size_t)selector->limit * sizeof(struct task *));
    cursor->count = scan(engine, selector, cursor->page);
    cursor->index = 0;
    bool can_resume = selector->selection == SELECT_QUEUE || selector->selection == SELECT_DUE ||
                      selector->selection == SELECT_FINISHED;
    cursor->is_last_page = !can_resume || cursor->count == 0 || cursor->count < (size_t)selector->limit;
    if (cursor->is_last_page)
        return;
    const struct task_row *last = &cursor->page[cursor->count - 1]->row;
    selector->like.id = last->id;
    selector->like.rank = last->rank;
    selector->like.seq = last->seq;
    selector->like.due = last->due;
    selector->like.finished_at = last->finished_at;
    selector->limit = MAX(MIN(selector->limit * 4, SLICE / 4), selector->limit);
}

struct task *ledger_peek(struct engine *engine, struct ledger_cursor *cursor) {
    if (cursor->index == cursor->count && !cursor->is_last_page)
        turn_page(engine, cursor);
    return cursor->index < cursor->count ? cursor->page[cursor->index] : NULL;
}

struct task *ledger_next(struct engine *engine, struct ledger_cursor *cursor) {
    struct task *task = ledger_peek(engine, cursor);
    cursor->index += task != NULL;
    return task;
}

void ledger_close(struct ledger_cursor *cursor) {
    free(cursor->page);
}

struct task *ledger_first(struct engine *engine, struct selector selector) {
    struct task *task = NULL;
    selector.limit = 1;
    ledger_flush(engine);
    scan(engine, &selector, &task);
    return task;
}

void ledger_flush(struct engine *engine) {
    struct ledger *ledger = &engine->ledger;
    size_t count = 0;
    for (const struct task *task = ledger->dirty; task; task = task->next_dirty)
        count += task->row.state != TASK_NOWHERE;
    struct task_write *writes = count > 0 ? xmalloc(count * sizeof *writes) : NULL;
    /* The list is newest first, and the store is quickest when ids rise. */
    size_t index = count;
    for (struct task *task = ledger->dirty; task; task = task->next_dirty) {
        task->is_dirty = false;
        if (task->is_stored)
            news_note_change(engine, task->row.id);
        if (task->row.state != TASK_NOWHERE && index > 0) {
            writes[--index] = (struct task_write){&task->row, .is_new = !task->is_stored};
            task->is_stored = true;
        }
    }
    store_put_tasks(engine->store, writes, count);
    free(writes);
    store_delete_tasks(engine->store, ledger->deleted.items, ledger->deleted.count);
    ledger->dirty = NULL;
    ledger->deleted.count = 0;
}

void ledger_end_turn(struct engine *engine) {
    struct ledger *ledger = &engine->ledger;
    for (struct task *task; (task = ledger->visited);) {
        ledger->visited = task->next_visited;
        task->is_visited = false;
        bytes_replace(&task->large_input, NULL);
        bytes_replace(&task->large_result, NULL);
        if (task->pins == 0) {
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every visited task is in the table */
            HASH_DEL(ledger->tasks, task);
            task_row_release(&task->row);
            free(task);
        }
    }
}

void ledger_forget(struct engine *engine) {
    struct ledger *ledger = &engine->ledger;
    ledger->stale.count = 0;
    for (struct task *task = ledger->tasks; task; task = task->hh.next) {
        task->is_dirty = false;
        task->is_stale = true;
        add_id(&ledger->stale, task->row.id);
    }
    ledger->dirty = NULL;
    ledger->deleted.count = 0;
    ledger_end_turn(engine);
}
