/* The `command` handler: templates, what the child gets, its output, and stopping it. */
#include "support/api.h"

#include <unistd.h>

/* Serves one handler, `job`, that runs a shell script with any further settings. */
static struct daemon *serve_script(const char *script, const char *settings) {
    write_file("job.sh", "%s\n", script);
    return serve(format("handlers: {job: {command: [sh, job.sh], %s}}", settings));
}

static struct reply *run_job(void) {
    return run_task("{'handler': 'job'}");
}

static struct reply *output_of(const struct reply *task) {
    return expect(200, "GET /v1/tasks/%s/output", text_at(task, "id"));
}

TEST(the_result_holds_the_exit_code_and_both_streams) {
    serve_script("echo out; echo err >&2; exit $(cat)", "");
    assert_json(run_task("{'handler': 'job', 'input': 0}"),
                "{'state': 'succeeded', 'result': {'exit_code': 0, 'stdout': 'out\\n', 'stderr': 'err\\n', "
                "'truncated': false}}");
    struct reply *task = run_task("{'handler': 'job', 'input': 3}");
    assert_json(task, "{'state': 'failed', 'result': {'exit_code': 3, 'stderr': 'err\\n'}}");
    assert_contains(text_at(task, "error.message"), "3");
    assert_string_equal(output_of(task)->body, "out\n");
    assert_string_equal(expect(200, "GET /v1/tasks/%s/output?stream=stderr", text_at(task, "id"))->body,
                        "err\n");
}

TEST(death_by_a_signal_is_a_failure) {
    serve_script("kill -KILL $$", "");
    assert_json(run_job(), "{'state': 'failed'}");
}

TEST(a_program_that_has_gone_fails_only_its_task) {
    shell("cp /bin/true tool");
    serve("handlers: {job: {command: [./tool]}}");
    assert_json(run_job(), "{'state': 'succeeded'}");
    unlink("tool");
    assert_contains(text_at(run_job(), "error.message"), "tool");
}

TEST(a_value_never_leaves_its_argument) {
    serve("handlers: {job: {command: [printf, '[%s]', '{{input.a.b}}', 'n={{input.n}}', '{{task.id}}']}}");
    const char *value = "a b'; touch made; $(touch made) `touch made` * {{task.id}}";
    struct reply *task = run_task("{'handler': 'job', 'input': {'a': {'b': '%s'}, 'n': 1.10}}", value);
    assert_string_equal(text_at(task, "result.stdout"),
                        format("[%s][n=1.10][%s]", value, text_at(task, "id")));
    assert_false(file_exists("made"));
}

TEST(templates_fill_env_and_stdin) {
    serve_script("printf '%s|' \"$A\"; cat", "env: {A: 'a={{input.v}}'}, stdin: '<{{input.v}}>'");
    assert_json(run_task("{'handler': 'job', 'input': {'v': 'x\\ny'}}"),
                "{'result': {'stdout': 'a=x\\ny|<x\\ny>'}}");
}

TEST(a_value_that_cannot_be_an_argument_is_refused_at_submission) {
    serve("handlers:\n"
          "  job: {command: [echo, '{{input.v}}']}\n"
          "  dashed: {command: [echo, '--', '{{input.v}}']}\n"
          "  piped: {command: [wc, -c], stdin: '{{input.v}}'}\n");
    const char *long_value = format("{\"v\": \"%s\"}", repeat("x", 200000));
    const char *inputs[] = {
        "null",    "{}", "{\"v\": {}}", "{\"v\": [1]}", "{\"v\": \"a\\u0000b\"}", "{\"v\": \"-rf\"}",
        long_value};
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        assert_problem(expect(400, "POST /v1/tasks {'handler': 'job', 'input': %s}", inputs[i]), "input.v",
                       "");
    assert_string_equal(list_ids("limit=10"), "");
    assert_json(run_task("{'handler': 'job', 'input': {'v': -5}}"), "{'result': {'stdout': '-5\\n'}}");
    assert_json(run_task("{'handler': 'dashed', 'input': {'v': '-rf'}}"),
                "{'result': {'stdout': '-- -rf\\n'}}");
    assert_json(run_task("{'handler': 'piped', 'input': %s}", long_value),
                "{'result': {'stdout': '200000\\n'}}");
}

TEST(params_must_match_the_whole_value) {
    serve("handlers: {job: {command: [echo, '{{input.v}}'], params: {v: 'a+|b'}}}");
    assert_json(run_task("{'handler': 'job', 'input': {'v': 'aa'}}"), "{'state': 'succeeded'}");
    const char *values[] = {"ab", "xb", "a\\nb", ""};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_problem(expect(400, "POST /v1/tasks {'handler': 'job', 'input': {'v': '%s'}}", values[i]),
                       "input.v", "a+|b");
}

