/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The usage of a cluster counts each span once, whichever hosts come and go. */
#include "machine/account/usage.h"
#include "machine/cluster/usage-copies.h"
#include "support/simulated-hosts.h"

#define STEPS 120
/* More than a page of a copy. */
#define MANY 600

static int spans_made;

/* Of one second each, for each owner, in three teams. */
static void add_spans(int index, int count)
{
    simulated_use(&simulated[index]);
    records_write("WITH n(i) AS (SELECT %d UNION ALL SELECT i + 1 FROM n WHERE i < %d)"
                  " INSERT INTO spans (owner, sandbox, name, cpus, memory, suspended, labels,"
                  " price, started_at, ended_at) SELECT o.id, o.name || i, 's' || i, 2, 1 << 30, 0,"
                  " json_object('team', 't' || (i %% 3)), 3600, (unixepoch() - 9) * 1000000,"
                  " (unixepoch() - 8) * 1000000 FROM n CROSS JOIN owners o",
                  spans_made, spans_made + count - 1);
    spans_made += count;
}

/* Twice, so that a copy which has lost its source is copied on. */
static void update_copies(void)
{
    for (int i = 0; i < 2 * SIMULATED_HOSTS; i++) {
        SimulatedHost *host = &simulated[i % SIMULATED_HOSTS];
        g_autoptr(GError) error = NULL;

        if (host->is_member && host->is_up)
            croft_assert_ok(croft_usage_copies_update(&host->host, &error), error);
    }
}

static GVariant *get(int index, CroftUsageQuery query, GError **error)
{
    query.by = query.label != NULL ? "label" : "sandbox";
    query.to = g_get_real_time() + G_TIME_SPAN_DAY;
    query.limit = query.limit != 0 ? query.limit : 1;

    GVariant *usage = croft_usage_get(&simulated[index].host, &query, error);
    return usage != NULL ? g_variant_ref_sink(usage) : NULL;
}

static double cost_of(GVariant *row)
{
    double cost = -1;

    ck_assert(g_variant_lookup(row, "cost", "d", &cost));
    return cost;
}

static double total(int index, const CroftOwner *owner, const char *unreachable)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) usage = get(index, (CroftUsageQuery){owner}, &error);
    g_autofree const char **names = NULL;

    croft_assert_ok(usage, error);
    g_variant_lookup(usage, "unreachableHosts", "^a&s", &names);
    ck_assert_pstr_eq(names != NULL ? names[0] : NULL, unreachable);

    g_autoptr(GVariant) row = g_variant_lookup_value(usage, "total", NULL);
    return cost_of(row);
}

static int pick_member(GRand *rand, int unless)
{
    for (;;) {
        int index = g_rand_int_range(rand, 0, SIMULATED_HOSTS);

        if (simulated[index].is_member && index != unless)
            return index;
    }
}

START_TEST(nothing_is_lost_or_doubled_as_hosts_join_leave_fail_and_are_replaced)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    int members = 1;

    simulated[0].is_member = TRUE;
    add_spans(0, MANY);
    for (int step = 0; step < STEPS; step++) {
        g_autoptr(GError) error = NULL;
        int index = g_rand_int_range(rand, 0, SIMULATED_HOSTS);
        SimulatedHost *host = &simulated[index];
        int choice = members > 1 ? g_rand_int_range(rand, 0, 8) : 7;

        members += !host->is_member;
        choice = host->is_member ? choice : 7;
        host->is_member = TRUE;
        add_spans(index, 2);
        if (choice == 0) {
            host->is_up = FALSE;
            croft_assert_ok(croft_usage_copies_hand_over(&host->host, &error), error);
            croft_assert_ok(croft_records_delete_usage_copy(&host->host, NULL, &error), error);
            host->is_up = TRUE;
        } else {
            update_copies();
        }
        if (choice == 1 || choice == 2) {
            host->is_up = FALSE;
            update_copies();
            ck_assert_double_eq(total(pick_member(rand, index), &test_ann, host->name), spans_made);
            host->is_up = TRUE;
        }
        /* Forgotten: its name is taken again at once, or later. */
        if (choice == 2 || choice == 3)
            simulated_reinstall(host);
        if (choice == 0 || choice == 2) {
            host->is_member = FALSE;
            members--;
        }
        ck_assert_double_eq(total(pick_member(rand, -1), NULL, NULL), 2 * spans_made);
        update_copies();
    }
}
END_TEST

START_TEST(a_host_that_is_down_with_no_copy_in_reach_fails_the_request)
{
    g_autoptr(GError) error = NULL;

    for (int i = 0; i < 3; i++)
        simulated[i].is_member = TRUE;
    update_copies();
    simulated[0].is_up = simulated[1].is_up = FALSE;
    ck_assert_ptr_null(get(2, (CroftUsageQuery){&test_ann}, &error));
    croft_assert_error(error, CROFT_ERROR_UNAVAILABLE, "host0");
}
END_TEST

START_TEST(a_running_sandbox_counts_until_the_last_copy_and_then_to_its_end)
{
    simulated[0].is_member = simulated[1].is_member = TRUE;
    add_spans(1, 1);
    records_write("UPDATE spans SET ended_at = NULL");
    update_copies();
    simulated[1].is_up = FALSE;

    double until_copy = total(0, &test_ann, "host1");
    ck_assert_double_ge(until_copy, 9);
    ck_assert_double_eq(total(0, &test_ann, "host1"), until_copy);

    simulated[1].is_up = TRUE;
    records_write("UPDATE spans SET ended_at = started_at + 2000000");
    update_copies();
    simulated[1].is_member = FALSE;
    ck_assert_double_eq(total(0, &test_ann, NULL), 2);
    ck_assert_double_eq(total(0, &(CroftOwner){1, .sandbox = "another"}, NULL), 0);
}
END_TEST

START_TEST(pages_add_up_the_rows_of_all_hosts)
{
    g_autofree char *cursor = NULL;
    g_autoptr(GString) found = g_string_new(NULL);

    for (int i = 0; i < SIMULATED_HOSTS; i++) {
        simulated[i].is_member = TRUE;
        add_spans(i, i + 1);
    }
    update_copies();
    simulated[2].is_up = FALSE;
    for (int page = 0; page == 0 || cursor != NULL; page++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(GVariant) usage =
            get(page % 2, (CroftUsageQuery){&test_ben, .label = "team", .cursor = cursor}, &error);

        croft_assert_ok(usage, error);

        g_autoptr(GVariant) rows = g_variant_lookup_value(usage, "usage", NULL);
        g_autoptr(GVariant) row = g_variant_get_child_value(rows, 0);
        g_string_append_printf(found, "%s=%d ", croft_vardict_text(row, "key"), (int)cost_of(row));
        g_free(cursor);
        cursor = g_strdup(croft_vardict_text(usage, "next"));
    }
    ck_assert_str_eq(found->str, "t0=4 t1=3 t2=3 ");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(simulated_up, simulated_down,
                             nothing_is_lost_or_doubled_as_hosts_join_leave_fail_and_are_replaced,
                             a_host_that_is_down_with_no_copy_in_reach_fails_the_request,
                             a_running_sandbox_counts_until_the_last_copy_and_then_to_its_end,
                             pages_add_up_the_rows_of_all_hosts)
