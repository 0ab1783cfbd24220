/* test.h - cmocka without the lists: define tests with TEST, and main comes from here.
 *
 * Each test runs in an empty folder of its own. What any helper returns lives until the test ends, so
 * tests free nothing. Only the test's own thread may call. */
#ifndef SUPPORT_TEST_H
#define SUPPORT_TEST_H

#include "base/buffer.h"
#include "base/clock.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name)                                                                                           \
    static void name(void);                                                                                  \
    __attribute__((constructor)) static void register_##name(void) {                                         \
        test_register(#name, name);                                                                          \
    }                                                                                                        \
    static void name(void)

void test_register(const char *name, void (*body)(void));

/* Ends the test, printing the message and the calls that led to it. */
PRINTF_LIKE(1) _Noreturn void test_fail(const char *format, ...);
_Noreturn void test_skip(const char *reason);

/* Runs `action` when the test ends, however it ends; the last deferred runs first. */
void defer(void (*action)(void *), void *argument);
/* For deferred actions, which must not fail a test that has already been cut short. */
bool test_was_cut_short(void);
bool test_has_failed(void);

/* Frees `memory`, which may be NULL, when the test ends. */
void *keep(void *memory);
NEVER_NULL PRINTF_LIKE(1) const char *format(const char *format, ...);
NEVER_NULL const char *format_list(const char *format, va_list arguments);
NEVER_NULL const char *repeat(const char *text, size_t times);

/* Declares `text`, made by `formatter` from the calling function's `...`. */
#define FORMAT_ARGUMENTS(text, formatter, last_parameter)                                                    \
    va_list arguments;                                                                                       \
    va_start(arguments, last_parameter);                                                                     \
    const char *const text = formatter(last_parameter, arguments);                                           \
    va_end(arguments)

void assert_contains(const char *text, const char *part);
void assert_lacks(const char *text, const char *part);
size_t count_of(const char *text, const char *part);

/* From 0 to limit - 1. Every test starts from the same seed: TEST_SEED, or 1. */
uint64_t random_below(uint64_t limit);

/* How long any wait may take. It is generous, since only a failing test pays it. */
#define PATIENCE_MS (20 * SECOND_MS)

#define WAIT_UNTIL(condition)                                                                                \
    for (int64_t since_us = clock_steady_us(); !(condition);)                                                \
    test_keep_waiting(since_us, #condition)

/* Pauses briefly and returns true, or returns false once patience has run out. */
bool test_pause(int64_t since_us);
void test_keep_waiting(int64_t since_us, const char *condition);

#endif
