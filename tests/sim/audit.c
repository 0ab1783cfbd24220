#include "base/json_scan.h"
#include "sim/sim.h"

#include <utlist.h>

enum { SERIALS_MAX = 100000, REFUSED = -1, BURST = 2 };

struct known *stored_tasks;
static struct known *all_tasks;
static int64_t commits, latest_wall_ms, last_tick;
static int64_t task_of_serial[SERIALS_MAX];
static int64_t bucket_full_us[POOL_COUNT];
static int64_t callbacks_owed; /* by this commit */

struct known *audit_find(int64_t id) {
    struct known *task = NULL;
    HASH_FIND(hh, all_tasks, &id, sizeof id, task);
    return task;
}

static struct known *obtain(int64_t id) {
    struct known *task = audit_find(id);
    if (!task) {
        task = xcalloc(1, sizeof *task);
        task->id = id;
        HASH_ADD(hh, all_tasks, id, sizeof id, task);
    }
    return task;
}

static bool is_named(const struct bytes *text, const char *name) {
    return text && strcmp(text->data, name) == 0;
}

static bool same_bytes(const struct bytes *a, const struct bytes *b) {
    return span_equals(bytes_span(a), bytes_span(b));
}

bool same_key(const struct task_row *a, const struct task_row *b) {
    return a->key && same_bytes(a->key, b->key) && same_bytes(a->pool, b->pool);
}

/* 0 for an input that no client wrote. */
static int64_t serial_of(struct span input) {
    return strncmp(input.data, "{\"n\":", 5) == 0 ? strtoll(input.data + 5, NULL, 10) : 0;
}

void audit_refusal(int64_t serial) {
    CHECK(task_of_serial[serial] <= 0, "%s is stored, though its submission was refused",
          ID(task_of_serial[serial]));
    task_of_serial[serial] = serial ? REFUSED : 0;
}

/* A task may finish and expire in one transaction, so that only the write shows how it ended. */
void audit_note_writes(const struct task_write *writes, size_t count) {
    for (size_t i = 0; i < count; i++)
        task_row_assign(&obtain(writes[i].row->id)->written, writes[i].row);
}

void audit_forget_writes(void) {
    for (struct known *task = all_tasks; task; task = task->hh.next)
        task->written.id = 0;
}

static void judge_new(struct known *task, const struct task_row *row) {
    CHECK(!task->row.id, "%s is back after it was deleted", ID(row->id));
    task->is_stored = true;
    DL_APPEND(stored_tasks, task);
    world.tally->tasks++;
    task->options = DESCRIPTOR_EMPTY;
    if (row->options)
        descriptor_decode_json(bytes_span(row->options), &task->options, &(struct fault){0});
    task->not_before_ms = row->created_at + task->options.delay_ms;

    int64_t serial = row->idempotency_key ? 0 : serial_of(bytes_span(row->input));
    CHECK(!serial || !task_of_serial[serial], "%s comes of a submission that was refused or stored already",
          ID(row->id));
    task_of_serial[serial] = serial ? row->id : 0;
    task->is_admitted =
        serial && !task->options.delay_ms && task->options.after.count == 0 && row->seq == row->id;
    callbacks_owed -= (row->flags & TASK_CALLBACK) != 0;

    if (is_named(row->schedule, "tick")) {
        const struct known *last = audit_find(last_tick);
        CHECK(!last || task_state_is_final((last->written.id ? &last->written : &last->row)->state) ||
                  clients_may_retry(&last->row),
              "a schedule made %s while %s was unfinished", ID(row->id), ID(last_tick));
        last_tick = row->id;
    }
}

static int64_t max_attempts_of(const struct known *task) {
    int64_t own = task->options.retry.max_attempts;
    return own > 0 ? own : is_named(task->row.handler, "flaky") ? MAX_ATTEMPTS : 1;
}

static bool any_parent_did_not_succeed(const struct known *task) {
    for (size_t i = 0; i < task->options.after.count; i++) {
        const struct known *parent = audit_find(task_id_parse(task->options.after.items[i]));
        /* It is judged after its child, or is gone, or has been retried since. */
        if (!parent || !parent->is_stored || !parent->has_succeeded || parent->seen_at != commits)
            return true;
    }
    return false;
}

