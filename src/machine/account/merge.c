/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/merge.h"

#include <glib/gi18n.h>

#include "common/names.h"
#include "machine/account/secret-values.h"
#include "machine/account/shared-rows.h"
#include "machine/records/keys.h"
#include "machine/records/owners.h"
#include "machine/records/records.h"

/* Of one transaction, well within etcd's limits. */
#define ROWS_AT_ONCE 100
#define BYTES_AT_ONCE (256 * 1024)
#define ATTEMPTS 20
#define CONFLICTS_NAMED 10

typedef struct {
    CroftHost *host;
    GHashTable *theirs;   /* the cluster's rows, by their keys */
    GHashTable *renamed;  /* the new names of this host's owners, by their ids */
    GHashTable *changes;  /* for each owner's name, an array of rows that starts with its own */
    GPtrArray *own;       /* this host's rows */
    GPtrArray *conflicts; /* phrases */
} Merge;

static void merge_clear(Merge *merge)
{
    g_clear_pointer(&merge->theirs, g_hash_table_unref);
    g_clear_pointer(&merge->renamed, g_hash_table_unref);
    g_clear_pointer(&merge->changes, g_hash_table_unref);
    g_clear_pointer(&merge->own, g_ptr_array_unref);
    g_clear_pointer(&merge->conflicts, g_ptr_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Merge, merge_clear)

static const CroftSharedRow *find_theirs(const Merge *merge, CroftSharedKind kind,
                                         const char *owner, const char *name)
{
    g_autofree char *key = croft_shared_key(kind, owner, name);

    return g_hash_table_lookup(merge->theirs, key);
}

static GPtrArray *list_entries(CroftHost *host, GError **error)
{
    return croft_etcd_list(croft_cluster_get_etcd(host), CROFT_SHARED_PREFIX, CROFT_ETCD_CURRENT,
                           NULL, error);
}

static gboolean read_theirs(Merge *merge, GError **error)
{
    g_autoptr(GPtrArray) entries = list_entries(merge->host, error);

    for (guint i = 0; entries != NULL && i < entries->len; i++) {
        const CroftEtcdEntry *entry = entries->pdata[i];
        CroftSharedRow *row = croft_shared_row_parse(merge->host, entry);

        if (row != NULL)
            g_hash_table_insert(merge->theirs, g_strdup(entry->key), row);
    }
    return entries != NULL;
}

/*
 * A name stands for one owner in a cluster. It stays with the one that "--owner" finds here, unless
 * that would make a Unix user and an owner that was added the same.
 */
static gboolean choose_names(Merge *merge, GError **error)
{
    g_autoptr(GPtrArray) owners = croft_records_list_owners(merge->host, error);

    for (guint i = 0; owners != NULL && i < owners->len; i++) {
        const CroftOwnerRecord *owner = owners->pdata[i];
        const CroftSharedRow *theirs =
            find_theirs(merge, CROFT_SHARED_OWNER, owner->name, CROFT_SHARED_ONLY);
        gint64 added = croft_records_find_owner(merge->host, owner->name, FALSE);
        gint64 user = croft_records_find_newest_user(merge->host, owner->name);
        gboolean is_added =
            theirs != NULL ? croft_vardict_number(theirs->value, "added") != 0 : added >= 0;

        if (owner->id != (is_added ? added : user))
            g_hash_table_insert(
                merge->renamed, g_memdup2(&owner->id, sizeof owner->id),
                owner->has_uid ? g_strdup_printf("%s:%" G_GINT64_FORMAT, owner->name, owner->uid)
                               : g_strconcat(owner->name, ":added", NULL));
    }
    return owners != NULL;
}

/* One that this cluster had before, and lacks now, was revoked while the host was away. */
static gboolean was_shared(CroftHost *host, const char *path)
{
    g_autofree char *cluster = croft_shared_get_cluster(host);
    g_auto(GStrv) ids = g_strsplit(path, ".", -1);
    g_autofree CroftKeyRecord *key = croft_records_get_key(host, ids[g_strv_length(ids) - 1], NULL);

    return key != NULL && g_strcmp0(key->cluster, cluster) == 0;
}

static gboolean read_kind(Merge *merge, CroftSharedKind kind, GError **error)
{
    g_autoptr(GPtrArray) names = croft_records_list_shared(merge->host, kind, error);

    for (guint i = 0; names != NULL && i < names->len; i++) {
        const CroftSharedName *name = names->pdata[i];
        const char *renamed = g_hash_table_lookup(merge->renamed, &name->owner);

        if (kind == CROFT_SHARED_KEY && was_shared(merge->host, name->name))
            continue;

        CroftSharedRow *row =
            croft_shared_row_new(kind, renamed != NULL ? renamed : name->owner_name, name->name);
        g_ptr_array_add(merge->own, row);
        if (!croft_records_get_shared(merge->host, kind, name->owner, name->name, &row->value,
                                      error))
            return FALSE;
    }
    return names != NULL;
}

static gboolean read_own(gpointer data, GError **error)
{
    Merge *merge = data;

    if (!choose_names(merge, error))
        return FALSE;
    for (int kind = 0; kind < CROFT_N_SHARED; kind++) {
        if (!read_kind(merge, kind, error))
            return FALSE;
    }
    return TRUE;
}

static void add_conflict(Merge *merge, const CroftSharedRow *row, const char *member)
{
    char *phrase;

    if (row->kind == CROFT_SHARED_OWNER)
        phrase = g_strdup_printf(_("the limit %s of %s"), member, row->owner);
    else if (row->kind == CROFT_SHARED_VARIABLES)
        phrase = g_strdup_printf(_("the variable %s of %s"), member, row->owner);
    else if (row->kind == CROFT_SHARED_SECRET)
        phrase = g_strdup_printf(_("the secret %s of %s"), row->name, row->owner);
    else
        phrase = g_strdup_printf(_("the login to %s of %s"), row->name, row->owner);
    if (g_ptr_array_find_with_equal_func(merge->conflicts, phrase, g_str_equal, NULL))
        g_free(phrase);
    else
        g_ptr_array_add(merge->conflicts, phrase);
}

/* The cluster's members, and those of @own that it lacks; or NULL if it lacks none. */
static GVariant *unite(Merge *merge, const CroftSharedRow *row, GVariant *own, GVariant *theirs)
{
    static const char *const immaterial[] = {"id", "createdAt", "barredBy", NULL};
    g_auto(GVariantDict) united = G_VARIANT_DICT_INIT(theirs);
    gboolean has_grown = FALSE;

    for (gsize i = 0; i < g_variant_n_children(own); i++) {
        g_autoptr(GVariant) value = NULL;
        const char *name;

        g_variant_get_child(own, i, "{&sv}", &name, &value);
        g_autoptr(GVariant) other = g_variant_dict_lookup_value(&united, name, NULL);
        if (other == NULL) {
            g_variant_dict_insert_value(&united, name, value);
            has_grown = TRUE;
        } else if (!g_variant_equal(value, other) &&
                   (row->kind == CROFT_SHARED_VARIABLES || !g_strv_contains(immaterial, name))) {
            add_conflict(merge, row, name);
        }
    }
    return has_grown ? g_variant_ref_sink(g_variant_dict_end(&united)) : NULL;
}

static gboolean variables_fit(GVariant *variables)
{
    GVariantBuilder pairs = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));

    for (gsize i = 0; i < g_variant_n_children(variables); i++) {
        g_autoptr(GVariant) value = NULL;
        const char *name;

        g_variant_get_child(variables, i, "{&sv}", &name, &value);
        g_variant_builder_add(&pairs, "{s@s}", name, value);
    }

    g_autoptr(GVariant) all = g_variant_ref_sink(g_variant_builder_end(&pairs));
    return croft_variables_check(all, NULL);
}

