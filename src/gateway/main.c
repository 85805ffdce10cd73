/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <glib-unix.h>
#include <glib/gi18n.h>
#include <locale.h>
#include <systemd/sd-daemon.h>

#include "gateway/backend/backend.h"
#include "gateway/code/site.h"
#include "gateway/console/site.h"
#include "gateway/e2b/routes.h"
#include "gateway/http/connection-table.h"
#include "gateway/mcp/site.h"
#include "gateway/oauth/site.h"
#include "gateway/rest/routes.h"
#include "gateway/server/listener.h"
#include "gateway/server/revocation.h"

/* The first that matches a request serves it. REST matches any. */
static const CroftSite *const sites[] = {
    &croft_e2b_code_site, &croft_e2b_guest_site, &croft_oauth_site,      &croft_e2b_control_site,
    &croft_mcp_site,      &croft_console_site,   &croft_monitoring_site, &croft_rest_site,
};

static gboolean on_stop_signal(gpointer loop)
{
    g_main_loop_quit(loop);
    return G_SOURCE_CONTINUE;
}

static gboolean run(const char *endpoint, GError **error)
{
    g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);

    g_unix_signal_add(SIGTERM, on_stop_signal, loop);
    g_unix_signal_add(SIGINT, on_stop_signal, loop);

    g_autoptr(CroftBackend) backend = croft_backend_new(error);
    if (backend == NULL)
        return FALSE;

    g_autoptr(CroftConnectionTable) connections = croft_connection_table_new();
    g_autoptr(CroftRevocation) revocation = croft_revocation_new(backend, connections);
    g_autoptr(CroftHttpListener) listener =
        croft_http_listener_new(backend, connections, sites, endpoint, error);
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
