/* `taskpool map`: order, back-pressure, outages and stopping. */
#include "client_fixture.h"

#include <fcntl.h>
#include <sys/stat.h>

/* Each task notes its line in `ran`, waits for the file of that name or for `all`, and prints it. */
#define GATED_SCRIPT "echo $1 >>ran; until [ -e $1 ] || [ -e all ]; do sleep 0.01; done; echo $1"

static void assert_counts_to(const char *text, int last) {
    assert_string_equal(text, shell("seq %d", last).output);
}

static size_t task_count(const char *query) {
    return count_of(list_ids("limit=1000&%s", query), " ");
}

/* Starts the client with a pipe for its stdin, and returns the end to write to. */
static int start_fed(pid_t *pid, const char *words) {
    assert_int_equal(mkfifo("feed", 0600), 0);
    int feed = open("feed", O_RDWR | O_CLOEXEC);
    *pid = client_start("exec taskpool map %s <feed", words);
    return feed;
}

static void feed_lines(int feed, const char *text) {
    assert_int_equal(write(feed, text, strlen(text)), strlen(text));
}

TEST(more_lines_than_it_holds_come_back_in_order) {
    serve(NULL);
    pid_t pid = client_start("seq 17000 | taskpool map echo");
    /* In steps, so that a slow store is not taken for a stuck one. */
    for (int line = 1000; line < 17000; line += 1000)
        await_file_text("out", format("\n%d\n", line));
    assert_counts_to(client_await(0, pid).out, 17000);
    await_metrics("default", "{'submitted': 17000, 'rejected': 0}");
}

TEST(lines_are_taken_as_people_write_them) {
    serve(NULL);
    write_file("in",
               "\xef\xbb\xbf"
               "1.10\r\n\r\n  \t\n{ \"a\" : 9007199254740993 }\n\nnull\n\xef\xbb\xbf\"\\u0000\"\nfalse");
    assert_string_equal(client(0, "taskpool map echo <in").out,
                        "1.10\n{\"a\":9007199254740993}\nnull\n\"\\u0000\"\nfalse\n");
    assert_string_equal(client(0, "taskpool map echo </dev/null").out, "");
    assert_string_equal(client(0, "printf ' a \"b\\r\\n7\\n\\0' | taskpool map echo --text").out,
                        "\" a \\\"b\"\n\"7\"\n\"\\u0000\"\n");
    assert_string_equal(
        client(0, "printf 'a.b/c.d.e\\n.f\\n7' | taskpool map echo x='{} {.} {/} {/.}' y={} n=1").out,
        "{\"x\":\"a.b/c.d.e a.b/c.d c.d.e c.d\",\"y\":\"a.b/c.d.e\",\"n\":1}\n"
        "{\"x\":\".f .f .f .f\",\"y\":\".f\",\"n\":1}\n{\"x\":\"7 7 7 7\",\"y\":\"7\",\"n\":1}\n");
    assert_string_equal(client(0, "echo 1.10 | taskpool map echo n:={}").out, "{\"n\":1.10}\n");
    assert_json(
        json_document(client(0, "echo 1 | taskpool map echo --json -k a --priority 2 --attempts 3").out),
        "{'result': 1, 'key': 'a', 'priority': 2, 'retry': {'max_attempts': 3}}");
    assert_contains(client(2, "printf '\\xff\\xfe1\\0' | taskpool map echo").err, "UTF-16");
    assert_contains(client(1, "printf '\\xe9' | taskpool map echo --text").err,
                    "line 1: the text is not UTF-8");
    assert_contains(client(1, "taskpool map echo <.").err, "cannot read");
}

TEST(a_bad_line_fails_alone_and_keeps_its_place) {
    serve("max_body: 4KiB\nhandlers: {" SCRIPT_HANDLER "}");
    write_file("script", "echo $1; [ $1 != 5 ]");
    write_file("in", "{\"x\": 1}\n\noops\n{\"y\": 4}\n{\"x\": 5}\n{\"x\": \"%s\"}\n%s%s\n{\"x\": 8}\n",
               repeat("a", 5000), repeat("[", 200), repeat("]", 200));
    struct run run = client(1, "taskpool map script <in | jq -c .stdout");
    assert_string_equal(run.out, "\"1\\n\"\nnull\nnull\n\"5\\n\"\nnull\nnull\n\"8\\n\"\n");
    assert_contains(run.err, "line 3: not JSON");
    assert_contains(run.err, "line 4: this handler needs input.x");
    assert_contains(run.err, "exited with status 1\ntaskpool: line 6: ");
    assert_contains(run.err, "line 7: ");
    assert_contains(run.err, "5 of 7 failed");
    assert_int_equal(task_count("handler=script"), 3);
    /* What is wrong for every line is said once. */
    assert_int_equal(count_of(client(1, "seq 100 | taskpool map ecoh").err, "\n"), 1);
}

