/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The records of builds, and of what is kept for images. */
#include "machine/account/quota.h"
#include "machine/records/builds.h"
#include "machine/records/listing.h"
#include "machine/records/sandboxes.h"
#include "machine/records/templates.h"
#include "support/records.h"

#define ID(digit) "0000000000000000000" #digit

static void add_build(const char *id, const char *maker)
{
    CroftBuildRecord build = {id, test_ann.id, maker, "pull", "app"};
    g_autoptr(GError) error = NULL;

    croft_assert_ok(croft_records_add_build(&test_host, &build, &error), error);
}

static char *get_state(const CroftOwner *owner, const char *id)
{
    g_autoptr(CroftBuildRecord) build = croft_records_find_build(&test_host, owner, id, NULL);

    return g_strdup(build != NULL ? build->state : "unseen");
}

#define assert_state(owner, id, wanted)                                                            \
    do {                                                                                           \
        g_autofree char *state_ = get_state(owner, id);                                            \
        ck_assert_str_eq(state_, wanted);                                                          \
    } while (0)

START_TEST(a_builds_sandbox_is_hidden_and_is_no_storage)
{
    CroftQuotaStatus status = {0};

    add_build(ID(1), "");
    records_add_sandbox(&test_ann, 1, "running");
    records_add_sandbox(&test_ann, 2, "running");

    g_autoptr(GPtrArray) listed =
        croft_listing_get_sandboxes(&test_host, &(CroftListing){&test_ann}, NULL);
    g_autoptr(GPtrArray) owned = croft_sandbox_list(&test_host, &test_ann, NULL);
    ck_assert(listed->len == 1 && owned->len == 1);
    ck_assert_ptr_null(croft_sandbox_find(&test_host, &test_ann, ID(1), NULL));
    ck_assert_ptr_null(croft_sandbox_find(&test_host, &test_ann, "s1", NULL));
    ck_assert(records_read("SELECT count(*) FROM events") == 1);
    ck_assert(croft_quota_read(&test_host, test_ann.id, &status, NULL));
    ck_assert(status.used[CROFT_QUOTA_RUNNING] == 2);
    ck_assert(status.used[CROFT_QUOTA_STORAGE] ==
              records_read("SELECT disk FROM sandboxes WHERE name = 's2'"));
}
END_TEST

START_TEST(a_build_is_seen_by_its_owner_and_its_maker)
{
    add_build(ID(1), "");
    add_build(ID(2), "client");
    assert_state(&test_ann, ID(2), "waiting");
    assert_state(&test_ben, ID(1), "unseen");
    assert_state((&(CroftOwner){test_ann.id, .maker = "client"}), ID(2), "waiting");
    assert_state((&(CroftOwner){test_ann.id, .maker = "client"}), ID(1), "unseen");
}
END_TEST

START_TEST(a_restart_ends_builds_by_whether_they_made_their_image)
{
    g_autoptr(GError) cause = g_error_new(CROFT_ERROR, CROFT_ERROR_INTERRUPTED, "Stopped");

    add_build(ID(1), "");
    add_build(ID(2), "");
    records_add_sandbox(&test_ann, 1, "running");
    records_add_sandbox(&test_ann, 3, "running");
    records_write("INSERT INTO images (owner, key, name, maker, kind, layers, build, disk_item,"
                  " cpus, memory, disk, disk_used, created_at)"
                  " VALUES (%d, 'a', 'a', '', 'pull', 1, '" ID(2) "', 'd', 0, 0, 1, 1, 1)",
                  (int)test_ann.id);
    ck_assert(croft_records_fail_builds(&test_host, cause, NULL));
    assert_state(&test_ann, ID(1), "failed");
    assert_state(&test_ann, ID(2), "ready");
    ck_assert(records_read("SELECT sum(id) FROM sandboxes") == 3);
}
END_TEST

START_TEST(a_log_keeps_its_last_lines)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new();

    add_build(ID(1), "");
    while (lines->len < CROFT_BUILD_LINES_MAX / 2 + 1)
        g_ptr_array_add(lines, "text");
    ck_assert(croft_records_add_lines(&test_host, ID(1), 1, lines, NULL));
    ck_assert(croft_records_add_lines(&test_host, ID(1), lines->len + 1, lines, NULL));

    g_autoptr(GPtrArray) first = croft_records_get_lines(&test_host, ID(1), 0, 1, NULL);
    ck_assert_int_eq(((CroftBuildLine *)first->pdata[0])->number, 3);
    records_write("UPDATE builds SET ended_at = 1");
    ck_assert(croft_records_prune_builds(&test_host, 2, NULL));
    ck_assert(records_read("SELECT count(*) FROM build_lines") == 0);
}
END_TEST

START_TEST(the_templates_used_longest_ago_are_in_excess)
{
    static const struct {
        gint64 bytes_max;
        const char *excess;
    } cases[] = {{40, ""}, {39, "old"}, {30, "old"}, {29, "twice old"}, {0, "twice old"}};

    records_write("INSERT INTO templates VALUES ('old', 1, 1, 1, '', '', '', 2, 10),"
                  " ('twice', 1, 1, 1, '', '', '', 1, 10), ('twice', 2, 1, 1, '', '', '', 3, 10),"
                  " ('new', 1, 1, 1, '', '', '', 4, 10)");
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(GStrv) sources =
            croft_records_list_excess_templates(&test_host, cases[i].bytes_max, NULL);
        g_autofree char *joined = g_strjoinv(" ", sources);

        ck_assert_str_eq(joined, cases[i].excess);
    }
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(records_up, records_down, a_builds_sandbox_is_hidden_and_is_no_storage,
                             a_build_is_seen_by_its_owner_and_its_maker,
                             a_restart_ends_builds_by_whether_they_made_their_image,
                             a_log_keeps_its_last_lines,
                             the_templates_used_longest_ago_are_in_excess)
