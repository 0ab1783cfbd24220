/* The command-line client, in pipes: every command but `map` and `top`. */
#include "client_fixture.h"
#include "support/cluster.h"

#define WITH_SCRIPT "handlers: {" SCRIPT_HANDLER "}"

static void assert_echoed(const char *words, const char *json) {
    assert_string_equal(client(0, "taskpool run echo %s", words).out, format("%s\n", json));
}

TEST(input_keeps_its_exact_text_in_every_form) {
    serve(NULL);
    assert_echoed("'[9007199254740993, 1.10, 1e400, \"\\u0000\"]'",
                  "[9007199254740993,1.10,1e400,\"\\u0000\"]");
    assert_echoed(
        "n=1.10 z=007 s='a \"b' q='\"1\"' t=true e= u=a=b j:='{\"a\": []}' p=' 1' o={}",
        "{\"n\":1.10,\"z\":\"007\",\"s\":\"a "
        "\\\"b\",\"q\":\"1\",\"t\":true,\"e\":\"\",\"u\":\"a=b\",\"j\":{\"a\":[]},\"p\":\" 1\",\"o\":{}}");
    assert_echoed("'{\"a\": \"b=c\"}'", "{\"a\":\"b=c\"}");
    assert_echoed("-- -0.0", "-0.0");
    write_file("input.json", "\xef\xbb\xbf{\r\n \"a\": false\r\n}\r\n");
    assert_echoed("@input.json", "{\"a\":false}");
    assert_echoed("@- < <(cat input.json)", "{\"a\":false}");
    const char *deepest = format("%s%s", repeat("[", 200), repeat("]", 200));
    assert_echoed(deepest, deepest);
}

TEST(run_passes_on_exact_bytes_and_the_exit_code) {
    serve("handlers: {cat: {command: [sh, -c, 'cat; echo trouble >&2; exit 7']}}");
    char bytes[70000];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)random_below(256);
    write_bytes("bytes", (struct span){bytes, sizeof bytes});
    struct run run = client(7, "taskpool run cat --type application/octet-stream @bytes");
    assert_true(span_equals(read_bytes("out"), read_bytes("bytes")));
    assert_contains(run.err, "trouble\n");
    assert_contains(run.err, "exited with status 7");
    assert_json(json_document(client(7, "taskpool run cat 1 --json").out),
                "{'state': 'failed', 'result': {'exit_code': 7}}");
    client(124, "taskpool run sleep ms=3600000 --timeout 10ms");
}

TEST(run_streams_before_the_task_ends) {
    serve(WITH_SCRIPT);
    write_file("script", "echo first; echo warning >&2; " AWAIT_FILE("go") "echo second");
    pid_t pid = client_start("exec taskpool run script x=1");
    await_file_text("out", "first\n");
    await_file_text("err", "warning\n");
    write_file("go", "\n");
    assert_string_equal(client_await(0, pid).out, "first\nsecond\n");
}

TEST(run_says_why_a_worker_does_not_start) {
    serve("handlers: {warm: {worker: [sh, missing-script]}}");
    pid_t pid = client_start("exec taskpool run warm");
    await_file_text("err", "missing-script");
    kill(pid, SIGINT);
    client_await(128 + SIGINT, pid);
}

TEST(a_workers_log_stays_out_of_its_result) {
    write_file("worker", "echo '{\"ready\": true}' >&3; while read -r task; do echo noise; echo \"$task\" | "
                         "jq -c '{id, result: 5}' >&3; done");
    serve("handlers: {warm: {worker: [sh, worker]}}\n"
          "tokens: [{name: a, role: admin, secret: admin-secret-0123456789}, {name: s, role: submit, secret: "
          "submit-secret-0123456789}]");
    struct run run = client(0, "TASKPOOL_TOKEN=admin-secret-0123456789 taskpool run warm");
    assert_string_equal(run.out, "5\n");
    assert_string_equal(run.err, "noise\n");
    run = client(0, "TASKPOOL_TOKEN=$'submit-secret-0123456789\\r\\n' taskpool run warm");
    assert_string_equal(run.out, "5\n");
    assert_string_equal(run.err, "");
    assert_contains(client(1, "taskpool pools").err, "set TASKPOOL_TOKEN");
    assert_contains(client(1, "TASKPOOL_TOKEN=wrong taskpool pools").err, "check TASKPOOL_TOKEN");
    assert_contains(client(2, "TASKPOOL_TOKEN=$'a\\nB: c' taskpool pools").err, "control character");
}

