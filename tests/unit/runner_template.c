#include "runner/template.h"
#include "unit/runner_fixture.h"

/* The text, or "field: message". */
static const char *render(enum template_use use, const char *text, const char *json) {
    struct template template;
    struct fault fault;
    struct buffer out = {0};
    bool fine = template_compile(&template, text, use, 100, &fault) &&
                template_render(&template, &(struct template_values){{span_of(json)}, "t1"}, &out, &fault);
    template_free(&template);
    const char *rendered = keep(buffer_take(&out));
    return fine ? rendered : format("%s: %s", fault.field, fault.message);
}

TEST(values_keep_their_exact_text) {
    const char *json = "{\"a\":[1.10,9007199254740993,false,null,\"\\u00e9\\n\"],\"b\":{\"0\":\"x\"}}";
    assert_string_equal(render(TEMPLATE_ARGUMENT,
                               "{{input.a.0}} {{ input.a.1 }} {{input.a.2}} {{input.a.3}} {{input.a.4}}",
                               json),
                        "1.10 9007199254740993 false null é\n");
    assert_string_equal(render(TEMPLATE_STDIN, "{\"v\":{{input.b}}}{{{input.b.0}}}{{task.id}}", json),
                        "{\"v\":{\"0\":\"x\"}}{x}t1");
    assert_string_equal(render(TEMPLATE_ARGUMENT, "{{input}}", "\"{{task.id}}\""), "{{task.id}}");
}

TEST(other_programs_braces_stay) {
    const char *text = "{{.Id}} {{json .}} {{end}} {{range .X}} {{output.x}} {{}} {{ {{name}} }}";
    assert_string_equal(render(TEMPLATE_ARGUMENT, text, "null"), text);
}

