/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The hosts, as owners see them. */
#include "api/methods.h"
#include "machine/bus/methods.h"
#include "machine/cluster/cluster.h"

GVariant *croft_handle_list_hosts(CroftBusRequest *request, GError **error)
{
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    const char *own = croft_cluster_get_name(request->host);

    if (!croft_cluster_is_member(request->host))
        return g_variant_new_parsed("([{'name': <%s>, 'state': <'up'>}],)", own);

    g_autoptr(GPtrArray) hosts = croft_cluster_list_hosts(request->host);
    for (guint i = 0; i < hosts->len; i++) {
        const CroftClusterHost *member = hosts->pdata[i];

        g_variant_builder_add_parsed(&list, "{'name': <%s>, 'state': <%s>}", member->name,
                                     member->is_up ? "up" : "down");
    }
    return g_variant_new("(aa{sv})", &list);
}
