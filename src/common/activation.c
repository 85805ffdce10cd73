/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/activation.h"

#include <glib/gi18n.h>

#include "common/bus-names.h"
#include "common/settings.h"

/* This service starts even with bad settings, so that disk space can be freed. */
#define STORAGE_NAME CROFT_SNAPSHOT_BUS_NAME

static GVariant *send_call(GDBusConnection *bus, const CroftActivatingCall *call,
                           GDBusCallFlags flags, GError **error)
{
    return g_dbus_connection_call_with_unix_fd_list_sync(
        bus, call->name, call->path, call->interface, call->method, call->parameters,
        call->reply_type, flags, call->timeout_ms, call->fds, call->reply_fds, call->cancellable,
        error);
}

/* A file that we may not read may still be valid. */
static gboolean settings_are_wrong(void)
{
    g_autoptr(GError) error = NULL;
    CroftSettings settings;

    return !croft_settings_load(&settings, &error) && error->domain != G_FILE_ERROR;
}

GVariant *croft_activating_call(GDBusConnection *bus, const CroftActivatingCall *call,
                                GError **error)
{
    g_autoptr(GError) failure = NULL;
    GVariant *reply = send_call(bus, call, G_DBUS_CALL_FLAGS_NO_AUTO_START, &failure);

    if (reply != NULL)
        return reply;
    if (!g_error_matches(failure, G_DBUS_ERROR, G_DBUS_ERROR_NAME_HAS_NO_OWNER)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    if (g_str_equal(call->name, STORAGE_NAME) || !settings_are_wrong())
        return send_call(bus, call, G_DBUS_CALL_FLAGS_NONE, error);
    /* The bad line is not quoted, since the caller may not be the administrator. */
    croft_fail(error, CROFT_ERROR_UNAVAILABLE,
               _("A mistake in the host's settings keeps Croft down: run croftctl doctor there"));
    return NULL;
}
