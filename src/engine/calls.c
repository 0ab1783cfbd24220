#include "engine/calls.h"

#include "engine/cluster.h"
#include "engine/fresh_keys.h"
#include "engine/inbox.h"
#include "engine/ledger.h"
#include "engine/submit.h"

enum { TASKS_IN_TURN = 4096 };

struct call *call_create(size_t size, const struct operation *operation) {
    struct call *call = memset(xmalloc(size), 0, size);
    call->operation = operation;
    call->needs_decision = operation->decide != NULL;
    return call;
}

void call_free(struct call *call) {
    if (call->operation->release)
        call->operation->release(call);
    reply_release_charge(&call->reply_charge);
    buffer_free(&call->reply.body);
    free(call);
}

static void move(struct call *call, struct call **list) {
    if (call->list)
        DL_DELETE(*call->list, call);
    DL_APPEND(*list, call);
    call->list = list;
}

static void wake(struct engine *engine, struct call *call) {
    if (call->list == &engine->held) {
        alarm_set(engine, &call->alarm, NEVER);
        move(call, call->needs_decision ? &engine->deciding : &engine->answering);
    }
}

static void ring(struct engine *engine, struct alarm *alarm) {
    wake(engine, CONTAINER_OF(alarm, struct call, alarm));
}

void calls_receive(struct engine *engine, struct call *calls) {
    int64_t now_us = calls ? clock_steady_us() : 0;
    for (struct call *call; (call = calls);) {
        calls = call->next;
        reply_release_charge(&call->reply_charge);
        call->list = NULL;
        call->alarm.ring = ring;
        call->deadline_us = call->wait_ms ? now_us + call->wait_ms * US_PER_MS : 0;
        move(call, call->needs_decision ? &engine->deciding : &engine->answering);
    }
}

void call_note_decided(struct engine *engine, struct call *call) {
    alarm_set(engine, &call->alarm, NEVER);
    move(call, &engine->decided);
}

/* More tasks in one turn would overflow the windows, and each would then be written and read back. */
static struct call *first_of_next_turn(const struct engine *engine) {
    struct call *call = engine->deciding;
    for (size_t tasks = 0; call && tasks < TASKS_IN_TURN; call = call->next)
        tasks += submit_task_count(call);
    return engine->phase == ENGINE_STOPPED ? NULL : call;
}

void calls_decide(struct engine *engine) {
    const struct call *end = first_of_next_turn(engine);
    fresh_keys_find(engine, engine->deciding, end);
    for (struct call *call; (call = engine->deciding) && call != end;) {
        move(call, &engine->decided);
        call->needs_decision = false;
        call->operation->decide(engine, call);
    }
    fresh_keys_forget(engine);
}

static void finish(struct engine *engine, struct call *call) {
    if (call->operation->leave)
        call->operation->leave(call);
    call_unwatch(engine, call);
    alarm_set(engine, &call->alarm, NEVER);
    move(call, &engine->finished);
}

static void refuse_for_store(struct call *call, const char *reason) {
    reply_refuse(
        &call->reply, PROBLEM_STORE_UNAVAILABLE, NULL,
        "the store is failing: %s; try again shortly. A submission may have been stored all the same, so "
        "send it with an idempotency key",
        reason);
}

bool call_refuse_shutting_down(struct call *call) {
    return reply_refuse(&call->reply, PROBLEM_SHUTTING_DOWN, NULL,
                        "the daemon is shutting down; try again when it is back");
}

void calls_refuse_changes(struct engine *engine, const char *reason) {
    for (struct call *call; (call = engine->decided ?: engine->deciding);) {
        if (!call->is_internal || engine->phase == ENGINE_STOPPED) {
            refuse_for_store(call, reason);
            finish(engine, call);
        } else {
            /* The engine's own calls are woken again by the recovery. */
            call->reply.status = 0;
            call->needs_decision = true;
            move(call, &engine->held);
        }
    }
}

static void answer(struct engine *engine, struct call *call) {
    /* The last read may have hung for as long as the lease allowed, and this one may hang too. */
    cluster_mind_lease(engine);
    if (!call->reply.status)
        call->operation->answer(engine, call);
    if (store_error(engine->store)) {
        refuse_for_store(call, store_error(engine->store));
        store_rollback(engine->store);
    }
    if (!call->reply.status && engine->phase == ENGINE_STOPPED)
        call_refuse_shutting_down(call);
    if (call->reply.status) {
        bool is_large = call->reply.body.length > SMALL_REPLY;
        reply_charge(&call->reply, !call->operation->decide, &call->reply_charge);
        finish(engine, call);
        /* Or the blobs that were read for all of a turn's replies would add up. */
        if (is_large)
            ledger_end_turn(engine);
        return;
    }
    move(call, &engine->held);
    if (call->alarm.node.position == 0)
        alarm_set(engine, &call->alarm, call->deadline_us);
}

void calls_answer(struct engine *engine) {
    for (struct call *call; (call = engine->decided ?: engine->answering);)
        answer(engine, call);
}

void calls_deliver(struct engine *engine) {
    struct call *call = NULL;
    struct call *following = NULL;
    int64_t writers = 0;
    DL_FOREACH_SAFE(engine->finished, call, following) {
        if (call->is_internal) {
            DL_DELETE(engine->finished, call);
            call_free(call);
        } else {
            writers += call->operation->decide != NULL;
        }
    }
    inbox_expect(engine, writers);
    if (engine->finished)
        engine->hooks.replied(engine->hooks.context, engine->finished);
    engine->finished = NULL;
}

void call_expect_tasks(struct call *call, size_t count) {
    call->watches = call->watches ?: xmalloc(count * sizeof *call->watches);
}

void call_watch(struct call *call, struct task *task) {
    struct watch *watch = &call->watches[call->watch_count++];
    *watch = (struct watch){.task = task, .call = call};
    DL_APPEND(task->watches, watch);
    task->pins++;
    if (task->run && call->deadline_us)
        task->run->job.urgent_end = true;
}

void call_unwatch(struct engine *engine, struct call *call) {
    while (call->watch_count > 0) {
        struct watch *watch = &call->watches[--call->watch_count];
        DL_DELETE(watch->task->watches, watch);
        ledger_unpin(engine, watch->task);
    }
    free(call->watches);
    call->watches = NULL;
}

bool call_is_out_of_time(const struct engine *engine, const struct call *call) {
    return engine->now_us >= call->deadline_us || call->is_abandoned || engine->phase == ENGINE_STOPPED;
}

void call_continue(struct engine *engine, struct call *call, bool with_decision) {
    call->needs_decision = with_decision;
    alarm_set(engine, &call->alarm, engine->now_us);
}

void calls_wake_watchers(struct engine *engine, const struct task *task) {
    for (const struct watch *watch = task->watches; watch; watch = watch->next)
        wake(engine, watch->call);
}

static void wake_held(struct engine *engine, bool all) {
    struct call *call = NULL;
    struct call *following = NULL;
    DL_FOREACH_SAFE(engine->held, call, following) {
        if (all || call->is_abandoned)
            wake(engine, call);
    }
}

void calls_wake_abandoned(struct engine *engine) {
    wake_held(engine, false);
}

void calls_wake_all(struct engine *engine) {
    wake_held(engine, true);
}