static void judge_finish(struct known *task) {
    const struct task_row *row = &task->row;
    CHECK(!task->is_running, "%s is final while it still runs", ID(row->id));
    CHECK(row->state != TASK_SUCCEEDED || task->succeeded_life == world.life,
          "%s succeeded without a successful run", ID(row->id));
    CHECK(row->state == TASK_SUCCEEDED || task->succeeded_life != world.life, "%s lost its success",
          ID(row->id));
    CHECK(row->state == TASK_SUCCEEDED || row->error_code, "%s does not say why it did not succeed",
          ID(row->id));
    if (row->state == TASK_FAILED && is_named(row->error_code, "planned") &&
        task->last_outcome == OUTCOME_FAILED)
        CHECK(row->attempts == max_attempts_of(task), "%s failed after %ld attempts", ID(row->id),
              row->attempts);
    if (is_named(row->error_code, "interrupted"))
        CHECK(row->crashes == 3 || is_named(row->handler, "once"), "%s is given up after %ld crashes",
              ID(row->id), row->crashes);
    if (is_named(row->error_code, "dependency_failed"))
        CHECK(any_parent_did_not_succeed(task), "%s is cancelled though its parents succeeded", ID(row->id));
    task->has_succeeded = row->state == TASK_SUCCEEDED;
    callbacks_owed += task->options.on_finish[0] != '\0';
}

/* Threads may bunch the starts that they are given, so the limit is on the giving. */
static void judge_rate(const struct task_row *row) {
    const struct sim_pool *pool = pool_named(row->pool->data);
    int64_t *full_us = &bucket_full_us[pool - pools];
    if (!pool->start_interval_us || world.clock_was_set)
        return;
    *full_us = MAX(*full_us, world.steady_us) + pool->start_interval_us;
    CHECK(*full_us - world.steady_us <= BURST * pool->start_interval_us + pool->start_interval_us / 2,
          "%s starts above the rate limit of %s", ID(row->id), pool->name);
}

/* A task that is due has its place, even while its pool will not take it. */
static bool is_in_line(const struct task_row *row) {
    return row->key_slot != KEY_NONE || row->state == TASK_OVERDUE || row->state == TASK_PARKED;
}

static void judge_row(const struct task_row *row) {
    struct known *task = obtain(row->id);
    const struct task_row *old = &task->row;
    if (!task->is_stored)
        judge_new(task, row);
    bool has_changed = !old->id || old->state != row->state || old->finished_at != row->finished_at ||
                       old->run != row->run || old->attempts != row->attempts ||
                       !same_bytes(old->result, row->result) || !same_bytes(old->error, row->error);
    if (has_changed || old->key_slot != row->key_slot || old->flags != row->flags)
        trace("stored %s: %s in %s/%ld, state %ld, key %s slot %ld, seq %lx, flags %lx, attempts %ld %s",
              ID(row->id), row->handler->data, row->pool->data, row->lane, row->state,
              bytes_span(row->key).data, row->key_slot, row->seq & 0xfff, row->flags, row->attempts,
              bytes_span(row->error_code).data);
    world.tally->seen_in_state[row->state] += has_changed;
    if (has_changed && task_state_is_final(old->state))
        CHECK(old->state != TASK_SUCCEEDED && clients_may_retry(row), "%s was %s, and changed by itself",
              ID(row->id), task_state_name(old->state));
    if (has_changed && row->attempts == 0 && clients_may_retry(row))
        task->starts = task->not_before_ms = 0;
    if (row->run > old->run && row->state == TASK_HANDED)
        judge_rate(row);
    /* One that is backing off, or that failed and holds its key up, keeps its place. */
    if (is_in_line(row) && (!is_in_line(old) || (row->seq != old->seq && row->key_slot != KEY_HOLDER)))
        task->line_seq = row->seq;
    task->is_admitted &= row->state >= TASK_BLOCKED && row->state <= TASK_CLAIMED && row->seq == row->id;
    task_row_assign(&task->row, row);
    task->seen_at = commits;

    CHECK(row->attempts >= 0 && row->attempts <= max_attempts_of(task), "%s has %ld attempts", ID(row->id),
          row->attempts);
    CHECK(!row->key || row->state < TASK_READY || row->state > TASK_RUNNING || row->key_slot == KEY_HOLDER,
          "%s is ahead of its key", ID(row->id));
    if (has_changed && task_state_is_final(row->state))
        judge_finish(task);
}

