/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Spans, prices and their sums. Time is made to pass by moving the spans. */
#include "machine/account/quota.h"
#include "machine/account/usage.h"
#include "machine/records/instance.h"
#include "machine/records/sandboxes.h"
#include "support/records.h"

#define ROUNDS 300
#define DAY_ONE (1000 * G_TIME_SPAN_DAY)
#define FIRST "00000000000000000001"

static GVariant *get(CroftUsageQuery query)
{
    g_autoptr(GError) error = NULL;

    query.by = query.by != NULL ? query.by : "sandbox";
    query.to = query.to != 0 ? query.to : G_MAXINT32 * G_TIME_SPAN_SECOND * 9;
    query.limit = query.limit != 0 ? query.limit : CROFT_PAGE_ROWS_MAX;

    GVariant *usage = croft_usage_get(&test_host, &query, &error);
    croft_assert_ok(usage, error);
    return g_variant_ref_sink(usage);
}

static double field_of(GVariant *row, const char *field)
{
    double value = -1;

    ck_assert(g_variant_lookup(row, field, "d", &value));
    return value;
}

static double total(CroftUsageQuery query, const char *field)
{
    g_autoptr(GVariant) usage = get(query);
    g_autoptr(GVariant) row = g_variant_lookup_value(usage, "total", NULL);

    return field_of(row, field);
}

static void set_prices(double tiny, double large)
{
    g_autoptr(GError) error = NULL;

    test_host.settings.prices[0] = tiny;
    test_host.settings.prices[3] = large;
    croft_assert_ok(croft_usage_apply_prices(&test_host, &error), error);
}

/* The real time that a test takes is far below the hour that it checks. */
static void pass_an_hour(void)
{
    records_write("UPDATE spans SET started_at = started_at - 3600000000 WHERE ended_at IS NULL");
}

static int hours(double seconds)
{
    return (int)(seconds / 3600 + 0.5);
}

START_TEST(only_running_and_suspended_accrue)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    int up = 0, running = 0;

    records_add_sandbox(&test_ann, 1, "starting");
    for (int round = 0; round < ROUNDS; round++) {
        int state = g_rand_int_range(rand, 0, CROFT_N_STATES);

        records_set_state(1, croft_state_name(state));
        if (g_rand_boolean(rand))
            ck_assert(croft_usage_note_labels(&test_host, FIRST, NULL));
        pass_an_hour();
        up += state == CROFT_RUNNING || state == CROFT_SUSPENDED;
        running += state == CROFT_RUNNING;
    }
    records_write("DELETE FROM sandboxes");
    pass_an_hour();
    ck_assert_int_eq(hours(total((CroftUsageQuery){&test_ann}, "seconds")), up);
    ck_assert_int_eq(hours(total((CroftUsageQuery){&test_ann}, "memoryGibSeconds")), up);
    ck_assert_int_eq(hours(total((CroftUsageQuery){&test_ann}, "cpuSeconds")), running);
    ck_assert(total((CroftUsageQuery){&test_ben}, "seconds") == 0);
}
END_TEST

START_TEST(every_size_has_a_price_and_the_past_keeps_its_own)
{
    static const struct {
        int cpus, gib;
        double price;
    } sizes[] = {{1, 1, 1}, {1, 2, 10}, {4, 8, 10}, {8, 16, 10}, {16, 32, 20}, {2, 64, 40}};

    set_prices(1, 10);
    records_add_sandbox(&test_ann, 1, "stopped");
    for (gsize i = 0; i < G_N_ELEMENTS(sizes); i++) {
        records_write("UPDATE sandboxes SET state = 'running', cpus = %d, memory = %d << 30",
                      sizes[i].cpus, sizes[i].gib);
        ck_assert(records_read("SELECT price FROM spans WHERE ended_at IS NULL") == sizes[i].price);
        records_set_state(1, "stopped");
    }
    records_write("DELETE FROM spans");
    records_add_sandbox(&test_ann, 2, "running");
    pass_an_hour();
    set_prices(5, -1);
    pass_an_hour();
    ck_assert_double_eq_tol(total((CroftUsageQuery){&test_ann}, "cost"), 6, 0.5);
}
END_TEST

static void add_span(int owner, int number, const char *labels, int from, int to)
{
    records_write("INSERT INTO spans VALUES (NULL, %d, '%020d', 's%d', 2, 4 << 30, 0, '%s', 3600,"
                  " %" G_GINT64_FORMAT ", %" G_GINT64_FORMAT ")",
                  owner, number, number, labels, DAY_ONE + from * G_TIME_SPAN_SECOND,
                  DAY_ONE + to * G_TIME_SPAN_SECOND);
}

/* Reads one row to a page. */
static void assert_rows(CroftUsageQuery query, const char *expected)
{
    g_autoptr(GString) seen = g_string_new(NULL);
    g_autofree char *cursor = NULL;

    query.limit = 1;
    do {
        g_autoptr(GVariant) usage = get(query);
        g_autoptr(GVariant) rows = g_variant_lookup_value(usage, "usage", NULL);

        for (gsize i = 0; i < g_variant_n_children(rows); i++) {
            g_autoptr(GVariant) row = g_variant_get_child_value(rows, i);

            g_string_append_printf(seen, "%s=%g ", croft_vardict_text(row, "name"),
                                   field_of(row, "seconds"));
        }
        g_free(cursor);
        query.cursor = cursor = g_strdup(croft_vardict_text(usage, "next"));
    } while (cursor != NULL);
    ck_assert_str_eq(seen->str, expected);
}

