/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <gio/gunixsocketaddress.h>
#include <glib-unix.h>
#include <glib/gi18n.h>
#include <locale.h>
#include <systemd/sd-daemon.h>

#include "common/paths.h"
#include "gateway/listener.h"
#include "gateway/machined.h"

/* The socket that systemd passed or, when started by hand, one of our own. */
static GSocket *open_socket(GError **error)
{
    if (sd_listen_fds(TRUE) > 0)
        return g_socket_new_from_fd(SD_LISTEN_FDS_START, error);

    g_autofree char *path = croft_path(CROFT_RUN_DIR "/api.sock");
    g_autoptr(GSocketAddress) address = g_unix_socket_address_new(path);
    g_autoptr(GSocket) socket = g_socket_new(G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_STREAM, 0, error);

    if (socket == NULL || !g_socket_bind(socket, address, FALSE, error))
        return NULL;
    g_socket_set_listen_backlog(socket, SOMAXCONN);
    return g_socket_listen(socket, error) ? g_steal_pointer(&socket) : NULL;
}

static gboolean on_stop_signal(gpointer loop)
{
    g_main_loop_quit(loop);
    return G_SOURCE_CONTINUE;
}

static gboolean run(GError **error)
{
    g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);

    g_unix_signal_add(SIGTERM, on_stop_signal, loop);
    g_unix_signal_add(SIGINT, on_stop_signal, loop);

    g_autoptr(CroftMachined) machined = croft_machined_new(error);
    g_autoptr(GSocket) socket = machined != NULL ? open_socket(error) : NULL;
    g_autoptr(CroftListener) listener =
        socket != NULL ? croft_listener_new(socket, machined, error) : NULL;
    if (listener == NULL)
        return FALSE;

    sd_notify(FALSE, "READY=1");
    g_main_loop_run(loop);
    sd_notify(FALSE, "STOPPING=1");
    return TRUE;
}

int main(void)
{
    g_autoptr(GError) error = NULL;

    setlocale(LC_ALL, "");
    bindtextdomain(GETTEXT_PACKAGE, LOCALEDIR);
    bind_textdomain_codeset(GETTEXT_PACKAGE, "UTF-8");
    textdomain(GETTEXT_PACKAGE);

    if (run(&error))
        return EXIT_SUCCESS;
    g_printerr("croft-gatewayd: %s\n", error->message);
    return EXIT_FAILURE;
}
