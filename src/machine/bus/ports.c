/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The methods for hosted ports and tunnels. */
#include "machine/account/ports.h"

#include <glib/gi18n.h>

#include "api/methods.h"
#include "machine/account/keys.h"
#include "machine/bus/caller.h"
#include "machine/bus/methods.h"
#include "machine/sandbox/tunnels.h"

GVariant *croft_handle_host_port(CroftBusRequest *request, const CroftHostPortOptions *options,
                                 GError **error)
{
    CroftPortChange change = {
        .port = options->port,
        .public = options->has_public ? options->public : CROFT_PORT_UNCHANGED,
        .localhost = options->has_localhost ? options->localhost : CROFT_PORT_UNCHANGED,
        .rotate = options->rotate,
        .host_header = options->host_header,
        .https_ports = options->https_ports,
    };

    return croft_reply_one(croft_port_host(request->host, request->sandbox, &change, error));
}

GVariant *croft_handle_unhost_port(CroftBusRequest *request, const CroftUnhostPortOptions *options,
                                   GError **error)
{
    return croft_reply_done(
        croft_port_unhost(request->host, request->sandbox, options->port, error));
}

/* A token opens the port, so seeing it needs the right to host one. An app lacks that. */
static gboolean may_see_tokens(const CroftBusRequest *request)
{
    const CroftRights *rights = &request->rights;

    if (rights->key[0] != '\0' || rights->guest[0] != '\0')
        return (rights->scopes & CROFT_SCOPE_PORTS) != 0;
    return croft_caller_authorize(request->host, request->caller, CROFT_ACTION_MANAGE, NULL);
}

GVariant *croft_handle_list_ports(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(
        croft_ports_list(request->host, request->sandbox, may_see_tokens(request), error));
}

static CroftPortAccess get_access(const CroftBusRequest *request,
                                  const CroftCheckVisitOptions *options)
{
    return (CroftPortAccess){
        .subdomain = croft_bus_request_get_name(request),
        .port = options->port,
        .tokens = options->tokens,
        .use_nic = options->card && request->origin == NULL,
        .is_remote = request->origin != NULL,
        .candidates = options->candidates,
    };
}

GVariant *croft_handle_check_visit(CroftBusRequest *request, const CroftCheckVisitOptions *options,
                                   GError **error)
{
    CroftPortAccess access = get_access(request, options);
    g_autoptr(GVariant) verdict = croft_port_check_access(request->host, &access, error);

    return croft_reply_one(verdict);
}

GVariant *croft_handle_open_visit(CroftBusRequest *request, const CroftCheckVisitOptions *options,
                                  GError **error)
{
    CroftPortAccess access = get_access(request, options);
    g_autoptr(GVariant) verdict =
        croft_port_open(request->host, &access, &request->call->reply_fds, error);

    return verdict != NULL ? g_variant_new("(h@a{sv})", 0, verdict) : NULL;
}

static int open_ssh(CroftBusRequest *request, const char *offered, gboolean image_user,
                    GError **error)
{
    g_autofree char *key =
        croft_key_choose_ssh_key(request->host, &request->rights, offered, error);

    return key != NULL ? croft_tunnel_ssh(request->host, request->sandbox, key, image_user, error)
                       : -1;
}

/* Only a listener can have port 0, which is any. */
static gboolean check_dialled_port(const CroftOpenTunnelOptions *options, GError **error)
{
    return croft_bus_require(options->has_port, "port", error) &&
           (options->port != 0 ||
            croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"port\" must be from 1 to 65535")));
}

GVariant *croft_handle_open_tunnel(CroftBusRequest *request, const CroftOpenTunnelOptions *options,
                                   GError **error)
{
    const char *operation = croft_bus_request_get_name(request);
    int stream = -1;

    if (g_str_equal(operation, "dial")) {
        if (check_dialled_port(options, error))
            stream = croft_tunnel_dial(request->host, request->sandbox, options->port, error);
    } else if (g_str_equal(operation, "listen")) {
        if (croft_bus_require(options->has_port, "port", error))
            stream = croft_tunnel_listen(request->host, request->sandbox, options->port, error);
    } else if (g_str_equal(operation, "accept")) {
        if (croft_bus_require(options->has_connection, "connection", error))
            stream =
                croft_tunnel_accept(request->host, request->sandbox, options->connection, error);
    } else if (g_str_equal(operation, "ssh")) {
        stream = open_ssh(request, options->public_key, options->image_user, error);
    } else {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("A tunnel's operation is dial, listen, accept or ssh"));
    }
    return croft_reply_stream(request, stream);
}
