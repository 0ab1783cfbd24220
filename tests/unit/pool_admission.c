#include "pool/admission.h"
#include "support/test.h"

static const struct admission_limits USUAL = {.core_size = 2, .max_size = 4, .queue_capacity = 3};

static enum admission decide(struct admission_limits limits, int64_t threads, int64_t busy, int64_t queued) {
    return admission_decide(limits, (struct admission_counts){threads, busy, queued, queued}, true);
}

static int64_t wanted(struct admission_limits limits, int64_t threads, int64_t busy, int64_t queued) {
    return admission_threads_wanted(limits, (struct admission_counts){threads, busy, queued, queued});
}

TEST(the_steps_are_core_then_idle_then_queue_then_max_then_full) {
    assert_int_equal(decide(USUAL, 1, 0, 0), ADMIT_NEW_THREAD);
    assert_int_equal(decide(USUAL, 2, 1, 0), ADMIT_IDLE_THREAD);
    assert_int_equal(decide(USUAL, 2, 2, 2), ADMIT_QUEUE);
    assert_int_equal(decide(USUAL, 2, 2, 3), ADMIT_NEW_THREAD);
    assert_int_equal(decide(USUAL, 4, 4, 3), ADMIT_FULL);
}

TEST(an_idle_thread_that_the_queue_is_about_to_occupy_is_not_offered) {
    assert_int_equal(decide(USUAL, 2, 1, 1), ADMIT_QUEUE);
    struct admission_counts behind_a_key = {.threads = 2, .busy = 1, .queued = 3, .ready = 0};
    assert_int_equal(admission_decide(USUAL, behind_a_key, true), ADMIT_IDLE_THREAD);
}

TEST(a_task_that_may_not_start_has_only_the_queue) {
    assert_int_equal(admission_decide(USUAL, (struct admission_counts){.queued = 2}, false), ADMIT_QUEUE);
    assert_int_equal(admission_decide(USUAL, (struct admission_counts){.queued = 3}, false), ADMIT_FULL);
}

TEST(an_eager_pool_grows_before_it_queues) {
    struct admission_limits eager = {2, 4, 3, .eager = true};
    assert_int_equal(decide(eager, 3, 2, 0), ADMIT_IDLE_THREAD);
    assert_int_equal(decide(eager, 3, 3, 0), ADMIT_NEW_THREAD);
    assert_int_equal(decide(eager, 4, 4, 0), ADMIT_QUEUE);
    assert_int_equal(wanted(eager, 1, 1, 9), 3);
}

TEST(a_pool_with_no_core_starts_one_thread_for_its_queue) {
    struct admission_limits no_core = {0, 4, 3};
    assert_int_equal(decide(no_core, 0, 0, 0), ADMIT_NEW_THREAD);
    assert_int_equal(decide(no_core, 1, 1, 0), ADMIT_QUEUE);
    assert_int_equal(wanted(no_core, 0, 0, 3), 1);
}

TEST(queued_tasks_want_the_core_and_then_a_thread_for_each_past_the_capacity) {
    assert_int_equal(wanted(USUAL, 0, 0, 1), 1);
    assert_int_equal(wanted(USUAL, 0, 0, 3), 2);
    assert_int_equal(wanted(USUAL, 2, 2, 3), 0);
    assert_int_equal(wanted(USUAL, 2, 2, 4), 1);
    assert_int_equal(wanted(USUAL, 2, 2, 99), 2);
    assert_int_equal(wanted(USUAL, 6, 6, 99), 0);
}

static void check_bounds(struct admission_limits limits, int64_t threads, int64_t busy, int64_t queued) {
    enum admission admission = decide(limits, threads, busy, queued);
    bool has_place = threads < limits.max_size || queued < limits.queue_capacity || threads - busy > queued;
    assert_int_equal(admission != ADMIT_FULL, has_place);
    assert_true(admission != ADMIT_NEW_THREAD || threads < limits.max_size);
    assert_true(admission != ADMIT_QUEUE || queued < limits.queue_capacity);
    int64_t more = wanted(limits, threads, busy, queued);
    assert_true(more >= 0 && more <= queued && more <= MAX(limits.max_size - threads, 0));
    assert_true(queued == 0 || threads + more > 0);
    assert_int_equal(wanted(limits, threads + more, busy, queued), 0);
}

TEST(no_counts_break_a_bound_refuse_with_room_or_strand_a_queue) {
    for (int i = 0; i < 100000; i++) {
        struct admission_limits limits = {.max_size = 1 + (int64_t)random_below(4)};
        limits.core_size = (int64_t)random_below((uint64_t)limits.max_size + 1);
        limits.queue_capacity = random_below(5) == 0 ? INT64_MAX : (int64_t)random_below(4);
        limits.eager = random_below(2);
        uint64_t threads = random_below(6);
        uint64_t busy = random_below(threads + 1);
        check_bounds(limits, (int64_t)threads, (int64_t)busy, (int64_t)random_below(8));
    }
}
