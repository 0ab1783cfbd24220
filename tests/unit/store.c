/* What every store must do, seen through store.h alone. Each test runs on each kind of store. */
#include "store/store.h"
#include "support/postgres.h"
#include "unit/store_model.h"

enum store_kind { ON_SQLITE, IN_MEMORY, ON_POSTGRES };

/* Where to make an empty store. A test that needs two gives them different names. */
static const char *new_location(enum store_kind kind, const char *name) {
    return kind == IN_MEMORY ? "memory" : kind == ON_POSTGRES ? postgres_url(name) : format("%s.db", name);
}

#define STORE_TEST_ON(kind, name, suffix)                                                                    \
    TEST(name##suffix) {                                                                                     \
        open_new_store(kind);                                                                                \
        name();                                                                                              \
    }

#define STORE_TEST(name)                                                                                     \
    static void name(void);                                                                                  \
    STORE_TEST_ON(ON_SQLITE, name, _on_sqlite)                                                               \
    STORE_TEST_ON(ON_POSTGRES, name, _on_postgres)                                                           \
    STORE_TEST_ON(IN_MEMORY, name, _in_memory)                                                               \
    static void name(void)

static struct store *store;
static enum store_kind kind_under_test;
static const char *location;

static struct store *must_open(const char *where, enum store_access access) {
    struct fault fault = {0};
    struct store *opened = store_open(where, access, &fault);
    if (!opened)
        test_fail("%s", fault.message);
    return opened;
}

static void close_store(void *unused) {
    (void)unused;
    if (store)
        store_close(store);
    store = NULL;
}

static void open_new_store(enum store_kind kind) {
    kind_under_test = kind;
    location = new_location(kind, "first");
    store = must_open(location, STORE_SERVE);
    defer(close_store, NULL);
}

/* Drops any open transaction. A store that would forget everything stays open. */
static void reopen(void) {
    if (!store_is_durable(store)) {
        store_rollback(store);
        return;
    }
    close_store(NULL);
    store = must_open(location, STORE_SERVE);
}

static void commit(void) {
    if (!store_commit(store))
        test_fail("the commit failed: %s", store_error(store));
}

/* Its one reference is the test's, so rows made of these are never released. */
static struct bytes *constant(struct span content) {
    return keep(bytes_copy(content));
}

static struct bytes *text(const char *content) {
    return constant(span_of(content));
}

static struct task_row plain_row(int64_t id, enum task_state state) {
    return (struct task_row){
        .id = id, .state = state, .seq = id, .pool = text("p"), .handler = text("h"), .token = text("")};
}

static void put(const struct task_row *row, bool is_new) {
    store_put_tasks(store, &(struct task_write){row, is_new}, 1);
}

static bool same_bytes(const struct bytes *a, const struct bytes *b) {
    return !a == !b && span_equals(bytes_span(a), bytes_span(b));
}

#define SAME_INTEGER(a, b) ((a) == (b))
#define SAME_TEXT same_bytes
#define SAME_BLOB same_bytes
#define COMPARE_COLUMN(type, name) column = SAME_##type(a->name, b->name) ? column : #name;

static const char *differing_column(const struct task_row *a, const struct task_row *b) {
    const char *column = NULL;
    TASK_COLUMNS(COMPARE_COLUMN)
    return a->id == b->id ? column : "id";
}

/* The rows that a read should visit. A visitor only notes a difference, so as not to jump out of the store.
 */
struct expectation {
    const struct task_row *const *rows;
    size_t count, seen;
    bool keys_only;
    const char *difference;
};

static void compare_row(void *context, struct task_row *row) {
    struct expectation *expected = context;
    if (expected->seen < expected->count && !expected->difference) {
        const struct task_row *wanted = expected->rows[expected->seen];
        const char *column = !expected->keys_only                ? differing_column(wanted, row)
                             : same_bytes(wanted->key, row->key) ? NULL
                                                                 : "key";
        if (column)
            expected->difference =
                format("task %ld differs from the expected task %ld in its %s", row->id, wanted->id, column);
    }
    expected->seen++;
    task_row_release(row);
}

