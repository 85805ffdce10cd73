/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What every Check program shares. */
#pragma once

#include <check.h>

#include "common/error.h"

/* Runs the tests, each in a process of its own, and reports in TAP. */
#define CROFT_TEST_MAIN(...)                                                                       \
    int main(void)                                                                                 \
    {                                                                                              \
        const TTest *const tests[] = {__VA_ARGS__, NULL};                                          \
        return croft_test_run(__FILE__, tests, NULL, NULL);                                        \
    }

/* The same, with @setup and @teardown run around each test. */
#define CROFT_TEST_MAIN_WITH_FIXTURE(setup, teardown, ...)                                         \
    int main(void)                                                                                 \
    {                                                                                              \
        const TTest *const tests[] = {__VA_ARGS__, NULL};                                          \
        return croft_test_run(__FILE__, tests, setup, teardown);                                   \
    }

int croft_test_run(const char *name, const TTest *const *tests, SFun setup, SFun teardown);

/* For property-based tests: the same numbers on every run, unless $CROFT_TEST_SEED is set. */
GRand *croft_test_rand_new(void);

#define croft_assert_ok(result, error)                                                             \
    do {                                                                                           \
        gboolean succeeded_ = !!(result);                                                          \
        ck_assert_msg(succeeded_, "%s: %s", #result, (error) ? (error)->message : "no error set"); \
    } while (0)

/* Checks the code and a part of the message, then clears @error. */
#define croft_assert_error(error, code, part)                                                      \
    croft_test_check_error(&(error), code, part, __FILE__, __LINE__)

void croft_test_check_error(GError **error, CroftError code, const char *part, const char *file,
                            int line);