TEST(typos_are_refused_with_the_fix) {
    static const char *const CASES[][2] = {
        {"{{inptu.x}}", "{{input.x}}?"},     {"{{Input}}", "{{input}}?"},
        {"{{inputs.a}}", "{{input.a}}?"},    {"{{task.ID}}", "{{task.id}}?"},
        {"{{task_id}}", "{{task.id}}?"},     {"{{evn.A}}", "{{env.A}}?"},
        {"{{input.a[0]}}", "input.files.0"}, {"{{input.}}", "not a path"},
        {"{{input.a}", "not closed"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_contains(render(TEMPLATE_ARGUMENT, CASES[i][0], "null"), CASES[i][1]);
}

TEST(values_that_do_not_fit_name_their_field) {
    assert_contains(render(TEMPLATE_ARGUMENT, "{{input.a.2}}", "{\"a\":[1,2]}"), "input.a.2: this handler");
    assert_contains(render(TEMPLATE_ARGUMENT, "{{input.a.b}}", "{\"a\":7}"), "missing");
    assert_contains(render(TEMPLATE_ARGUMENT, "{{input}}", "[]"), "is an array");
    assert_contains(render(TEMPLATE_VARIABLE, "{{input}}", "\"a\\u0000\""), "NUL");
    assert_contains(render(TEMPLATE_HEADER, "{{input}}", "\"a\\r\\nX: y\""), "line break");
    assert_int_equal(strlen(render(TEMPLATE_OPERAND, "a{{input}}b", format("\"%s\"", repeat("x", 98)))), 100);
    assert_contains(render(TEMPLATE_OPERAND, "a{{input}}b", format("\"%s\"", repeat("x", 99))), "too long");
}

TEST(only_a_number_may_open_an_argument_with_a_dash) {
    assert_contains(render(TEMPLATE_ARGUMENT, "{{input}}", "\"-rf\""), "option");
    assert_contains(render(TEMPLATE_ARGUMENT, "{{input}}-x", "\"\""), "option");
    assert_contains(render(TEMPLATE_ARGUMENT, "{{input.0}}{{input.1}}", "[\"\",\"-x\"]"), "input.1: ");
    assert_string_equal(render(TEMPLATE_ARGUMENT, "{{input}}", "-5"), "-5");
    assert_string_equal(render(TEMPLATE_ARGUMENT, "--n={{input}}", "\"-x\""), "--n=-x");
    struct handler *handler = prepared(draft(HANDLER_COMMAND, WORDS("ls", "--", "{{input}}")));
    assert_string_equal(input_fault(handler, "\"-rf\""), "");
}

TEST(url_values_are_percent_encoded) {
    assert_string_equal(render(TEMPLATE_URL, "/{{input}}", "\"a/b?c=é \\u0000-._~\""),
                        "/a%2Fb%3Fc%3D%C3%A9%20%00-._~");
}

TEST(params_match_the_whole_value) {
    struct handler *handler = draft(HANDLER_COMMAND, WORDS("true"));
    add_pair(&handler->params, "a.b", "x|[0-9]+");
    prepared(handler);
    assert_string_equal(input_fault(handler, "{\"a\":{\"b\":12}}"), "");
    assert_contains(input_fault(handler, "{\"a\":{\"b\":\"x1\"}}"), "input.a.b: input.a.b must match");
    assert_contains(input_fault(handler, "{\"a\":{\"b\":\"1\\n\"}}"), "must match");
    assert_contains(input_fault(handler, "{\"a\":{\"b\":\"z\\n1\"}}"), "must match");
    assert_contains(input_fault(handler, "{}"), "missing");
    finish(new_thread(), new_run(handler, "{}"), OUTCOME_REFUSED, "invalid_input");
    add_pair(&handler->params, "c", "[");
    assert_contains(prepare_fault(handler), "params.c: ");
}

TEST(a_key_comes_from_the_input) {
    struct handler *handler = draft(HANDLER_COMMAND, WORDS("true"));
    handler->key = xstrdup("{{input}}");
    prepared(handler);
    struct buffer key = {0};
    struct fault fault;
    assert_false(handler_render_key(handler, (struct input){span_of("\"\"")}, &key, &fault));
    assert_true(handler_render_key(handler, (struct input){span_of("7")}, &key, &fault));
    assert_string_equal(key.data, "7");
    assert_false(handler_render_key(handler, (struct input){span_of(repeat("1", 257))}, &key, &fault));
    buffer_free(&key);
}

/* Words are separated by spaces, and @ is a value from the input. The programs need not be installed. */
static const char *command_fault(const char *line) {
    struct handler *handler = draft(HANDLER_COMMAND, WORDS("env"));
    struct buffer word = {0};
    for (const char *at = format("%s ", line); *at; at++) {
        if (*at == ' ')
            strings_add(&handler->argv, buffer_take(&word));
        else
            buffer_append_text(&word, *at == '@' ? "{{input.x}}" : format("%c", *at));
    }
    return prepare_fault(handler);
}

TEST(input_never_becomes_code) {
    static const char *const LINES[] = {
        "@",
        "./@.sh",
        "sh -c @",
        "/bin/bash -ec x@",
        "zsh -l -c -- @",
        "bash -o pipefail -c @",
        "bash -euo pipefail -c @",
        "bash -co pipefail @",
        "busybox sh -c @",
        "sh @",
        "sh",
        "bash -s",
        "timeout 5 @",
        "timeout -s KILL 5 @",
        "timeout --signal KILL 5 @",
        "nice -n 5 dash -c @",
        "sudo -u web @",
        "A=b @",
        "PATH=@ ls",
        "LD_PRELOAD=@ ls",
        "@=1 ls",
        "-S ls@",
        "xargs -n 1 @",
        "xargs -I{} sh -c x{}",
        "docker run image sh -c @",
        "python3.11 -c @",
        "python3 -uc @",
        "python3 -m @",
        "python3 -W ignore @",
        "node -e @",
        "node --eval=@",
        "node -p @",
        "node -pe @",
        "perl -ne @",
        "perl -e 1 -e @",
        "ruby -e @",
        "awk @",
        "su web -c @",
        "flock lock -c @",
        "flock lock @",
        "ssh host ls @",
        "find . -exec @ ;",
    };
    for (size_t i = 0; i < COUNT_OF(LINES); i++)
        if (strncmp(command_fault(LINES[i]), "command[", 8) != 0)
            test_fail("accepted: %s", LINES[i]);
    assert_contains(command_fault("sh -c @"), "command[3]: ");
    assert_contains(command_fault("sh -c @"), "\"$1\"");

    struct handler *handler = draft(HANDLER_COMMAND, WORDS("true"));
    add_pair(&handler->env, "LD_PRELOAD", "hunter2{{input.x}}");
    assert_contains(prepare_fault(handler), "env.LD_PRELOAD: ");
    assert_lacks(prepare_fault(handler), "hunter2");
}

TEST(ordinary_uses_of_input_pass) {
    static const char *const LINES[] = {
        "timeout 5 convert @",
        "timeout @ convert",
        "sh -c script sh @",
        "bash -euo pipefail job.sh @",
        "sh job.sh -c @",
        "sh -c {{task.id}}",
        "NAME=@ ls",
        "nice -n @ ls",
        "sudo -u web ls @",
        "grep -c @",
        "echo sh @",
        "python3 job.py -c @",
        "python3 -c code --n=@",
        "python3 -m module @",
        "node -e code @",
        "node job.js -e @",
        "perl -MFile::Temp -e code @",
        "awk -v n=@ code @",
        "flock @ ls",
        "bash --version",
        "docker run image python @",
    };
    for (size_t i = 0; i < COUNT_OF(LINES); i++)
        if (*command_fault(LINES[i]))
            test_fail("%s: %s", LINES[i], command_fault(LINES[i]));
}

TEST(a_program_is_found_when_the_handler_is_prepared) {
    assert_contains(prepare_fault(draft(HANDLER_COMMAND, WORDS("no-such-program"))), "command[0]: ");
    assert_contains(prepare_fault(draft(HANDLER_COMMAND, WORDS("ls -l"))), "item of the list");
    write_file("job", "#!/bin/sh\n");
    assert_contains(prepare_fault(draft(HANDLER_COMMAND, WORDS("job"))), "write ./job");
    assert_contains(prepare_fault(draft(HANDLER_WORKER, WORDS("./job"))), "chmod +x");
    assert_contains(prepare_fault(draft(HANDLER_WORKER, WORDS("cat", "{{task.id}}"))), "worker[1]: ");
    struct handler *handler = draft(HANDLER_COMMAND, WORDS("ls"));
    add_pair(&handler->env, "PATH", "/nowhere");
    assert_contains(prepare_fault(handler), "not on PATH");
}
