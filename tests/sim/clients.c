#include "base/json_scan.h"
#include "sim/sim.h"

#include <stdio.h>
#include <utlist.h>

enum { BATCH_SIZE = 6, IDEMPOTENCY_KEYS = 4 };

struct request {
    struct call *call;
    int64_t serials[BATCH_SIZE]; /* of its descriptors; 0 for one with an idempotency key */
    struct request *prev, *next;
};

struct config *config;
static struct request *requests;
static int64_t last_serial;
static struct {
    char *descriptor;
    int64_t task;
} idempotent[IDEMPOTENCY_KEYS];

static struct request *send(struct call *call) {
    struct request *request = xcalloc(1, sizeof *request);
    request->call = call;
    DL_APPEND(requests, request);
    call->sender = request;
    call->caller.role = ROLE_ADMIN;
    call->wait_ms = one_in(5) ? 1 + below(500) : 0;
    call->prev = call;
    world.has_news = true;
    engine_send(world.engine, call);
    return request;
}

/* Mostly one of the newest, whose fate is still open. 1 is the id of no task. */
static int64_t any_task(void) {
    const struct known *task = stored_tasks ? stored_tasks->prev : NULL;
    for (int64_t back = below(one_in(3) ? 60 : 8); task && back > 0; back--)
        task = task->prev;
    return task ? task->id : 1;
}

/* The first pools get the most, so that they fill up. */
static struct sim_pool *any_pool(void) {
    return &pools[below(1 + below(POOL_COUNT))];
}

/* A few are too large for a row, and a very few so large that two or three fill a window. */
void append_input(struct buffer *out, int64_t serial) {
    int padding = serial % 97 == 0 && world.seed % 4 == 0 ? 1500000 : serial % 7 == 0 ? 1500 : 0;
    buffer_printf(out, "{\"n\":%ld,\"key\":\"k%ld\",\"pad\":\"%*s\"}", serial, serial % 2, padding, "");
}

static void draw_parents(struct buffer *json, size_t index) {
    buffer_append_text(json, ", \"after\": [");
    for (int64_t left = 1 + below(3); left > 0; left--) {
        if (index > 0 && one_in(2))
            buffer_printf(json, "\"#%ld\"", below((int64_t)index));
        else
            buffer_printf(json, "\"%s\"", ID(any_task()));
        buffer_append_text(json, left > 1 ? ", " : "]");
    }
}

/* Leaves the object open. */
static void draw_descriptor(struct buffer *json, size_t index) {
    const char *handler = ANY_OF("echo", "echo", "echo", "flaky", "flaky", "once", "keyed", "worker", "tied");
    buffer_printf(json, "{\"handler\": \"%s\", \"pool\": \"%s\"", handler, any_pool()->name);
    if (one_in(3))
        buffer_printf(json, ", \"priority\": %ld", below(3) - 1);
    if (strcmp(handler, "keyed") != 0 && one_in(3))
        buffer_printf(json, ", \"key\": \"k%ld\"", below(2));
    if (one_in(6))
        buffer_printf(json, ", \"delay\": \"%ldms\"", below(800));
    if (strcmp(handler, "once") != 0 && one_in(6))
        buffer_printf(json, ", \"retry\": {\"max_attempts\": 2, \"backoff\": \"%ldms\"}", below(200));
    if (one_in(8))
        buffer_printf(json, ", \"on_finish\": \"%s\"", ANY_OF("note", "echo"));
    bool has_parents = one_in(5);
    if (has_parents)
        draw_parents(json, index);
    last_serial++;
    if (!has_parents || one_in(2)) {
        buffer_append_text(json, ", \"input\": ");
        append_input(json, last_serial);
    }
}

/* A key mostly comes with the descriptor that it had before. */
static void make_idempotent(struct buffer *json) {
    int64_t index = below(IDEMPOTENCY_KEYS);
    buffer_printf(json, ", \"idempotency_key\": \"%ld\"", index);
    if (!idempotent[index].descriptor || one_in(4)) {
        free(idempotent[index].descriptor);
        idempotent[index].descriptor = buffer_take(json);
    }
    buffer_truncate(json, 0);
    buffer_append_text(json, idempotent[index].descriptor);
}

