/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <glib-unix.h>
#include <glib/gi18n.h>
#include <locale.h>
#include <systemd/sd-daemon.h>

#include "gateway/ledger.h"
#include "gateway/listener.h"
#include "gateway/machined.h"
#include "gateway/revocation.h"

static gboolean on_stop_signal(gpointer loop)
{
    g_main_loop_quit(loop);
    return G_SOURCE_CONTINUE;
}

static gboolean run(const char *door, GError **error)
{
    g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);

    g_unix_signal_add(SIGTERM, on_stop_signal, loop);
    g_unix_signal_add(SIGINT, on_stop_signal, loop);

    g_autoptr(CroftMachined) machined = croft_machined_new(error);
    if (machined == NULL)
        return FALSE;

    g_autoptr(CroftLedger) ledger = croft_ledger_new();
    g_autoptr(CroftRevocation) revocation = croft_revocation_new(machined, ledger);
    g_autoptr(CroftListener) listener = croft_listener_new(machined, ledger, door, error);
    if (listener == NULL)
        return FALSE;

    sd_notify(FALSE, "READY=1");
    g_main_loop_run(loop);
    sd_notify(FALSE, "STOPPING=1");
    return TRUE;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;

    setlocale(LC_ALL, "");
    bindtextdomain(GETTEXT_PACKAGE, LOCALEDIR);
    bind_textdomain_codeset(GETTEXT_PACKAGE, "UTF-8");
    textdomain(GETTEXT_PACKAGE);

    if (run(argc > 1 ? argv[1] : "api", &error))
        return EXIT_SUCCESS;
    croft_print_cause(LOG_ERR, "croft-gatewayd: %s", error->message);
    return EXIT_FAILURE;
}