static void assert_met(const struct expectation *expected, const char *read, int which) {
    if (store_error(store) || expected->difference)
        test_fail("%s %d: %s", read, which, store_error(store) ?: expected->difference);
    if (expected->seen != expected->count)
        test_fail("%s %d gave %zu tasks, not %zu", read, which, expected->seen, expected->count);
}

/* `row` is NULL if there should be no such task. */
static void assert_stored(int64_t id, const struct task_row *row) {
    struct expectation expected = {&row, row != NULL};
    store_scan_tasks(store, &(struct selector){SELECT_ID, {.id = id}, .limit = 1}, compare_row, &expected);
    assert_met(&expected, "task", (int)id);
}

static void list_blob(void *context, int64_t number, struct span bytes) {
    buffer_printf(context, "%ld=", number);
    for (size_t i = 0; i < bytes.length; i++)
        buffer_append_char(context, bytes.data[i] ?: '0');
    buffer_append_char(context, ' ');
}

static const char *blobs(int64_t task, enum blob_kind kind, int64_t first, int64_t limit) {
    struct buffer list = {0};
    store_scan_blobs(store, (struct blob_key){task, kind, first}, limit, list_blob, &list);
    return keep(buffer_take(&list));
}

static const char *changes(const char *pool) {
    struct buffer list = {0};
    store_scan_changes(store, pool, list_blob, &list);
    return keep(buffer_take(&list));
}

static void list_record(void *context, const char *name, struct span value) {
    buffer_printf(context, "%s=%.*s ", name, (int)value.length, value.data);
}

static const char *records(enum record_kind kind) {
    struct buffer list = {0};
    store_scan_records(store, kind, list_record, &list);
    return keep(buffer_take(&list));
}

static const char *links(int64_t parent, size_t limit) {
    struct link found[8];
    struct buffer list = {0};
    for (size_t i = 0, count = store_get_links(store, parent, found, limit); i < count; i++)
        buffer_printf(&list, "%ld>%ld@%ld ", found[i].parent, found[i].child, found[i].position);
    return keep(buffer_take(&list));
}

#define FILL_INTEGER(name) row.name = extreme += extreme < 0 ? 1 : -1;
#define FILL_TEXT(name) row.name = text("é'\"\\{$1}, NULL\n" #name);
#define FILL_BLOB(name) row.name = constant((struct span){"\0\xff\\x" #name, 4 + sizeof #name});
#define FILL_COLUMN(type, name) FILL_##type(name)

STORE_TEST(every_column_keeps_its_value) {
    struct task_row row;
    int64_t extreme = INT64_MAX;
    TASK_COLUMNS(FILL_COLUMN)
    row.state = TASK_RUNNING, row.key_slot = KEY_HOLDER, row.lane = 63, row.rank = -row.rank;
    row.flags = row.parents = row.attempts = row.crashes = INT32_MAX;
    struct task_row empty = plain_row(1, TASK_SUCCEEDED);
    empty.input = empty.thread = text("");
    store_begin(store);
    put(&row, true);
    put(&empty, true);
    commit();
    reopen();
    assert_stored(row.id, &row);
    assert_stored(1, &empty);
    assert_stored(2, NULL);
}

static void put_one_of_each(int64_t id) {
    struct task_row row = plain_row(id, TASK_CLAIMED);
    put(&row, true);
    store_put_blob(store, (struct blob_key){id, BLOB_INPUT}, span_of("b"));
    store_put_link(store, (struct link){id, 9, 0});
    store_put_record(store, RECORD_POOL, format("r%ld", id), span_of("1"));
    store_add_change(store, "p", id, span_of("2"));
}

static void assert_only_the_first_of_each(void) {
    struct task_row row = plain_row(1, TASK_CLAIMED);
    assert_stored(1, &row);
    assert_stored(2, NULL);
    assert_string_equal(format("%s|%s", blobs(1, BLOB_INPUT, 0, 9), blobs(2, BLOB_INPUT, 0, 9)), "0=b |");
    assert_string_equal(format("%s|%s", links(1, 8), links(2, 8)), "1>9@0 |");
    assert_string_equal(records(RECORD_POOL), "r1=1 ");
    assert_string_equal(changes("p"), "1=2 ");
}

