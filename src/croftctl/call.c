/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croftctl/call.h"

#include <glib/gi18n.h>

#include "common/activation.h"

/* Croft's own errors already say what to do; those of the bus need that added. */
static void explain(GError **error, const char *program)
{
    if (error == NULL)
        return;

    gboolean ours = (*error)->domain == CROFT_ERROR;
    croft_error_normalize(*error);
    if (ours)
        return;

    g_autoptr(GError) cause = g_steal_pointer(error);
    if (cause->code == CROFT_ERROR_FORBIDDEN)
        croft_fail(error, cause->code, _("This is for the administrator: run it with sudo"));
    else
        croft_fail(
            error, cause->code == CROFT_ERROR_INTERNAL ? CROFT_ERROR_UNAVAILABLE : cause->code,
            _("No answer from %s (%s): \"croftctl doctor\" says why"), program, cause->message);
}

static GVariant *call(const char *service, const char *interface_suffix, const char *method,
                      GVariant *parameters, GUnixFDList *fds, const char *reply_type,
                      GError **error)
{
    g_autoptr(GVariant) held = parameters != NULL ? g_variant_ref_sink(parameters) : NULL;
    g_autofree char *name = g_strconcat("org.croft.", service, NULL);
    g_autofree char *path = g_strconcat("/org/croft/", service, NULL);
    g_autofree char *interface = g_strconcat(name, ".", interface_suffix, NULL);
    static GDBusConnection *bus;

    if (bus == NULL && (bus = g_bus_get_sync(G_BUS_TYPE_SYSTEM, NULL, error)) == NULL)
        return NULL;
    g_dbus_connection_set_exit_on_close(bus, FALSE);
    return croft_activating_call(bus,
                                 &(CroftActivatingCall){name, path, interface, method, held,
                                                        G_VARIANT_TYPE(reply_type), G_MAXINT, fds},
                                 error);
}

GVariant *croftctl_call_machined(const char *method, const char *result_type, GError **error)
{
    return croftctl_call_machined_with("Manager", method, g_variant_new("(a{sv})", NULL),
                                       result_type, error);
}

GVariant *croftctl_call_machined_with(const char *interface_suffix, const char *method,
                                      GVariant *parameters, const char *result_type, GError **error)
{
    g_autofree char *reply_type = g_strdup_printf("(%s)", result_type);
    g_autoptr(GVariant) reply =
        call("Machine1", interface_suffix, method, parameters, NULL, reply_type, error);

    if (reply != NULL)
        return *result_type != '\0' ? g_variant_get_child_value(reply, 0) : g_steal_pointer(&reply);
    explain(error, "croft-machined");
    return NULL;
}

GVariant *croftctl_call_snapshotd(const char *method, GVariant *parameters, GUnixFDList *fds,
                                  const char *reply_type, GError **error)
{
    GVariant *reply = call("Snapshot1", "Manager", method, parameters, fds, reply_type, error);

    if (reply == NULL)
        explain(error, "croft-snapshotd");
    return reply;
}
