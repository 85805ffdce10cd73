/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Who owns what after the records have been moved to another system. */
#include "support/records.h"

/* No such users exist, so each is named by its number. */
#define FIRST 3000000001U
#define SECOND 3000000002U

static gint64 owner_of(uid_t uid)
{
    g_autoptr(GError) error = NULL;
    CroftOwner owner = {0};

    croft_assert_ok(croft_owner_for_user(&test_host, uid, &owner, &error), error);
    return owner.id;
}

static void start_on(const char *machine_id)
{
    g_autoptr(GError) error = NULL;

    croft_assert_ok(croft_owners_note_system(&test_host, machine_id, &error), error);
}

START_TEST(on_the_same_system_an_owner_is_a_uid)
{
    records_make_version(4);
    records_write("UPDATE owners SET uid = %u WHERE name = 'ann'", FIRST);
    records_upgrade();
    start_on("here");
    start_on("here");
    ck_assert_int_eq(owner_of(FIRST), test_ann.id);
}
END_TEST

START_TEST(on_another_system_an_owner_is_a_name)
{
    gint64 root = owner_of(0);

    records_write("UPDATE owners SET uid = %u, name = '%u' WHERE name = 'ann'", FIRST, SECOND);
    start_on("here");
    start_on("there");
    ck_assert_int_gt(owner_of(FIRST), root);
    start_on("there");
    ck_assert_int_eq(owner_of(SECOND), test_ann.id);
    ck_assert_int_eq(owner_of(0), root);
    ck_assert(records_read("SELECT uid IS NULL FROM owners WHERE name = 'ben'") == 1);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(records_up, records_down, on_the_same_system_an_owner_is_a_uid,
                             on_another_system_an_owner_is_a_name)
