/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* This host's own place in the cluster, as a part: it joins last. */
#include "machine/admin/hosts.h"
#include "machine/bus/cluster/part.h"

static gboolean join(CroftHost *host, GPtrArray *notes, GError **error)
{
    return croft_hosts_do("Confirm", NULL, error);
}

static void describe(CroftHost *host, GVariantDict *status)
{
    g_variant_dict_insert(status, "version", "s", PACKAGE_VERSION);
}

static const CroftRemoteOperation operations[] = {
    {CROFT_HOSTS_INSPECT, croft_hosts_inspect},
    {NULL},
};

const CroftClusterPart croft_member_part = {
    .join = join,
    .describe = describe,
    .operations = operations,
};