TEST(a_line_without_end_is_skipped_not_held) {
    serve(NULL);
    struct run run = client(1, "(echo 1; head -c 80000000 /dev/zero; printf '\\n3') | taskpool map echo");
    assert_string_equal(run.out, "1\nnull\n3\n");
    assert_contains(run.err, "line 2: longer than");
}

TEST(each_result_is_printed_when_its_turn_comes) {
    serve("handlers: {" SCRIPT_HANDLER "}");
    write_file("script", GATED_SCRIPT);
    pid_t pid = 0;
    int feed = start_fed(&pid, "script x={} --raw");
    feed_lines(feed, "a\nb\nc\nd");
    write_file("c", "\n");
    await_metrics("default", "{'succeeded': 1}");
    assert_string_equal(read_file("out"), "");
    write_file("a", "\n");
    await_file_text("out", "a\n");
    write_file("b", "\n");
    await_file_text("out", "a\nb\nc\n");
    write_file("all", "\n");
    feed_lines(feed, "e\n");
    await_file_text("out", "de\n");
    close(feed);
    assert_string_equal(client_await(0, pid).out, "a\nb\nc\nde\n");
}

TEST(small_pools_get_every_line_once_whatever_their_policy) {
    static const char *const POOLS[] = {"handoff", "discard", "oldest", "block", "loops"};
    serve("pools: {handoff: {core_size: 1, queue_capacity: 0}, discard: {core_size: 2, queue_capacity: 1, "
          "policy: discard},"
          " oldest: {core_size: 1, queue_capacity: 5, policy: discard_oldest}, block: {core_size: 3, "
          "queue_capacity: 0, policy: block},"
          " loops: {type: event_loop, core_size: 2, queue_capacity: 1}}");
    for (size_t i = 0; i < COUNT_OF(POOLS); i++) {
        assert_counts_to(client(0, "seq 60 | taskpool map echo --pool %s", POOLS[i]).out, 60);
        assert_true(number_at(await_metrics(POOLS[i], "{'submitted': 60, 'discarded': 0}"), "rejected") > 0);
    }
}

TEST(it_waits_for_a_pool_that_others_have_filled) {
    serve("pools: {default: {core_size: 1, queue_capacity: 0}}");
    const char *other = occupy("default");
    pid_t pid = client_start("seq 5 | taskpool map echo");
    WAIT_UNTIL(number_at(expect(200, "GET /v1/pools/default/metrics"), "rejected") >= 4 + 2 + 1);
    cancel_task(other);
    assert_counts_to(client_await(0, pid).out, 5);
}

TEST(tasks_of_one_key_run_in_the_order_of_their_lines) {
    serve("pools: {default: {key_capacity: 7}}\nhandlers: {" SCRIPT_HANDLER "}");
    write_file("script", "echo $1 >>ran");
    client(0, "seq 60 | taskpool map script x={} --key one");
    assert_counts_to(read_file("ran"), 60);
}

TEST(reading_stops_while_results_cannot_be_printed) {
    serve("pools: {default: {paused: true}}");
    pid_t pid =
        client_start("exec taskpool map echo --jobs 3 < <(yes 1 | head -c 100000000; touch all-read)");
    await_metrics("default", "{'queued': 3}");
    /* It has come to rest once it uses no more processor time over many looks. */
    int64_t used_ms = -1;
    for (int still = 0; still < 20; still = process_cpu_ms(pid) == used_ms ? still + 1 : 0) {
        used_ms = process_cpu_ms(pid);
        await_metrics("default", "{'submitted': 3}");
        assert_false(file_exists("all-read"));
    }
    assert_true(strtol(strchr(read_file(format("/proc/%d/io", pid)), ' '), NULL, 10) < 4 * MIB);
    kill(pid, SIGTERM);
    client_await(128 + SIGTERM, pid);
    await_metrics("default", "{'queued': 0, 'cancelled': 3}");
}