START_TEST(sums_are_grouped_clipped_and_paged)
{
    g_autoptr(GVariant) red = g_variant_ref_sink(g_variant_new_parsed("{'team': 'r&d %'}"));
    CroftOwner restricted = {test_ann.id, FALSE, FIRST};

    add_span(1, 1, "{\"team\":\"r&d %\"}", 0, 10);
    add_span(1, 1, "{\"team\":\"web\"}", 10, 30);
    add_span(1, 2, "{\"team\":\"r&d %\",\"a\":\"b\"}", 5, 6);
    add_span(1, 3, "{}", 100, 104);
    add_span(2, 4, "{\"team\":\"web\"}", 0, 7);
    assert_rows((CroftUsageQuery){&test_ann}, "s1=30 s2=1 s3=4 ");
    assert_rows((CroftUsageQuery){&test_ann, .by = "label", .label = "team"},
                "=4 r&d %=11 web=20 ");
    assert_rows((CroftUsageQuery){NULL, .by = "owner"}, "ann=35 ben=7 ");
    assert_rows((CroftUsageQuery){&test_ann, .labels = red}, "s1=10 s2=1 ");
    assert_rows((CroftUsageQuery){&test_ann, .sandbox = "s2"}, "s2=1 ");
    assert_rows((CroftUsageQuery){&restricted, .by = "owner"}, "ann=30 ");
    assert_rows((CroftUsageQuery){&restricted, .sandbox = "s2"}, "");
    assert_rows((CroftUsageQuery){&test_ann, DAY_ONE + 5500000, DAY_ONE + 12000000},
                "s1=6.5 s2=0.5 ");
    ck_assert(total((CroftUsageQuery){&test_ann, .limit = 1}, "cost") == 35);
    ck_assert(total((CroftUsageQuery){&test_ann}, "cpuSeconds") == 70);
    ck_assert(total((CroftUsageQuery){&test_ann}, "memoryGibSeconds") == 140);
    ck_assert(croft_usage_prune(&test_host, 100, NULL));
    assert_rows((CroftUsageQuery){NULL}, "");
}
END_TEST

START_TEST(a_lost_machine_pays_until_the_last_note)
{
    records_add_sandbox(&test_ann, 1, "running");
    pass_an_hour();
    ck_assert(croft_records_note_alive(&test_host, NULL));
    /* The host is off for an hour. */
    pass_an_hour();
    records_write("UPDATE instance SET alive_at = alive_at - 3600000000");
    ck_assert(croft_usage_cut_short(&test_host, FIRST, NULL));
    set_prices(1, -1);
    records_set_state(1, "stopped");
    ck_assert_int_eq(hours(total((CroftUsageQuery){&test_ann}, "seconds")), 1);
}
END_TEST

START_TEST(a_budget_counts_this_month_alone)
{
    gint64 month = croft_month_start(g_get_real_time(), 0);
    CroftQuotaStatus status;

    set_prices(3600, -1);
    records_write("UPDATE accounts SET month = %" G_GINT64_FORMAT ", spent = 1e9",
                  croft_month_start(month, -1));
    records_add_sandbox(&test_ann, 1, "running");
    records_write("UPDATE spans SET started_at = %" G_GINT64_FORMAT, month - G_TIME_SPAN_DAY);
    for (int closed = 0; closed < 2; closed++) {
        ck_assert(croft_quota_read(&test_host, test_ann.id, &status, NULL));
        ck_assert_double_eq_tol(status.used[CROFT_QUOTA_BUDGET],
                                (double)(g_get_real_time() - month) / 1e6, 600);
        records_set_state(1, "stopped");
    }
}
END_TEST

START_TEST(times_are_read_as_people_write_them)
{
    static const char *const same[] = {"2026-03-01",
                                       "2026-03-01T00:00:00Z",
                                       "2026-03-01t00:00:00z",
                                       "2026-03-01 00:00:00",
                                       "2026-03-01T02:00:00+02:00",
                                       "2026-03-01T02:00:00 02:00",
                                       "2026-03-01T00:00:00.000Z"};
    static const char *const bad[] = {"", "now", "2026-02-30", "1969-01-01", "99999-01-01", " "};
    g_autoptr(GError) error = NULL;
    gint64 time;

    for (gsize i = 0; i < G_N_ELEMENTS(same); i++) {
        croft_assert_ok(croft_usage_parse_time("from", same[i], &time, &error), error);
        ck_assert_int_eq(time, 1772323200 * G_TIME_SPAN_SECOND);
    }
    for (gsize i = 0; i < G_N_ELEMENTS(bad); i++) {
        ck_assert(!croft_usage_parse_time("from", bad[i], &time, &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "\"from\"");
    }
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(records_up, records_down, only_running_and_suspended_accrue,
                             every_size_has_a_price_and_the_past_keeps_its_own,
                             sums_are_grouped_clipped_and_paged,
                             a_lost_machine_pays_until_the_last_note,
                             a_budget_counts_this_month_alone, times_are_read_as_people_write_them)
