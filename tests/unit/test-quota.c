/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Owners' limits, and their budgets' notices. */
#include "machine/account/budget.h"
#include "machine/account/owner-admin.h"
#include "machine/account/quota.h"
#include "support/records.h"

#define RACERS 64
#define ROUNDS 300

static void set_quota(const char *quotas)
{
    g_autoptr(GVariant) given = g_variant_ref_sink(g_variant_new_parsed(quotas, NULL));
    g_autoptr(GError) error = NULL;
    GVariant *owner = croft_owners_set_quota(&test_host, "ben", given, &error);

    croft_assert_ok(owner, error);
    g_variant_unref(g_variant_ref_sink(owner));
}

static gboolean add_and_admit(gpointer number, GError **error)
{
    return croft_database_write(
               test_host.records, CROFT_COMMIT_LAZY, error,
               "INSERT INTO sandboxes (id, owner, name, state, image, cpus, memory, disk, isolated,"
               " no_env, created_at, last_activity) VALUES (printf('%020d', ?1), 2, 's' || ?1,"
               " 'starting', 'base', 1, 1 << 30, 10 << 30, 0, 0, 1, 1)",
               "i", GPOINTER_TO_INT(number)) &&
           croft_quota_admit(&test_host, test_ben.id, (CroftGrowth){1, TRUE, TRUE, TRUE}, error);
}

/* Returns the error, or NULL. */
static gpointer start(gpointer number)
{
    GError *error = NULL;

    return croft_database_transact(test_host.records, CROFT_COMMIT_LAZY, add_and_admit, number,
                                   &error)
               ? NULL
               : error;
}

static void assert_refused(CroftError code, const char *part)
{
    g_autoptr(GError) error = start(GINT_TO_POINTER(999));

    croft_assert_error(error, code, part);
}

START_TEST(racers_get_exactly_the_default_fifty_places)
{
    GThread *threads[RACERS];

    for (int i = 0; i < RACERS; i++)
        threads[i] = g_thread_new("racer", start, GINT_TO_POINTER(i));
    for (int i = 0; i < RACERS; i++) {
        g_autoptr(GError) error = g_thread_join(threads[i]);

        if (error != NULL)
            croft_assert_error(error, CROFT_ERROR_LIMIT_REACHED, "your limit is 50");
    }
    ck_assert(records_read("SELECT count(*) FROM sandboxes") == 50);
    ck_assert(records_read("SELECT count(*) FROM starts") == 50);
    ck_assert(records_read("SELECT count(*) FROM events") == 50);
}
END_TEST

START_TEST(each_limit_refuses_with_its_own_words)
{
    records_add_sandbox(&test_ann, 1, "running");
    records_add_sandbox(&test_ben, 2, "suspended");
    records_add_sandbox(&test_ben, 3, "stopped");
    test_host.settings.prices[0] = 1;
    set_quota("{'running': <1>}");
    assert_refused(CROFT_ERROR_LIMIT_REACHED, "2 sandboxes running");
    set_quota("{'running': <'default'>, 'memory': <'1.5G'>}");
    assert_refused(CROFT_ERROR_LIMIT_REACHED, "of memory");
    set_quota("{'memory': <'OFF'>, 'storage': <'29G'>}");
    assert_refused(CROFT_ERROR_LIMIT_REACHED, "of storage");
    set_quota("{'storage': <'30G'>, 'budget': <0.0>}");
    assert_refused(CROFT_ERROR_BUDGET_EXHAUSTED, "0 USD");
    set_quota("{'budget': <'0.5'>, 'startsPerMinute': <0>}");
    assert_refused(CROFT_ERROR_LIMIT_REACHED, "a minute");
    set_quota("{'startsPerMinute': <'1'>}");

    /* What a rollback is about to take counts too. */
    records_write("UPDATE sandboxes SET next_disk = 11 << 30 WHERE name = 's2'");
    assert_refused(CROFT_ERROR_LIMIT_REACHED, "of storage");
    records_write("UPDATE sandboxes SET next_disk = 0");
    ck_assert_ptr_null(start(GINT_TO_POINTER(4)));
}
END_TEST

static void pass_seconds(int seconds)
{
    records_write("UPDATE starts SET time = time - %d * 1000000", seconds);
}

