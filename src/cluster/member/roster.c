/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/member/roster.h"

#include <glib/gi18n.h>

#include "common/vardict.h"

CroftEtcdEntry *croft_roster_get(CroftEtcd *etcd, const char *name, CroftEtcdRead read,
                                 GError **error)
{
    g_autofree char *key = g_strconcat(CROFT_MEMBERS_PREFIX, name, NULL);

    return croft_etcd_get(etcd, key, read, error);
}

CroftEtcdEntry *croft_roster_get_own(CroftEtcd *etcd, const CroftMembership *membership,
                                     GError **error)
{
    g_autoptr(CroftEtcdEntry) entry =
        croft_roster_get(etcd, membership->name, CROFT_ETCD_CURRENT, error);

    if (entry != NULL && g_strcmp0(croft_vardict_text(entry->value, "id"), membership->id) != 0) {
        croft_fail(error, CROFT_ERROR_NOT_FOUND, _("Another host has the name %s"),
                   membership->name);
        return NULL;
    }
    return g_steal_pointer(&entry);
}

GPtrArray *croft_roster_list(CroftEtcd *etcd, GError **error)
{
    return croft_etcd_list(etcd, CROFT_MEMBERS_PREFIX, CROFT_ETCD_CURRENT, NULL, error);
}

const CroftEtcdEntry *croft_roster_find(GPtrArray *entries, const char *field, const char *value)
{
    for (guint i = 0; i < entries->len; i++) {
        const CroftEtcdEntry *entry = entries->pdata[i];

        if (g_strcmp0(croft_vardict_text(entry->value, field), value) == 0)
            return entry;
    }
    return NULL;
}

const char *croft_roster_name(const CroftEtcdEntry *entry)
{
    return entry->key + strlen(CROFT_MEMBERS_PREFIX);
}

void croft_roster_add_put(CroftEtcdTxn *txn, gint64 revision, const char *name, const char *address,
                          const char *id, const char *version)
{
    g_autofree char *key = g_strconcat(CROFT_MEMBERS_PREFIX, name, NULL);

    croft_etcd_txn_expect(txn, key, revision);
    croft_etcd_txn_put(txn, key,
                       g_variant_new_parsed("{'address': <%s>, 'id': <%s>, 'version': <%s>}",
                                            address, id, version),
                       0);
}

gboolean croft_roster_commit(CroftEtcd *etcd, const CroftEtcdTxn *txn, GError **error)
{
    gint64 revision = croft_etcd_commit(etcd, txn, error);

    if (revision == 0)
        croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                   _("The cluster's hosts changed meanwhile: try again"));
    return revision > 0;
}
