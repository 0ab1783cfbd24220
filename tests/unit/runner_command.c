#include "unit/runner_fixture.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Three levels that ignore TERM, the last two in another process group. Each adds its pid to a file. */
static const char STUBBORN_TREE[] = "trap '' TERM; echo $$ >>pids; set -m; "
                                    "(echo $BASHPID >>pids; sleep 60 & echo $! >>pids; echo up; wait) & wait";

static struct handler *script(const char *text) {
    return prepared(draft(HANDLER_COMMAND, WORDS("bash", "-c", text)));
}

static size_t survivors(void) {
    size_t alive = 0;
    for (const char *line = read_file("pids"); *line; line = strchr(line, '\n') + 1)
        alive += process_is_alive((pid_t)strtol(line, NULL, 10));
    return alive;
}

static struct handler *builtin(const char *name) {
    struct handler *handler = handler_create(name, HANDLER_BUILTIN);
    defer(release_handler, handler);
    return prepared(handler);
}

TEST(echo_returns_json_and_bytes) {
    assert_string_equal(succeed(new_thread(), builtin("echo"), "[1.10]")->result, "[1.10]");
    struct run *run = new_run(builtin("echo"), repeat("abc", 40000));
    run->attempt.input.media_type = "text/plain";
    assert_string_equal(
        finish(new_thread(), run, OUTCOME_SUCCEEDED, NULL)->result,
        format("{\"input_base64\":\"%s\",\"media_type\":\"text/plain\"}", repeat("YWJj", 40000)));
}

static void *interrupt_attempt(void *attempt) {
    attempt_interrupt(attempt);
    return NULL;
}

TEST(sleep_checks_its_input_and_its_timeout) {
    struct handler *sleep = builtin("sleep");
    assert_contains(input_fault(sleep, "{\"ms\":-1}"), "input.ms: ");
    assert_contains(input_fault(sleep, "{\"ms\":\"5\"}"), "input.ms: ");
    assert_contains(input_fault(sleep, "{\"ms\":1e400}"), "input.ms: ");
    succeed(new_thread(), sleep, "{\"ms\":1.5}");
    struct run *run = new_run(sleep, "{\"ms\":600000}");
    run->attempt.timeout_ms = 5;
    finish(new_thread(), run, OUTCOME_FAILED, "timeout");
}

TEST(an_interrupt_from_another_thread_is_never_missed_or_left_over) {
    struct runner_thread *thread = new_thread();
    struct handler *handlers[] = {builtin("sleep"), prepared(draft(HANDLER_COMMAND, WORDS("sleep", "600")))};
    for (size_t round = 0; round < 100; round++) {
        struct run *run = new_run(handlers[round % 2], "{\"ms\":600000}");
        pthread_t other;
        pthread_create(&other, NULL, interrupt_attempt, &run->attempt);
        finish(thread, run, OUTCOME_INTERRUPTED, NULL);
        pthread_join(other, NULL);
    }
    succeed(thread, script("sleep 0.01"), "null");
}

TEST(a_failure_keeps_its_result) {
    struct handler *handler = script("printf 'a\\377'; printf b >&2; exit 3");
    struct run *run = finish(new_thread(), new_run(handler, "null"), OUTCOME_FAILED, "exit_status");
    assert_string_equal(
        run->result, "{\"exit_code\":3,\"stdout\":\"a\xef\xbf\xbd\",\"stderr\":\"b\",\"truncated\":false}");
    assert_string_equal(output_of(run, STREAM_STDOUT), "a\377");
    run = finish(new_thread(), new_run(script("kill -KILL $$"), "null"), OUTCOME_FAILED, "signal");
    assert_contains(run->result, "\"exit_code\":137");
}

TEST(a_large_input_may_be_read_or_ignored) {
    const char *input = repeat("7", 3 * MIB);
    assert_true(strcmp(output_of(succeed(new_thread(), script("cat"), input), STREAM_STDOUT), input) == 0);
    succeed(new_thread(), script("true"), input);
    succeed(new_thread(), script("exec <&-; sleep 0.02"), input);
}

TEST(the_longest_argument_that_is_accepted_also_runs) {
    struct handler *handler = prepared(draft(HANDLER_COMMAND, WORDS("true", "{{input}}")));
    succeed(new_thread(), handler, repeat("7", 128 * KIB - 1));
    assert_contains(input_fault(handler, repeat("7", 128 * KIB)), "too long");
}

