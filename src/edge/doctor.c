/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "edge/doctor.h"

#include <glib/gi18n.h>

#include "common/hosted.h"
#include "common/paths.h"
#include "edge/certificate.h"
#include "edge/config.h"

#define UNIT_PATH "/org/freedesktop/systemd1/unit/croft_2dedge_2eservice"

static GVariant *finding(const char *message, const char *fix)
{
    g_autofree char *valid = g_utf8_make_valid(message, -1);
    GVariantDict fields;

    g_variant_dict_init(&fields, NULL);
    g_variant_dict_insert(&fields, "check", "s", "edge");
    g_variant_dict_insert(&fields, "level", "s", fix != NULL ? "warning" : "ok");
    g_variant_dict_insert(&fields, "message", "s", valid);
    if (fix != NULL)
        g_variant_dict_insert(&fields, "fix", "s", fix);
    return g_variant_dict_end(&fields);
}

static char *read_state(GDBusConnection *bus)
{
    g_autoptr(GVariant) reply = g_dbus_connection_call_sync(
        bus, "org.freedesktop.systemd1", UNIT_PATH, "org.freedesktop.DBus.Properties", "Get",
        g_variant_new("(ss)", "org.freedesktop.systemd1.Unit", "ActiveState"),
        G_VARIANT_TYPE("(v)"), G_DBUS_CALL_FLAGS_NONE, -1, NULL, NULL);
    g_autoptr(GVariant) state = NULL;

    if (reply == NULL)
        return NULL;
    g_variant_get(reply, "(v)", &state);
    return g_variant_dup_string(state, NULL);
}

GVariant *croft_edge_diagnose(GDBusConnection *bus)
{
    g_autofree char *certificate =
        croft_path(CROFT_EDGE_CURRENT_DIR "/" CROFT_EDGE_CERTIFICATE_NAME);
    g_autofree char *state = read_state(bus);
    g_autoptr(GError) error = NULL;
    CroftSettings settings;

    if (state == NULL || g_str_equal(state, "inactive"))
        return finding(_("The edge is off, so there is no remote API and no hosted port; "
                         "\"systemctl enable --now croft-edge\" turns it on"),
                       NULL);
    /* As they are now, which is what the next reload will find. */
    if (!croft_settings_load(&settings, &error) || !croft_edge_check_settings(&settings, &error))
        return finding(error->message, _("Edit croft.conf; then systemctl restart croft-edge"));
    if (!g_str_equal(state, "active") && !g_str_equal(state, "reloading"))
        return finding(_("The edge is on, but does not run"), "journalctl -u croft-edge");
    if (settings.hosted_listen.count > 0 &&
        !croft_certificate_check(certificate, settings.hosted_domain, &error))
        return finding(error->message, "systemctl reload croft-edge");

    g_autofree char *domain = croft_hosted_domain(&settings);
    g_autofree char *message =
        g_strdup_printf(_("The edge runs, and hosted URLs end in %s"), domain);
    return finding(message, NULL);
}
