/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/cluster-private.h"

gboolean croft_cluster_is_member(CroftHost *host)
{
    return host->cluster != NULL && g_atomic_int_get(&host->cluster->is_member);
}

void croft_cluster_set_member(CroftHost *host, gboolean is_member)
{
    g_atomic_int_set(&host->cluster->is_member, is_member);
    g_atomic_int_set(&host->cluster->has_name, is_member);
}

const CroftMembership *croft_cluster_load(CroftHost *host, GError **error)
{
    CroftMembership *membership = croft_membership_load(error);

    if (membership != NULL) {
        g_ptr_array_add(host->cluster->memberships, membership);
        g_atomic_pointer_set(&host->cluster->membership, membership);
        g_atomic_int_set(&host->cluster->has_name, TRUE);
    }
    return membership;
}

static const CroftMembership *get_membership(CroftHost *host)
{
    return g_atomic_pointer_get(&host->cluster->membership);
}

static gpointer read_hostname(gpointer unused)
{
    const char *name = g_get_host_name();

    return g_ascii_strdown(name, (gssize)strcspn(name, "."));
}

const char *croft_cluster_get_name(CroftHost *host)
{
    static GOnce once = G_ONCE_INIT;

    if (host->cluster != NULL && g_atomic_int_get(&host->cluster->has_name))
        return get_membership(host)->name;
    return g_once(&once, read_hostname, NULL);
}

const char *croft_cluster_get_secret(CroftHost *host)
{
    return get_membership(host)->secret;
}

const char *croft_cluster_get_address(CroftHost *host)
{
    return get_membership(host)->address;
}
