/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "support/suite.h"

#include <signal.h>
#include <stdlib.h>

#define TEST_TIMEOUT_SECONDS 120
#define DEFAULT_SEED 20261225

int croft_test_run(const char *name, const TTest *const *tests, SFun setup, SFun teardown)
{
    Suite *suite = suite_create(name);
    TCase *all = tcase_create("all");

    /* nohup and a shell's "&" ignore these, and what a test starts would inherit that. */
    signal(SIGHUP, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    signal(SIGQUIT, SIG_DFL);
    tcase_set_timeout(all, TEST_TIMEOUT_SECONDS);
    if (setup != NULL || teardown != NULL)
        tcase_add_checked_fixture(all, setup, teardown);
    for (; *tests != NULL; tests++)
        tcase_add_test(all, *tests);
    suite_add_tcase(suite, all);

    SRunner *runner = srunner_create(suite);
    srunner_set_tap(runner, "-");
    srunner_run_all(runner, CK_SILENT);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

GRand *croft_test_rand_new(void)
{
    const char *seed = g_getenv("CROFT_TEST_SEED");

    return g_rand_new_with_seed(seed != NULL ? g_ascii_strtoull(seed, NULL, 10) : DEFAULT_SEED);
}

void croft_test_check_error(GError **error, CroftError code, const char *part, const char *file,
                            int line)
{
    ck_assert_msg(*error != NULL, "%s:%d: it did not fail", file, line);
    ck_assert_msg(g_error_matches(*error, CROFT_ERROR, code) && strstr((*error)->message, part),
                  "%s:%d: wanted error %d with \"%s\", got %d: %s", file, line, code, part,
                  (*error)->code, (*error)->message);
    g_clear_error(error);
}
