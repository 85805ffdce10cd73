/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The typed accessors of machine.db: how rows become structs, and what each selection holds. */
#include "machine/records/row.h"
#include "machine/records/sandboxes.h"
#include "machine/records/selection.h"
#include "support/records.h"

#define ROUNDS 200

typedef struct {
    const char *first;
    gint64 number;
    gboolean flag;
    double real;
    const char *second;
} Sample;

CROFT_ROW_TYPE(sample_type, Sample, CROFT_COLUMN(Sample, first), CROFT_COLUMN(Sample, number),
               CROFT_COLUMN(Sample, flag), CROFT_COLUMN(Sample, real),
               CROFT_COLUMN_AS(Sample, second, "other"));

static char *make_text(GRand *rand)
{
    int length = g_rand_int_range(rand, -1, 4);

    return length >= 0
               ? g_strnfill((gsize)length * length * 500, (char)g_rand_int_range(rand, 'a', 'z'))
               : NULL;
}

START_TEST(a_row_becomes_a_struct_that_owns_its_strings)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *first = make_text(rand), *second = make_text(rand);
        gint64 number = (gint64)g_rand_int_range(rand, -2, 3) * G_MAXUINT32;
        GVariant *row = croft_database_get(
            test_host.records, NULL,
            "SELECT ?1 AS other, 'x' AS unknown, ?2 AS number, nullif(?2, 0) AS flag,"
            " iif(?2 > 0, 0.5, ?2) AS real, ?3 AS first",
            "sxs", second, number, first);
        g_autofree Sample *sample = croft_row_decode(&sample_type, row);

        ck_assert_pstr_eq(sample->first, first);
        ck_assert_pstr_eq(sample->second, second);
        ck_assert_int_eq(sample->number, number);
        ck_assert_int_eq(sample->flag, number != 0);
        ck_assert(sample->real == (number > 0 ? 0.5 : (double)number));
    }
}
END_TEST

START_TEST(each_selection_holds_what_its_name_says)
{
    /* Sandbox N is in state N, and 6 and 7 are stopped. Bit N stands for it. */
    static const guint expected[CROFT_N_SELECTIONS] = {
        [CROFT_SELECT_UP] = 0x0f,
        [CROFT_SELECT_RUNNING] = 0x02,
        [CROFT_SELECT_RUNNING_OR_SUSPENDED] = 0x06,
        [CROFT_SELECT_STARTING_OR_STOPPING] = 0x09,
        [CROFT_SELECT_STOPPING_FOR_MEMORY] = 0x08,
        [CROFT_SELECT_STOPPED] = 0xd0,
        [CROFT_SELECT_WITH_MACHINE] = 0x0e,
        [CROFT_SELECT_WITH_CAUSE] = 0x48,
        [CROFT_SELECT_UP_OR_SAVED_BY_HOST] = 0x4f,
        [CROFT_SELECT_OVER_BUDGET] = 0x0a,
        [CROFT_SELECT_DUE_FOR_DELETION] = 0xa0,
        [CROFT_SELECT_DUE_FOR_STOP] = 0x12,
        [CROFT_SELECT_ONE_TIMED_DELETION] = 0x80,
    };

    for (int number = 0; number < 8; number++)
        records_add_sandbox(number % 2 ? &test_ben : &test_ann, number,
                            number < CROFT_N_STATES ? croft_state_name(number) : "stopped");
    records_write("UPDATE sandboxes SET machine = name WHERE name IN ('s1', 's2', 's3')");
    records_write("UPDATE sandboxes SET stop_cause = 'memory' WHERE name = 's3'");
    records_write("UPDATE sandboxes SET stop_cause = 'host' WHERE name = 's6'");
    records_write("UPDATE sandboxes SET idle_stop = 1 WHERE name IN ('s1', 's6')");
    records_write("UPDATE sandboxes SET expires_at = iif(name = 's4', 1, 1 << 62)");
    records_write("UPDATE sandboxes SET lease = iif(name = 's5', 1, 1 << 62)");
    records_write("UPDATE sandboxes SET delete_at = 1 WHERE name = 's7'");
    records_write("UPDATE accounts SET notice = owner");

    for (int selection = 0; selection < CROFT_N_SELECTIONS; selection++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(GPtrArray) selected = croft_records_select(&test_host, selection, &error);
        guint found = 0;

        croft_assert_ok(selected, error);
        for (guint i = 0; i < selected->len; i++) {
            const CroftSandboxSummary *sandbox = selected->pdata[i];
            int number = sandbox->id[CROFT_ID_LENGTH - 1] - '0';

            found |= 1U << number;
            ck_assert_int_eq(sandbox->owner, number % 2 ? test_ben.id : test_ann.id);
            ck_assert_int_eq(sandbox->is_up, number < CROFT_STOPPED);
            ck_assert_int_eq(sandbox->is_running, number == CROFT_RUNNING);
        }
        ck_assert_msg(found == expected[selection], "selection %d has %#x", selection, found);
    }
}
END_TEST

START_TEST(keys_and_mounts_of_version_9_stay_with_their_sandboxes)
{
    records_make_version(9);
    records_add_sandbox(&test_ann, 1, "running");
    records_add_sandbox(&test_ann, 2, "running");
    records_write("INSERT INTO keys (id, owner, hash, name, scopes, isolated, sandbox, generation,"
                  " created_at) SELECT name, 1, '', '', '', 0, id, 1, 1 FROM sandboxes");
    records_write("INSERT INTO access_tokens SELECT id, name FROM sandboxes");
    records_write("INSERT INTO volumes VALUES ('v', 1, 'v', '', 1, 1, 0)");
    records_write("INSERT INTO mounts SELECT id, 'v', '/v', 0 FROM sandboxes");
    records_upgrade();
    records_write("DELETE FROM sandboxes WHERE name = 's1'");
    ck_assert_int_eq(records_read("SELECT count(*) FROM keys"), 1);
    ck_assert_int_eq(records_read("SELECT count(*) FROM keys JOIN access_tokens USING (sandbox)"
                                  " JOIN mounts USING (sandbox)"),
                     1);

    /* In a cluster it may only have moved. */
    records_write("UPDATE instance SET joined = 1");
    records_write("DELETE FROM sandboxes");
    ck_assert_int_eq(records_read("SELECT count(*) FROM keys JOIN departures USING (sandbox)"), 1);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(records_up, records_down, a_row_becomes_a_struct_that_owns_its_strings,
                             each_selection_holds_what_its_name_says,
                             keys_and_mounts_of_version_9_stay_with_their_sandboxes)