TEST(the_child_gets_only_the_listed_variables) {
    serve(
        "handlers: {job: {command: [env], env: {MINE: '{{env.PASSED_ON}}'}}}",
        .variables = {"DAEMON_ONLY=hidden", "PASSED_ON=shown", "HOME=/h", "LANG=C", "TZ=UTC", "TMPDIR=/tmp"});
    struct reply *task = run_job();
    const char *variables = text_at(task, "result.stdout");
    const char *expected[] = {format("PATH=%s", getenv("PATH")),
                              "HOME=/h",
                              "LANG=C",
                              "TZ=UTC",
                              "TMPDIR=/tmp",
                              "MINE=shown",
                              "TASKPOOL_ATTEMPT=1",
                              format("TASKPOOL_TASK_ID=%s", text_at(task, "id"))};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_contains(variables, format("%s\n", expected[i]));
    assert_int_equal(count_of(variables, "\n"), COUNT_OF(expected));
}

static pid_t await_pid(const char *path) {
    WAIT_UNTIL(strchr(read_file(path), '\n'));
    return (pid_t)strtol(read_file(path), NULL, 10);
}

TEST(the_child_has_four_descriptors_default_signals_and_its_own_session) {
    serve("handlers:\n"
          "  status: {command: [cat, /proc/self/status]}\n"
          "  job: {command: [sh, -c, 'echo $$ >pid; exec sleep 60']}\n");
    const char *status = text_at(run_task("{'handler': 'status'}"), "result.stdout");
    assert_contains(status, "SigBlk:\t0000000000000000\n");
    /* glibc's posix_spawn ignores its own two signals, 32 and 33. */
    assert_int_equal(strtoull(strstr(status, "SigIgn:") + strlen("SigIgn:"), NULL, 16) & ~(3ULL << 31), 0);

    submit("{'handler': 'job'}");
    pid_t pid = await_pid("pid");
    WAIT_UNTIL(strcmp(shell("cat /proc/%d/comm; ls /proc/%d/fd", pid, pid).output, "sleep\n0\n1\n2\n3\n") ==
               0);
    assert_int_not_equal(getsid(pid), getsid(daemon_current()->pid));
}

TEST(the_working_folder_is_the_files_unless_it_is_set) {
    shell("mkdir -p etc/work");
    write_file("etc/a.yaml", "handlers: {job: {command: [pwd]}, moved: {command: [pwd], cwd: work}}");
    serve(NULL, .arguments = {"--config", "etc/a.yaml"});
    assert_contains(text_at(run_job(), "result.stdout"), "/etc\n");
    assert_contains(text_at(run_task("{'handler': 'moved'}"), "result.stdout"), "/etc/work\n");
}

TEST(a_mebibyte_of_input_reaches_cat_and_does_not_trouble_true) {
    serve("handlers: {cat: {command: [cat]}, deaf: {command: ['true']}}");
    const char *input = format("\"%s\"", repeat("0123456789abcdef", 65536));
    assert_true(strcmp(output_of(run_task("{'handler': 'cat', 'input': %s}", input))->body, input) == 0);
    assert_json(run_task("{'handler': 'deaf', 'input': %s}", input), "{'state': 'succeeded'}");
}

TEST(all_byte_values_give_valid_json_and_exact_output) {
    char bytes[256];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)i;
    write_bytes("bytes", (struct span){bytes, sizeof bytes});
    serve_script("cat bytes", "");
    struct reply *task = run_job();
    assert_int_equal(count_of(json_at(task, "result.stdout"), "\xef\xbf\xbd"), 128);
    daemon_restart();
    assert_int_equal(output_of(task)->length, sizeof bytes);
    assert_memory_equal(output_of(task)->body, bytes, sizeof bytes);
}

TEST(a_gibibyte_of_output_fails_the_task_in_flat_memory) {
    struct daemon *daemon = serve_script("head -c 1G /dev/zero", "max_output: 64KiB");
    struct reply *task = run_job();
    assert_json(task, "{'state': 'failed', 'error': {'code': 'output_too_large'}}");
    assert_in_range(output_of(task)->length, 1, 64 * KIB);
    assert_in_range(process_status(daemon->pid, "VmHWM") * KIB, 1, 256 * MIB);
}

