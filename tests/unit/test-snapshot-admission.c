/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Who may keep how many snapshots, and whose names and labels choose one. */
#include "machine/account/snapshot-admission.h"
#include "machine/records/listing.h"
#include "support/records.h"

#define OWNER CROFT_MADE_BY_OWNER
#define GUEST CROFT_MADE_BY_GUEST
#define RESTRICTED_KEY CROFT_MADE_BY_KEY
#define SANDBOX "00000000000000000001"
#define TRIES_MAX 100

static CroftSnapshot spec_of(const char *made_by, const char *sandbox, const char *name,
                             gint64 bytes)
{
    return (CroftSnapshot){&test_host,         .owner = test_ann.id,
                           .name = name,       .sandbox = sandbox,
                           .made_by = made_by, .size = {1, CROFT_GIB, 10 * CROFT_GIB},
                           .disk_used = bytes};
}

/* Each has the label role=base, and is newer than the one before. */
static gboolean add(CroftSnapshot spec, GError **error)
{
    static int number;

    if (!croft_snapshot_admit(&spec, error) || !croft_snapshot_clear_name(&spec, error))
        return FALSE;
    number++;
    records_write(
        "INSERT INTO snapshots (id, owner, name, sandbox, made_by, image, cpus, memory, disk,"
        " isolated, no_env, created_at, disk_item, disk_used) VALUES"
        " ('%020d', 1, '%s', '%s', '%s', 'base', 1, 1, 1, 0, 0, %d, 'item', %" G_GINT64_FORMAT ")",
        1000 + number, spec.name, spec.sandbox, spec.made_by, number, spec.disk_used);
    records_write("INSERT INTO pairs VALUES ('%020d', 'label', 'role', 'base')", 1000 + number);
    return TRUE;
}

/* Returns how many were made before the refusal with those @words. */
static int add_until_refused(const char *made_by, const char *sandbox, gint64 bytes,
                             const char *words)
{
    g_autoptr(GError) error = NULL;
    int made = 0;

    for (; made < TRIES_MAX; made++) {
        g_autofree char *name = g_strdup_printf("%s-%s-%d", made_by, sandbox, made);

        if (!add(spec_of(made_by, sandbox, name, bytes), &error))
            break;
    }
    croft_assert_error(error, CROFT_ERROR_LIMIT_REACHED, words);
    return made;
}

START_TEST(a_guest_has_a_limit_of_count_and_size_and_its_owner_goes_on)
{
    ck_assert_int_eq(add_until_refused(GUEST, "a", 1, "may keep 20"), 20);
    ck_assert_int_eq(add_until_refused(GUEST, "b", 5 * CROFT_GIB, "limit of 22"), 5);
    ck_assert(add(spec_of(OWNER, "a", "mine", 1), NULL));
    records_write("DELETE FROM snapshots WHERE name = 'guest-a-0'");
    ck_assert(add(spec_of(GUEST, "a", "again", 1), NULL));
}
END_TEST

START_TEST(guests_together_leave_half_of_what_is_free)
{
    test_host.settings.owner_snapshots = 50;
    ck_assert_int_eq(add_until_refused(GUEST, "a", 1, "may keep 20"), 20);
    ck_assert_int_eq(add_until_refused(GUEST, "b", 1, "half"), 5);
    ck_assert_int_eq(add_until_refused(OWNER, "a", 1, "your limit is 50"), 25);

    records_write("DELETE FROM snapshots");
    records_add_sandbox(&test_ann, 1, "stopped");
    test_host.settings.owner_storage = 16 * CROFT_GIB;
    ck_assert_int_eq(add_until_refused(GUEST, "a", CROFT_GIB, "half"), 3);
}
END_TEST

START_TEST(an_owner_has_ten_thousand)
{
    records_write(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9998)"
        " INSERT INTO snapshots (id, owner, name, image, cpus, memory, disk, isolated,"
        " no_env, created_at, disk_item) SELECT 'i' || i, 1, 'n' || i, 'base', 1, 1, 1, 0,"
        " 0, 1, 'item' FROM n");
    ck_assert_int_eq(add_until_refused(OWNER, "a", 1, "your limit is 10000"), 2);
}
END_TEST

