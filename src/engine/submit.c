#include "engine/submit.h"

#include "engine/calls.h"
#include "engine/dependencies.h"
#include "engine/fresh_keys.h"
#include "engine/keys.h"
#include "engine/lane.h"
#include "engine/policy.h"
#include "engine/pool.h"
#include "engine/rate_limit.h"
#include "engine/task.h"
#include "engine/task_calls.h"

#include <stdarg.h>
#include <stdio.h>

/* One descriptor on its way in. */
struct applicant {
    struct engine *engine;
    struct submit_call *submit;
    struct descriptor *descriptor;
    const struct lane *full_lane; /* set if that is why it was not taken */
};

PRINTF_LIKE(4)
static bool refuse(const struct applicant *applicant, enum problem problem, const char *field,
                   const char *format, ...) {
    struct submit_call *submit = applicant->submit;
    struct fault fault = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault.message, sizeof fault.message, format, arguments);
    va_end(arguments);
    snprintf(fault.field, sizeof fault.field, "%s", field ?: "");
    if (field && submit->call.operation == &OPERATION_SUBMIT_BATCH)
        fault_within(&fault, "tasks[%td]", applicant->descriptor - submit->descriptors);
    return reply_refuse_fault(&submit->call.reply, problem, &fault);
}

/* Replaces each "#N" with the id of that earlier task of the batch. */
static bool name_batch_parents(const struct applicant *applicant) {
    const struct call *call = &applicant->submit->call;
    const struct strings *after = &applicant->descriptor->after;
    for (size_t i = 0; i < after->count; i++) {
        char *end = after->items[i];
        if (*end != '#')
            continue;
        unsigned long index = strtoul(after->items[i] + 1, &end, 10);
        if (end == after->items[i] + 1 || *end || index >= call->watch_count)
            return refuse(applicant, PROBLEM_INVALID_REQUEST, "after",
                          "\"%.40s\" is not an earlier task of the same batch; the first is \"#0\"",
                          after->items[i]);
        free(after->items[i]);
        after->items[i] = xstrdup(task_id_format(call->watches[index].task->row.id).text);
    }
    return true;
}

static bool check_parents(const struct applicant *applicant) {
    const struct strings *after = &applicant->descriptor->after;
    for (size_t i = 0; i < after->count; i++) {
        const struct task *parent = ledger_get(applicant->engine, task_id_parse(after->items[i]));
        if (!parent || !task_is_visible_to(parent, &applicant->submit->call.caller))
            return refuse(applicant, PROBLEM_INVALID_REQUEST, "after",
                          "there is no task \"%.40s\"; check the id, and that the task has not expired",
                          after->items[i]);
    }
    return true;
}

static bool same_text(const struct bytes *stored, const char *given) {
    return span_equals(bytes_span(stored), span_of(given ?: ""));
}

static struct span json_or_null(const struct bytes *json) {
    return json ? bytes_span(json) : span_of("null");
}

static bool describes(struct engine *engine, const struct descriptor *descriptor, struct task *task) {
    const struct task_row *row = &task->row;
    /* What the handler filled in is left out, since the file may have changed in between. */
    bool pool_was_named = row->flags & TASK_NAMED_POOL || descriptor_has(descriptor, DESCRIPTOR_POOL);
    bool key_was_named = row->flags & TASK_NAMED_KEY || descriptor_has(descriptor, DESCRIPTOR_KEY);
    bool inherits_input = row->flags & TASK_INHERITS_INPUT;
    struct bytes *options = descriptor_options(descriptor);
    bool same = same_text(row->handler, descriptor->handler) &&
                (!pool_was_named || same_text(row->pool, descriptor->pool)) &&
                (!key_was_named || same_text(row->key, descriptor->key)) &&
                same_text(row->media_type, descriptor->media_type) && row->rank == -descriptor->priority &&
                span_equals(bytes_span(row->options), bytes_span(options)) &&
                inherits_input == descriptor_inherits_input(descriptor);
    bytes_release(options);
    return same && (inherits_input ||
                    span_equals(json_or_null(ledger_input(engine, task)), json_or_null(descriptor->input)));
}

static struct task *find_earlier(const struct applicant *applicant) {
    const char *key = applicant->descriptor->idempotency_key;
    if (!key || fresh_keys_take(applicant->engine, (struct key_name){IDEMPOTENCY_POOL, key}))
        return NULL;
    struct task_row like = {.token = bytes_copy(span_of(applicant->submit->call.caller.name)),
                            .idempotency_key = bytes_copy(span_of(key))};
    struct task *earlier = ledger_first(applicant->engine, (struct selector){SELECT_IDEMPOTENT, like});
    task_row_release(&like);
    return earlier;
}

