/* The SQLite store on a failing disk: no acknowledged task is lost, and the file stays sound.
 *
 * A sweep runs the daemon's whole life again and again, breaking its first call to the disk, then its
 * second, and so on until a life ends before the chosen call. */
#include "support/api.h"

#include <sqlite3.h>
#include <unistd.h>

static void assert_sound(const char *path) {
    sqlite3 *database = NULL;
    sqlite3_stmt *check = NULL;
    sqlite3_open_v2(path, &database, SQLITE_OPEN_READWRITE, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL); /* recovery is the daemon's job */
    sqlite3_prepare_v2(database, "PRAGMA integrity_check", -1, &check, NULL);
    const char *verdict =
        format("%s", sqlite3_step(check) == SQLITE_ROW ? (const char *)sqlite3_column_text(check, 0)
                                                       : sqlite3_errmsg(database));
    sqlite3_finalize(check);
    sqlite3_close(database);
    assert_string_equal(verdict, "ok");
}

enum { PROMISES_MAX = 8192 };

/* What the daemon has acknowledged: the task with this id will come to match this pattern. */
static struct promise { const char *id, *pattern; } promises[PROMISES_MAX];
static size_t promise_count;

static void note_promise(const char *id, const char *pattern) {
    assert_in_range(promise_count, 0, PROMISES_MAX - 1);
    promises[promise_count++] = (struct promise){id, pattern};
}

static void check_promises(void) {
    while (promise_count > 0) {
        const struct promise *promise = &promises[--promise_count];
        assert_json(expect(200, "GET /v1/tasks/%s?wait=30s", promise->id), "%s", promise->pattern);
    }
    await_metrics("default", "{'active': 0, 'queued': 0}");
}

/* Sends a change again for as long as the store is unavailable. NULL if the daemon has died. */
static struct reply *insist(const char *change) {
    struct reply *reply = NULL;
    WAIT_UNTIL((reply = request("%s", change))->status != 503 ||
               !json_matches(reply, "{'code': 'store_unavailable'}"));
    if (reply->status != 0 && reply->status / 100 != 2)
        test_fail("%.200s\ngot %d: %s", change, reply->status, reply->body);
    return reply->status ? reply : NULL;
}

/* One of each kind of write: a short-lived task, an indexed one with a blob, and a change to a stored one. */
static void do_some_work(int life) {
    struct reply *reply =
        insist(format("POST /v1/tasks?wait=30s {\"handler\": \"echo\", \"input\": %d}", life));
    if (!reply)
        return;
    note_promise(text_at(reply, "id"), reply->body);
    const char *input = format("\"%d%s\"", life, repeat("x", 2 * KIB));
    reply = insist(format(
        "POST /v1/tasks {\"handler\": \"echo\", \"input\": %s, \"idempotency_key\": \"%d\"}", input, life));
    if (!reply)
        return;
    note_promise(text_at(reply, "id"), format("{\"state\": \"succeeded\", \"result\": %s}", input));
    reply = insist("POST /v1/tasks {\"handler\": \"noop\", \"delay\": \"1h\"}");
    reply = reply ? insist(format("POST /v1/tasks/%s/cancel", text_at(reply, "id"))) : NULL;
    if (reply)
        note_promise(text_at(reply, "id"), "{\"state\": \"cancelled\"}");
}

/* Puts back the file as it was last synced. If `is_torn`, some later sectors have reached the disk too. */
static void drop_unsynced_writes(const char *path, bool is_torn) {
    enum { SECTOR = 512 };
    if (!file_exists(path))
        return;
    struct span written = read_bytes(path);
    struct span synced = read_bytes(format("%s.synced", path));
    size_t length = is_torn ? MAX(written.length, synced.length) : synced.length;
    char *left = keep(xcalloc(length + 1, 1));
    memcpy(left, synced.data, synced.length);
    for (size_t at = 0; is_torn && at < written.length; at += SECTOR)
        if (random_below(8) > 0)
            memcpy(left + at, written.data + at, MIN(SECTOR, written.length - at));
    write_bytes(path, (struct span){left, length});
}

static void cut_power(bool is_torn) {
    drop_unsynced_writes(SQLITE_FILE, is_torn);
    drop_unsynced_writes(SQLITE_FILE "-wal", is_torn);
    drop_unsynced_writes(SQLITE_FILE "-journal", is_torn);
    unlink(SQLITE_FILE "-shm");
}

static void remove_store(void) {
    const char *suffixes[] = {"", "-wal", "-shm", "-journal"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        unlink(format(SQLITE_FILE "%s", suffixes[i]));
        unlink(format(SQLITE_FILE "%s.synced", suffixes[i]));
    }
}

/* From a new store to a clean stop. Returns whether the fault happened. */
static bool live_with_fault(const char *fault, int at) {
    struct daemon *daemon = daemon_current();
    daemon->launch.variables[0] = format("FAULT=%s", fault);
    daemon->launch.variables[1] = format("FAULT_AT=%d", at);
    unlink("fault-happened");
    int status = daemon_try_start();
    if (status == DAEMON_LISTENS) {
        do_some_work(at);
        daemon_signal(SIGTERM);
        status = daemon_await_status();
    }
    bool happened = file_exists("fault-happened");
    if (strcmp(fault, "cut") == 0 && happened) {
        assert_int_equal(status, 128 + SIGKILL);
    } else if (status != 0) {
        assert_true(status == 1 && happened);
        assert_lacks(daemon_log(), "listening on");
        assert_contains(daemon_log(), "I/O error");
    }
    daemon->launch.variables[0] = NULL;
    return happened;
}