TEST(ctrl_c_cancels_its_own_tasks_and_no_others) {
    serve(NULL);
    const char *other = occupy("default");
    pid_t pid = client_start("exec taskpool map sleep ms:={} < <(echo 1; yes 3600000 | head -n 300)");
    await_metrics("default", "{'submitted': 302}");
    await_file_text("out", "\n");
    kill(pid, SIGINT);
    assert_contains(client_await(128 + SIGINT, pid).err, "cancelled 300 unfinished tasks");
    await_metrics("default", "{'queued': 0, 'active': 1, 'cancelled': 300}");
    assert_json(get_task(other), "{'state': 'running'}");
}

TEST(ctrl_c_cancels_a_batch_that_has_not_been_answered) {
    serve(NULL, .store = "taskpoold.db", .fault = "disk");
    write_file("hold-syncs", "\n");
    pid_t pid = client_start("exec taskpool map sleep ms:={} < <(yes 3600000)");
    WAIT_UNTIL(file_exists("sync-is-held"));
    kill(pid, SIGINT);
    unlink("hold-syncs");
    client_await(128 + SIGINT, pid);
    await_metrics("default", "{'submitted': 4, 'cancelled': 4}");
}

TEST(halt_and_a_closed_pipe_cancel_the_rest) {
    serve("handlers: {" SCRIPT_HANDLER "}");
    write_file("script", "case $1 in bad) exit 1;; quick) echo ok;; late) " AWAIT_FILE(
                             "gone") "echo late;; *) sleep 3600;; esac");
    assert_contains(client(1, "printf 'bad\\nslow\\nslow\\n' | taskpool map script x={} --halt").err,
                    "cancelled 2");
    await_metrics("default", "{'active': 0, 'cancelled': 2}");
    struct run run = client(
        128 + SIGPIPE,
        "printf 'quick\\nlate\\nslow\\n' | taskpool map script x={} -r | (head -n 1; exec <&-; touch gone)");
    assert_string_equal(run.err, "");
    await_metrics("default", "{'active': 0, 'cancelled': 3}");
}

TEST(a_batch_that_was_stored_but_not_answered_is_not_repeated) {
    serve(NULL, .listen = SOCKET, .store = "taskpoold.db", .fault = "disk");
    write_file("hold-syncs", "\n");
    pid_t pid = client_start("seq 50 | taskpool map echo");
    WAIT_UNTIL(file_exists("sync-is-held"));
    daemon_kill();
    unlink("hold-syncs");
    daemon_start();
    assert_counts_to(client_await(0, pid).out, 50);
    assert_int_equal(task_count("handler=echo"), 50);
}

TEST(it_rides_out_a_store_that_cannot_write) {
    serve(NULL, .store = "taskpoold.db", .fault = "disk");
    write_file("fail-syncs", "\n");
    pid_t pid = client_start("seq 50 | taskpool map echo");
    await_file_text("err", "trying again");
    unlink("fail-syncs");
    assert_counts_to(client_await(0, pid).out, 50);
    assert_int_equal(task_count("handler=echo"), 50);
}

TEST(it_rides_out_a_restart_with_tasks_queued_and_lines_unsent) {
    serve("pools: {default: {paused: true, queue_capacity: 100}}", .listen = SOCKET);
    pid_t pid = client_start("seq 300 | taskpool map echo");
    await_metrics("default", "{'queued': 100}");
    daemon_restart();
    expect(200, "PATCH /v1/pools/default {'paused': false}");
    assert_counts_to(client_await(0, pid).out, 300);
    assert_int_equal(task_count("handler=echo"), 300);
}

TEST(a_task_that_the_daemon_forgot_is_reported_not_repeated) {
    serve("pools: {default: {paused: true}}", .listen = SOCKET, .store = "memory");
    /* The fifth is in the second batch, so the ids of the first four are known by then. */
    pid_t pid = client_start("seq 5 | taskpool map echo");
    await_metrics("default", "{'queued': 5}");
    daemon_kill();
    daemon_current()->launch.config = NULL;
    daemon_start();
    assert_true(count_of(client_await(1, pid).err, " is gone") >= 4);
    assert_true(task_count("handler=echo") <= 1);
}

TEST(when_patience_ends_it_says_where_it_stopped) {
    serve(NULL, .listen = SOCKET);
    pid_t pid = 0;
    int feed = start_fed(&pid, "echo --patience 100ms");
    feed_lines(feed, "1\n2\n");
    await_file_text("out", "2\n");
    expect(200, "POST /v1/pools/default/shutdown");
    feed_lines(feed, "3\n4\n");
    assert_contains(client_await(75, pid).err, "line 3 and those after it were not submitted");
    close(feed);
}
