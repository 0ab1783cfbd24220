/* Starting the daemon: flags, variables, the file and its errors, and the log. */
#include "support/api.h"

static struct outcome check(const char *config) {
    return run_to_exit(config, .arguments = {"--check"});
}

TEST(help_and_version_exit_cleanly_and_a_wrong_flag_does_not) {
    struct outcome help = run_to_exit(NULL, .arguments = {"--help"});
    assert_int_equal(help.status, 0);
    const char *flags[] = {"--config", "--listen", "--store", "--check", "--version"};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        assert_contains(help.output, flags[i]);
    struct outcome version = run_to_exit(NULL, .arguments = {"--version"});
    assert_int_equal(version.status, 0);
    assert_contains(version.output, "taskpoold ");
    struct outcome wrong = run_to_exit(NULL, .arguments = {"--lisen"});
    assert_int_not_equal(wrong.status, 0);
    assert_contains(wrong.output, "--lisen");
}

TEST(flags_win_over_variables_which_win_over_the_file) {
    shell("mkdir etc");
    write_file("etc/a.yaml", "listen: 127.0.0.2:0\nstore: file.db\n");
    struct daemon *daemon =
        serve(NULL, .listen = NO_FLAG, .store = NO_FLAG, .variables = {"TASKPOOLD_CONFIG=etc/a.yaml"});
    assert_contains(daemon->address, "127.0.0.2:");
    assert_true(file_exists("etc/file.db"));

    daemon->launch.variables[1] = "TASKPOOLD_LISTEN=127.0.0.3:0";
    daemon->launch.variables[2] = "TASKPOOLD_STORE=variable.db";
    daemon_restart();
    assert_contains(daemon->address, "127.0.0.3:");
    assert_true(file_exists("variable.db"));

    daemon->launch.config = "pools: {flagged: {}}";
    daemon->launch.listen = "127.0.0.4:0";
    daemon->launch.store = "flag.db";
    daemon_restart();
    assert_contains(daemon->address, "127.0.0.4:");
    assert_true(file_exists("flag.db"));
    expect(200, "GET /v1/pools/flagged");
}

TEST(the_default_store_is_a_file_in_the_working_folder) {
    serve(NULL, .store = NO_FLAG);
    assert_true(file_exists("taskpoold.db"));
}

TEST(check_validates_and_touches_nothing) {
    assert_int_equal(
        run_to_exit("pools: {p: {core_size: 2}}", .store = SQLITE_FILE, .arguments = {"--check"}).status, 0);
    assert_string_equal(shell("ls").output, "shell.log\ntaskpoold.yaml\n");
}

TEST(check_points_out_threads_that_will_never_grow) {
    struct outcome outcome = check("pools: {p: {core_size: 2, max_size: 8, queue_capacity: unbounded}}");
    assert_int_equal(outcome.status, 0);
    assert_contains(outcome.output, "growth: eager");
}

TEST(an_error_gives_the_line_the_bad_value_and_the_fix) {
    const struct {
        const char *config;
        int line;
        const char *value, *fix;
    } cases[] = {
        {"\npoosl: {}", 2, "poosl", "pools"},
        {"pools:\n  p:\n    core_sise: 2", 3, "core_sise", "core_size"},
        {"pools:\n  p:\n    core_size: 2\n    coreSize: 3", 4, "core", ""},
        {"pools:\n  p: {}\n  p: {}", 3, "p", ""},
        {"pools:\n  p:\n    policy: abrot", 3, "abrot", "abort"},
        {"pools:\n  p:\n    keep_alive: 60", 3, "60", "60s"},
        {"pools:\n  p:\n    core_size: 10m", 3, "10m", "number"},
        {"pools:\n  p:\n    core_timeout: flase", 3, "flase", "false"},
        {"pools:\n  p: {core_size: 5, max_size: 3}", 2, "5", "max_size"},
        {"pools:\n  a/b: {}", 2, "a/b", ""},
        {"pools:\n\tp: {}", 2, "", ""},
        {"```yaml\npools: {}\n```", 1, "", "remove any ```"},
        {"log_format:\xc2\xa0text\npools: {}", 2, "", "no-break spaces"},
        {"schedules:\n  s:\n    cron: @daily", 3, "", "\"@daily\""},
        {"schedules:\n  s:\n    cron: */5 * * * *", 3, "", "\"*/5 * * * *\""},
        {"schedules:\n  s:\n    cron: * * * * *", 3, "", "\"*/5 * * * *\""},
        {"\ntokens: [{name: a, role: admin, secret: '${TOKEN}'}]", 2, "secret", "{{env.NAME}}"},
        {"\ntokens: [{name: a, role: admin, secret: $SHOP_TOKEN}]", 2, "secret", "{{env.NAME}}"},
        {"\ntokens: [{name: a, role: admin, secret: '{{ENV.TOKEN}}'}]", 2, "secret", "{{env.NAME}}"},
        {"\nlisten: [::1]:8470", 2, "", "\"[::1]:8470\""},
        {"\nretention: 6M", 2, "6M", "7d"},
        {"pools: *nowhere", 1, "alias", "anchor"},
        {"\nlisten: '{{env.NOT_SET}}'", 2, "NOT_SET", ""},
        {"handlers:\n  h: {timeout: 1s}", 2, "", "command"},
        {"handlers:\n  h:\n    command: [no-such-program]", 3, "no-such-program", "PATH"},
        {"handlers:\n  h:\n    command: echo hello", 3, "", "list"},
        {"handlers:\n  h:\n    command: [echo]\n    worker: [cat]", 4, "worker", "keep one"},
        {"handlers:\n  h:\n    command: []", 3, "", "command"},
        {"handlers:\n  h:\n    command: ['{{input.program}}']", 3, "", "program"},
        {"handlers:\n  h:\n    command: [sh, -c, 'echo {{input.a}}']", 3, "", "\"$1\""},
        {"handlers:\n  h:\n    command: [echo, '{{inptu.a}}']", 3, "inptu", "input"},
        {"handlers:\n  h:\n    command: [echo]\n    pool: defualt", 4, "defualt", "default"},
        {"handlers:\n  h:\n    command: [echo]\n    max_output: lots", 4, "lots", "iB"},
        {"handlers:\n  h:\n    command: [echo, '{{input.a}}']\n    params: {a: '('}", 4, "(", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome outcome = check(cases[i].config);
        if (outcome.status != 1 || !strstr(outcome.output, format(".yaml:%d:", cases[i].line)) ||
            !strstr(outcome.output, cases[i].value) || !strstr(outcome.output, cases[i].fix))
            test_fail("%s\nexpected line %d, `%s` and `%s`, but it exited with %d and said:\n%s",
                      cases[i].config, cases[i].line, cases[i].value, cases[i].fix, outcome.status,
                      outcome.output);
    }
}

TEST(a_secret_that_has_run_into_its_name_is_not_shown) {
    const char *configs[] = {
        "tokens: [{name: a, role: admin, secret:hunter2}]",
        "tokens: [{name: a, role: admin, secret=hunter2}]",
        "tokens: [{name: a, role: admin, secret hunter2}]",
        "handlers: {h: {command: [env], env: {secret=hunter2}}}",
        "handlers: {h: {command: [env], env: {secret:hunter2}}}",
        "handlers: {h: {url: 'http://127.0.0.1:1/', headers: {secret:Bearer hunter2}}}",
    };
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        struct outcome outcome = check(configs[i]);
        assert_int_equal(outcome.status, 1);
        assert_contains(outcome.output, ".secret");
        assert_lacks(outcome.output, "hunter2");
    }
}