STORE_TEST(what_is_not_committed_leaves_no_trace) {
    store_begin(store);
    put_one_of_each(1);
    assert_only_the_first_of_each();
    commit();
    for (int closes = 0; closes < 2; closes++) {
        store_begin(store);
        put_one_of_each(2);
        store_delete_tasks(store, (int64_t[]){1}, 1);
        closes ? reopen() : store_rollback(store);
        assert_only_the_first_of_each();
    }
}

STORE_TEST(a_repeated_idempotency_key_fails_everything_until_the_rollback) {
    struct task_row row = plain_row(3, TASK_READY);
    row.idempotency_key = text("once");
    store_begin(store);
    put_one_of_each(1);
    put(&row, true);
    commit();

    store_begin(store);
    row.id = 4;
    put(&row, true);
    put_one_of_each(2);
    assert_false(store_commit(store));
    assert_non_null(store_error(store));
    assert_string_equal(records(RECORD_POOL), "");
    struct expectation nothing = {0};
    store_scan_tasks(store, &(struct selector){SELECT_ID, {.id = 1}, .limit = 1}, compare_row, &nothing);
    assert_int_equal(nothing.seen, 0);
    store_rollback(store);
    assert_only_the_first_of_each();

    store_begin(store);
    row.token = text("another");
    put(&row, true);
    commit();
    assert_stored(4, &row);
}

STORE_TEST(blobs_are_read_in_order_and_deleted_by_kind) {
    const char *large = repeat("0123456789abcdef", 128 * KIB);
    store_begin(store);
    store_put_blob(store, (struct blob_key){1, BLOB_STDOUT, 10}, span_of("old"));
    store_put_blob(store, (struct blob_key){1, BLOB_STDOUT, 10}, span_of("new"));
    store_put_blob(store, (struct blob_key){1, BLOB_STDOUT, 9}, (struct span){"a\0\xff", 3});
    store_put_blob(store, (struct blob_key){1, BLOB_STDOUT, 11}, span_of(""));
    store_put_blob(store, (struct blob_key){1, BLOB_STDERR}, span_of("e"));
    store_put_blob(store, (struct blob_key){1, BLOB_HISTORY}, span_of("h"));
    store_put_blob(store, (struct blob_key){2, BLOB_STDOUT}, span_of(large));
    commit();
    reopen();
    assert_string_equal(blobs(1, BLOB_STDOUT, 0, 9), "9=a0\xff 10=new 11= ");
    assert_string_equal(blobs(1, BLOB_STDOUT, 10, 1), "10=new ");
    store_begin(store);
    store_delete_blobs(store, 1, BLOB_STDOUT, BLOB_STDERR);
    commit();
    assert_string_equal(format("%s%s", blobs(1, BLOB_STDOUT, 0, 9), blobs(1, BLOB_STDERR, 0, 9)), "");
    assert_string_equal(blobs(1, BLOB_HISTORY, 0, 9), "0=h ");
    assert_true(strcmp(blobs(2, BLOB_STDOUT, 0, 9), format("0=%s ", large)) == 0);
}

STORE_TEST(links_are_a_set_in_order_of_child) {
    static const struct link LINKS[] = {{1, 5, 1}, {1, 5, 0}, {1, 4, 7}, {2, 5, 2}, {1, 5, 0}};
    store_begin(store);
    for (size_t i = 0; i < COUNT_OF(LINKS); i++)
        store_put_link(store, LINKS[i]);
    assert_string_equal(links(1, 8), "1>4@7 1>5@0 1>5@1 ");
    store_delete_link(store, LINKS[1]);
    commit();
    reopen();
    assert_string_equal(links(1, 8), "1>4@7 1>5@1 ");
    assert_string_equal(links(1, 1), "1>4@7 ");
}