static void visit_row(void *finished_count, struct task_row *row) {
    *(int64_t *)finished_count += task_state_is_final(row->state);
    judge_row(row);
    task_row_release(row);
}

static void judge_deletion(struct known *task, int64_t finished_count) {
    const struct task_row *row = &task->row;
    trace("deleted %s", ID(row->id));
    CHECK(task_state_is_final(row->state), "%s is lost while %s", ID(row->id), task_state_name(row->state));
    int64_t kept_ms = row->state == TASK_FAILED ? retention.failed_ms : retention.ms;
    CHECK(row->finished_at + kept_ms <= latest_wall_ms || finished_count >= retention.max,
          "%s is deleted too soon", ID(row->id));
    task->is_stored = false;
    DL_DELETE(stored_tasks, task);
}

static void check_queue_bounds(void) {
    int64_t admitted[POOL_COUNT] = {0};
    for (const struct known *task = stored_tasks; task; task = task->next)
        admitted[pool_named(task->row.pool->data) - pools] += task->is_admitted;
    /* Due tasks join a full queue, and discard_oldest then swaps them for others. */
    for (int i = 0; i < POOL_COUNT; i++) {
        int64_t queues = strcmp(pools[i].type, "event_loop") == 0 ? pools[i].max_size : 1;
        CHECK(pools[i].may_evict || admitted[i] <= pools[i].queue_capacity * queues,
              "pool %s has let %ld tasks into its queue", pools[i].name, admitted[i]);
    }
}

/* The record is {"lanes": [[a count for each state, ...], ...]}. */
static void check_stored_counts(void *total, const char *pool, struct span json) {
    struct span lanes;
    struct span lane;
    struct span number;
    json_member(json, span_of("lanes"), &lanes);
    int64_t index = 0;
    for (struct json_cursor each = json_enter(lanes); json_next(&each, NULL, &lane); index++) {
        int64_t recount[TASK_STATE_COUNT] = {0};
        for (const struct known *task = stored_tasks; task; task = task->next)
            recount[task->row.state] += task->row.lane == index && is_named(task->row.pool, pool);
        int state = 0;
        for (struct json_cursor counts = json_enter(lane);
             state < TASK_STATE_COUNT && json_next(&counts, NULL, &number); state++) {
            int64_t count = strtoll(number.data, NULL, 10);
            CHECK(count == recount[state], "pool %s counts %ld tasks in state %d, but has %ld", pool, count,
                  state, recount[state]);
            *(int64_t *)total += count;
        }
    }
}

void audit_store(void) {
    commits++;
    latest_wall_ms = MAX(latest_wall_ms, clock_wall_ms());
    callbacks_owed = 0;
    int64_t finished_count = 0;
    struct task_search search = {{.last_state = TASK_DISCARDED}, .below = INT64_MAX};
    while (store_search_tasks(world.store, &search, 1000, visit_row, &finished_count)) {
    }
    for (struct known *task = all_tasks; task; task = task->hh.next)
        if (task->written.id && task->seen_at != commits && task_state_is_final(task->written.state)) {
            judge_row(&task->written);
            task->seen_at = 0;
        }
    audit_forget_writes();

    int64_t count = 0;
    for (struct known *task = stored_tasks, *following; task; task = following) {
        following = task->next;
        count += task->seen_at == commits;
        if (task->seen_at != commits)
            judge_deletion(task, finished_count);
    }
    /* A task that finishes and is retried in one turn shows no finish, but has had its callback. */
    bool may_hide =
        clients_count_calls(&OPERATION_RETRY_TASK) + clients_count_calls(&OPERATION_RETRY_TASKS) > 0;
    CHECK(callbacks_owed == 0 || (callbacks_owed < 0 && may_hide), "a commit is %ld callbacks short",
          callbacks_owed);
    check_queue_bounds();
    int64_t counted = 0;
    store_scan_records(world.store, RECORD_QUEUE, check_stored_counts, &counted);
    CHECK(counted == count && !store_error(world.store), "the store counts %ld tasks, but has %ld", counted,
          count);
}