static void check_interrupted_run(int signal_number) {
    pid_t pid = client_start("exec taskpool run script x=1");
    await_file_text("out", "started\n");
    kill(pid, signal_number);
    assert_string_equal(client_await(128 + signal_number, pid).out, "started\nlast words\n");
    assert_json(get_task(newest_id()), "{'state': 'cancelled'}");
}

TEST(a_signal_cancels_the_task_that_run_started) {
    serve("pools: {default: {core_size: 1, queue_capacity: 0, policy: caller_runs}}\n" WITH_SCRIPT);
    write_file("script", "trap 'echo last words; exit' TERM; echo started; " AWAIT_FILE("never"));
    check_interrupted_run(SIGINT);
    /* The submission itself is now held until the task ends. */
    await_metrics("default", "{'active': 0}");
    occupy("default");
    check_interrupted_run(SIGTERM);
    await_metrics("default", "{'caller_ran': 1}");
}

TEST(run_cancels_when_its_reader_leaves) {
    serve(WITH_SCRIPT);
    write_file("script", "while echo more; do sleep 0.01; done");
    client(128 + SIGPIPE, "taskpool run script x=1 | head -n 1");
    assert_json(get_task(newest_id()), "{'state': 'cancelled'}");
    assert_contains(client(1, "taskpool pools >/dev/full").err, "cannot write the output");
}

TEST(run_follows_its_task_through_a_crash) {
    serve(WITH_SCRIPT, .listen = SOCKET);
    write_file("script", "if [ -e again ]; then echo 2; else echo first attempt; " AWAIT_FILE("never") "fi");
    pid_t pid = client_start("exec taskpool run script x=1");
    await_file_text("out", "first attempt\n");
    daemon_kill();
    write_file("again", "\n");
    daemon_start();
    struct run run = client_await(0, pid);
    assert_string_equal(run.out, "first attempt\n2\n");
    assert_contains(run.err, "started again");
    assert_int_equal(count_of(list_ids("handler=script"), " "), 1);
}

static const char *submit_by_client(const char *words) {
    const char *out = client(0, "taskpool submit %s", words).out;
    return format("%.*s", (int)strcspn(out, "\n"), out);
}

TEST(submit_passes_on_its_options) {
    serve("pools: {other: {}}");
    const char *parent = submit_by_client("noop --delay 1h");
    assert_json(get_task(parent), "{'state': 'scheduled'}");
    const char *words = format("echo -p other -k 'a&b +/é' --priority -3 -t 5s --attempts 2 --after %s "
                               "--on-finish noop --idempotency-key once",
                               parent);
    const char *id = submit_by_client(words);
    assert_json(get_task(id),
                "{'state': 'waiting', 'pool': 'other', 'key': 'a&b +/é', 'priority': -3, 'timeout': '5s', "
                "'retry': {'max_attempts': 2}, 'after': ['%s'], 'on_finish': 'noop'}",
                parent);
    assert_string_equal(submit_by_client(words), id);
}

TEST(a_refused_submission_says_so_in_its_status) {
    serve("pools: {default: {core_size: 1, queue_capacity: 0}}");
    occupy("default");
    assert_contains(client(75, "taskpool submit noop").err, "is full");
    expect(200, "PATCH /v1/pools/default {'policy': 'discard'}");
    assert_contains(client(1, "taskpool submit noop").err, "discarded");
    expect(200, "POST /v1/pools/default/shutdown");
    assert_contains(client(75, "taskpool run noop").err, "shut down");
}

TEST(logs_follow_until_the_end_and_never_cancel) {
    serve(WITH_SCRIPT);
    write_file("script", "echo one; " AWAIT_FILE("go") "echo two; echo three >&2");
    const char *id = submit("{'handler': 'script', 'input': {'x': 1}}");
    pid_t pid = client_start("exec taskpool logs -f %s", id);
    await_file_text("out", "one\n");
    kill(pid, SIGINT);
    client_await(128 + SIGINT, pid);
    assert_string_equal(client(0, "taskpool logs %s", id).out, "one\n");
    pid = client_start("exec taskpool logs -f %s", id);
    await_file_text("out", "one\n");
    write_file("go", "\n");
    struct run run = client_await(0, pid);
    assert_string_equal(run.out, "one\ntwo\n");
    assert_string_equal(run.err, "three\n");
    assert_contains(client(1, "taskpool logs t_nothing").err, "no such task");
}

