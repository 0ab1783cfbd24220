/* Lists and bulk actions: walks through the stored tasks, a slice in each turn. */
#include "base/json_write.h"
#include "engine/calls.h"
#include "engine/ledger.h"
#include "engine/task.h"

enum {
    RARE = 20000,       /* so many tasks can be fetched by their state and sorted in one slice */
    LIST_TIME_MS = 500, /* then a page goes out short */
};

static struct search_call *search_call_of(struct call *call) {
    return CONTAINER_OF(call, struct search_call, call);
}

static const char *unless_empty(const char *text) {
    return text[0] ? text : NULL;
}

static void begin(struct engine *engine, struct search_call *call, enum task_state first,
                  enum task_state last) {
    if (call->has_state)
        task_state_range(call->state, &first, &last);
    else if (call->finished_after || call->finished_before)
        first = MAX(first, TASK_SUCCEEDED);
    const struct caller *caller = &call->call.caller;
    call->has_begun = true;
    call->search = (struct task_search){.filter = {.pool = unless_empty(call->pool),
                                                   .handler = unless_empty(call->handler),
                                                   .key = call->key,
                                                   .error_code = call->error_code,
                                                   .token = caller->role == ROLE_ADMIN ? NULL : caller->name,
                                                   .first_state = first,
                                                   .last_state = last,
                                                   .finished_after = call->finished_after,
                                                   .finished_before = call->finished_before},
                                        .below = call->cursor ?: engine->ledger.next_id};
}

static void step(struct engine *engine, struct search_call *call, int64_t limit, task_visitor *visit,
                 void *context) {
    struct task_search *search = &call->search;
    const struct task_filter *filter = &search->filter;
    /* While the store is broken the counts in memory are not to be trusted, so they only choose the way. */
    search->states_are_rare = count_states(engine->counts, filter->first_state, filter->last_state) <= RARE;
    call->has_ended = !store_search_tasks(engine->store, search, limit, visit, context);
}

static void append_listed(void *context, struct task_row *row) {
    struct search_call *list = context;
    struct buffer *body = &list->call.reply.body;
    json_open(body, NULL, '{');
    task_json_members(body, row);
    json_close(body, '}');
    list->count++;
    task_row_release(row);
}

static void answer_list(struct engine *engine, struct call *call) {
    struct search_call *list = search_call_of(call);
    struct buffer *body = &call->reply.body;
    if (!list->has_begun) {
        begin(engine, list, 0, TASK_STATE_COUNT - 1);
        list->search.newest_first = true;
        call->deadline_us = engine->now_us + LIST_TIME_MS * US_PER_MS;
        buffer_append_text(body, "{\"tasks\":[");
    }
    step(engine, list, list->limit - list->count, append_listed, list);
    if (!list->has_ended && list->count < list->limit && !call_is_out_of_time(engine, call)) {
        call_continue(engine, call, false);
        return;
    }
    json_close(body, ']');
    json_put_task_id(body, "next_cursor", list->has_ended ? 0 : list->search.below);
    json_close(body, '}');
    call->reply.status = 200;
}

struct slice {
    struct engine *engine;
    size_t count;
    struct task *tasks[SLICE];
};

static void add_to_slice(void *context, struct task_row *row) {
    struct slice *slice = context;
    slice->tasks[slice->count++] = ledger_adopt(slice->engine, row);
}

static void act_on_slice(struct engine *engine, struct search_call *bulk,
                         bool (*act)(struct engine *, struct task *, const struct caller *)) {
    struct slice slice = {engine};
    ledger_flush(engine);
    step(engine, bulk, SLICE, add_to_slice, &slice);
    for (size_t i = 0; i < slice.count; i++)
        bulk->count += act(engine, slice.tasks[i], &bulk->call.caller);
}

static bool cancel(struct engine *engine, struct task *task, const struct caller *caller) {
    (void)caller;
    return task_cancel_on_request(engine, task);
}

static void decide_cancel(struct engine *engine, struct call *call) {
    struct search_call *bulk = search_call_of(call);
    if (!bulk->has_begun)
        begin(engine, bulk, 0, TASK_RUNNING);
    act_on_slice(engine, bulk, cancel);
}

static bool retry(struct engine *engine, struct task *task, const struct caller *caller) {
    if (!task_can_retry(task) || !task_may_be_run_by(engine, task, caller) ||
        task->lane->pool->record.phase >= PHASE_SHUTDOWN)
        return false;
    task_retry(engine, task);
    return true;
}

static void decide_retry(struct engine *engine, struct call *call) {
    struct search_call *bulk = search_call_of(call);
    if (!bulk->has_begun)
        begin(engine, bulk, TASK_FAILED, TASK_FAILED);
    act_on_slice(engine, bulk, retry);
}

static void answer_bulk(struct engine *engine, struct call *call) {
    if (!search_call_of(call)->has_ended) {
        call_continue(engine, call, true);
        return;
    }
    buffer_printf(&call->reply.body, "{\"count\":%ld}", search_call_of(call)->count);
    call->reply.status = 200;
}

static void release_search(struct call *call) {
    free(search_call_of(call)->key);
    free(search_call_of(call)->error_code);
}

const struct operation OPERATION_LIST_TASKS = {NULL, answer_list, NULL, release_search};
const struct operation OPERATION_CANCEL_TASKS = {decide_cancel, answer_bulk, NULL, release_search};
const struct operation OPERATION_RETRY_TASKS = {decide_retry, answer_bulk, NULL, release_search};