static char *choose(const CroftOwner *owner)
{
    g_autoptr(GVariant) labels = g_variant_ref_sink(g_variant_new_parsed("{'role': 'base'}"));
    CroftListing newest = {owner, labels, .limit = 1, .newest_first = TRUE};
    g_autoptr(GPtrArray) rows = croft_listing_get_snapshots(&test_host, &newest, NULL);

    return rows->len > 0 ? g_strdup(((CroftSnapshot *)rows->pdata[0])->name) : NULL;
}

START_TEST(only_the_owners_labels_choose)
{
    ck_assert(add(spec_of(OWNER, SANDBOX, "good", 1), NULL));
    ck_assert(add(spec_of(RESTRICTED_KEY, SANDBOX, "by-key", 1), NULL));
    ck_assert(add(spec_of(GUEST, SANDBOX, "by-guest", 1), NULL));

    g_autofree char *for_owner = choose(&test_ann);
    g_autofree char *for_itself = choose(&(CroftOwner){test_ann.id, FALSE, SANDBOX});
    ck_assert_pstr_eq(for_owner, "good");
    ck_assert_pstr_eq(for_itself, "by-guest");
}
END_TEST

START_TEST(a_guest_can_neither_hold_nor_inherit_a_name_of_the_owners)
{
    g_autoptr(GError) error = NULL;

    ck_assert(add(spec_of(GUEST, "a", "warm", 1), NULL));
    ck_assert(!add(spec_of(GUEST, "b", "warm", 1), NULL));
    croft_assert_ok(add(spec_of(OWNER, "b", "warm", 1), &error), error);
    ck_assert(records_read("SELECT made_by = 'owner' FROM snapshots WHERE name = 'warm'") == 1);
    ck_assert(records_read("SELECT count(*) FROM snapshots WHERE name LIKE 'warm-%%'") == 1);
    ck_assert(!add(spec_of(OWNER, "b", "warm", 1), &error));
    croft_assert_error(error, CROFT_ERROR_NAME_TAKEN, "already");

    ck_assert(add(spec_of(GUEST, "a", "step", 1), NULL));
    records_write("DELETE FROM snapshots");
    ck_assert(add(spec_of(GUEST, "a", "step", 1), NULL));
    ck_assert(!add(spec_of(GUEST, "a", "warm", 1), &error));
    croft_assert_error(error, CROFT_ERROR_NAME_TAKEN, "has had");
    records_write("UPDATE former_names SET expires_at = 1");
    ck_assert(add(spec_of(GUEST, "a", "warm", 1), NULL));
}
END_TEST

START_TEST(the_history_tells_who_made_the_released_versions_snapshots)
{
    records_make_version(4);
    records_add_sandbox(&test_ann, 1, "running");
    records_add_sandbox(&test_ann, 2, "running");
    records_write("UPDATE sandboxes SET access = 'owner' WHERE name = 's2'");
    /* The last is the owner's, under a name that the guest had used before. */
    for (int i = 0; i < 4; i++) {
        int sandbox = i == 2 ? 2 : 1;

        records_write("INSERT INTO snapshots (id, owner, name, sandbox, image, cpus, memory, disk,"
                      " isolated, no_env, created_at, disk_item)"
                      " VALUES ('i%d', 1, 'n%d', '%020d', 'base', 1, 1, 1, 0, 0, 5, 'item')",
                      i, i, sandbox);
        records_write("INSERT INTO history (owner, sandbox, name, time, action, detail, guest)"
                      " VALUES (1, '%020d', 's', %d, 'snapshot', 'n%d', iif(%d, '%020d', NULL))",
                      sandbox, i == 3 ? 4 : 6, i, i, sandbox);
    }
    records_upgrade();
    ck_assert(records_read(
                  "SELECT group_concat(name) = 'n1' FROM snapshots WHERE made_by = 'guest'") == 1);
    ck_assert(records_read("SELECT snapshot_count FROM accounts WHERE owner = 1") == 4);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(records_up, records_down,
                             a_guest_has_a_limit_of_count_and_size_and_its_owner_goes_on,
                             guests_together_leave_half_of_what_is_free, an_owner_has_ten_thousand,
                             only_the_owners_labels_choose,
                             a_guest_can_neither_hold_nor_inherit_a_name_of_the_owners,
                             the_history_tells_who_made_the_released_versions_snapshots)