START_TEST(retry_after_is_enough_and_not_much_more)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    int refusals = 0;

    set_quota("{'startsPerMinute': <5>}");
    for (int round = 0; round < ROUNDS; round++) {
        CroftGrowth growth = {g_rand_int_range(rand, 1, 6)};
        g_autoptr(GError) error = NULL;

        pass_seconds(20 * g_rand_int_range(rand, 0, 3));
        if (!croft_quota_admit(&test_host, test_ben.id, growth, &error)) {
            int wait = (int)strtol(strrchr(error->message, ' '), NULL, 10);

            croft_assert_error(error, CROFT_ERROR_RATE_LIMITED, " [Retry-After: ");
            ck_assert(wait >= 1 && wait <= 60);
            refusals++;
            /* Starts lie on a grid of 20 s, so this leaves the test 9 s to be slow in. */
            pass_seconds(wait - 10);
            ck_assert(!croft_quota_admit(&test_host, test_ben.id, growth, NULL));
            pass_seconds(10);
            croft_assert_ok(croft_quota_admit(&test_host, test_ben.id, growth, &error), error);
        }
        ck_assert(records_read("SELECT count(*) FROM starts") <= 5);
        /* Back onto the grid. */
        gint64 now = g_get_real_time();
        records_write("UPDATE starts SET time = %" G_GINT64_FORMAT " - (%" G_GINT64_FORMAT
                      " - time + 10000000) / 20000000 * 20000000",
                      now, now);
    }
    ck_assert_int_gt(refusals, ROUNDS / 10);
}
END_TEST

static void assert_review(double spent, guint to_stop, int warnings, int exhaustions)
{
    g_autoptr(GError) error = NULL;

    records_write("UPDATE accounts SET spent = %f,"
                  " month = unixepoch('now', 'start of month') * 1000000",
                  spent);

    g_autoptr(GPtrArray) rows = croft_budget_review(&test_host, &error);
    croft_assert_ok(rows, error);
    ck_assert_uint_eq(rows->len, to_stop);
    ck_assert(records_read("SELECT count(*) FROM events WHERE type = 'budget.warning'") ==
              warnings);
    ck_assert(records_read("SELECT count(*) FROM events WHERE type = 'budget.exhausted'") ==
              exhaustions);
}

START_TEST(a_budget_warns_once_and_always_before_it_runs_out)
{
    records_add_sandbox(&test_ann, 1, "running");
    records_add_sandbox(&test_ben, 2, "running");
    records_add_sandbox(&test_ben, 3, "stopped");
    test_host.settings.prices[0] = 1;
    set_quota("{'budget': <10>}");
    assert_review(7.9, 0, 0, 0);
    assert_review(8, 0, 1, 0);
    assert_review(9.9, 0, 1, 0);
    assert_review(10, 1, 1, 1);
    assert_review(11, 1, 1, 1);
    set_quota("{'budget': <100>}");
    assert_review(11, 0, 1, 1);
    assert_review(500, 1, 2, 2);
    set_quota("{'budget': <'off'>}");
    assert_review(500, 0, 2, 2);
}
END_TEST

START_TEST(a_budget_that_nothing_could_use_up_is_named)
{
    g_autoptr(GError) error = NULL;

    set_quota("{'budget': <0>}");
    croft_assert_ok(croft_budget_check_all(&test_host, &error), error);
    test_host.settings.prices[4] = 1;
    test_host.settings.owner_budget = 7;
    set_quota("{'budget': <5>}");
    croft_assert_ok(croft_budget_check_all(&test_host, &error), error);

    test_host.settings.prices[4] = 0;
    ck_assert(!croft_budget_check_all(&test_host, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "OwnerBudget: A budget of 7 USD");
    test_host.settings.owner_budget = -1;
    ck_assert(!croft_budget_check_all(&test_host, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "ben: A budget of 5 USD");
}
END_TEST

START_TEST(bad_quotas_change_nothing)
{
    static const char *const cases[][2] = {
        {"{'running': <7>, 'colour': <1>}", "colour"},
        {"{'running': <-1>}", "running"},
        {"{'running': <1.5>}", "running"},
        {"{'running': <true>}", "running"},
        {"{'running': <7>, 'memory': <'lots'>}", "memory"},
        {"{'budget': <'nan'>}", "budget"},
        {"{'budget': <'1e99'>}", "budget"},
        {"{'budget': <'12,50'>}", "12.50"},
        {"{'running': <7>, 'budget': <5>}", "no prices"},
        {"{'storage': <''>}", "storage"},
    };
    g_autoptr(GError) error = NULL;

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GVariant) given = g_variant_ref_sink(g_variant_new_parsed(cases[i][0], NULL));

        ck_assert_ptr_null(croft_owners_set_quota(&test_host, "ben", given, &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, cases[i][1]);
        ck_assert_ptr_null(croft_owners_add(&test_host, "fresh", given, &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, cases[i][1]);
    }
    ck_assert(records_read("SELECT count(max_running) FROM accounts") == 0);
    ck_assert(records_read("SELECT count(*) FROM owners") == 2);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(records_up, records_down, racers_get_exactly_the_default_fifty_places,
                             each_limit_refuses_with_its_own_words,
                             retry_after_is_enough_and_not_much_more,
                             a_budget_warns_once_and_always_before_it_runs_out,
                             a_budget_that_nothing_could_use_up_is_named, bad_quotas_change_nothing)
