/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Addresses, networks and hosted URLs in a cluster. */
#include "machine/account/port-tokens.h"
#include "machine/bus/cluster/part.h"
#include "machine/cluster/addresses.h"
#include "machine/cluster/directory.h"
#include "machine/cluster/network-keys.h"
#include "machine/cluster/network-watch.h"
#include "machine/node/address.h"
#include "machine/sandbox/publish.h"
#include "machine/sandbox/renumber.h"

static void start(CroftHost *host)
{
    croft_network_watch_start(host);
    croft_publish_start(host);
}

static void stop(CroftHost *host)
{
    croft_publish_stop();
    croft_network_watch_stop();
}

static gboolean leave(CroftHost *host, GError **error)
{
    /* What is left without quorum goes when the others forget this host. */
    gboolean has_quorum = croft_cluster_check_quorum(host, NULL);

    if (has_quorum && !croft_network_withdraw_host(host, croft_cluster_get_name(host), error))
        return FALSE;
    return croft_network_watch_clear(host, error) &&
           (croft_address_leave(host, has_quorum ? error : NULL) || !has_quorum);
}

static gboolean forget(CroftHost *host, const char *name, GPtrArray *notes, GError **error)
{
    return croft_network_withdraw_host(host, name, error) && croft_blocks_forget(host, name, error);
}

/* A subdomain is a sandbox's id. */
static GVariant *route_visit(CroftBusRequest *request, GError **error)
{
    const char *subdomain = croft_bus_request_get_name(request);

    return croft_id_is_valid(subdomain)
               ? croft_route_to_home(request, CROFT_KIND_SANDBOX, subdomain, error)
               : croft_route_here(request, error);
}

static const CroftRoute routes[] = {
    {"CheckVisit", route_visit},
    {"OpenVisit", route_visit},
    {NULL},
};

static const CroftRemoteOperation operations[] = {
    {CROFT_PORT_TOKENS_OPERATION, croft_port_tokens_answer},
    {NULL},
};

const CroftClusterPart croft_network_part = {
    .join = croft_renumber_for_join,
    .start = start,
    .stop = stop,
    .leave = leave,
    .forget = forget,
    .operations = operations,
    .routes = routes,
};
