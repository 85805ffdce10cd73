/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft-machined runs the checks. If it cannot start, this file finds out why. */
#include <glib/gi18n.h>
#include <stdlib.h>
#include <systemd/sd-journal.h>

#include "common/settings.h"
#include "croftctl/call.h"
#include "croftctl/output.h"
#include "croftctl/verbs.h"

#define MACHINED_UNIT "croft-machined.service"
#define LAST_MESSAGE_AGE_MAX G_TIME_SPAN_MINUTE

static GVariant *new_error(const char *check, const char *message, const char *fix)
{
    g_autofree char *valid = g_utf8_make_valid(message, -1);

    return g_variant_ref_sink(g_variant_new_parsed(
        "[{'check': <%s>, 'level': <'error'>, 'message': <%s>, 'fix': <%s>}]", check, valid, fix));
}

/* NULL if systemd does not answer. */
static char *get_load_state(GDBusConnection *bus)
{
    g_autoptr(GVariant) reply = g_dbus_connection_call_sync(
        bus, "org.freedesktop.systemd1",
        "/org/freedesktop/systemd1/unit/croft_2dmachined_2eservice",
        "org.freedesktop.DBus.Properties", "Get",
        g_variant_new("(ss)", "org.freedesktop.systemd1.Unit", "LoadState"), G_VARIANT_TYPE("(v)"),
        G_DBUS_CALL_FLAGS_NO_AUTO_START, -1, NULL, NULL);
    g_autoptr(GVariant) state = NULL;

    if (reply == NULL)
        return NULL;
    g_variant_get(reply, "(v)", &state);
    return g_variant_is_of_type(state, G_VARIANT_TYPE_STRING) ? g_variant_dup_string(state, NULL)
                                                              : NULL;
}

/* What croft-machined logged as it failed just now, or NULL. */
static char *read_last_message(void)
{
    static const char field[] = "MESSAGE";
    sd_journal *journal;
    const void *data;
    size_t length;
    uint64_t time;
    char *logged = NULL;

    if (sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM) < 0)
        return NULL;
    /* By identifier, since journald cannot tell the unit of a process that has already gone. */
    if (sd_journal_add_match(journal, "SYSLOG_IDENTIFIER=croft-machined", 0) >= 0 &&
        sd_journal_add_match(journal, "_UID=0", 0) >= 0 &&
        sd_journal_add_disjunction(journal) >= 0 &&
        sd_journal_add_match(journal, "_SYSTEMD_UNIT=" MACHINED_UNIT, 0) >= 0 &&
        sd_journal_seek_tail(journal) >= 0 && sd_journal_previous(journal) > 0 &&
        sd_journal_get_realtime_usec(journal, &time) >= 0 &&
        g_get_real_time() - (gint64)time < LAST_MESSAGE_AGE_MAX &&
        sd_journal_get_data(journal, field, &data, &length) >= 0)
        logged = g_strndup((const char *)data + sizeof field, length - sizeof field);
    sd_journal_close(journal);
    return logged;
}

/* NULL if the settings are valid, or if we may not read them. */
static GVariant *diagnose_settings(void)
{
    g_autoptr(GError) error = NULL;
    CroftSettings settings;

    if (croft_settings_load(&settings, &error) ||
        g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_ACCES))
        return NULL;
    return new_error("settings", error->message,
                     _("Correct that as croft.conf(5) describes, then run \"systemctl restart "
                       "croft-machined\""));
}

static GVariant *diagnose_no_service(void)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GDBusConnection) bus = g_bus_get_sync(G_BUS_TYPE_SYSTEM, NULL, &error);
    if (bus == NULL)
        return new_error("bus", error->message,
                         _("Croft needs the system bus: install dbus, and run \"systemctl start "
                           "dbus\""));

    g_autofree char *state = get_load_state(bus);
    if (state == NULL)
        return new_error("systemd", _("systemd is not running, so nothing starts croft-machined"),
                         _("Use a host that boots with systemd, or ./try in Croft's source, which "
                           "makes one"));
    if (g_str_equal(state, "masked"))
        return new_error("service", _("croft-machined.service is masked"),
                         _("Run \"systemctl unmask croft-machined\", with --runtime if it was "
                           "masked so"));
    if (!g_str_equal(state, "loaded"))
        return new_error("service", _("systemd cannot load croft-machined.service"),
                         _("Install Croft again, then run \"systemctl daemon-reload\""));

    g_autofree char *logged = read_last_message();
    g_autofree char *message =
        logged != NULL ? g_strdup_printf(_("croft-machined does not run. It last said: %s"), logged)
                       : g_strdup(_("croft-machined does not run"));
    return new_error("service", message,
                     _("Fix what \"journalctl -u croft-machined\" reports, then run \"systemctl "
                       "reset-failed croft-machined; systemctl restart croft-machined\""));
}

static void print_finding(GVariant *finding, const char *level)
{
    g_autofree char *check = croftctl_format_field(finding, "check", CROFTCTL_TEXT);
    g_autofree char *message = croftctl_format_field(finding, "message", CROFTCTL_TEXT);
    const char *no_color = g_getenv("NO_COLOR");
    const char *color = g_str_equal(level, "ok") ? "32" : g_str_equal(level, "error") ? "31" : "33";
    const char *fix;

    if ((no_color == NULL || no_color[0] == '\0') && g_strcmp0(g_getenv("TERM"), "dumb") != 0)
        g_print("\033[%sm%-7s\033[0m", color, level);
    else
        g_print("%-7s", level);
    g_print(" %-12s %s\n", check, message);
    if (g_variant_lookup(finding, "fix", "&s", &fix))
        g_print("%20s %s\n", _("fix:"), fix);
}

int croftctl_doctor(char **operands, GError **error)
{
    g_autoptr(GError) cause = NULL;
    gboolean ok = TRUE;

    croftctl_print_progress(_("Checking the host. The first time, this boots a guest."));

    /* First, because a service that runs may not have read them yet. */
    g_autoptr(GVariant) findings = diagnose_settings();
    if (findings == NULL)
        findings = croftctl_call_machined("Diagnose", "aa{sv}", &cause);
    if (findings == NULL && cause->code != CROFT_ERROR_UNAVAILABLE &&
        cause->code != CROFT_ERROR_INTERRUPTED) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return EXIT_FAILURE;
    }
    if (findings == NULL)
        findings = diagnose_no_service();

    for (gsize i = 0; i < g_variant_n_children(findings); i++) {
        g_autoptr(GVariant) finding = g_variant_get_child_value(findings, i);
        g_autofree char *level = croftctl_format_field(finding, "level", CROFTCTL_TEXT);

        ok = ok && !g_str_equal(level, "error");
        if (!croftctl_prints_json())
            print_finding(finding, level);
    }
    if (croftctl_prints_json()) {
        g_autoptr(GVariant) report = g_variant_ref_sink(
            g_variant_new_parsed("{'ok': <%b>, 'findings': <%@aa{sv}>}", ok, findings));
        croftctl_print_object("doctor", report);
    }
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