/* Does what the HTTP front end does with a body. False if that would refuse it. */
static bool add_descriptor(struct submit_call *submit, int64_t *serial) {
    struct buffer json = {0};
    draw_descriptor(&json, submit->count);
    *serial = one_in(8) ? 0 : last_serial;
    if (!*serial)
        make_idempotent(&json);
    buffer_append_char(&json, '}');
    struct descriptor *descriptor = &submit->descriptors[submit->count];
    *descriptor = DESCRIPTOR_EMPTY;
    struct fault fault;
    CHECK(descriptor_decode_json(buffer_span(&json), descriptor, &fault), "%s: %s", fault.field,
          fault.message);
    const struct config_handler *entry = config_find_handler(config, descriptor->handler);
    bool is_valid = entry && descriptor_resolve(descriptor, entry->handler, &fault);
    if (is_valid)
        trace("submit %.220s", json.data);
    else
        descriptor_free(descriptor);
    buffer_free(&json);
    return is_valid;
}

static void submit(void) {
    bool is_batch = one_in(5);
    struct submit_call *call =
        CALL_CREATE(struct submit_call, *(is_batch ? &OPERATION_SUBMIT_BATCH : &OPERATION_SUBMIT));
    size_t count = is_batch ? 1 + (size_t)below(BATCH_SIZE) : 1;
    int64_t serials[BATCH_SIZE] = {0};
    call->descriptors = xcalloc(count, sizeof *call->descriptors);
    while (call->count < count)
        call->count += add_descriptor(call, &serials[call->count]);
    if (is_batch) {
        call->mode = (enum batch_mode)below(3);
        call->timeout_ms = one_in(3) ? 1 + below(500) : 0;
        trace("  as a batch of %zu, mode %d, timeout %ld", count, call->mode, call->timeout_ms);
    }
    memcpy(send(&call->call)->serials, serials, sizeof serials);
}

static void ask_of_task(const struct operation *operation, int64_t id) {
    struct task_call *call = CALL_CREATE(struct task_call, *operation);
    call->id = id;
    trace("%s %s",
          operation == &OPERATION_CANCEL_TASK  ? "cancel"
          : operation == &OPERATION_RETRY_TASK ? "retry"
                                               : "get",
          ID(id));
    send(&call->call);
}

static void cancel_one(void) {
    ask_of_task(&OPERATION_CANCEL_TASK, any_task());
}

static void retry_one(void) {
    int64_t id = any_task();
    for (int tries = 0; tries < 5 && id > 1 && audit_find(id)->row.state <= TASK_SUCCEEDED; tries++)
        id = any_task();
    ask_of_task(&OPERATION_RETRY_TASK, id);
}

static void get_one(void) {
    ask_of_task(&OPERATION_GET_TASK, any_task());
}

static void act_in_bulk(void) {
    bool retries = one_in(2);
    struct search_call *call =
        CALL_CREATE(struct search_call, *(retries ? &OPERATION_RETRY_TASKS : &OPERATION_CANCEL_TASKS));
    snprintf(call->pool, sizeof call->pool, "%s", any_pool()->name);
    call->has_state = one_in(2);
    call->state = (unsigned)(retries ? 5 + below(3) : below(6));
    trace("%s all in %s: %s", retries ? "retry" : "cancel", call->pool,
          call->has_state ? TASK_STATE_NAMES[call->state] : "any");
    send(&call->call);
}

static struct pool_call *pool_call(const struct operation *operation, const struct sim_pool *pool,
                                   const char *patch) {
    struct pool_call *call = CALL_CREATE(struct pool_call, *operation);
    snprintf(call->name, sizeof call->name, "%s", pool->name);
    call->timeout_ms = -1;
    struct fault fault;
    CHECK(fields_decode_json(POOL_FIELDS, span_of(patch), &call->patch.values, &call->patch.presence, &fault),
          "%s: %s", fault.field, fault.message);
    return call;
}

static void change_pool(struct sim_pool *pool, bool whole) {
    struct buffer json = {0};
    settings_draw_pool(&json, pool, whole);
    trace("%s %s: %s", whole ? "put" : "patch", pool->name, json.data);
    send(&pool_call(whole ? &OPERATION_PUT_POOL : &OPERATION_PATCH_POOL, pool, json.data)->call);
    buffer_free(&json);
}

static void patch_pool(void) {
    change_pool(any_pool(), false);
}

static void put_or_delete_pool(void) {
    struct sim_pool *pool = &pools[POOL_COUNT - 1];
    if (one_in(3)) {
        trace("delete %s", pool->name);
        pool->start_interval_us = 0;
        send(&pool_call(&OPERATION_DELETE_POOL, pool, "{}")->call);
    } else {
        change_pool(pool, true);
    }
}