/* What the cluster is to have in place of @theirs, which may be NULL; or NULL for no change. */
static GVariant *combine(Merge *merge, const CroftSharedRow *row, const CroftSharedRow *theirs)
{
    if (theirs == NULL)
        return g_variant_ref(row->value);
    if (row->kind == CROFT_SHARED_OWNER || row->kind == CROFT_SHARED_SECRET ||
        row->kind == CROFT_SHARED_LOGIN)
        return unite(merge, row, row->value, theirs->value);
    if (row->kind != CROFT_SHARED_VARIABLES)
        return NULL;

    g_autoptr(GVariant) own = g_variant_lookup_value(row->value, "variables", NULL);
    g_autoptr(GVariant) others = g_variant_lookup_value(theirs->value, "variables", NULL);
    g_autoptr(GVariant) united = unite(merge, row, own, others);
    if (united != NULL && !variables_fit(united))
        g_ptr_array_add(
            merge->conflicts,
            g_strdup_printf(_("more variables of %s than one owner may have"), row->owner));
    return united != NULL ? g_variant_ref_sink(g_variant_new_parsed("{'variables': %v}", united))
                          : NULL;
}

/* Owners' own rows come first. Each is kept, since any change has to write it. */
static gboolean plan_row(Merge *merge, CroftSharedRow *row, GError **error)
{
    const CroftSharedRow *theirs = find_theirs(merge, row->kind, row->owner, row->name);

    if (row->kind == CROFT_SHARED_SECRET) {
        g_autoptr(GVariant) value =
            croft_secret_value_read(merge->host, croft_vardict_text(row->value, "id"), error);

        if (value == NULL) {
            g_prefix_error(error, _("The secret %s of %s: "), row->name, row->owner);
            return FALSE;
        }
        croft_shared_row_extend(row, value);
    }

    GVariant *value = combine(merge, row, theirs);
    if (row->kind == CROFT_SHARED_OWNER) {
        g_hash_table_insert(merge->changes, row->owner, g_ptr_array_new());
        row->revision = theirs != NULL ? theirs->revision : 0;
        if (value == NULL && theirs != NULL)
            value = g_variant_ref(theirs->value);
    }
    if (value != NULL) {
        g_variant_unref(row->value);
        row->value = value;
        g_ptr_array_add(g_hash_table_lookup(merge->changes, row->owner), row);
    }
    return TRUE;
}