STORE_TEST(records_are_replaced_and_deleted_within_their_kind) {
    store_begin(store);
    store_put_record(store, RECORD_POOL, "a", span_of("1"));
    store_put_record(store, RECORD_QUEUE, "a", span_of("2"));
    store_put_record(store, RECORD_QUEUE, "a", (struct span){"{\"b\": 1.0} and more", 10});
    store_delete_record(store, RECORD_POOL, "a");
    commit();
    reopen();
    assert_string_equal(records(RECORD_POOL), "");
    assert_string_equal(records(RECORD_QUEUE), "a={\"b\": 1.0} ");
}

STORE_TEST(each_pool_keeps_its_newest_thousand_changes) {
    store_begin(store);
    store_add_change(store, "quiet", 1, span_of("0"));
    for (int64_t id = 2; id <= 1011; id++)
        store_add_change(store, "busy", id, span_of("1"));
    commit();
    assert_int_equal(count_of(changes("busy"), "="), 1000);
    assert_memory_equal(changes("busy"), "1011=1 1010=1 ", 14);
    store_begin(store);
    store_delete_changes(store, "busy");
    commit();
    assert_string_equal(changes("busy"), "");
    assert_string_equal(changes("quiet"), "1=0 ");
}

/* Puts a copy in place of the store under test. A durable one is read from outside, as a backup would. */
static int64_t switch_to_copy(void) {
    struct store *from = store_is_durable(store) ? must_open(location, STORE_READ) : store;
    location = new_location(kind_under_test, "copy");
    struct store *to = must_open(location, STORE_SERVE);
    struct fault fault = {0};
    int64_t count = -1;
    bool copied = store_copy(from, to, &count, &fault);
    if (from != store)
        store_close(from);
    close_store(NULL);
    store = to;
    if (!copied)
        test_fail("%s", fault.message);
    reopen();
    return count;
}

STORE_TEST(a_copy_holds_everything_and_is_never_written_over) {
    store_begin(store);
    put_one_of_each(1);
    commit();
    assert_int_equal(switch_to_copy(), 1);
    assert_only_the_first_of_each();

    struct store *other = must_open(new_location(kind_under_test, "other"), STORE_SERVE);
    struct fault fault = {0};
    bool copied = store_copy(other, store, &(int64_t){0}, &fault);
    store_close(other);
    assert_false(copied);
    assert_contains(fault.message, "not empty");
}

/* The model: an array of rows by id, in which every query is a filter and a sort. */

enum { MODEL_SIZE = 12000, WORD_COUNT = 3 };

static struct model {
    struct task_row rows[MODEL_SIZE]; /* an id of 0 marks a gap */
    int64_t next_id, next_seq;
} model, committed;

static struct bytes *words[WORD_COUNT], *large_word;

static int64_t below(int64_t limit) {
    return (int64_t)random_below((uint64_t)limit);
}

static struct bytes *any_word(void) {
    return words[below(WORD_COUNT)];
}

static struct bytes *word_or_null(int64_t one_in) {
    return below(one_in) == 0 ? any_word() : NULL;
}

/* As in a daemon, the newest tasks get most of the attention. */
static int64_t any_id(void) {
    int64_t reach = below(4) == 0 ? model.next_id : MIN(model.next_id, 100);
    return model.next_id - below(reach);
}

/* Most tasks are plain and hurry to their end, as a store may be tuned to expect. */
static void change_at_random(struct task_row *row) {
    static const enum task_state USUAL[] = {TASK_CLAIMED, TASK_HANDED, TASK_RUNNING, TASK_SUCCEEDED,
                                            TASK_SUCCEEDED};
    row->state = below(4) == 0 ? below(TASK_STATE_COUNT) : USUAL[below(COUNT_OF(USUAL))];
    row->finished_at = task_state_is_final(row->state) ? 1 + below(50) : 0;
    row->due = below(12) == 0 ? 1 + below(50) : 0;
    row->key_slot = row->key ? below(3) : KEY_NONE;
    row->seq = below(3) == 0 ? model.next_seq++ : row->seq;
    row->attempts += below(2);
    row->error_code = word_or_null(5);
    row->result = below(40) == 0 ? large_word : word_or_null(2);
}

