/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/homes.h"

#include "common/vardict.h"

void croft_home_free(CroftHome *home)
{
    g_free(home->kind);
    g_free(home->id);
    g_free(home->owner);
    g_free(home->name);
    g_free(home->host);
    g_free(home);
}

static CroftHome *parse(const CroftEtcdEntry *entry, GError **error)
{
    g_autoptr(CroftHome) home = g_new0(CroftHome, 1);
    GVariant *value = entry->value;

    home->epoch = croft_vardict_number(value, "epoch");
    home->revision = entry->revision;
    if (g_variant_lookup(value, "kind", "s", &home->kind) &&
        g_variant_lookup(value, "id", "s", &home->id) &&
        g_variant_lookup(value, "owner", "s", &home->owner) &&
        g_variant_lookup(value, "name", "s", &home->name) &&
        g_variant_lookup(value, "host", "s", &home->host))
        return g_steal_pointer(&home);
    croft_fail(error, CROFT_ERROR_INTERNAL, "The entry %s in etcd is damaged", entry->key);
    return NULL;
}

/* Takes @key. */
static CroftHome *get(CroftEtcd *etcd, char *key, CroftEtcdRead read, GError **error)
{
    g_autoptr(CroftEtcdEntry) entry = croft_etcd_get(etcd, key, read, error);

    g_free(key);
    return entry != NULL ? parse(entry, error) : NULL;
}

CroftHome *croft_homes_get(CroftEtcd *etcd, const char *id, CroftEtcdRead read, GError **error)
{
    return get(etcd, croft_etcd_key("homes", id, NULL), read, error);
}

CroftHome *croft_homes_find(CroftEtcd *etcd, const char *kind, const char *owner, const char *name,
                            CroftEtcdRead read, GError **error)
{
    return get(etcd, croft_etcd_key("names", kind, owner, name, NULL), read, error);
}

GPtrArray *croft_homes_list(CroftEtcd *etcd, const char *host, const char *owner,
                            CroftEtcdRead read, GError **error)
{
    g_autofree char *prefix = owner != NULL ? croft_etcd_key("held", host, owner, "", NULL)
                                            : croft_etcd_key("held", host, "", NULL);
    g_autoptr(GPtrArray) entries = croft_etcd_list(etcd, prefix, read, NULL, error);
    g_autoptr(GPtrArray) homes = g_ptr_array_new_with_free_func((GDestroyNotify)croft_home_free);

    for (guint i = 0; entries != NULL && i < entries->len; i++) {
        CroftHome *home = parse(entries->pdata[i], error);

        if (home == NULL)
            return NULL;
        g_ptr_array_add(homes, home);
    }
    return entries != NULL ? g_steal_pointer(&homes) : NULL;
}

enum {
    BY_ID,
    BY_NAME,
    BY_HOST,
    N_KEYS
};

static GStrv list_keys(const CroftHome *home)
{
    GStrv keys = g_new0(char *, N_KEYS + 1);

    if (home != NULL) {
        keys[BY_ID] = croft_etcd_key("homes", home->id, NULL);
        keys[BY_NAME] = croft_etcd_key("names", home->kind, home->owner, home->name, NULL);
        keys[BY_HOST] = croft_etcd_key("held", home->host, home->owner, home->id, NULL);
    }
    return keys;
}

static GVariant *describe(const CroftHome *home)
{
    return g_variant_new_parsed(
        "{'kind': <%s>, 'id': <%s>, 'owner': <%s>, 'name': <%s>, 'host': <%s>, 'epoch': <%x>}",
        home->kind, home->id, home->owner, home->name, home->host, home->epoch);
}

void croft_homes_add_change(CroftEtcdTxn *txn, const CroftHome *before, const CroftHome *after)
{
    g_auto(GStrv) old_keys = list_keys(before), new_keys = list_keys(after);
    g_autoptr(GVariant) value = after != NULL ? g_variant_ref_sink(describe(after)) : NULL;

    croft_etcd_txn_expect(txn, (before != NULL ? old_keys : new_keys)[BY_ID],
                          before != NULL ? before->revision : 0);
    if (after != NULL && g_strcmp0(old_keys[BY_NAME], new_keys[BY_NAME]) != 0)
        croft_etcd_txn_expect(txn, new_keys[BY_NAME], 0);
    for (int i = 0; i < N_KEYS; i++) {
        if (before != NULL && g_strcmp0(old_keys[i], new_keys[i]) != 0)
            croft_etcd_txn_delete(txn, old_keys[i]);
        if (after != NULL)
            croft_etcd_txn_put(txn, new_keys[i], value, 0);
    }
}
