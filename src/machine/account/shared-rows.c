/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/shared-rows.h"

#include "machine/account/hmac.h"
#include "machine/account/owner.h"
#include "machine/account/secret-values.h"
#include "machine/base/signals.h"
#include "machine/cluster/seal.h"
#include "machine/records/records.h"
#include "machine/records/secrets.h"

enum {
    PART_KIND = 1,
    PART_OWNER,
    PART_NAME,
    N_PARTS
};

CroftSharedRow *croft_shared_row_new(CroftSharedKind kind, const char *owner, const char *name)
{
    CroftSharedRow row = {kind, g_strdup(owner), g_strdup(name)};

    return g_memdup2(&row, sizeof row);
}

void croft_shared_row_free(CroftSharedRow *row)
{
    g_clear_pointer(&row->value, g_variant_unref);
    g_free(row->owner);
    g_free(row->name);
    g_free(row);
}

GPtrArray *croft_shared_rows_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)croft_shared_row_free);
}

char *croft_shared_key(CroftSharedKind kind, const char *owner, const char *name)
{
    return croft_etcd_key("accounts", croft_shared_kind_name(kind), owner, name, NULL);
}

void croft_shared_row_extend(CroftSharedRow *row, GVariant *more)
{
    g_autoptr(GVariant) former = row->value;
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(former);

    for (gsize i = 0; i < g_variant_n_children(more); i++) {
        g_autoptr(GVariant) value = NULL;
        const char *name;

        g_variant_get_child(more, i, "{&sv}", &name, &value);
        g_variant_dict_insert_value(&fields, name, value);
    }
    row->value = g_variant_ref_sink(g_variant_dict_end(&fields));
}

CroftSharedRow *croft_shared_row_parse(CroftHost *host, const CroftEtcdEntry *entry)
{
    g_auto(GStrv) parts = croft_etcd_key_split(entry->key);
    g_autoptr(GError) error = NULL;

    for (int kind = 0; g_strv_length(parts) == N_PARTS && kind < CROFT_N_SHARED; kind++) {
        if (!g_str_equal(parts[PART_KIND], croft_shared_kind_name(kind)))
            continue;

        g_autoptr(CroftSharedRow) row =
            croft_shared_row_new(kind, parts[PART_OWNER], parts[PART_NAME]);
        row->revision = entry->revision;
        if (entry->value == NULL || (row->value = croft_unseal(croft_cluster_get_secret(host),
                                                               entry->key, entry->value, &error)))
            return g_steal_pointer(&row);
        g_warning("%s", error->message);
    }
    return NULL;
}

gint64 croft_shared_rows_commit(CroftHost *host, GPtrArray *rows, GError **error)
{
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    const char *secret = croft_cluster_get_secret(host);

    for (guint i = 0; i < rows->len; i++) {
        const CroftSharedRow *row = rows->pdata[i];
        g_autofree char *key = croft_shared_key(row->kind, row->owner, row->name);

        if (i == 0)
            croft_etcd_txn_expect(txn, key, row->revision);
        if (row->value != NULL)
            croft_etcd_txn_put(txn, key, croft_seal(secret, key, row->value), 0);
        else if (row->kind == CROFT_SHARED_KEY)
            croft_etcd_txn_delete_prefix(txn, key);
        else
            croft_etcd_txn_delete(txn, key);
    }
    croft_etcd_txn_put(txn, CROFT_SHARED_LAST,
                       croft_seal(secret, CROFT_SHARED_LAST, g_variant_new("a{sv}", NULL)), 0);
    return croft_etcd_commit(croft_cluster_get_etcd(host), txn, error);
}

char *croft_shared_get_cluster(CroftHost *host)
{
    return croft_hmac_make_with(croft_cluster_get_secret(host), "cluster", "");
}

typedef struct {
    CroftHost *host;
    GPtrArray *rows;
    GHashTable *keys; /* all that etcd has, or NULL if the rows are only changes */
    gint64 revision;  /* of the last change, or 0 */
    GStrvBuilder *revoked;
    gboolean drops_values;
} Update;

static gboolean delete_others(Update *update, CroftSharedKind kind, GError **error)
{
    g_autoptr(GPtrArray) names = croft_records_list_shared(update->host, kind, error);

    for (guint i = 0; names != NULL && i < names->len; i++) {
        const CroftSharedName *name = names->pdata[i];
        g_autofree char *key = croft_shared_key(kind, name->owner_name, name->name);

        if (g_hash_table_contains(update->keys, key))
            continue;
        update->drops_values |= kind == CROFT_SHARED_SECRET;
        if (!croft_records_delete_shared(update->host, kind, name->owner, name->name,
                                         update->revoked, error))
            return FALSE;
    }
    return names != NULL;
}