static struct task_row *add_at_random(void) {
    struct task_row *row = &model.rows[model.next_id];
    *row = (struct task_row){.id = model.next_id, .seq = model.next_seq++};
    model.next_id++;
    row->pool = any_word();
    row->lane = below(2);
    row->rank = below(3) - 1;
    row->handler = any_word();
    row->token = any_word();
    row->key = word_or_null(8);
    row->input = word_or_null(2);
    if (below(4) == 0) { /* neighbours may share one, under different tokens */
        row->idempotency_key = text(format("i%ld", row->id / 2));
        row->token = words[row->id % 2];
    }
    return row;
}

static void write_at_random(void) {
    struct task_write writes[200];
    size_t count = 0;
    int64_t last_id = 0;
    /* One call names a task at most once. */
    for (int64_t left = below(60), id = any_id(); left > 0 && id < model.next_id; left--, id += 1 + below(3))
        if (model.rows[id].id)
            writes[count++] = (struct task_write){&model.rows[last_id = id]};
    for (int64_t left = below(4) == 0 ? below(140) : below(8); left > 0 && model.next_id < MODEL_SIZE - 1;
         left--)
        writes[count++] = (struct task_write){add_at_random(), .is_new = true};
    for (size_t i = 0; i < count; i++)
        change_at_random(&model.rows[writes[i].row->id]);
    store_put_tasks(store, writes, count);
    if (last_id && below(3) == 0) {
        int64_t ids[] = {last_id, any_id()};
        store_delete_tasks(store, ids, COUNT_OF(ids));
        model.rows[ids[0]].id = model.rows[ids[1]].id = 0;
    }
}

static struct selector any_selector(void) {
    struct selector selector = {.selection = (enum selection)below(SELECT_FINISHED + 1),
                                .like = model.rows[any_id()]};
    struct task_row *like = &selector.like;
    selector.limit = below(3) == 0 ? MODEL_SIZE : 1 + below(20);
    bool is_unique = selector.selection <= SELECT_IDEMPOTENT;
    selector.offset = !is_unique && below(4) == 0 ? below(5) : 0;
    like->state = selector.selection == SELECT_FINISHED ? TASK_SUCCEEDED + below(4) : below(TASK_SUCCEEDED);
    like->pool = any_word();
    like->key = any_word();
    like->token = like->token && below(4) > 0 ? like->token : any_word();
    like->idempotency_key = like->idempotency_key ?: words[0];
    like->due = below(2) * below(50);
    return selector;
}

static const struct task_row *matches[MODEL_SIZE];

static void check_scan(const struct selector *selector) {
    static struct place places[MODEL_SIZE];
    size_t count = 0;
    for (const struct task_row *row = model.rows; row < model.rows + model.next_id; row++)
        if (row->id && is_selected(selector->selection, &selector->like, row))
            places[count++] = place_in(selector->selection, row);
    qsort(places, count, sizeof *places, compare_places);
    struct expectation expected = {matches, .keys_only = selector->selection == SELECT_NEXT_KEY};
    for (size_t i = (size_t)selector->offset; i < count && expected.count < (size_t)selector->limit; i++)
        if (selector->selection != SELECT_VICTIM || places[i].major == places[0].major)
            matches[expected.count++] = places[i].row;
    store_scan_tasks(store, selector, compare_row, &expected);
    assert_met(&expected, "selection", (int)selector->selection);
}

static struct task_search any_search(void) {
    struct task_search search = {.below = INT64_MAX};
    struct task_filter *filter = &search.filter;
    const char **texts[] = {&filter->pool, &filter->handler, &filter->key, &filter->error_code,
                            &filter->token};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = below(3) == 0 ? any_word()->data : NULL;
    filter->first_state = (enum task_state)below(TASK_STATE_COUNT);
    filter->last_state = filter->first_state + (enum task_state)below(TASK_STATE_COUNT - filter->first_state);
    filter->finished_after = below(5) == 0 ? below(50) : 0;
    filter->finished_before = below(5) == 0 ? below(50) : 0;
    search.above = below(3) == 0 ? any_id() : 0;
    search.below = below(3) == 0 ? any_id() : INT64_MAX;
    search.newest_first = below(2);
    search.states_are_rare = below(2);
    return search;
}

