/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/remotes.h"

void croft_remotes_init(CroftRemotes *remotes)
{
    remotes->by_address = g_hash_table_new_full(croft_range_hash, croft_range_equal, NULL,
                                                (GDestroyNotify)croft_network_guest_free);
    remotes->by_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
}

static char *make_key(gint64 owner, const char *name)
{
    return g_strdup_printf("%" G_GINT64_FORMAT " %s", owner, name);
}

void croft_remotes_add(CroftRemotes *remotes, CroftNetworkGuest *remote)
{
    g_autofree char *key = make_key(remote->policy->owner, remote->policy->name);
    GPtrArray *named = g_hash_table_lookup(remotes->by_name, key);

    if (named == NULL) {
        named = g_ptr_array_new();
        g_hash_table_insert(remotes->by_name, g_steal_pointer(&key), named);
    }
    g_ptr_array_add(named, remote);
    g_hash_table_insert(remotes->by_address, &remote->policy->address, remote);
}

void croft_remotes_remove(CroftRemotes *remotes, CroftNetworkGuest *remote)
{
    g_autofree char *key = make_key(remote->policy->owner, remote->policy->name);
    GPtrArray *named = g_hash_table_lookup(remotes->by_name, key);

    g_ptr_array_remove(named, remote);
    if (named->len == 0)
        g_hash_table_remove(remotes->by_name, key);
    g_hash_table_remove(remotes->by_address, &remote->policy->address);
}

const CroftNetworkGuest *croft_remotes_find(const CroftRemotes *remotes, gint64 owner,
                                            const char *name)
{
    g_autofree char *key = make_key(owner, name);
    const GPtrArray *named = g_hash_table_lookup(remotes->by_name, key);

    return named != NULL ? named->pdata[named->len - 1] : NULL;
}