TEST(the_child_starts_clean) {
    struct runner_thread *thread = new_thread();
    int stray = open("/dev/null", O_RDONLY);
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, NULL);
    struct handler *status = prepared(draft(HANDLER_COMMAND, WORDS("cat", "/proc/self/status")));
    assert_contains(output_of(succeed(thread, status, "null"), STREAM_STDOUT),
                    "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000");
    pthread_sigmask(SIG_UNBLOCK, &term, NULL);
    assert_string_equal(output_of(succeed(thread, script("ls /proc/$$/fd; true"), "0"), STREAM_STDOUT),
                        "0\n1\n2\n3\n");
    close(stray);

    setenv("PRIVATE", "x", 1);
    struct handler *env = draft(HANDLER_COMMAND, WORDS("env"));
    add_pair(&env->env, "HOME", "{{input}}");
    const char *listed = output_of(succeed(thread, prepared(env), "[1]"), STREAM_STDOUT);
    assert_contains(listed, "HOME=[1]\n");
    assert_int_equal(count_of(listed, "HOME="), 1);
    assert_contains(listed, "TASKPOOL_TASK_ID=t1\nTASKPOOL_ATTEMPT=1\n");
    assert_lacks(listed, "PRIVATE");
}

TEST(limits_reach_the_child) {
    struct handler *handler = script("ulimit -d; ulimit -t");
    handler->limits = (struct process_limits){64 * MIB, 1500};
    assert_string_equal(output_of(succeed(new_thread(), handler, "null"), STREAM_STDOUT), "65536\n2\n");
}

TEST(a_background_process_does_not_hold_the_task) {
    assert_contains(succeed(new_thread(), script("sleep 600 & echo $! >pids; echo ok"), "0")->result, "ok");
    WAIT_UNTIL(survivors() == 0);
}

TEST(an_interrupt_ends_every_group_of_the_session) {
    struct handler *handler = script(STUBBORN_TREE);
    handler->kill_grace_ms = 50;
    struct run *run = new_run(handler, "null");
    run->interrupt_on = "up";
    finish(new_thread(), run, OUTCOME_INTERRUPTED, NULL);
    assert_int_equal(count_of(read_file("pids"), "\n"), 3);
    assert_int_equal(survivors(), 0);
}

TEST(another_group_gets_its_grace_after_the_leader_has_gone) {
    struct run *run = new_run(
        script("set -m; (trap 'sleep 0.05; echo tidy; exit' TERM; echo up; while :; do :; done) & wait"),
        "0");
    run->interrupt_on = "up";
    assert_contains(output_of(finish(new_thread(), run, OUTCOME_INTERRUPTED, NULL), STREAM_STDOUT), "tidy");
}

TEST(a_timeout_fails_the_attempt) {
    struct run *run = new_run(script("sleep 600"), "null");
    run->attempt.timeout_ms = 20;
    assert_contains(finish(new_thread(), run, OUTCOME_FAILED, "timeout")->result, "\"exit_code\":143");
}

TEST(the_guardian_ends_tasks_when_the_daemons_group_is_killed) {
    struct run *run = new_run(script(STUBBORN_TREE), "null");
    pid_t daemon = fork();
    if (daemon == 0) {
        struct fault fault;
        struct loop loop;
        setpgid(0, 0);
        if (loop_open(&loop) && runner_start(&loop, &fault))
            runner_run(runner_thread_create(), &run->attempt);
        _exit(1);
    }
    WAIT_UNTIL(survivors() == 3);
    kill(-daemon, SIGKILL);
    waitpid(daemon, NULL, 0);
    WAIT_UNTIL(survivors() == 0);
}

TEST(output_is_bounded) {
    struct handler *endless = script("yes");
    endless->max_output = 1000;
    struct run *run = finish(new_thread(), new_run(endless, "0"), OUTCOME_REFUSED, "output_too_large");
    assert_string_equal(run->result, "");
    assert_string_equal(output_of(run, STREAM_STDOUT), repeat("y\n", 500));

    struct handler *noisy = script("printf 0123456789; seq 100000 >&2");
    noisy->max_output = 10;
    assert_string_equal(succeed(new_thread(), noisy, "0")->result,
                        "{\"exit_code\":0,\"stdout\":\"0123456789\",\"stderr\":\"1\\n2\\n30000\\n\","
                        "\"truncated\":true}");
    noisy->max_output = 9;
    noisy->truncate = true;
    assert_string_equal(output_of(succeed(new_thread(), noisy, "0"), STREAM_STDOUT), "012345678");
}

TEST(the_latest_progress_wins_and_junk_is_ignored) {
    struct handler *handler = script("{ echo '{\"progress\": 1}'; head -c 200000 /dev/zero; echo; echo junk; "
                                     "printf '{\"progress\": [2, 1.10]}'; } >&3");
    assert_string_equal(succeed(new_thread(), handler, "null")->progress.data, "[2,1.10]");
}

TEST(a_shortage_of_descriptors_uses_no_attempt_but_a_vanished_program_does) {
    struct runner_thread *thread = new_thread();
    shell("cp /bin/true job");
    struct handler *handler = prepared(draft(HANDLER_COMMAND, WORDS("./job")));
    succeed(thread, handler, "null");

    struct run *run = new_run(handler, "null");
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){8, usual.rlim_max});
    runner_run(thread, &run->attempt);
    setrlimit(RLIMIT_NOFILE, &usual);
    assert_int_equal(run->attempt.outcome.kind, OUTCOME_NOT_STARTED);

    unlink("job");
    finish(thread, new_run(handler, "null"), OUTCOME_FAILED, "spawn_failed");
}
