#include "engine/dependencies.h"

#include "base/json_write.h"
#include "engine/ledger.h"
#include "engine/task.h"

/* Results may be large and dependents many, so a slice is bounded in bytes as well. */
static bool has_copied_enough(const struct engine *engine) {
    return engine->copied_in_turn >= (size_t)SLICE * 16 * KIB;
}

static void cancel_for(struct engine *engine, struct task *child, int64_t parent_id,
                       const struct task *parent) {
    task_set_error(engine, child, "dependency_failed", "it runs after task %s, which is %s",
                   task_id_format(parent_id).text,
                   parent ? task_state_name(parent->row.state) : "no longer kept");
    task_finish(engine, child, TASK_CANCELLED, engine->now_ms);
}

/* A copy, since the parent may expire before its siblings finish. */
static void inherit_result(struct engine *engine, const struct task *child, struct task *parent,
                           int64_t position) {
    if (!(child->row.flags & TASK_INHERITS_INPUT))
        return;
    struct span result = bytes_span(ledger_result(engine, parent));
    store_put_blob(engine->store, (struct blob_key){child->row.id, BLOB_PARENT_RESULT, position}, result);
    engine->copied_in_turn += result.length;
}

struct result_list {
    struct buffer json;
    size_t limit;
};

static void add_result(void *context, int64_t position, struct span result) {
    (void)position;
    struct result_list *list = context;
    if (list->json.length <= list->limit)
        json_put_raw(&list->json, NULL, result);
}

static bool take_inherited_input(struct engine *engine, struct task *child) {
    struct result_list list = {.limit = (size_t)engine->config->max_body};
    json_open(&list.json, NULL, '[');
    store_scan_blobs(engine->store, (struct blob_key){child->row.id, BLOB_PARENT_RESULT}, AFTER_MAX,
                     add_result, &list);
    json_close(&list.json, ']');
    store_delete_blobs(engine->store, child->row.id, BLOB_PARENT_RESULT, BLOB_PARENT_RESULT);
    engine->copied_in_turn += list.json.length;
    bool fits = list.json.length <= list.limit;
    if (fits) {
        struct bytes *input = bytes_copy(buffer_span(&list.json));
        ledger_set_input(engine, child, input);
        bytes_release(input);
    } else {
        task_set_error(
            engine, child, "invalid_input",
            "the results of the tasks in after come to more than max_body; give the task an input");
        task_finish(engine, child, TASK_FAILED, engine->now_ms);
    }
    buffer_free(&list.json);
    return fits && task_accept_input(engine, child);
}

static void proceed(struct engine *engine, struct task *child) {
    if (child->row.flags & TASK_INHERITS_INPUT && !take_inherited_input(engine, child))
        return;
    child->row.flags &= ~(int64_t)TASK_AWAITS_PARENTS;
    task_start_life(engine, child);
}

void dependencies_await(struct engine *engine, struct task *task) {
    struct descriptor options = task_options(task);
    task_transition(engine, task, TASK_DEPENDENT);
    task->row.parents = 0;
    for (size_t i = 0; i < options.after.count && task->row.state == TASK_DEPENDENT; i++) {
        struct link link = {task_id_parse(options.after.items[i]), task->row.id, (int64_t)i};
        struct task *parent = ledger_get(engine, link.parent);
        if (!parent || parent->row.state > TASK_SUCCEEDED) {
            cancel_for(engine, task, link.parent, parent);
        } else if (parent->row.state == TASK_SUCCEEDED && !has_copied_enough(engine)) {
            /* A link from before a retry would count this parent a second time. */
            if (parent->row.due)
                store_delete_link(engine->store, link);
            inherit_result(engine, task, parent, link.position);
        } else {
            store_put_link(engine->store, link);
            parent->row.flags |= TASK_HAS_DEPENDENTS;
            ledger_mark_dirty(engine, parent);
            task->row.parents++;
            if (parent->row.state == TASK_SUCCEEDED && !parent->row.due)
                dependencies_note_finish(engine, parent);
        }
    }
    descriptor_free(&options);
    if (task->row.state == TASK_DEPENDENT && task->row.parents == 0)
        proceed(engine, task);
}

void dependencies_note_finish(struct engine *engine, struct task *parent) {
    parent->row.due = engine->now_ms;
    engine->next_due_ms = MIN(engine->next_due_ms, engine->now_ms);
}

size_t dependencies_tell(struct engine *engine, struct task *parent, size_t limit) {
    struct link *links = xmalloc(limit * sizeof *links);
    size_t count = store_get_links(engine->store, parent->row.id, links, limit);
    for (const struct link *link = links; link < links + count; link++) {
        if (has_copied_enough(engine)) {
            count = limit;
            break;
        }
        store_delete_link(engine->store, *link);
        struct task *child = ledger_get(engine, link->child);
        if (!child || child->row.state != TASK_DEPENDENT)
            continue;
        if (parent->row.state != TASK_SUCCEEDED) {
            cancel_for(engine, child, parent->row.id, parent);
            continue;
        }
        inherit_result(engine, child, parent, link->position);
        ledger_mark_dirty(engine, child);
        if (--child->row.parents == 0)
            proceed(engine, child);
    }
    free(links);
    if (count < limit) {
        parent->row.due = 0;
        parent->row.flags &= ~(int64_t)TASK_HAS_DEPENDENTS;
        ledger_mark_dirty(engine, parent);
    }
    return count;
}
