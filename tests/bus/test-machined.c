/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The real croft-machined and croft-snapshotd, with libvirt's test driver. There is no systemd, so
 * no machine can start: this is about what is refused, and what a failure leaves behind.
 */
#include "machine/schema.h"
#include "support/snapshotd.h"
#include "support/suite.h"

#define BUS_NAME "org.croft.Machine1"
#define MANAGER "/org/croft/Machine1"
#define HALF_MADE "aaaaaaaaaaaaaaaaaaaa"
#define RESTING "bbbbbbbbbbbbbbbbbbbb"
#define ON_RESTING MANAGER "/sandbox/" RESTING

static GSubprocess *machined;

static void start(const char *settings)
{
    g_autofree char *folder = g_build_filename(ROOT, "etc/croft", NULL);
    g_autofree char *path = g_build_filename(folder, "croft.conf", NULL);
    g_autofree char *text = g_strconcat("[Croft]\nLibvirtURI=test:///default\nAllowEmulation=yes\n"
                                        "DefaultSize=tiny\nDefaultImage=none\nMemoryReserve=0\n"
                                        "DiskReserve=0\n",
                                        settings, NULL);

    ck_assert_int_eq(g_mkdir_with_parents(folder, 0700), 0);
    ck_assert(g_file_set_contents(path, text, -1, NULL));
    machined = croft_test_bus_start(&croft_test_bus, "croft-machined", BUS_NAME);
}

static void up(void)
{
    static const char *const folders[] = {"records", "machines", "logs"};

    snapshotd_up();
    snapshotd_import_image("base", "image.tar");
    for (gsize i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path = g_build_filename(ROOT, "var/lib/croft", folders[i], NULL);
        ck_assert_int_eq(g_mkdir_with_parents(path, 0700), 0);
    }
}

static void down(void)
{
    croft_test_bus_stop(&machined);
    snapshotd_down();
}

static GVariant *call(const char *path, const char *method, const char *parameters, GError **error)
{
    const char *interface = g_str_equal(path, MANAGER) ? BUS_NAME ".Manager" : BUS_NAME ".Sandbox";
    g_autoptr(GVariant) reply = g_dbus_connection_call_sync(
        croft_test_bus.connection, BUS_NAME, path, interface, method,
        g_variant_new_parsed(parameters, NULL), NULL, G_DBUS_CALL_FLAGS_NONE, -1, NULL, error);

    return reply != NULL ? g_variant_get_child_value(reply, 0) : NULL;
}

static void assert_refused(const char *path, const char *method, const char *parameters,
                           CroftError code, const char *part)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) reply = call(path, method, parameters, &error);

    croft_assert_error(error, code, part);
}

static gsize count_sandboxes(void)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) list = call(MANAGER, "ListSandboxes", "(@a{sv} {},)", &error);

    croft_assert_ok(list, error);
    return g_variant_n_children(list);
}

static void record(const char *id, const char *state, const char *machine, const char *disk)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftDatabase) records = croft_records_open(&error);

    croft_assert_ok(records, error);
    croft_assert_ok(
        croft_database_write(records, CROFT_COMMIT_LAZY, &error,
                             "INSERT OR IGNORE INTO owners VALUES (1, ?, 'me')", "x",
                             (gint64)geteuid()) &&
            croft_database_write(
                records, CROFT_COMMIT_LAZY, &error,
                "INSERT INTO sandboxes (id, owner, name, state, image, cpus, memory, disk, "
                "isolated,"
                " no_env, created_at, last_activity, machine, disk_item) VALUES"
                " (?1, 1, ?2, ?2, 'base', 1, 1 << 30, 10 << 30, 0, 0, 1, 1, ?3, ?4)",
                "ssss", id, state, machine, disk),
        error);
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

    start("");
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(MANAGER, "Create", cases[i][0], CROFT_ERROR_INVALID_REQUEST, cases[i][1]);
    assert_refused(MANAGER, "Create", "('', @a{sv} {})", CROFT_ERROR_NOT_FOUND, "image build");
    assert_refused(ON_RESTING, "Stop", "(@a{sv} {},)", CROFT_ERROR_NOT_FOUND, "no sandbox");
    ck_assert_uint_eq(count_sandboxes(), 0);
}
END_TEST

START_TEST(a_create_that_is_not_admitted_leaves_nothing)
{
    start("DiskReserve=1000T\n");
    assert_refused(MANAGER, "Create", "('one', {'image': <'base'>})", CROFT_ERROR_CAPACITY_EXCEEDED,
                   "DiskReserve");
    ck_assert_uint_eq(count_sandboxes(), 0);
}
END_TEST

START_TEST(a_create_that_fails_frees_its_name_and_its_disk)
{
    start("");
    for (int attempt = 0; attempt < 2; attempt++) {
        g_autoptr(GError) error = NULL;

        ck_assert_ptr_null(call(MANAGER, "Create", "('one', {'image': <'base'>})", &error));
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

    record(HALF_MADE, "starting", NULL, NULL);
    record(RESTING, "running", "cccccccccccccccccccc",
           snapshotd_create_disk("test", image, 10 * CROFT_GIB));
    start("");

    assert_refused(MANAGER "/sandbox/" HALF_MADE, "Suspend", "(@a{sv} {},)", CROFT_ERROR_NOT_FOUND,
                   "no sandbox");
    assert_refused(ON_RESTING, "Suspend", "(@a{sv} {},)", CROFT_ERROR_WRONG_STATE, "is stopped");
    g_autoptr(GVariant) sandbox = call(ON_RESTING, "Describe", "(@a{sv} {},)", &error);
    croft_assert_ok(sandbox, error);
    ck_assert_str_eq(croft_row_text(sandbox, "reason"), "host");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(up, down, bad_requests_name_their_cause,
                             a_create_that_is_not_admitted_leaves_nothing,
                             a_create_that_fails_frees_its_name_and_its_disk,
                             a_start_settles_what_a_power_cut_left)