static struct pool *find_open_pool(const struct applicant *applicant) {
    struct engine *engine = applicant->engine;
    const char *name = applicant->descriptor->pool;
    struct pool *pool = pool_find(engine, name);
    if (!pool) {
        struct suggester suggester = {.typed = name};
        for (pool = engine->pools; pool; pool = pool->hh.next)
            if (pool->record.origin != ORIGIN_ABSENT)
                suggester_offer(&suggester, pool->name->data);
        struct fault fault;
        suggester_refuse(&suggester, &fault, NULL, "there is no pool \"%s\"", name);
        refuse(applicant, PROBLEM_UNKNOWN_POOL, "pool", "%s", fault.message);
    } else if (pool->record.phase >= PHASE_SHUTDOWN) {
        reply_refuse_pool_shutdown(&applicant->submit->call.reply, name);
    } else if (engine->phase != ENGINE_SERVING && !store_is_durable(engine->store)) {
        call_refuse_shutting_down(&applicant->submit->call);
    } else if (!engine->has_room) {
        refuse(applicant, PROBLEM_STORE_UNAVAILABLE, NULL,
               "the store's disk is full; free some space or shorten retention, then try again");
    } else {
        return pool;
    }
    return NULL;
}

static bool defer(const struct applicant *applicant, struct task *task) {
    struct pool *pool = task->lane->pool;
    int64_t deferred = count_states(pool->counts, TASK_SCHEDULED, TASK_PARKED);
    if (deferred >= pool->settings.max_deferred) {
        pool->counters.rejected += (int64_t)applicant->submit->count;
        return refuse(
            applicant, PROBLEM_TOO_MANY_DEFERRED, NULL,
            "pool \"%s\" holds %ld scheduled and waiting tasks; try again later, or raise its max_deferred",
            pool->name->data, deferred);
    }
    /* Linking may finish the task, so it waits until the whole batch is accepted. */
    if (task->row.flags & TASK_AWAITS_PARENTS)
        task_transition(applicant->engine, task, TASK_DEPENDENT);
    else
        task_start_life(applicant->engine, task);
    return true;
}

static bool place(struct applicant *applicant, struct task *task) {
    struct engine *engine = applicant->engine;
    struct submit_call *submit = applicant->submit;
    struct lane *lane = task->lane;
    struct task_row *row = &task->row;
    row->queued_at = engine->now_ms;
    bool lane_allows = lane_may_start(engine, lane) && task_runs_here(engine, task);
    bool key_allows = !row->key || key_is_free(engine, lane->pool, row->key);
    bool may_start = lane_allows && key_allows;
    bool must_wait_in_line =
        lane->blocked && lane->blocked != submit && lane->pool->settings.policy == POLICY_BLOCK;
    enum admission admission = must_wait_in_line ? ADMIT_FULL : lane_admit(lane, may_start);

    if (admission >= ADMIT_QUEUE && row->key && key_is_full(engine, lane->pool, row->key)) {
        lane->pool->counters.rejected += (int64_t)submit->count;
        return refuse(
            applicant, PROBLEM_KEY_SATURATED, "key",
            "has %ld tasks queued in pool \"%s\"; try again later, or raise the pool's key_capacity",
            lane->pool->settings.key_capacity, row->pool->data);
    }
    if (admission == ADMIT_FULL) {
        applicant->full_lane = lane;
        return policy_apply(engine, submit, task, may_start);
    }
    row->key_slot = !row->key ? KEY_NONE : key_allows ? KEY_HOLDER : KEY_IN_LINE;
    if (admission != ADMIT_QUEUE)
        lane_hand(engine, task, admission);
    else if (key_allows)
        lane_enqueue(engine, task);
    else
        task_transition(engine, task, TASK_BLOCKED);
    return true;
}

/* Has the call watch the descriptor's task, new or earlier. */
static bool admit_one(struct applicant *applicant) {
    struct engine *engine = applicant->engine;
    struct submit_call *submit = applicant->submit;
    const struct descriptor *descriptor = applicant->descriptor;
    if (!name_batch_parents(applicant))
        return false;
    struct task *task = find_earlier(applicant);
    if (task && !describes(engine, descriptor, task))
        return refuse(
            applicant, PROBLEM_IDEMPOTENCY_CONFLICT, "idempotency_key",
            "was used for task %s, which was described differently; send the same descriptor, or a new key",
            task_id_format(task->row.id).text);
    if (task) {
        call_watch(&submit->call, task);
        return true;
    }

    struct pool *pool = find_open_pool(applicant);
    if (!pool || !check_parents(applicant))
        return false;
    task = task_create(engine, descriptor, submit->blocked_in ?: pool_choose_lane(pool, descriptor->key),
                       submit->call.caller.name);
    task->is_newcomer = true;
    bool is_deferred = descriptor->after.count > 0 || descriptor->delay_ms > 0 ||
                       descriptor->run_at > engine->now_ms ||
                       task_is_hindered(engine, descriptor->handler, pool);
    if (!(is_deferred ? defer(applicant, task) : place(applicant, task))) {
        task_erase(engine, task);
        return false;
    }
    call_watch(&submit->call, task);
    return true;
}

/* Only a batch has tasks to take back, and no policy has acted on those. */
static void take_back(struct engine *engine, struct task *task) {
    if (task->row.state == TASK_HANDED)
        rate_limit_count(task->lane->pool, -1);
    lane_withdraw(engine, task);
    task_erase(engine, task);
}

