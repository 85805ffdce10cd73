/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/revocations.h"

#include "machine/base/signals.h"
#include "machine/cluster/cluster.h"

void croft_cluster_signal_revoked(CroftHost *host, GStrv ids)
{
    croft_signal_revoked(host, ids);
    if (ids[0] != NULL && croft_cluster_is_member(host))
        croft_remote_notify_all(host, CROFT_SIGNAL_REVOKED,
                                g_variant_new_parsed("{'ids': <%^as>}", ids));
}

GVariant *croft_cluster_handle_revoked(CroftRemoteCall *call, GError **error)
{
    g_auto(GStrv) ids = NULL;

    if (g_variant_lookup(call->arguments, "ids", "^as", &ids))
        croft_signal_revoked(call->host, ids);
    return g_variant_new("a{sv}", NULL);
}