static size_t check_search(struct task_search search, int64_t limit) {
    struct expectation expected = {matches};
    for (int64_t i = 1; i < model.next_id; i++) {
        const struct task_row *row = &model.rows[search.newest_first ? model.next_id - i : i];
        if (row->id > search.above && row->id < search.below && passes(&search.filter, row))
            matches[expected.count++] = row;
    }
    for (bool has_more = true; has_more && expected.seen <= expected.count;) {
        size_t before = expected.seen;
        has_more = store_search_tasks(store, &search, limit, compare_row, &expected);
        assert_in_range(expected.seen - before, 0, (size_t)limit);
    }
    assert_met(&expected, "search from state", (int)search.filter.first_state);
    return expected.count;
}

static size_t check_every_task(void) {
    return check_search((struct task_search){{.last_state = TASK_DISCARDED}, .below = INT64_MAX}, 1000);
}

/* They may come in any order, so each is compared with the model's row of its own id. */
static void compare_by_id(void *context, struct task_row *row) {
    struct expectation *expected = context;
    matches[expected->seen] = &model.rows[row->id];
    compare_row(context, row);
}

static void check_several(int64_t first_id) {
    int64_t ids[20];
    size_t count = 0;
    struct expectation expected = {matches};
    for (int64_t id = first_id; id <= model.next_id && count < COUNT_OF(ids); id += 1 + below(20)) {
        ids[count++] = id;
        expected.count += model.rows[id].id != 0;
    }
    store_get_tasks(store, ids, count, compare_by_id, &expected);
    assert_met(&expected, "tasks from", (int)first_id);
}

static void read_at_random(void) {
    int64_t id = any_id();
    check_several(any_id());
    assert_stored(id, model.rows[id].id ? &model.rows[id] : NULL);
    if (below(4) == 0) {
        struct task_search search = any_search();
        check_search(search, 20 + below(200));
    } else {
        struct selector selector = any_selector();
        check_scan(&selector);
    }
}

static void copy_model(struct model *to, const struct model *from) {
    memcpy(to->rows, from->rows, (size_t)(from->next_id + 1) * sizeof *to->rows);
    to->next_id = from->next_id;
    to->next_seq = from->next_seq;
}

/* A store may put work off until someone reads, so reads come in spells, with long runs of writes between. */
static void run_transaction(bool reads) {
    store_begin(store);
    for (int64_t left = below(4); left > 0; left--) {
        write_at_random();
        if (reads && below(2))
            read_at_random();
    }
    int64_t ending = below(40);
    if (ending >= 4) {
        commit();
        copy_model(&committed, &model);
    } else {
        ending == 0 ? reopen() : store_rollback(store);
        memset(&model.rows[committed.next_id], 0,
               (size_t)(model.next_id - committed.next_id) * sizeof *model.rows);
        copy_model(&model, &committed);
    }
    if (ending == 4)
        reopen();
    for (int64_t left = reads ? below(4) : 0; left > 0; left--)
        read_at_random();
    if (reads && below(8) == 0) {
        store_rollback(store); /* with no transaction open, it must undo nothing */
        read_at_random();
    }
}

STORE_TEST(random_transactions_agree_with_a_model) {
    words[0] = text("a"), words[1] = text("b"), words[2] = text("c");
    large_word = text(repeat("x", 1000));
    memset(&model, 0, sizeof model);
    model.next_id = model.next_seq = 1;
    copy_model(&committed, &model);
    for (int spell = 0; model.next_id < MODEL_SIZE - 1; spell++) {
        for (int64_t left = below(spell % 2 ? 150 : 100); left > 0; left--)
            run_transaction(spell % 2 == 0);
        if (below(3) == 0)
            check_every_task();
    }
    int64_t copied = switch_to_copy();
    assert_int_equal(check_every_task(), copied);
    for (int i = 0; i < 50; i++)
        run_transaction(true);
}
