/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/network-keys.h"

#include "cluster/membership.h"

#define SANDBOXES "network/sandboxes/"

guint croft_network_shard_of(const char *owner)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, owner, -1);

    return (g_ascii_xdigit_value(hash[0]) * 16 + g_ascii_xdigit_value(hash[1])) %
           CROFT_NETWORK_SHARDS;
}

char *croft_network_sandbox_key(guint shard, const char *host, const char *id)
{
    return g_strdup_printf(SANDBOXES "%u/%s%s%s", shard, host, host[0] != '\0' ? "/" : "", id);
}

static gboolean has_text(const CroftEtcdEntry *entry, const char *name, const char *text)
{
    return entry != NULL && g_strcmp0(croft_vardict_text(entry->value, name), text) == 0;
}

gboolean croft_network_publish_host(CroftHost *host, const char *public_key, GError **error)
{
    CroftEtcd *etcd = croft_cluster_get_etcd(host);
    const char *name = croft_cluster_get_name(host), *address = croft_cluster_get_address(host);
    g_autofree char *key = g_strconcat(CROFT_NETWORK_HOSTS_PREFIX, name, NULL);
    g_autofree char *subnet = croft_range_format(&host->settings.subnet);
    g_autoptr(CroftEtcdEntry) before = croft_etcd_get(etcd, key, CROFT_ETCD_CURRENT, NULL);

    if (has_text(before, "address", address) && has_text(before, "subnet", subnet) &&
        has_text(before, "key", public_key))
        return TRUE;

    g_autofree char *member_key = g_strconcat(CROFT_MEMBERS_PREFIX, name, NULL);
    g_autoptr(CroftEtcdEntry) member = croft_etcd_get(etcd, member_key, CROFT_ETCD_CURRENT, error);
    if (member == NULL)
        return FALSE;

    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    GVariantBuilder value = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    croft_vardict_add_text(&value, "address", address);
    croft_vardict_add_text(&value, "subnet", subnet);
    croft_vardict_add_text(&value, "key", public_key);
    croft_etcd_txn_expect(txn, member_key, member->revision);
    croft_etcd_txn_put(txn, key, g_variant_builder_end(&value), 0);

    gint64 revision = croft_etcd_commit(etcd, txn, error);
    return revision > 0 || (revision == 0 && croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                                                        "This host's membership has changed"));
}

gboolean croft_network_withdraw_host(CroftHost *host, const char *name, GError **error)
{
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    g_autofree char *key = g_strconcat(CROFT_NETWORK_HOSTS_PREFIX, name, NULL);

    croft_etcd_txn_delete(txn, key);
    for (guint shard = 0; shard < CROFT_NETWORK_SHARDS; shard++) {
        g_autofree char *prefix = croft_network_sandbox_key(shard, name, "");

        croft_etcd_txn_delete_prefix(txn, prefix);
    }
    return croft_etcd_commit(croft_cluster_get_etcd(host), txn, error) >= 0;
}
