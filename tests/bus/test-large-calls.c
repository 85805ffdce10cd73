/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Calls and replies that are too large for croft-machined, or for the bus. */
#include "common/service.h"
#include "support/machined.h"

#define BUS croft_test_bus.connection
#define LARGE_BYTES (25 * CROFT_MIB)

static GVariant *many_strings(int count, gboolean is_map)
{
    GVariantBuilder items = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE(is_map ? "a{ss}" : "as"));

    for (int i = 0; i < count; i++) {
        g_autofree char *name = g_strdup_printf("V%d", i);

        g_variant_builder_add(&items, is_map ? "{ss}" : "s", name, "x");
    }
    return g_variant_builder_end(&items);
}

static void assert_create_refused(const char *option, GVariant *value, CroftError code,
                                  const char *part)
{
    GError *error = NULL;

    ck_assert_ptr_null(
        g_dbus_connection_call_sync(BUS, MACHINED, MANAGER, MACHINED ".Manager", "Create",
                                    g_variant_new_parsed("('', {%s: %v})", option, value), NULL,
                                    G_DBUS_CALL_FLAGS_NONE, -1, NULL, &error));
    croft_assert_error(error, code, part);
}

static gint64 peak_memory(void)
{
    g_autoptr(GVariant) reply = g_dbus_connection_call_sync(
        BUS, "org.freedesktop.DBus", "/", "org.freedesktop.DBus", "GetConnectionUnixProcessID",
        g_variant_new("(s)", MACHINED), NULL, G_DBUS_CALL_FLAGS_NONE, -1, NULL, NULL);
    guint32 pid;

    g_variant_get(reply, "(u)", &pid);

    g_autofree char *path = g_strdup_printf("/proc/%u/status", pid);
    g_autofree char *status = NULL;
    ck_assert(g_file_get_contents(path, &status, NULL, NULL));
    return g_ascii_strtoll(strstr(status, "VmHWM:") + strlen("VmHWM:"), NULL, 10) * 1024;
}

START_TEST(too_many_variables_are_refused_in_memory_near_their_size)
{
    machined_start("");
    assert_create_refused("env", many_strings(2000, TRUE), CROFT_ERROR_INVALID_REQUEST,
                          "more than 1024 variables");

    g_autoptr(GVariant) variables = g_variant_ref_sink(many_strings(250000, TRUE));
    gint64 before = peak_memory();
    assert_create_refused("env", variables, CROFT_ERROR_TOO_LARGE, "entries in its maps");
    ck_assert_int_lt(peak_memory() - before, 4 * (gint64)g_variant_get_size(variables));
}
END_TEST

START_TEST(a_long_list_is_refused_before_it_is_read)
{
    machined_start("");
    assert_create_refused("networks", many_strings(5000, FALSE), CROFT_ERROR_INVALID_REQUEST,
                          "\"networks\" has more than 4096 entries");
}
END_TEST

/* A service in this process. It answers with as many bytes as it is asked for, once it may. */
static GMutex gate;

static GVariant *answer(CroftCall *call, gpointer unused, GError **error)
{
    guint32 size;

    g_mutex_lock(&gate);
    g_mutex_unlock(&gate);
    g_variant_get_child(call->parameters, 0, "u", &size);
    return g_variant_new("(@s)", g_variant_new_take_string(g_strnfill(size, 'a')));
}

static void on_call(GDBusConnection *bus, const char *sender, const char *path,
                    const char *interface, const char *method, GVariant *parameters,
                    GDBusMethodInvocation *invocation, gpointer service)
{
    croft_service_dispatch(service, invocation, answer, NULL);
}

static CroftService *start_service(void)
{
    static const GDBusInterfaceVTable vtable = {on_call};
    CroftService *service = croft_service_new_on(BUS, "a.b");
    g_autoptr(GDBusNodeInfo) node = g_dbus_node_info_new_for_xml(
        "<node><interface name='a.b'><method name='C'><arg type='u'/><arg type='ay'/>"
        "<arg type='s' direction='out'/></method></interface></node>",
        NULL);

    /* The fixture expects it. */
    machined_start("");
    g_dbus_connection_register_object(BUS, "/a", node->interfaces[0], &vtable, service, NULL, NULL);
    return service;
}

static GQueue outcomes;

static void on_reply(GObject *bus, GAsyncResult *result, gpointer unused)
{
    GError *error = NULL;
    g_autoptr(GVariant) reply = g_dbus_connection_call_finish(BUS, result, &error);

    g_queue_push_tail(&outcomes, error);
}

static void send_call(gsize size, guint32 reply_size)
{
    g_autofree void *zeros = g_malloc0(size + 1);

    g_dbus_connection_call(
        BUS, g_dbus_connection_get_unique_name(BUS), "/a", "a.b", "C",
        g_variant_new("(u@ay)", reply_size,
                      g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, zeros, size, 1)),
        NULL, G_DBUS_CALL_FLAGS_NONE, G_MAXINT, NULL, on_reply, NULL);
    g_dbus_connection_flush_sync(BUS, NULL, NULL);
}

static GError *next_outcome(void)
{
    while (g_queue_is_empty(&outcomes))
        g_main_context_iteration(NULL, TRUE);
    return g_queue_pop_head(&outcomes);
}

START_TEST(a_users_large_calls_have_a_limit_together_that_spares_small_ones)
{
    g_autoptr(CroftService) service = start_service();
    int fitting = CROFT_SERVICE_USER_BYTES_MAX / LARGE_BYTES;

    g_mutex_lock(&gate);
    for (int i = 0; i < fitting; i++)
        send_call(LARGE_BYTES, 0);
    send_call(1, 0);
    send_call(LARGE_BYTES, 0);

    GError *error = next_outcome();
    croft_assert_error(error, CROFT_ERROR_RATE_LIMITED, "Too many calls");
    g_mutex_unlock(&gate);
    for (int i = 0; i < fitting + 1; i++)
        ck_assert_ptr_null(next_outcome());
    send_call(LARGE_BYTES, 0);
    ck_assert_ptr_null(next_outcome());
}
END_TEST

START_TEST(a_reply_that_the_bus_would_not_take_becomes_an_error)
{
    g_autoptr(CroftService) service = start_service();

    send_call(1, 40 * CROFT_MIB);

    GError *error = next_outcome();
    croft_assert_error(error, CROFT_ERROR_TOO_LARGE, "ask for less");
    ck_assert(!g_dbus_connection_is_closed(BUS));
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(machined_up, machined_down,
                             too_many_variables_are_refused_in_memory_near_their_size,
                             a_long_list_is_refused_before_it_is_read,
                             a_users_large_calls_have_a_limit_together_that_spares_small_ones,
                             a_reply_that_the_bus_would_not_take_becomes_an_error)
