/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/serve.h"

#include <gio/gunixfdlist.h>
#include <glib/gi18n.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cluster/offers.h"
#include "cluster/relay.h"
#include "cluster/wire.h"
#include "common/bus-names.h"
#include "common/vardict.h"

#define MACHINED_TIMEOUT_MS 4000

static int connect_to_machined(GDBusConnection *bus, const char *from, const char *own_name,
                               GError **error)
{
    g_autoptr(GError) failure = NULL;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        croft_fail_errno(error, "Cannot make a socket");
        return -1;
    }

    g_autoptr(GUnixFDList) fds = g_unix_fd_list_new_from_array(&ends[1], 1);
    g_autoptr(GVariant) reply = g_dbus_connection_call_with_unix_fd_list_sync(
        bus, CROFT_MACHINED_NAME, CROFT_MANAGER_PATH, CROFT_MACHINED_NAME ".Peers", "AcceptPeer",
        g_variant_new("(sh)", from, 0), NULL, G_DBUS_CALL_FLAGS_NONE, MACHINED_TIMEOUT_MS, fds,
        NULL, NULL, &failure);
    if (reply != NULL)
        return ends[0];
    close(ends[0]);
    croft_error_normalize(failure);
    croft_fail(error, CROFT_ERROR_UNAVAILABLE,
               _("croft-machined on host \"%s\" does not answer: %s"), own_name, failure->message);
    return -1;
}

/* Sets *@local if a stream follows the answer. */
static gboolean open_for_member(const CroftPeerServer *server, CroftConnection *connection,
                                GVariant *request, int *local, GError **error)
{
    const char *kind = croft_vardict_text(request, "open"),
               *from = croft_vardict_text(request, "from");
    g_autoptr(CroftPeers) peers = server->get_peers(server->data, error);

    if (peers == NULL)
        return FALSE;
    if (from == NULL || !croft_connection_identify(connection, from))
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED, _("This needs a member's certificate"));

    g_autofree char *address = croft_peers_get_address(peers, from, error);
    if (address == NULL)
        return FALSE;
    if (g_strcmp0(kind, "ping") == 0)
        return TRUE;
    if (g_strcmp0(kind, "calls") == 0)
        *local =
            connect_to_machined(server->bus, from, croft_peers_get_membership(peers)->name, error);
    else if (g_strcmp0(kind, "stream") == 0)
        *local = croft_offers_claim(from, croft_vardict_text(request, "token"), error);
    else
        croft_fail(error, CROFT_ERROR_METHOD_NOT_ALLOWED, _("The other host runs an older Croft"));
    return *local >= 0;
}

static gboolean send_answer(CroftConnection *connection, GVariant *answer, GError *failure)
{
    if (failure != NULL) {
        croft_error_normalize(failure);
        answer = g_variant_new_parsed("{'error': <%s>, 'message': <%s>}",
                                      croft_error_info(failure)->code, failure->message);
    }
    return croft_wire_send(connection->stream,
                           answer != NULL ? answer : g_variant_new("a{sv}", NULL), NULL);
}

static gboolean serve_one(const CroftPeerServer *server, CroftConnection *connection)
{
    g_autoptr(GVariant) request = croft_wire_receive(connection->stream, NULL);
    g_autoptr(GError) failure = NULL;
    int local = -1;

    if (request == NULL)
        return FALSE;
    if (g_strcmp0(croft_vardict_text(request, "open"), "join") == 0) {
        g_autoptr(GVariant) answer = server->join(server->data, request, &failure);

        send_answer(connection, answer != NULL ? g_variant_take_ref(answer) : NULL, failure);
        return FALSE;
    }

    gboolean is_open = open_for_member(server, connection, request, &local, &failure);
    if (!send_answer(connection, NULL, failure))
        g_cancellable_cancel(connection->broken);
    return local >= 0 ? croft_relay_stream(connection->stream, local, connection->broken) : is_open;
}

void croft_serve_peer(const CroftPeerServer *server, CroftConnection *connection)
{
    while (serve_one(server, connection))
        continue;
}