static gboolean check_conflicts(const GPtrArray *conflicts, GError **error)
{
    g_autoptr(GString) list = g_string_new(NULL);

    for (guint i = 0; i < MIN(conflicts->len, CONFLICTS_NAMED); i++)
        g_string_append_printf(list, "%s%s", i > 0 ? ", " : "", (char *)conflicts->pdata[i]);
    if (conflicts->len > CONFLICTS_NAMED)
        g_string_append(list, ", ...");
    return conflicts->len == 0 ||
           croft_fail(error, CROFT_ERROR_WRONG_STATE,
                      _("This host and the cluster differ in %s. Joining would lose a value: make "
                        "them the same, or remove one"),
                      list->str);
}

static gboolean plan(Merge *merge, CroftHost *host, GError **error)
{
    *merge = (Merge){
        host,
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                              (GDestroyNotify)croft_shared_row_free),
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref),
        croft_shared_rows_new(),
        g_ptr_array_new_with_free_func(g_free),
    };
    if (!read_theirs(merge, error) ||
        !croft_records_transact(host, CROFT_COMMIT_LAZY, read_own, merge, error))
        return FALSE;
    for (guint i = 0; i < merge->own->len; i++) {
        if (!plan_row(merge, merge->own->pdata[i], error))
            return FALSE;
    }
    return check_conflicts(merge->conflicts, error);
}

gboolean croft_accounts_merge_check(CroftHost *host, GError **error)
{
    g_auto(Merge) merge = {0};

    return plan(&merge, host, error);
}

/* Returns as croft_etcd_commit(). */
static gint64 write_owner(CroftHost *host, GPtrArray *rows, GError **error)
{
    CroftSharedRow *own = rows->pdata[0];
    guint next = 1;

    do {
        g_autoptr(GPtrArray) some = g_ptr_array_new();

        g_ptr_array_add(some, own);
        for (gsize bytes = 0; next < rows->len && some->len < ROWS_AT_ONCE && bytes < BYTES_AT_ONCE;
             next++) {
            bytes += g_variant_get_size(((CroftSharedRow *)rows->pdata[next])->value);
            g_ptr_array_add(some, rows->pdata[next]);
        }
        own->revision = croft_shared_rows_commit(host, some, error);
    } while (own->revision > 0 && next < rows->len);
    return own->revision;
}

static gboolean rename_owners(const Merge *merge, GPtrArray *notes, GError **error)
{
    GHashTableIter iter;
    gint64 *id;
    char *name;

    g_hash_table_iter_init(&iter, merge->renamed);
    while (g_hash_table_iter_next(&iter, (gpointer *)&id, (gpointer *)&name)) {
        if (!croft_records_rename_owner(merge->host, *id, name, error))
            return FALSE;
        g_ptr_array_add(notes, g_strdup_printf(_("An owner of this host is now called %s, since "
                                                 "another has its name in the cluster"),
                                               name));
    }
    return TRUE;
}

/* Sets @is_whole unless another host changed an owner meanwhile. */
static gboolean write_all(CroftHost *host, GPtrArray *notes, gboolean *is_whole, GError **error)
{
    g_auto(Merge) merge = {0};
    GHashTableIter iter;
    gpointer rows;

    if (!plan(&merge, host, error) || !rename_owners(&merge, notes, error))
        return FALSE;
    *is_whole = TRUE;
    g_hash_table_iter_init(&iter, merge.changes);
    while (g_hash_table_iter_next(&iter, NULL, &rows)) {
        gint64 revision = write_owner(host, rows, error);

        if (revision < 0)
            return FALSE;
        *is_whole &= revision > 0;
    }
    return TRUE;
}

gboolean croft_accounts_merge(CroftHost *host, GPtrArray *notes, GError **error)
{
    gint64 revision = croft_records_get_shared_revision(host, 0, error);
    gboolean is_whole = FALSE;

    /* Once the records are a copy, to merge them again would bring back what has been deleted. */
    if (revision != 0)
        return revision > 0;
    /* With root, there is always a row to write. */
    if (!croft_records_add_user(host, 0, "root", error))
        return FALSE;
    for (int attempt = 0; !is_whole; attempt++) {
        if (attempt == ATTEMPTS)
            return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                              _("Too many changes are being made to this account at once: try "
                                "again"));
        if (!write_all(host, notes, &is_whole, error))
            return FALSE;
    }

    g_autoptr(GPtrArray) entries = list_entries(host, error);
    return entries != NULL && croft_shared_apply(host, entries, TRUE, error);
}