TEST(tasks_are_listed_across_pages_and_filtered) {
    serve(NULL);
    assert_contains(client(0, "taskpool tasks").err, "there are no tasks");
    expect(200, "POST /v1/batches {'mode': 'all', 'tasks': [%s{\"handler\": \"noop\"}]}",
           repeat("{\"handler\": \"noop\"},", 1099));
    const char *id = occupy("default");
    assert_string_equal(client(0, "taskpool tasks -q -n 5000 | tr '\\n' ' '").out, list_ids("limit=1000"));
    struct run run = client(0, "taskpool tasks");
    assert_int_equal(count_of(run.out, "\n"), 21);
    assert_contains(run.err, "--limit");
    assert_string_equal(client(0, "taskpool tasks -q --state running").out, format("%s\n", id));
    assert_int_equal(count_of(client(0, "taskpool tasks -q --since 1h -n 1050").out, "\n"), 1050);
    assert_string_equal(client(0, "taskpool tasks -q --until 1h").out, "");
    assert_string_equal(client(0, "taskpool tasks --json -n 2").out,
                        expect(200, "GET /v1/tasks?limit=2")->body);
}

TEST(a_failure_is_shown_retried_and_awaited) {
    serve(WITH_SCRIPT);
    write_file("script", "[ -e fixed ] || exit 3");
    const char *id = text_at(
        run_task(
            "{'handler': 'script', 'input': {'x': 1.10}, 'retry': {'max_attempts': 2, 'backoff': '1ms'}}"),
        "id");
    const char *shown = client(0, "taskpool show %s", id).out;
    assert_contains(shown, "{\"x\":1.10}");
    assert_int_equal(count_of(shown, "exit_status: sh exited with status 3"), 3);
    assert_string_equal(client(0, "taskpool show %s --json", id).out, get_task(id)->body);
    client(3, "taskpool wait %s", id);
    write_file("fixed", "\n");
    struct run run = client(1, "taskpool retry --wait t_nothing %s", id);
    assert_string_equal(run.out, format("%s succeeded\n", id));
    assert_contains(run.err, "t_nothing: there is no such task");
}

TEST(bulk_actions_touch_only_what_their_filters_name) {
    serve("pools: {other: {}}");
    const char *spared = occupy("default");
    occupy("other");
    occupy("other");
    client(2, "taskpool cancel");
    client(2, "taskpool cancel '' --state running");
    client(2, "taskpool cancel --pool '' --state running");
    client(2, "taskpool cancel %s --pool other", spared);
    client(1, "taskpool cancel '../pools/default/shutdown?'");
    assert_string_equal(client(0, "taskpool cancel --pool other").out, "cancelled 2 tasks\n");
    await_metrics("other", "{'cancelled': 2}");
    assert_string_equal(client(0, "taskpool retry --state cancelled").out, "retried 2 tasks\n");
    assert_json(get_task(spared), "{'state': 'running'}");
    assert_string_equal(client(0, "taskpool cancel -w %s", spared).out, format("%s cancelled\n", spared));
}

TEST(a_pool_is_made_changed_shut_down_and_reopened) {
    serve(NULL);
    assert_contains(client(1, "taskpool set images max_size=2").err, "--create");
    assert_string_equal(client(0, "taskpool set images --create core_size=2").out, "created images\n");
    assert_string_equal(
        client(0, "taskpool set images core_size=1 maxSize=1 queue_capacity=1").out,
        "core_size: 2 -> 1\nmax_size: 2 -> 1\nqueue_capacity: 10000 -> 1\ncaller_limit: 2 -> 1\n");
    assert_contains(client(1, "taskpool set images polcy=block").err, "policy");
    const char *id = occupy("images");
    submit("{'handler': 'noop', 'pool': 'images'}");
    assert_contains(client(0, "taskpool pools | tr -s ' '").out, "\nimages full 1/1 1/1 ");
    assert_contains(client(0, "taskpool pools images").out, id);
    pid_t pid = client_start("exec taskpool shutdown images --wait");
    await_json("/v1/pools/images", "{'state': 'shutdown'}");
    cancel_task(id);
    assert_string_equal(client_await(0, pid).out, "images terminated\n");
    client(0, "taskpool start images");
    id = occupy("images");
    client(0, "taskpool shutdown images --now");
    await_state(id, "cancelled");
}

TEST(the_service_is_described) {
    serve("schedules: {nightly: {cron: 30 2 * * *, task: {handler: noop}}}");
    assert_contains(client(0, "taskpool handlers | tr -s ' '").out, "\necho builtin default ");
    assert_contains(client(0, "taskpool schedules | tr -s ' '").out, "\nnightly 30 2 * * * UTC noop ");
    const char *nodes = client(0, "taskpool nodes | tr -s ' '").out;
    assert_contains(nodes, format(" %d ", daemon_current()->pid));
    assert_contains(nodes, " yes\n");
    assert_contains(client(0, "http_proxy=not:a:proxy taskpool health --url $TASKPOOL_URL/").out, "is ready");
    assert_contains(client(69, "taskpool --url unix:nowhere run noop").err, "TASKPOOL_URL");
    assert_contains(client(69, "seq 3 | taskpool --url unix:nowhere map noop").err, "TASKPOOL_URL");
}