static void assert_refused(struct outcome outcome, const char *cause) {
    assert_int_not_equal(outcome.status, 0);
    assert_contains(outcome.output, cause);
    assert_lacks(outcome.output, "listening on");
}

TEST(a_failed_start_names_its_cause) {
    assert_refused(run_to_exit("poosl: {}"), "taskpoold.yaml:1:");
    assert_refused(run_to_exit(NULL, .arguments = {"--config", "absent.yaml"}), "absent.yaml");
    assert_refused(run_to_exit(NULL, .listen = "127.0.0.1:99999"), "99999");
    const char *taken = format("127.0.0.1:%d", serve(NULL)->port);
    assert_refused(run_to_exit(NULL, .listen = taken, .store = "memory"), taken);
}

static void assert_pool_p_was_read(void) {
    assert_json(expect(200, "GET /v1/pools/p"), "{'core_size': 2, 'max_size': 3, 'policy': 'caller_runs'}");
}

TEST(the_file_forgives_spellings_and_encodings) {
    const char *configs[] = {
        "Pools: {p: {coreSize: '2', MAX-SIZE: 3, policy: CALLER-RUNS}}",
        "{\"pools\": {\"p\": {\"core_size\": 2, \"max_size\": 3, \"policy\": \"callerRuns\"}}}",
        ("\xef\xbb\xbfpools:\r\n  empty:\r\n  p:\r\n    core_size: 2\r\n    max_size: 3\r\n    policy: "
         "caller_runs\r\nhandlers:\r\n"),
        ("pools:\n  a: &base {core_size: 2, max_size: 9}\n  p: {max_size: 3, <<: *base, policy: "
         "caller_runs}"),
        "pools: {p: {core_size: '{{env.CORES}}', max_size: 3, policy: 'caller_{{env.VERB}}'}}",
    };
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        serve(configs[i], .store = "memory", .variables = {"CORES=2", "VERB=runs"});
        assert_pool_p_was_read();
        daemon_stop();
    }
    shell("iconv -t UTF-16 taskpoold.yaml >wide.yaml");
    serve(NULL, .arguments = {"--config", "wide.yaml"});
    assert_pool_p_was_read();
}

TEST(a_merge_key_joins_spellings_of_a_setting_but_not_of_users_names) {
    serve("x-proxy: &proxy {http_proxy: lower, HTTP_PROXY: upper, a_b: merged}\n"
          "x-sizes: &sizes {coreSize: 2, MAX-SIZE: 9}\n"
          "pools: {p: {<<: *sizes, max_size: 3, policy: caller_runs}}\n"
          "handlers: {h: {command: [printenv, http_proxy, HTTP_PROXY, a_b], env: {<<: *proxy, a_b: own}}}");
    assert_pool_p_was_read();
    assert_json(run_task("{'handler': 'h'}"), "{'result': {'stdout': 'lower\\nupper\\nown\\n'}}");
}

TEST(a_file_of_comments_is_fine) {
    serve("# nothing yet\n");
    run_task("{'handler': 'noop'}");
}

TEST(successful_tasks_leave_no_log_line) {
    serve(NULL);
    run_task("{'handler': 'noop'}");
    const char *before = daemon_log();
    request_many(20, 4, "POST /v1/tasks?wait=30s {'handler': 'noop'}");
    assert_string_equal(daemon_log(), before);
}

TEST(a_json_log_is_one_object_a_line) {
    serve("log_format: json\nhandlers: {job: {command: [sh, -c, 'printf \"a\\nb\" >&2; exit 1']}}");
    run_task("{'handler': 'job'}");
    expect(200, "PATCH /v1/pools/default {'max_size': 5}");
    daemon_stop();
    char *rest = keep(xstrdup(daemon_log()));
    assert_true(count_of(rest, "\n") >= 2);
    for (const char *line; (line = strtok_r(rest, "\n", &rest));)
        time_at(json_document(line), "time");
}
