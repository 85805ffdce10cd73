/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "support/bus.h"

#include <signal.h>

#include "common/file.h"
#include "common/paths.h"
#include "support/suite.h"

#define POLL_INTERVAL (5 * G_TIME_SPAN_MILLISECOND)

static void make_folders(void)
{
    static const char *const folders[] = {
        CROFT_RUN_DIR "/links",           CROFT_RUN_DIR "/channels", CROFT_STATE_DIR "/records",
        CROFT_STATE_DIR "/logs",          CROFT_STATE_DIR "/store",  CROFT_STATE_DIR "/machines",
        CROFT_CONFIG_DIR "/croft.conf.d",
    };

    for (gsize i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *path = croft_path("%s", folders[i]);
        ck_assert_int_eq(g_mkdir_with_parents(path, 0755), 0);
    }
}

void croft_test_bus_up(CroftTestBus *bus)
{
    g_autoptr(GError) error = NULL;

    croft_error_register();
    bus->root = g_dir_make_tmp("croft-XXXXXX", &error);
    croft_assert_ok(bus->root, error);
    g_setenv("CROFT_ROOT", bus->root, TRUE);
    make_folders();

    g_autofree char *address = g_strdup_printf("unix:path=%s/bus", bus->root);
    g_autofree char *config =
        g_build_filename(g_getenv("CROFT_SOURCE_DIR"), "tests/support/bus.conf", NULL);
    g_setenv("DBUS_SYSTEM_BUS_ADDRESS", address, TRUE);
    bus->daemon = g_subprocess_new(G_SUBPROCESS_FLAGS_STDOUT_PIPE, &error, "dbus-daemon",
                                   "--nofork", "--nosyslog", "--print-address", "--config-file",
                                   config, "--address", address, NULL);
    croft_assert_ok(bus->daemon, error);

    char printed;
    GInputStream *output = g_subprocess_get_stdout_pipe(bus->daemon);
    croft_assert_ok(g_input_stream_read(output, &printed, 1, NULL, &error) == 1, error);
    bus->connection =
        g_dbus_connection_new_for_address_sync(address,
                                               G_DBUS_CONNECTION_FLAGS_AUTHENTICATION_CLIENT |
                                                   G_DBUS_CONNECTION_FLAGS_MESSAGE_BUS_CONNECTION,
                                               NULL, NULL, &error);
    croft_assert_ok(bus->connection, error);
}

void croft_test_bus_down(CroftTestBus *bus)
{
    g_autoptr(GError) error = NULL;

    g_dbus_connection_close_sync(bus->connection, NULL, NULL);
    g_clear_object(&bus->connection);
    croft_test_bus_kill(&bus->daemon);
    croft_assert_ok(croft_file_remove_tree(bus->root, &error), error);
    g_clear_pointer(&bus->root, g_free);
}

static gboolean has_owner(CroftTestBus *bus, const char *name)
{
    g_autoptr(GVariant) owner = g_dbus_connection_call_sync(
        bus->connection, "org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus",
        "GetNameOwner", g_variant_new("(s)", name), NULL, G_DBUS_CALL_FLAGS_NONE, -1, NULL, NULL);

    return owner != NULL;
}

GSubprocess *croft_test_bus_start(CroftTestBus *bus, const char *program, const char *bus_name)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *path = g_build_filename(g_getenv("CROFT_BUILD_DIR"), program, NULL);

    /* The bus may not have noticed yet that an earlier instance was killed. */
    while (bus_name != NULL && has_owner(bus, bus_name))
        g_usleep(POLL_INTERVAL);

    GSubprocess *process = g_subprocess_new(G_SUBPROCESS_FLAGS_NONE, &error, path, NULL);
    croft_assert_ok(process, error);
    while (bus_name != NULL && !has_owner(bus, bus_name)) {
        ck_assert_msg(g_subprocess_get_identifier(process) != NULL, "%s ended at once", program);
        g_usleep(POLL_INTERVAL);
    }
    return process;
}

void croft_test_bus_stop(GSubprocess **process)
{
    g_autoptr(GError) error = NULL;

    g_subprocess_send_signal(*process, SIGTERM);
    croft_assert_ok(g_subprocess_wait_check(*process, NULL, &error), error);
    g_clear_object(process);
}

void croft_test_bus_kill(GSubprocess **process)
{
    g_subprocess_force_exit(*process);
    ck_assert(g_subprocess_wait(*process, NULL, NULL));
    g_clear_object(process);
}
