/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "support/machined.h"

#include "machine/records/records.h"
#include "machine/records/schema.h"

static GSubprocess *machined;

void machined_start(const char *settings)
{
    g_autofree char *folder = g_build_filename(ROOT, "etc/croft", NULL);
    g_autofree char *path = g_build_filename(folder, "croft.conf", NULL);
    g_autofree char *text = g_strconcat("[Croft]\nLibvirtURI=test:///default\nAllowEmulation=yes\n"
                                        "DefaultSize=tiny\nDefaultImage=none\nMemoryReserve=0\n"
                                        "DiskReserve=0\n",
                                        settings, NULL);

    ck_assert_int_eq(g_mkdir_with_parents(folder, 0700), 0);
    ck_assert(g_file_set_contents(path, text, -1, NULL));
    machined = croft_test_bus_start(&croft_test_bus, "croft-machined", MACHINED);
}

void machined_up(void)
{
    static const char *const folders[] = {"records", "machines", "logs"};

    snapshotd_up();
    snapshotd_import_image("base", "image.tar");
    for (gsize i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path = g_build_filename(ROOT, "var/lib/croft", folders[i], NULL);
        ck_assert_int_eq(g_mkdir_with_parents(path, 0700), 0);
    }
}

void machined_down(void)
{
    croft_test_bus_stop(&machined);
    snapshotd_down();
}

GVariant *machined_call(const char *path, const char *method, const char *parameters,
                        GError **error)
{
    const char *interface = g_str_equal(path, MANAGER) ? MACHINED ".Manager" : MACHINED ".Sandbox";
    g_autoptr(GVariant) reply = g_dbus_connection_call_sync(
        croft_test_bus.connection, MACHINED, path, interface, method,
        g_variant_new_parsed(parameters, NULL), NULL, G_DBUS_CALL_FLAGS_NONE, -1, NULL, error);

    if (reply == NULL || g_variant_n_children(reply) == 0)
        return g_steal_pointer(&reply);
    return g_variant_get_child_value(reply, 0);
}

void machined_assert_refused(const char *path, const char *method, const char *parameters,
                             CroftError code, const char *part)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) reply = machined_call(path, method, parameters, &error);

    croft_assert_error(error, code, part);
}

void machined_record(const char *id, const char *state, const char *machine, const char *disk)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftDatabase) records = croft_records_open(&error);

    croft_assert_ok(records, error);
    croft_assert_ok(
        croft_database_write(records, CROFT_COMMIT_LAZY, &error,
                             "INSERT OR IGNORE INTO owners (id, uid, name) VALUES (1, ?, 'me')",
                             "x", (gint64)geteuid()) &&
            croft_database_write(
                records, CROFT_COMMIT_LAZY, &error,
                "INSERT INTO sandboxes (id, owner, name, state, image, cpus, memory, disk, "
                "isolated,"
                " no_env, created_at, last_activity, machine, disk_item) VALUES"
                " (?1, 1, ?2, ?2, 'base', 1, 1 << 30, 10 << 30, 0, 0, 1, 1, ?3, ?4)",
                "ssss", id, state, machine, disk),
        error);
}

void machined_write(const char *sql)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftDatabase) records = croft_records_open(&error);

    croft_assert_ok(records != NULL &&
                        croft_database_write(records, CROFT_COMMIT_LAZY, &error, sql, ""),
                    error);
}
