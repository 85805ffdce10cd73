/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What croft-machined refuses, and what a failure leaves behind. */
#include "common/database.h"
#include "support/machined.h"

#define HALF_MADE "aaaaaaaaaaaaaaaaaaaa"
#define RESTING "bbbbbbbbbbbbbbbbbbbb"
#define ON_RESTING ON_SANDBOX(RESTING)

static gsize count_sandboxes(void)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) list = machined_call(MANAGER, "ListSandboxes", "(@a{sv} {},)", &error);

    croft_assert_ok(list, error);
    return g_variant_n_children(list);
}

START_TEST(bad_requests_name_their_cause)
{
    static const char *const cases[][2] = {
        {"('Upper', @a{sv} {})", "name"},
        {"('', {'colour': <'red'>})", "colour"},
        {"('', {'cpus': <0>})", "cpus"},
        {"('', {'cpus': <'many'>})", "cpus"},
        {"('', {'ttlSeconds': <'31d'>})", "ttlSeconds"},
        {"('', {'image': <'base'>, 'size': <'huge'>})", "huge"},
        {"('', {'image': <'base'>, 'fromSnapshot': <'s'>})", "only one"},
        {"('', {'env': <{'A=B': 'c'}>})", "A=B"},
        {"('', {'env': <{'CROFT_ID': 'c'}>})", "CROFT_ID"},
    };

    machined_start("");
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
        machined_assert_refused(MANAGER, "Create", cases[i][0], CROFT_ERROR_INVALID_REQUEST,
                                cases[i][1]);
    machined_assert_refused(MANAGER, "Create", "('', @a{sv} {})", CROFT_ERROR_NOT_FOUND,
                            "image build");
    machined_assert_refused(ON_RESTING, "Stop", "(@a{sv} {},)", CROFT_ERROR_NOT_FOUND,
                            "no sandbox");
    ck_assert_uint_eq(count_sandboxes(), 0);
}
END_TEST

START_TEST(a_create_that_is_not_admitted_leaves_nothing)
{
    machined_start("DiskReserve=1000T\n");
    machined_assert_refused(MANAGER, "Create", "('one', {'image': <'base'>})",
                            CROFT_ERROR_CAPACITY_EXCEEDED, "DiskReserve");
    ck_assert_uint_eq(count_sandboxes(), 0);
}
END_TEST

START_TEST(a_create_that_fails_frees_its_name_and_its_disk)
{
    machined_start("");
    for (int attempt = 0; attempt < 2; attempt++) {
        g_autoptr(GError) error = NULL;

        ck_assert_ptr_null(
            machined_call(MANAGER, "Create", "('one', {'image': <'base'>})", &error));
        ck_assert(error->domain == CROFT_ERROR && error->code != CROFT_ERROR_NAME_TAKEN);
    }
    ck_assert_uint_eq(count_sandboxes(), 0);
    snapshotd_wait_for_items(1);
}
END_TEST

START_TEST(a_start_settles_what_a_power_cut_left)
{
    const char *image = snapshotd_import_image("other", "image.tar");
    g_autoptr(GError) error = NULL;

    machined_record(HALF_MADE, "starting", NULL, NULL);
    machined_record(RESTING, "running", "cccccccccccccccccccc",
                    snapshotd_create_disk("test", image, 10 * CROFT_GIB));
    machined_start("");

    machined_assert_refused(ON_SANDBOX(HALF_MADE), "Suspend", "(@a{sv} {},)", CROFT_ERROR_NOT_FOUND,
                            "no sandbox");
    machined_assert_refused(ON_RESTING, "Suspend", "(@a{sv} {},)", CROFT_ERROR_WRONG_STATE,
                            "is stopped");
    g_autoptr(GVariant) sandbox = machined_call(ON_RESTING, "Describe", "(@a{sv} {},)", &error);
    croft_assert_ok(sandbox, error);
    ck_assert_str_eq(croft_vardict_text(sandbox, "reason"), "host");
}
END_TEST

static char *make_libvirt_log(const char *domain)
{
    g_autofree char *folder = g_build_filename(ROOT, "var/log/libvirt/qemu", NULL);
    char *path = g_strdup_printf("%s/%s.log", folder, domain);

    ck_assert(g_mkdir_with_parents(folder, 0700) == 0 && g_file_set_contents(path, "", 0, NULL));
    return path;
}

START_TEST(a_start_removes_the_logs_of_machines_that_left_nothing_else)
{
    g_autofree char *ours = make_libvirt_log("croft-" HALF_MADE);
    g_autofree char *anothers = make_libvirt_log("croft-builder");

    machined_start("");
    ck_assert(!g_file_test(ours, G_FILE_TEST_EXISTS) && g_file_test(anothers, G_FILE_TEST_EXISTS));
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(machined_up, machined_down, bad_requests_name_their_cause,
                             a_create_that_is_not_admitted_leaves_nothing,
                             a_create_that_fails_frees_its_name_and_its_disk,
                             a_start_settles_what_a_power_cut_left,
                             a_start_removes_the_logs_of_machines_that_left_nothing_else)