TEST(truncate_keeps_the_start_of_stdout_and_both_ends_of_stderr) {
    serve_script("seq 100000; seq 100000 >&2", "max_output: 1KiB, truncate: true");
    struct reply *task = run_job();
    assert_json(task, "{'state': 'succeeded', 'result': {'truncated': true}}");
    assert_string_equal(text_at(task, "result.stdout"), shell("seq 1000 | head -c 1024").output);
    const char *errors = text_at(task, "result.stderr");
    assert_memory_equal(errors, "1\n2\n3\n", 6);
    assert_contains(errors, "99999\n100000\n");
    assert_in_range(strlen(errors), 512, 1200);
}

TEST(progress_and_output_show_while_the_task_runs) {
    serve_script("echo junk >&3; echo '{\"progress\": {\"done\": 0.50}}' >&3; echo so far; sleep 60", "");
    struct reply *task = expect(202, "POST /v1/tasks {'handler': 'job'}");
    await_json(reply_header(task, "Location"), "{'state': 'running', 'progress': {'done': 0.50}}");
    WAIT_UNTIL(strcmp(output_of(task)->body, "so far\n") == 0);
}

TEST(a_background_child_does_not_hold_up_or_outlive_the_task) {
    serve_script("sleep 60 & echo $! >pid; echo ok", "");
    assert_json(run_job(), "{'state': 'succeeded', 'result': {'stdout': 'ok\\n'}}");
    WAIT_UNTIL(!process_is_alive(await_pid("pid")));
}

TEST(a_task_may_only_shorten_the_handlers_timeout) {
    serve_script("sleep 60", "timeout: 50ms");
    assert_json(run_job(), "{'error': {'code': 'timeout'}}");
    assert_problem(expect(400, "POST /v1/tasks {'handler': 'job', 'timeout': '1h'}"), "timeout", "50ms");
}

TEST(stopping_begins_with_term) {
    serve_script("trap 'echo tidied >note; exit 1' TERM; sh -c 'echo $$ >pid; exec sleep 60' & wait",
                 "kill_grace: 1h");
    const char *id = submit("{'handler': 'job'}");
    await_pid("pid");
    assert_json(cancel_task(id), "{'state': 'cancelled'}");
    assert_string_equal(read_file("note"), "tidied\n");
}

/* Three shells deep, all deaf to TERM; coreutils' timeout puts the lower two in another process group. */
static const char STUBBORN_TREE[] =
    "trap '' TERM; echo $$ >pid$1\n"
    "case $1 in '') timeout 60 sh job.sh 2;; 2) sh job.sh 3;; *) sleep 60;; esac; :";

struct tree {
    pid_t pids[3];
};

static struct tree await_tree(void) {
    struct tree tree = {{await_pid("pid"), await_pid("pid2"), await_pid("pid3")}};
    shell("rm pid*");
    return tree;
}

static bool is_gone(struct tree tree) {
    return !process_is_alive(tree.pids[0]) && !process_is_alive(tree.pids[1]) &&
           !process_is_alive(tree.pids[2]);
}

TEST(cancel_ends_a_whole_tree_that_ignores_term) {
    serve_script(STUBBORN_TREE, "kill_grace: 100ms");
    const char *id = submit("{'handler': 'job'}");
    struct tree tree = await_tree();
    assert_false(is_gone(tree));
    assert_json(cancel_task(id), "{'state': 'cancelled'}");
    assert_true(is_gone(tree));
}

TEST(a_timeout_ends_a_whole_tree_that_ignores_term) {
    serve_script(STUBBORN_TREE, "kill_grace: 100ms, timeout: 2s");
    assert_json(run_job(), "{'state': 'failed', 'error': {'code': 'timeout'}}");
    assert_true(is_gone(await_tree()));
}

TEST(killing_the_daemon_ends_the_tree_and_the_task_runs_again_on_the_same_port) {
    struct daemon *daemon = serve_script(STUBBORN_TREE, "kill_grace: 100ms");
    const char *id = submit("{'handler': 'job'}");
    struct tree tree = await_tree();
    daemon_kill();
    WAIT_UNTIL(is_gone(tree));
    daemon->launch.listen = format("127.0.0.1:%d", daemon->port);
    daemon_start();
    assert_false(is_gone(await_tree()));
    await_state(id, "running");
}

TEST(an_acknowledged_cancel_survives_a_crash) {
    serve_script(STUBBORN_TREE, "kill_grace: 1h");
    const char *id = submit("{'handler': 'job'}");
    await_tree();
    assert_json(expect(202, "POST /v1/tasks/%s/cancel", id), "{'state': 'running'}");
    daemon_kill();
    daemon_start();
    await_state(id, "cancelled");
    assert_false(file_exists("pid"));
}