static void shut_pool_down(void) {
    struct pool_call *call = pool_call(&OPERATION_SHUT_DOWN_POOL, any_pool(), "{}");
    call->now = one_in(3);
    call->quiet_period_ms = one_in(2) ? 100 : 0;
    call->timeout_ms = one_in(3) ? below(500) : -1;
    trace("shut down %s: now %d, quiet %ld, timeout %ld", call->name, call->now, call->quiet_period_ms,
          call->timeout_ms);
    send(&call->call);
}

static void start_or_recycle_pool(void) {
    bool recycles = one_in(6);
    struct pool_call *call =
        pool_call(recycles ? &OPERATION_RECYCLE_POOL : &OPERATION_START_POOL, any_pool(), "{}");
    trace("%s %s", recycles ? "recycle" : "start", call->name);
    send(&call->call);
}

static void reload_with(bool whole) {
    struct reload_call *call = CALL_CREATE(struct reload_call, OPERATION_RELOAD);
    call->config = settings_draw_config(whole);
    send(&call->call);
}

static void reload(void) {
    reload_with(one_in(2));
}

static void hang_up(void) {
    if (requests) {
        requests->call->is_abandoned = world.has_news = true;
        engine_nudge(world.engine);
    }
}

void clients_act(void) {
    static struct {
        void (*act)(void);
        int64_t weight;
    } actions[] = {{submit, 60},
                   {cancel_one, 6},
                   {retry_one, 8},
                   {get_one, 3},
                   {act_in_bulk, 5},
                   {patch_pool, 5},
                   {put_or_delete_pool, 2},
                   {shut_pool_down, 2},
                   {start_or_recycle_pool, 6},
                   {reload, 2},
                   {hang_up, 1}};
    static int64_t total;
    /* Each seed leaves some kinds out, since trouble that one kind causes, another may happen to mend. */
    for (size_t i = 0, is_first = total == 0; is_first && i < COUNT_OF(actions); i++)
        total += actions[i].weight *= i == 0 || !one_in(3);
    int64_t choice = below(total);
    size_t i = 0;
    while ((choice -= actions[i].weight) >= 0)
        i++;
    actions[i].act();
}

static void open_up(void *unused, const struct pool_view *view) {
    (void)unused;
    if (view->settings.paused)
        send(&pool_call(&OPERATION_PATCH_POOL, pool_named(view->name), "{\"paused\": false}")->call);
    if (strcmp(view->state, "terminated") == 0)
        send(&pool_call(&OPERATION_START_POOL, pool_named(view->name), "{}")->call);
}

void clients_clear_the_way(void) {
    engine_visit_pools(world.engine, NULL, open_up, NULL);
    for (const struct known *task = stored_tasks; task; task = task->next) {
        const struct task_row *row = &task->row;
        if (row->state == TASK_FAILED && row->key_slot != KEY_NONE)
            ask_of_task(&OPERATION_CANCEL_TASK, task->id);
        if (row->state != TASK_PARKED || strcmp(row->error_code->data, "pool_shutdown") == 0)
            continue;
        /* A reload is refused if it would resize an event loop, so some tasks can only be cancelled. */
        if (one_in(20) && strcmp(row->error_code->data, "worker_start_failed") != 0)
            ask_of_task(&OPERATION_CANCEL_TASK, task->id);
        else if (strcmp(row->pool->data, "api") == 0 && strcmp(row->error_code->data, "pool_missing") == 0)
            change_pool(pool_named("api"), true);
        else if (strcmp(row->error_code->data, "worker_start_failed") != 0 &&
                 clients_count_calls(&OPERATION_RELOAD) == 0)
            reload_with(true);
    }
}

size_t clients_count_calls(const struct operation *operation) {
    size_t count = 0;
    for (const struct request *request = requests; request; request = request->next)
        count += !operation || request->call->operation == operation;
    return count;
}

bool clients_may_retry(const struct task_row *row) {
    for (const struct request *request = requests; request; request = request->next) {
        struct call *call = request->call;
        if (call->operation == &OPERATION_RETRY_TASK &&
            CONTAINER_OF(call, struct task_call, call)->id == row->id)
            return true;
        if (call->operation == &OPERATION_RETRY_TASKS &&
            strcmp(CONTAINER_OF(call, struct search_call, call)->pool, row->pool->data) == 0)
            return true;
    }
    return false;
}

