/* The client in a real terminal, which tmux provides. */
#include "client_fixture.h"

#define TMUX "tmux -u -S tmux.sock -f /dev/null "

/* Would set the title, clear the screen and reverse the text that follows. */
#define HOSTILE "\\u001b]2;owned\\u0007\\u001b[2J\\u009b2J\\u202e"

static void open_terminal(int columns, int rows) {
    write_file("rc", "%s PS1='$ '; PROMPT_COMMAND='echo \"status $?\"'", client_environment());
    struct outcome opened = shell(
        TMUX "new-session -d -x %d -y %d 'HISTFILE= exec bash --rcfile rc' \\; pipe-pane 'cat >written'",
        columns, rows);
    if (opened.status != 0)
        test_fail("tmux: %s", opened.output);
}

/* With runs of spaces squeezed. */
static const char *screen(void) {
    return shell(TMUX "capture-pane -p | tr -s ' '").output;
}

static const char *await_screen(const char *part) {
    const char *shown = NULL;
    for (int64_t since_us = clock_steady_us(); !strstr(shown = screen(), part);)
        if (!test_pause(since_us))
            test_fail("the screen never showed \"%s\":\n%s", part, shown);
    assert_lacks(shown, "Sanitizer");
    return shown;
}

static void press(const char *keys) {
    assert_int_equal(shell(TMUX "send-keys %s", keys).status, 0);
}

/* Runs it on a cleared screen. */
static void type(const char *command) {
    static int count;
    count++;
    write_file("command", "printf '\\033[H\\033[J'; echo 'command %d'; touch started-%d; %s", count, count,
               command);
    press("'. ./command' Enter");
    WAIT_UNTIL(file_exists(format("started-%d", count)));
    WAIT_UNTIL(strstr(read_file("written"), format("command %d\r", count)));
}

static const char *run_in_terminal(const char *command, int status) {
    type(command);
    return await_screen(format("status %d\n", status));
}

TEST(top_follows_the_pools_the_keys_the_size_and_the_daemon) {
    serve("pools: {images: {core_size: 1, queue_capacity: 1}}", .listen = SOCKET);
    const char *first = occupy("default");
    open_terminal(110, 24);
    type("stty -g >before; taskpool top -i 100ms; code=$?; stty -g >after; (exit $code)");
    assert_contains(await_screen(first), "> default running 1/4 0/10000");
    const char *second = occupy("images");
    submit("{'handler': 'noop', 'pool': 'images'}");
    assert_contains(await_screen(" images full 1/1 1/1"), "POLICY");
    press("Down");
    assert_lacks(await_screen(second), first);
    await_screen("> images");
    press("k");
    await_screen(first);

    shell(TMUX "resize-window -x 50 -y 12");
    await_screen(" QUEUED DONE/S\n");
    daemon_kill();
    await_screen("no answer from");
    daemon_start();
    WAIT_UNTIL(!strstr(screen(), "no answer from"));

    press("q");
    assert_lacks(await_screen("status 0\n"), "POOL");
    assert_string_equal(read_file("after"), read_file("before"));
    assert_string_equal(shell(TMUX "display -p '#{alternate_on} #{cursor_flag} #{wrap_flag}'").output,
                        "0 1 1\n");
}

TEST(the_progress_bar_stays_below_the_results_and_then_goes) {
    serve("handlers: {" SCRIPT_HANDLER "}");
    write_file("script", AWAIT_FILE("$1") "echo result $1; [ $1 != b ]");
    write_file("in", "a\nb\nc\nd\n");
    open_terminal(80, 24);
    type("taskpool map script x={} --raw <in");
    await_screen("░ 0% 0/4");
    write_file("a", "\n");
    write_file("b", "\n");
    const char *shown = await_screen("░ 50% 2/4 1 failed");
    assert_contains(shown, "\nresult a\nresult b\ntaskpool: line 2: ");
    assert_contains(shown, "status 1\n█");
    assert_int_equal(count_of(shown, "%"), 1);
    press("C-c");
    assert_lacks(await_screen("cancelled 2 unfinished tasks"), "%");
    await_screen("status 130\n");
    await_metrics("default", "{'active': 0, 'cancelled': 2}");
}

TEST(task_text_cannot_command_the_terminal) {
    serve("handlers: {" SCRIPT_HANDLER "}");
    write_file("script", "printf '\\033[35m%%s\\377\\n' \"$1\"; printf '%%s\\n' \"$1\" >&2; exit 1");
    const char *id = text_at(
        run_task("{'handler': 'script', 'key': '%s', 'input': {'x': '%s'}}", "\\u009b2J\\u202e", HOSTILE),
        "id");
    write_file("in", "{\"x\": \"%s\"}", HOSTILE);
    open_terminal(200, 50);
    assert_contains(run_in_terminal("taskpool tasks", 0), "\\u009b2J\\u202e");
    assert_contains(run_in_terminal(format("taskpool show %s", id), 0), HOSTILE);
    assert_contains(run_in_terminal(format("taskpool show %s --json", id), 0), "\\u009b2J");
    assert_int_equal(count_of(run_in_terminal(format("taskpool logs %s", id), 0), HOSTILE), 2);
    assert_contains(run_in_terminal("taskpool run script @in", 1), HOSTILE "\ufffd");
    assert_contains(run_in_terminal("taskpool map script <in", 1), HOSTILE);
    assert_contains(run_in_terminal("taskpool map script --raw <in", 1), HOSTILE);
    assert_contains(run_in_terminal("taskpool set default $'\\e[2J'=1", 1), "[2J");
    run_in_terminal("true", 0);
    const char *written = read_file("written");
    assert_contains(written, "\033[35m");
    /* NOLINTNEXTLINE(misc-misleading-bidirectional): it is written as escapes */
    static const char *const FORBIDDEN[] = {"\033]", "\a", "\033[2J", "\xc2\x9b", "\xe2\x80\xae", "\xff"};
    for (size_t i = 0; i < COUNT_OF(FORBIDDEN); i++)
        assert_lacks(written, FORBIDDEN[i]);
}

TEST(tables_fit_the_terminal_and_obey_no_color) {
    serve(NULL);
    run_task("{'handler': 'sleep', 'input': {'ms': 60000}, 'timeout': '1ms', 'key': '%s'}", repeat("鍵", 40));
    open_terminal(70, 24);
    const char *shown = run_in_terminal("NO_COLOR=1 taskpool tasks", 0);
    assert_contains(shown, "…\nstatus 0");
    assert_lacks(shown, "鍵");
    assert_lacks(read_file("written"), "\033[0m");
    run_in_terminal("taskpool tasks", 0);
    await_file_text("written", "\033[31mfailed\033[0m");
    assert_lacks(client(0, "TERM=xterm taskpool tasks").out, "\033");
}
