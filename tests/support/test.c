#include "support/test.h"

#include "support/system.h"

#include <backtrace.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_TESTS = 256, LONGEST_SHOWN = 4000 };

static struct test {
    const char *name;
    void (*body)(void);
} tests[MOST_TESTS];
static size_t test_count;

struct deferred {
    void (*action)(void *);
    void *argument;
    struct deferred *next;
};

static struct deferred *deferred;
static bool cut_short, skipped;
static unsigned short random_state[3];

void test_register(const char *name, void (*body)(void)) {
    if (test_count == MOST_TESTS)
        abort();
    tests[test_count++] = (struct test){name, body};
}

static int print_frame(void *unused, uintptr_t address, const char *file, int line, const char *function) {
    (void)unused, (void)address;
    const char *path = file ? strstr(file, "tests/") : NULL;
    while (path && strstr(path + 1, "tests/"))
        path = strstr(path + 1, "tests/");
    if (path && !strstr(path, "support/"))
        fprintf(stderr, "    at %s:%d (%s)\n", path, line, function);
    return 0;
}

void test_fail(const char *format, ...) {
    FORMAT_ARGUMENTS(message, format_list, format);
    fprintf(stderr, "%.*s\n", LONGEST_SHOWN, message);
    static struct backtrace_state *symbols;
    if (!symbols)
        symbols = backtrace_create_state(NULL, 0, NULL, NULL);
    backtrace_full(symbols, 0, print_frame, NULL, NULL);
    fail();
    abort();
}

void test_skip(const char *reason) {
    fprintf(stderr, "skipped: %s\n", reason);
    skipped = true;
    skip();
    abort();
}

void defer(void (*action)(void *), void *argument) {
    struct deferred *entry = xmalloc(sizeof *entry);
    *entry = (struct deferred){action, argument, deferred};
    deferred = entry;
}

/* Memory goes last, since the other actions may still read it. */
static struct buffer kept;

void *keep(void *memory) {
    buffer_append(&kept, &memory, sizeof memory);
    return memory;
}

static void run_deferred(void) {
    while (deferred) {
        struct deferred entry = *deferred;
        free(deferred);
        deferred = entry.next;
        entry.action(entry.argument);
    }
    for (size_t i = 0; i < kept.length / sizeof(void *); i++)
        free(((void **)(void *)kept.data)[i]);
    buffer_free(&kept);
}

bool test_was_cut_short(void) {
    return cut_short;
}

bool test_has_failed(void) {
    return cut_short && !skipped;
}

const char *format_list(const char *format, va_list arguments) {
    char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    return keep(text);
}

const char *format(const char *format, ...) {
    FORMAT_ARGUMENTS(text, format_list, format);
    return text;
}

const char *repeat(const char *text, size_t times) {
    struct buffer out = {0};
    for (size_t i = 0; i < times; i++)
        buffer_append_text(&out, text);
    return keep(buffer_take(&out));
}

void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part))
        test_fail("expected to find `%s` in:\n%s", part, text);
}

void assert_lacks(const char *text, const char *part) {
    if (strstr(text, part))
        test_fail("expected no `%s` in:\n%s", part, text);
}

size_t count_of(const char *text, const char *part) {
    size_t count = 0;
    for (const char *at = strstr(text, part); at; at = strstr(at + strlen(part), part))
        count++;
    return count;
}

uint64_t random_below(uint64_t limit) {
    uint64_t high = (uint32_t)jrand48(random_state);
    return (high << 32 | (uint32_t)jrand48(random_state)) % limit;
}

bool test_pause(int64_t since_us) {
    int64_t waited_us = clock_steady_us() - since_us;
    usleep((useconds_t)MIN(500 + waited_us / 8, 50 * US_PER_MS));
    return waited_us < PATIENCE_MS * US_PER_MS;
}

void test_keep_waiting(int64_t since_us, const char *condition) {
    if (!test_pause(since_us))
        test_fail("gave up waiting until %s", condition);
}

static void run_body(void **state) {
    const struct test *test = *state;
    const char *seed_text = getenv("TEST_SEED");
    uint64_t seed = seed_text ? strtoull(seed_text, NULL, 10) : 1;
    memcpy(random_state, &seed, sizeof random_state);
    cut_short = skipped = false;
    enter_scratch_folder();
    test->body();
    run_deferred();
}

/* Something is left to do only if an assertion jumped out of run_body. */
static int clean_up(void **state) {
    (void)state;
    cut_short = true;
    run_deferred();
    return 0;
}

/* Each argument is the name of a test to run, or a pattern such as 'cancel*'. */
int main(int count, char **patterns) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    static struct CMUnitTest chosen[MOST_TESTS];
    size_t chosen_count = 0;
    for (size_t i = 0; i < test_count; i++) {
        bool wanted = count == 1;
        for (int p = 1; p < count; p++)
            wanted |= fnmatch(patterns[p], tests[i].name, 0) == 0;
        if (wanted)
            chosen[chosen_count++] = (struct CMUnitTest){tests[i].name, run_body, NULL, clean_up, &tests[i]};
    }
    if (chosen_count == 0) {
        fputs("no test has that name\n", stderr);
        return 1;
    }
    return _cmocka_run_group_tests(patterns[0], chosen, chosen_count, NULL, NULL) > 0;
}