static void check_input(const struct known *task, struct span input) {
    const struct strings *after = &task->options.after;
    const char *rest = input.data;
    for (size_t i = 0; i < after->count; i++) {
        CHECK(audit_find(task_id_parse(after->items[i]))->has_succeeded, "%s starts before %s has succeeded",
              ID(task->id), after->items[i]);
        if (task->row.flags & TASK_INHERITS_INPUT)
            CHECK((rest = strstr(rest + 1, after->items[i])), "%s lacks the result of %s", ID(task->id),
                  after->items[i]);
    }
    int64_t serial = task->row.flags & TASK_INHERITS_INPUT ? 0 : task->serial ?: serial_of(input);
    struct buffer sent = {0};
    append_input(&sent, serial);
    CHECK(!serial || span_equals(input, buffer_span(&sent)), "%s starts with another input", ID(task->id));
    buffer_free(&sent);
}

static void check_neighbours(const struct known *task) {
    const struct sim_pool *pool = pool_named(task->row.pool->data);
    int64_t running = 0;
    int64_t ahead = 0;
    for (const struct known *other = stored_tasks; other; other = other->next) {
        running += other->is_running && same_bytes(other->row.pool, task->row.pool);
        ahead +=
            same_key(&other->row, &task->row) && is_in_line(&other->row) && other->line_seq < task->line_seq;
    }
    CHECK(running < pool->max_size * (1 + pool->may_run_on_caller), "pool %s runs %ld tasks", pool->name,
          running + 1);
    CHECK(ahead < pool->key_concurrency, "%s starts with %ld earlier tasks of its key unfinished",
          ID(task->id), ahead);
}

void audit_start(const struct attempt *attempt) {
    struct known *task = audit_find(task_id_parse(attempt->task_id));
    trace("%s starts", attempt->task_id);
    world.tally->starts++;
    CHECK(task && task->is_stored, "%s starts before it is stored", attempt->task_id);
    const struct task_row *row = &task->row;
    CHECK(row->state >= TASK_CLAIMED && row->state <= TASK_RUNNING && !(row->flags & TASK_CANCELLING),
          "%s starts in state %ld with flags %lx", ID(row->id), row->state, row->flags);
    CHECK(!task->is_running && task->succeeded_life != world.life, "%s runs a second time", ID(row->id));
    CHECK(!attempt->handler->at_most_once || (task->starts == 0 && row->state == TASK_RUNNING),
          "%s may run more than once", ID(row->id));
    CHECK(world.clock_was_set || clock_wall_ms() >= task->not_before_ms, "%s starts too soon", ID(row->id));
    CHECK(!attempt->handler->key || row->key, "%s starts without its handler's key", ID(row->id));
    check_input(task, attempt->input.content);
    check_neighbours(task);
    task->is_running = true;
    task->starts++;
}

void audit_end(const struct attempt *attempt) {
    struct known *task = audit_find(task_id_parse(attempt->task_id));
    trace("%s ends with outcome %d", attempt->task_id, attempt->outcome.kind);
    task->is_running = false;
    task->last_outcome = attempt->outcome.kind;
    task->not_before_ms = clock_wall_ms() + attempt->outcome.retry_after_ms - 1;
    if (attempt->outcome.kind == OUTCOME_SUCCEEDED)
        task->succeeded_life = world.life;
}

/* An outcome that was not yet stored died with the daemon. */
void audit_forget_threads(void) {
    for (struct known *task = stored_tasks; task; task = task->next) {
        task->is_running = false;
        if (task->row.state >= TASK_CLAIMED)
            task->not_before_ms = 0;
    }
}
