/* What every unit test includes: cmocka and a few assertions in weir's types. */
#pragma once

#include "base/status.h"
#include "base/str.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Defines main(). Its arguments are cmocka_unit_test(name), one for each test. */
#define TEST_MAIN(...)                                    \
    int main(void)                                        \
    {                                                     \
        const struct CMUnitTest tests[] = {__VA_ARGS__};  \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }

/* `call` must succeed; if it does not, the test prints what it wrote to the weir_error `err`. */
#define assert_ok(call, err)                                  \
    do {                                                      \
        if ((call) != WEIR_OK) fail_msg("%s", (err).message); \
    } while (0)

#define assert_contains(text, part)                                                      \
    do {                                                                                 \
        const char *text_ = (text), *part_ = (part);                                     \
        if (strstr(text_, part_) == NULL) fail_msg("\"%s\" lacks \"%s\"", text_, part_); \
    } while (0)

#define assert_str(actual, expected)                                               \
    do {                                                                           \
        weir_str actual_ = (actual);                                               \
        const char *expected_ = (expected);                                        \
        if (!weir_str_is(actual_, expected_))                                      \
            fail_msg("\"%.*s\" is not \"%s\"", WEIR_STR_ARGS(actual_), expected_); \
    } while (0)