bool submit_admit(struct engine *engine, struct submit_call *submit) {
    struct call *call = &submit->call;
    struct applicant applicant = {engine, submit};
    call_expect_tasks(call, submit->count);
    bool accepted = true;
    while (accepted && call->watch_count < submit->count) {
        applicant.descriptor = &submit->descriptors[call->watch_count];
        applicant.full_lane = NULL;
        accepted = admit_one(&applicant);
    }
    for (size_t i = 0; i < call->watch_count; i++) {
        struct task *task = call->watches[i].task;
        if (!task->is_newcomer)
            continue;
        task->is_newcomer = false;
        if (!accepted) {
            take_back(engine, task);
            continue;
        }
        task_announce(engine, task, EVENT_TASK);
        pool_count_submission(task->lane->pool);
        if (task->row.state == TASK_DEPENDENT)
            dependencies_await(engine, task);
    }
    if (accepted)
        return true;
    call_unwatch(engine, call);
    bool is_blocked = submit->blocked_in && submit->blocked_in->pool->settings.policy == POLICY_BLOCK;
    if (applicant.full_lane && !is_blocked)
        policy_refuse(submit, applicant.full_lane);
    return false;
}

size_t submit_task_count(struct call *call) {
    bool submits = call->operation == &OPERATION_SUBMIT || call->operation == &OPERATION_SUBMIT_BATCH;
    return submits ? submit_call_of(call)->count : 0;
}

static bool would_fit(struct engine *engine, struct lane *lane, const char *key_text) {
    struct bytes *key = key_text ? bytes_copy(span_of(key_text)) : NULL;
    bool may_start = (!key || key_is_free(engine, lane->pool, key)) && lane_may_start(engine, lane);
    bytes_release(key);
    return lane_admit(lane, may_start) != ADMIT_FULL;
}

/* False if it is still blocked. */
static bool admit_held(struct engine *engine, struct submit_call *submit) {
    int64_t blocked_deadline_us = submit->call.deadline_us;
    if (!submit_admit(engine, submit) && !submit->call.reply.status)
        return false;
    policy_unblock(submit);
    if (!submit->call.wait_ms && submit->call.deadline_us == blocked_deadline_us)
        submit->call.deadline_us = 0;
    call_note_decided(engine, &submit->call);
    return true;
}

/* Those that share its idempotency key need no room now that the task exists. */
static void admit_held_repeats(struct engine *engine, const struct pool *pool,
                               const struct submit_call *first) {
    const char *key = first->descriptors[0].idempotency_key;
    for (int64_t i = 0; key && !first->call.reply.status && i < pool->lane_count; i++) {
        struct submit_call *held = NULL;
        struct submit_call *following = NULL;
        DL_FOREACH_SAFE2(pool->lanes[i]->blocked, held, following, next_blocked) {
            if (strcmp(held->descriptors[0].idempotency_key ?: "", key) == 0 &&
                strcmp(held->call.caller.name, first->call.caller.name) == 0)
                admit_held(engine, held);
        }
    }
}

void submit_admit_blocked(struct engine *engine, struct lane *lane) {
    for (struct submit_call *submit; (submit = lane->blocked);) {
        const struct pool *pool = lane->pool;
        bool still_blocks = pool->settings.policy == POLICY_BLOCK && pool->record.phase < PHASE_SHUTDOWN &&
                            pool->record.origin != ORIGIN_ABSENT;
        if (still_blocks && !would_fit(engine, lane, submit->descriptors[0].key))
            return;
        if (!admit_held(engine, submit))
            return;
        admit_held_repeats(engine, pool, submit);
    }
}

void submit_drop_inputs(struct submit_call *submit) {
    for (size_t i = 0; i < submit->count && !submit->call.is_stored; i++)
        bytes_replace(&submit->descriptors[i].input, NULL);
    submit->call.is_stored = true;
}

static void decide_submit(struct engine *engine, struct call *call) {
    submit_admit(engine, submit_call_of(call));
}

static void answer_submit(struct engine *engine, struct call *call) {
    struct submit_call *submit = submit_call_of(call);
    if (submit->blocked_in) {
        if (call_is_out_of_time(engine, call) && engine->phase != ENGINE_STOPPED)
            policy_refuse(submit, submit->blocked_in);
        return;
    }
    if (task_reply(engine, call, call->watches[0].task,
                   (struct task_reply_options){202, .fail = submit->fail}))
        call->reply.task_id = call->watches[0].task->row.id;
    else
        submit_drop_inputs(submit);
}

static void leave_submit(struct call *call) {
    policy_unblock(submit_call_of(call));
}

void submit_release(struct call *call) {
    struct submit_call *submit = submit_call_of(call);
    for (size_t i = 0; i < submit->count; i++)
        descriptor_free(&submit->descriptors[i]);
    free(submit->descriptors);
}

const struct operation OPERATION_SUBMIT = {decide_submit, answer_submit, leave_submit, submit_release};
