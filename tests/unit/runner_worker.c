#include "unit/runner_fixture.h"

/* Answers with its pid, unless a word in the task tells it otherwise. */
static const char WORKER[] =
    "say() { echo \"{\\\"id\\\": \\\"t1\\\", $1}\" >&3; }\n"
    "echo '{\"ready\": true}' >&3\n"
    "while read -r task; do case $task in\n"
    "  *die*) echo oops >&2; exit 7;;\n"
    "  *hang*) echo up; sleep 600;;\n"
    "  *junk*) echo junk >&3;;\n"
    "  *stranger*) echo '{\"id\": \"t2\", \"result\": 1}' >&3;;\n"
    "  *endless*) yes | tr -d '\\n' >&3;;\n"
    "  *huge*) say \"\\\"result\\\": $(seq -s '' 100000)\";;\n"
    "  *fail*) say '\"error\": \"no\"';;\n"
    "  *refuse*) say '\"error\": {\"message\": \"never\"}, \"retry\": false';;\n"
    "  *mirror*) echo stray; say '\"progress\": 0.50'; say \"\\\"result\\\": $task\";;\n"
    "  *holder*) exec 4<&0; sleep 600 <&4 & say \"\\\"result\\\": $$\";;\n"
    "  *) say \"\\\"result\\\": $$\";;\n"
    "esac; done";

static struct handler *worker(const char *script) {
    return prepared(draft(HANDLER_WORKER, WORDS("sh", "-c", script)));
}

static pid_t pid_after(struct runner_thread *thread, struct handler *handler, const char *input) {
    return (pid_t)strtol(succeed(thread, handler, input)->result, NULL, 10);
}

TEST(a_worker_stays_warm_and_its_stray_output_is_a_log) {
    struct runner_thread *thread = new_thread();
    struct handler *handler = worker(WORKER);
    pid_t first = pid_after(thread, handler, "null");
    struct run *run = succeed(thread, handler, "[\"mirror\",1.10,9007199254740993]");
    assert_string_equal(run->result,
                        "{\"id\":\"t1\",\"attempt\":1,\"input\":[\"mirror\",1.10,9007199254740993]}");
    assert_string_equal(output_of(run, STREAM_STDOUT), "stray\n");
    assert_string_equal(run->progress.data, "0.50");

    run = finish(thread, new_run(handler, "\"fail\""), OUTCOME_FAILED, "worker_error");
    assert_string_equal(run->attempt.outcome.error_message, "no");
    run = finish(thread, new_run(handler, "\"refuse\""), OUTCOME_REFUSED, "worker_error");
    assert_string_equal(run->attempt.outcome.error_message, "never");
    assert_int_equal(pid_after(thread, handler, "null"), first);
}

TEST(a_worker_that_misbehaves_fails_one_task_and_is_replaced) {
    static const struct {
        const char *input;
        enum outcome_kind kind;
        const char *code;
    } CASES[] = {
        {"\"die\"", OUTCOME_FAILED, "worker_died"},
        {"\"junk\"", OUTCOME_FAILED, "worker_protocol"},
        {"\"stranger\"", OUTCOME_FAILED, "worker_protocol"},
        {"\"endless\"", OUTCOME_FAILED, "worker_protocol"},
        {"\"huge\"", OUTCOME_REFUSED, "output_too_large"},
        {"\"hang\"", OUTCOME_INTERRUPTED, NULL},
    };
    struct runner_thread *thread = new_thread();
    struct handler *handler = worker(WORKER);
    handler->max_output = 1000;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        pid_t before = pid_after(thread, handler, "null");
        struct run *run = new_run(handler, CASES[i].input);
        run->interrupt_on = "up";
        finish(thread, run, CASES[i].kind, CASES[i].code);
        assert_false(process_is_alive(before));
    }
    struct run *run = new_run(handler, "\"hang\"");
    run->attempt.timeout_ms = 20;
    finish(thread, run, OUTCOME_FAILED, "timeout");
    handler->truncate = true;
    assert_int_equal(strlen(succeed(thread, handler, "\"huge\"")->result), 1002);
    succeed(thread, handler, "null");
}

TEST(a_worker_that_died_while_idle_fails_no_task) {
    struct runner_thread *thread = new_thread();
    struct handler *handler = worker(WORKER);
    /* The second leaves a child holding its stdin, so that writing the task succeeds. */
    for (const char *const *input = WORDS("null", "\"holder\""); *input; input++) {
        pid_t pid = pid_after(thread, handler, *input);
        kill(pid, SIGKILL);
        WAIT_UNTIL(!process_is_alive(pid));
        assert_int_not_equal(pid_after(thread, handler, "null"), pid);
    }
}

TEST(a_failed_start_uses_no_attempt_and_shows_stderr) {
    struct handler *broken = worker("seq 10000 >&2; echo no such module >&2; exit 1");
    struct run *run = finish(new_thread(), new_run(broken, "0"), OUTCOME_NOT_STARTED, "worker_start_failed");
    assert_contains(run->attempt.outcome.error_message, "exited with status 1");
    assert_contains(run->attempt.outcome.error_message, "no such module");
    struct handler *slow = worker("sleep 600");
    slow->start_timeout_ms = 20;
    run = finish(new_thread(), new_run(slow, "0"), OUTCOME_NOT_STARTED, "worker_start_failed");
    assert_contains(run->attempt.outcome.error_message, "start_timeout");
}

TEST(max_tasks_and_new_settings_replace_a_worker) {
    struct runner_thread *thread = new_thread();
    struct handler *handler = worker(WORKER);
    handler->max_tasks = 2;
    pid_t first = pid_after(thread, handler, "null");
    assert_int_equal(pid_after(thread, handler, "null"), first);
    assert_false(process_is_alive(first));
    pid_t second = pid_after(thread, handler, "null");
    pid_after(thread, worker(WORKER), "null");
    assert_false(process_is_alive(second));
}

TEST(a_thread_keeps_a_worker_for_each_handler_until_it_is_destroyed) {
    struct runner_thread *thread = runner_thread_create();
    struct handler *polite = worker(format("echo $$ >pid; %s; echo bye >farewell", WORKER));
    struct handler *deaf = worker(format("trap '' TERM; %s; sleep 600", WORKER));
    deaf->name[0] = 'x';
    deaf->kill_grace_ms = 20;
    struct attempt warming = {.handler = polite};
    runner_warm_up(thread, &warming);
    assert_int_equal(warming.outcome.kind, OUTCOME_SUCCEEDED);
    pid_t warm = (pid_t)strtol(read_file("pid"), NULL, 10);
    pid_t other = pid_after(thread, deaf, "null");
    assert_int_equal(pid_after(thread, polite, "null"), warm);
    runner_thread_destroy(thread);
    assert_string_equal(read_file("farewell"), "bye\n");
    assert_false(process_is_alive(other));
}

TEST(the_example_workers_count_words) {
    for (const char *const *name = WORDS("worker.py", "worker.js", "worker.sh"); *name; name++) {
        struct runner_thread *thread = new_thread();
        const char *path = repository_path(format("examples/workers/%s", *name));
        struct handler *handler = prepared(draft(HANDLER_WORKER, WORDS(path)));
        finish(thread, new_run(handler, "7"), OUTCOME_REFUSED, "worker_error");
        const char *input = format("{\"text\":\"%s\"}", repeat("a é\\n", 20000));
        assert_string_equal(succeed(thread, handler, input)->result, "{\"words\":40000}");
    }
}
