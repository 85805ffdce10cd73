/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The methods for hosted ports and tunnels. */
#include "machine/account/ports.h"

#include <glib/gi18n.h>

#include "machine/account/keys.h"
#include "machine/bus/methods.h"
#include "machine/sandbox/tunnels.h"

#define ABSENT (-1)

static GVariant *handle_host(CroftBusRequest *request, GError **error)
{
    CroftPortChange change = {ABSENT, CROFT_PORT_UNCHANGED, CROFT_PORT_UNCHANGED};
    const CroftOption known[] = {
        {"port", CROFT_OPTION_INTEGER, &change.port, 0, G_MAXUINT16},
        {"public", CROFT_OPTION_BOOLEAN, &change.public},
        {"localhost", CROFT_OPTION_BOOLEAN, &change.localhost},
        {"rotate", CROFT_OPTION_BOOLEAN, &change.rotate},
        {NULL},
    };

    if (!croft_options_parse(request->options, known, error) ||
        !croft_bus_require(change.port != ABSENT, "port", error))
        return NULL;
    return croft_reply_one(croft_port_host(request->host, request->sandbox, &change, error));
}

static GVariant *handle_unhost(CroftBusRequest *request, GError **error)
{
    gint64 port = ABSENT;
    const CroftOption known[] = {{"port", CROFT_OPTION_INTEGER, &port, 0, G_MAXUINT16}, {NULL}};

    return croft_reply_done(croft_options_parse(request->options, known, error) &&
                            croft_bus_require(port != ABSENT, "port", error) &&
                            croft_port_unhost(request->host, request->sandbox, port, error));
}

/* A token opens the port, so it takes the right to publish one. An app never sees its own. */
static gboolean may_see_tokens(const CroftBusRequest *request)
{
    const CroftRights *rights = &request->rights;

    if (rights->key[0] != '\0' || rights->guest[0] != '\0')
        return (rights->scopes & CROFT_SCOPE_PORTS) != 0;
    return croft_caller_authorize(request->host, request->caller, CROFT_ACTION_MANAGE, NULL);
}

static GVariant *handle_list(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(
        croft_ports_list(request->host, request->sandbox, may_see_tokens(request), error));
}

static gboolean parse_port_access(CroftBusRequest *request, CroftPortAccess *visit, GError **error)
{
    const CroftOption known[] = {
        {"port", CROFT_OPTION_INTEGER, &visit->port, 1, G_MAXUINT16},
        {"tokens", CROFT_OPTION_LIST, &visit->tokens},
        {"candidates", CROFT_OPTION_LIST, &visit->candidates},
        {"card", CROFT_OPTION_BOOLEAN, &visit->card},
        {NULL},
    };

    *visit = (CroftPortAccess){croft_bus_request_get_name(request), ABSENT};
    return croft_options_parse(request->options, known, error) &&
           croft_bus_require(visit->port != ABSENT, "port", error);
}

static GVariant *handle_check_visit(CroftBusRequest *request, GError **error)
{
    CroftPortAccess visit;
    g_autoptr(GVariant) verdict = parse_port_access(request, &visit, error)
                                      ? croft_port_check_access(request->host, &visit, error)
                                      : NULL;

    return croft_reply_one(verdict);
}

static GVariant *handle_open_visit(CroftBusRequest *request, GError **error)
{
    CroftPortAccess visit;
    g_autoptr(GVariant) verdict =
        parse_port_access(request, &visit, error)
            ? croft_port_open(request->host, &visit, &request->call->reply_fds, error)
            : NULL;

    return verdict != NULL ? g_variant_new("(h@a{sv})", 0, verdict) : NULL;
}

static int open_ssh(CroftBusRequest *request, const char *offered, GError **error)
{
    g_autofree char *key =
        croft_key_choose_ssh_key(request->host, &request->rights, offered, error);

    return key != NULL ? croft_tunnel_ssh(request->host, request->sandbox, key, error) : -1;
}

static GVariant *handle_open_tunnel(CroftBusRequest *request, GError **error)
{
    const char *operation = croft_bus_request_get_name(request), *public_key = NULL;
    gint64 port = ABSENT, connection = ABSENT;
    gboolean dials = g_str_equal(operation, "dial");
    const CroftOption known[] = {
        {"port", CROFT_OPTION_INTEGER, &port, dials ? 1 : 0, G_MAXUINT16},
        {"connection", CROFT_OPTION_INTEGER, &connection, 0, G_MAXINT64},
        {"publicKey", CROFT_OPTION_STRING, &public_key},
        {NULL},
    };
    int stream = -1;

    if (!croft_options_parse(request->options, known, error))
        return NULL;
    if (dials || g_str_equal(operation, "listen")) {
        if (croft_bus_require(port != ABSENT, "port", error))
            stream = (dials ? croft_tunnel_dial
                            : croft_tunnel_listen)(request->host, request->sandbox, port, error);
    } else if (g_str_equal(operation, "accept")) {
        if (croft_bus_require(connection != ABSENT, "connection", error))
            stream = croft_tunnel_accept(request->host, request->sandbox, connection, error);
    } else if (g_str_equal(operation, "ssh")) {
        stream = open_ssh(request, public_key, error);
    } else {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("A tunnel's operation is dial, listen, accept or ssh"));
    }
    return croft_reply_stream(request, stream);
}

const CroftMethod croft_port_methods[] = {
    {"HostPort", CROFT_ACTION_MANAGE, handle_host, TRUE},
    {"UnhostPort", CROFT_ACTION_MANAGE, handle_unhost, TRUE},
    {"ListPorts", CROFT_ACTION_VIEW, handle_list},
    {"OpenTunnel", CROFT_ACTION_MANAGE, handle_open_tunnel, TRUE},
    {"CheckVisit", CROFT_ACTION_OF_PROXY, handle_check_visit, TRUE},
    {"OpenVisit", CROFT_ACTION_OF_PROXY, handle_open_visit, TRUE},
    {NULL},
};