static gboolean record(gpointer data, GError **error)
{
    Update *update = data;
    CroftHost *host = update->host;
    g_autofree char *cluster = croft_shared_get_cluster(host);

    for (int kind = 0; update->keys != NULL && kind < CROFT_N_SHARED; kind++) {
        if (!delete_others(update, kind, error))
            return FALSE;
    }
    for (guint i = 0; i < update->rows->len; i++) {
        const CroftSharedRow *row = update->rows->pdata[i];
        CroftSharedSource source = {cluster, row->revision};
        CroftOwner owner;

        if (!croft_owner_for_name(host, row->owner, &owner, error) ||
            !(row->value != NULL ? croft_records_put_shared(host, row->kind, owner.id, row->name,
                                                            row->value, &source, error)
                                 : croft_records_delete_shared(host, row->kind, owner.id, row->name,
                                                               update->revoked, error)))
            return FALSE;
    }
    return update->revision == 0 ||
           croft_records_set_shared_revision(host, update->revision, error);
}

/* Unless croft-proxyd has it already. After one failure, which is in @error, no more are tried. */
static gboolean store_value(Update *update, const CroftSharedRow *row, GError **error)
{
    static const char *const names[] = {"upstream", "header", "prefix", "value"};
    CroftHost *host = update->host;
    g_autofree CroftSecretRecord *recorded = croft_records_find_secret(
        host, croft_records_find_owner(host, row->owner, TRUE), row->name, NULL);
    const char *id = row->value != NULL ? croft_vardict_text(row->value, "id") : NULL;

    if (recorded != NULL && g_strcmp0(recorded->id, id) == 0)
        return TRUE;
    update->drops_values = TRUE;
    if (id == NULL || *error != NULL)
        return id == NULL;

    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    for (gsize i = 0; i < G_N_ELEMENTS(names); i++)
        croft_vardict_add_text(&fields, names[i], croft_vardict_text(row->value, names[i]));
    croft_vardict_add_flag(&fields, "copy", TRUE);
    return croft_secret_value_store(host, id, g_variant_builder_end(&fields), error);
}

/* An etcd that was emptied, or is another cluster's, must not make this host delete its copy. */
static gboolean check_whole(CroftHost *host, const CroftEtcdEntry *last, GError **error)
{
    if (last == NULL)
        return croft_fail(error, CROFT_ERROR_INTERNAL, "etcd has lost the cluster's accounts");

    g_autoptr(GVariant) opened =
        croft_unseal(croft_cluster_get_secret(host), last->key, last->value, error);
    return opened != NULL;
}

gboolean croft_shared_apply(CroftHost *host, GPtrArray *entries, gboolean is_whole, GError **error)
{
    G_GNUC_UNUSED g_autoptr(CroftLock) lock = croft_secret_values_lock(host);
    g_autoptr(GPtrArray) rows = croft_shared_rows_new();
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GStrvBuilder) revoked = g_strv_builder_new();
    g_autoptr(GError) unstored = NULL, unerased = NULL;
    Update update = {host, rows, is_whole ? keys : NULL, .revoked = revoked};
    const CroftEtcdEntry *last = NULL;

    for (guint i = 0; i < entries->len; i++) {
        const CroftEtcdEntry *entry = entries->pdata[i];

        g_hash_table_add(keys, entry->key);
        if (g_str_equal(entry->key, CROFT_SHARED_LAST))
            last = entry;
    }
    /* Croft never deletes it, so the rows that went with it were not deleted by their owners. */
    if (last != NULL && last->value == NULL)
        return check_whole(host, NULL, error);
    if (is_whole && !check_whole(host, last, error))
        return FALSE;
    update.revision = last != NULL ? last->revision : 0;

    for (guint i = 0; i < entries->len; i++) {
        g_autoptr(CroftSharedRow) row = croft_shared_row_parse(host, entries->pdata[i]);

        /* A value that cannot be stored holds up no revocation. It comes again with the whole. */
        if (row != NULL &&
            (row->kind != CROFT_SHARED_SECRET || store_value(&update, row, &unstored)))
            g_ptr_array_add(rows, g_steal_pointer(&row));
    }
    if (!croft_records_transact(host, CROFT_COMMIT_DURABLE, record, &update, error))
        return FALSE;

    g_auto(GStrv) ids = g_strv_builder_end(revoked);
    croft_signal_revoked(host, ids);
    if (unstored != NULL) {
        g_propagate_error(error, g_steal_pointer(&unstored));
        return FALSE;
    }
    if (update.drops_values && !croft_secret_values_prune(host, &unerased))
        g_message("Old secrets are erased with the next change: %s", unerased->message);
    return TRUE;
}