static void sweep(const char *fault, const char *binary, int fewest_calls) {
    promise_count = 0;
    serve(NULL, .store = SQLITE_FILE, .fault = "power", .binary = binary);
    int at = 0;
    for (bool happened = true; happened;) {
        daemon_kill();
        remove_store();
        happened = live_with_fault(fault, ++at);
        cut_power(strcmp(fault, "cut") == 0 && at % 2);
        daemon_start();
        check_promises();
        assert_sound(SQLITE_FILE);
    }
    print_message("swept %d calls\n", at - 1);
    assert_in_range(at, fewest_calls, INT32_MAX);
}

TEST(each_write_fails_in_turn) {
    sweep("write", RELEASE, 40);
}

TEST(each_sync_fails_in_turn) {
    sweep("sync", NULL, 8);
}

TEST(the_power_fails_before_each_write_and_each_sync_in_turn) {
    sweep("cut", RELEASE, 50);
}

/* Long enough for the log to be folded into the file and written over, several times. */
TEST(the_power_fails_under_load_again_and_again) {
    promise_count = 0;
    struct daemon *daemon = serve(NULL, .store = SQLITE_FILE, .fault = "power");
    const char *input = repeat("x", 100 * KIB);
    for (int life = 0; life < 4; life++) {
        daemon_kill();
        daemon->launch.variables[0] = "FAULT=cut";
        daemon->launch.variables[1] = format("FAULT_AT=%d", 1500 + (int)random_below(3000));
        daemon_start();
        for (bool is_alive = true; is_alive;) {
            struct reply *replies[8];
            for (size_t i = 0; i < COUNT_OF(replies); i++)
                replies[i] =
                    request_begin("POST /v1/tasks {'handler': 'noop', 'input': '%s'}", i ? "" : input);
            for (size_t i = 0; i < COUNT_OF(replies); i++) {
                WAIT_UNTIL(reply_is_complete(replies[i]));
                is_alive = is_alive && replies[i]->status;
                if (replies[i]->status)
                    note_promise(text_at(replies[i], "id"),
                                 format("{\"state\": \"succeeded\", \"input\": \"%s\"}", i ? "" : input));
            }
        }
        assert_int_equal(daemon_await_status(), 128 + SIGKILL);
        cut_power(life % 2);
        assert_sound(SQLITE_FILE);
        daemon->launch.variables[0] = NULL;
        daemon_start();
        assert_true(promise_count > 0);
        check_promises();
    }
}

/* Serves from a real file system of 32 MiB that only the daemon sees. Returns a way in to it. */
static const char *serve_from_small_volume(const char *config) {
    if (shell("mkdir volume; unshare --map-root-user --mount mount -t tmpfs none volume").status != 0)
        test_skip("this system allows no mount namespace");
    struct daemon *daemon = serve(config, .store = "volume/" SQLITE_FILE,
                                  .wrapper = {"unshare", "--map-root-user", "--mount", "sh", "-c",
                                              "mount -t tmpfs -o size=32m none volume && exec \"$@\"", "sh"});
    promise_count = 0;
    return format("/proc/%d/cwd/volume", daemon->pid);
}

static void submit_until_refused(void) {
    const char *input = repeat("x", 100 * KIB);
    struct reply *reply = NULL;
    while ((reply = request("POST /v1/tasks {'handler': 'echo', 'input': '%s'}", input))->status / 100 == 2)
        note_promise(text_at(reply, "id"), format("{\"state\": \"succeeded\", \"result\": \"%s\"}", input));
    assert_json(reply, "{'status': 503, 'code': 'store_unavailable'}");
    assert_problem(reply, NULL, "full");
}

TEST(a_full_volume_refuses_changes_loses_nothing_and_recovers_once_space_is_freed) {
    const char *volume = serve_from_small_volume("handlers: {job: {command: [cat, gate]}}");
    shell("mkfifo gate; head -c 16M /dev/zero >%s/ballast", volume);
    const char *running = submit("{'handler': 'job'}");
    await_state(running, "running");
    submit_until_refused();
    assert_true(promise_count > 0);
    shell("cat /dev/zero >>%s/ballast", volume);
    submit_until_refused();
    write_file("gate", "finished while the disk was full");
    note_promise(running,
                 "{\"attempts\": 1, \"result\": {\"stdout\": \"finished while the disk was full\"}}");
    for (int i = 0; i < 100; i++)
        expect(503, "POST /v1/tasks {'handler': 'noop'}");
    expect(503, "GET /readyz");
    expect(200, "GET /metrics");
    get_task(promises[0].id);
    assert_contains(daemon_log(), "full");
    assert_in_range(count_of(daemon_log(), "\n"), 1, 20);

    shell("rm %s/ballast", volume);
    WAIT_UNTIL(request("GET /readyz")->status == 200);
    run_task("{'handler': 'noop'}");
    size_t count = promise_count;
    check_promises();
    /* The volume goes with the daemon, so what a crash would leave is copied out. */
    shell("cp %s/" SQLITE_FILE " %s/" SQLITE_FILE "-wal .", volume, volume);
    assert_sound(SQLITE_FILE);
    serve(NULL, .store = SQLITE_FILE);
    promise_count = count;
    check_promises();
}

TEST(a_volume_that_the_store_has_filled_is_freed_by_retention) {
    serve_from_small_volume("retention: 1h");
    for (size_t round = 1; round <= 3; round++) {
        submit_until_refused();
        daemon_reload("retention: 0");
        WAIT_UNTIL(request("GET /v1/tasks/%s", promises[promise_count - 1].id)->status == 404);
        WAIT_UNTIL(request("POST /v1/tasks?wait=30s {'handler': 'noop'}")->status == 200);
        daemon_reload("retention: 1h");
        WAIT_UNTIL(count_of(daemon_log(), "is reloaded") == 2 * round);
    }
}