/* The caller frees it. */
static char *member_text(struct span object, const char *name) {
    struct span value;
    struct buffer text = {0};
    CHECK(json_member(object, span_of(name), &value), "a reply has no %s", name);
    json_unquote(&text, value);
    return buffer_take(&text);
}

/* Whatever a client is told of a task is what the store holds. */
static struct known *check_told(struct span json) {
    char *id = member_text(json, "id");
    char *state = member_text(json, "state");
    trace("  %s is %s", id, state);
    struct known *task = audit_find(task_id_parse(id));
    CHECK(task && task->is_stored, "%s is acknowledged, but is not stored", id);
    CHECK(strcmp(state, task_state_name(task->row.state)) == 0, "%s is said to be %s, but is stored as %s",
          id, state, task_state_name(task->row.state));
    struct span result;
    CHECK(task->row.state != TASK_SUCCEEDED || (json_member(json, span_of("result"), &result) &&
                                                memmem(result.data, result.length, id, strlen(id))),
          "%s has lost its result", id);
    free(id);
    free(state);
    return task;
}

static void check_accepted(const struct descriptor *descriptor, int64_t serial, struct span json) {
    struct known *task = check_told(json);
    if (!descriptor->idempotency_key) {
        CHECK(!task->serial || task->serial == serial, "%s is given to two submissions", ID(task->id));
        task->serial = serial;
        return;
    }
    int64_t *earlier = &idempotent[descriptor->idempotency_key[0] - '0'].task;
    CHECK(!*earlier || *earlier == task->id || !audit_find(*earlier)->is_stored,
          "one idempotency key gave %s and then %s", ID(*earlier), ID(task->id));
    *earlier = task->id;
}

static void check_submission(const struct request *request, struct span body) {
    const struct submit_call *call = CONTAINER_OF(request->call, struct submit_call, call);
    unsigned status = call->call.reply.status;
    if (status >= 400) {
        for (size_t i = 0; i < call->count && status < 500; i++)
            audit_refusal(request->serials[i]);
    } else if (call->call.operation == &OPERATION_SUBMIT) {
        check_accepted(call->descriptors, request->serials[0], body);
    } else {
        size_t i = 0;
        json_member(body, span_of("tasks"), &body);
        for (struct json_cursor cursor = json_enter(body); json_next(&cursor, NULL, &body); i++)
            check_accepted(&call->descriptors[i], request->serials[i], body);
        CHECK(i == call->count, "a batch of %zu is answered with %zu tasks", call->count, i);
    }
}

static void check_reply(const struct request *request) {
    struct call *call = request->call;
    const struct operation *operation = call->operation;
    struct span body = buffer_span(&call->reply.body);
    trace("reply %u %.200s", call->reply.status, call->reply.status >= 400 ? body.data : "");
    CHECK(body.length == 0 || json_check(&body, &(struct fault){0}), "a reply is not JSON: %s", body.data);
    if (operation == &OPERATION_SUBMIT || operation == &OPERATION_SUBMIT_BATCH) {
        check_submission(request, body);
    } else if (call->reply.status >= 400) {
        return;
    } else if (operation == &OPERATION_RELOAD) {
        config_release(config);
        config = config_retain(CONTAINER_OF(call, struct reload_call, call)->config);
    } else if (operation == &OPERATION_GET_TASK || operation == &OPERATION_RETRY_TASK) {
        check_told(body);
    } else if (operation == &OPERATION_CANCEL_TASK) {
        const struct task_row *row = &check_told(body)->row;
        /* While a cancel waits, the task may be retried and that be answered. */
        CHECK(call->wait_ms || task_state_is_final(row->state) || row->flags & TASK_CANCELLING ||
                  clients_may_retry(row),
              "the cancel of %s is acknowledged, but is not stored", ID(row->id));
    }
}

void clients_take_replies(void *context, struct call *calls) {
    (void)context;
    world_interfere(SITE_reply);
    for (const struct call *call = calls; call; call = call->next)
        check_reply(call->sender);
    for (struct call *call; (call = calls);) {
        struct request *request = call->sender;
        calls = call->next;
        DL_DELETE(requests, request);
        free(request);
        call_free(call);
    }
}

void clients_forget(void) {
    requests = NULL;
}