TEST(every_node_is_listed_and_any_will_do) {
    struct daemon *busy = join(NULL);
    const char *id = occupy("default");
    struct daemon *asked = join(NULL);
    await_json("/v1/nodes", "{'nodes': [{'active': 0}, {'active': 1}]}");
    assert_string_equal(client(0, "taskpool nodes | awk '{print $3, $(NF - 1), $NF}'").out,
                        format("PID ACTIVE SELF\n%d 0 yes\n%d 1 no\n", asked->pid, busy->pid));
    assert_string_equal(client(0, "taskpool cancel --wait %s", id).out, format("%s cancelled\n", id));
}

TEST(https_is_verified) {
    assert_int_equal(shell("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout "
                           "key.pem -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1")
                         .status,
                     0);
    serve("tls: {cert: cert.pem, key: key.pem}");
    assert_contains(client(69, "taskpool run echo 1").err, "TASKPOOL_CACERT");
    assert_string_equal(client(0, "TASKPOOL_CACERT=cert.pem taskpool run echo 1").out, "1\n");
}

TEST(mistakes_are_explained_and_send_nothing) {
    static const char *const MISTAKES[][2] = {
        {"pols", "pools"},
        {"pools --bogus", "no option --bogus"},
        {"pools --follow", "does not take --follow"},
        {"tasks --limit", "needs a value"},
        {"tasks -n 0", "above 0"},
        {"tasks -s failed -s queued", "twice"},
        {"show", "takes ID"},
        {"run echo hello", "name=value"},
        {"run echo a=1 a=2", "twice"},
        {"run echo a:=b", "invalid JSON"},
        {"run echo a=$'\\xff'", "UTF-8"},
        {"run echo @missing", "cannot read missing"},
        {"run echo --type text/plain 1", "needs a file"},
        {"run echo --patience 5", "30s"},
        {"map echo a=b", "src={}"},
        {"top", "needs a terminal"},
        {"pools --url file:///dev/null", "unix:PATH"},
    };
    serve(NULL);
    for (size_t i = 0; i < COUNT_OF(MISTAKES); i++)
        assert_contains(client(2, "taskpool %s", MISTAKES[i][0]).err, MISTAKES[i][1]);
    assert_contains(client(1, "taskpool run ecoh").err, "echo");
    assert_string_equal(list_ids("limit=1"), "");
}

TEST(the_manual_has_every_command_and_option) {
    serve(NULL);
    struct run missing = client(0,
                                "manual=$(tr -d '\\\\' <%s); commands=$(taskpool --help | sed -n "
                                "'/^Commands/,/^$/s/^  \\([a-z]*\\).*/\\1/p');"
                                "for command in $commands; do grep -qE \"^\\.B[IR]? (.* )?$command( |$)\" "
                                "<<<$manual || echo $command;"
                                "  for option in $(taskpool $command --help | grep -o -- '--[a-z-]*'); do"
                                "    [[ $manual == *$option* ]] || echo $option; done; done; echo $command",
                                repository_path("docs/man/taskpool.1"));
    assert_string_equal(missing.out, "health\n");
}

/* `line` is what has been typed, and `word` what bash takes for its last word. */
static const char *complete(const char *line, const char *word) {
    return client(0,
                  "source %s; COMP_LINE='%s'; COMP_POINT=${#COMP_LINE}; _taskpool taskpool '%s'; echo "
                  "${COMPREPLY[*]}",
                  repository_path("src/cli/taskpool.bash"), line, word)
        .out;
}

TEST(bash_completes_commands_options_and_names) {
    serve("pools: {images: {}}");
    assert_string_equal(complete("taskpool sh", "sh"), "show shutdown\n");
    assert_string_equal(complete("taskpool logs --f", "--f"), "--follow\n");
    assert_string_equal(complete("taskpool run -p images --json e", "e"), "echo\n");
    assert_string_equal(complete("taskpool tasks --pool i", "i"), "images\n");
    assert_string_equal(complete("taskpool set images max_s", "max_s"), "max_size=\n");
    assert_string_equal(complete("taskpool set images policy=d", "d"), "discard discard_oldest\n");
    const char *id = occupy("images");
    assert_string_equal(complete("taskpool cancel ", ""), format("%s\n", id));
}
