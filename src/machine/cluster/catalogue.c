/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * images/names/OWNER/KEY has an image's record, where the administrator's OWNER is ":".
 * images/hosts/ITEM/HOST says that a host has the image with that disk.
 */
#include "machine/cluster/catalogue.h"

#include <glib/gi18n.h>

#include "etcd/watcher.h"
#include "machine/cluster/cluster.h"
#include "machine/records/owners.h"

#define TOP "images"
#define NAMES "names"
#define HOSTS "hosts"
/* No user and no owner can be called so. */
#define ADMINISTRATOR ":"
#define LOAD_TIMEOUT (5 * G_TIME_SPAN_SECOND)
#define AWAIT_TIMEOUT (2 * G_TIME_SPAN_SECOND)

enum {
    PART_TOP,
    PART_KIND,
    PART_GROUP,
    PART_NAME,
    N_PARTS
};

static struct {
    CroftEtcdWatcher *watcher;
    CroftJobFunc on_change;
    gint is_used;

    GMutex lock; /* over the rest */
    GCond changed;
    gint64 revision; /* 0 until it is loaded */
    /* From a key's last part but one, to a table from its last part to its CroftEtcdEntry. */
    GHashTable *names, *hosts;
} copy;

static GHashTable *table_new(GDestroyNotify free_value)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

static void empty_locked(void)
{
    g_clear_pointer(&copy.names, g_hash_table_unref);
    g_clear_pointer(&copy.hosts, g_hash_table_unref);
    copy.revision = 0;
}

/* NULL for a key of a later version. */
static GStrv split_key(const char *key, const char *kind)
{
    g_auto(GStrv) parts = croft_etcd_key_split(key);

    return g_strv_length(parts) == N_PARTS && g_str_equal(parts[PART_KIND], kind)
               ? g_steal_pointer(&parts)
               : NULL;
}

static void apply(GHashTable *groups, const char *kind, const CroftEtcdEntry *entry)
{
    g_auto(GStrv) parts = split_key(entry->key, kind);

    if (parts == NULL)
        return;

    GHashTable *group = g_hash_table_lookup(groups, parts[PART_GROUP]);
    if (group == NULL) {
        group = table_new((GDestroyNotify)croft_etcd_entry_free);
        g_hash_table_insert(groups, g_strdup(parts[PART_GROUP]), group);
    }
    if (entry->value != NULL) {
        CroftEtcdEntry own = {g_strdup(entry->key), g_variant_ref(entry->value), entry->revision};

        g_hash_table_insert(group, g_strdup(parts[PART_NAME]), g_memdup2(&own, sizeof own));
    } else {
        g_hash_table_remove(group, parts[PART_NAME]);
    }
    if (g_hash_table_size(group) == 0)
        g_hash_table_remove(groups, parts[PART_GROUP]);
}

static gboolean on_entries(GPtrArray *entries, gboolean is_whole, gint64 revision, gpointer host,
                           GError **error)
{
    g_mutex_lock(&copy.lock);
    if (is_whole) {
        empty_locked();
        copy.names = table_new((GDestroyNotify)g_hash_table_unref);
        copy.hosts = table_new((GDestroyNotify)g_hash_table_unref);
    }
    for (guint i = 0; i < entries->len; i++) {
        apply(copy.names, NAMES, entries->pdata[i]);
        apply(copy.hosts, HOSTS, entries->pdata[i]);
    }
    copy.revision = revision;
    g_cond_broadcast(&copy.changed);
    g_mutex_unlock(&copy.lock);
    copy.on_change(host, NULL);
    return TRUE;
}

void croft_catalogue_start(CroftHost *host, CroftJobFunc on_change)
{
    g_autofree char *prefix = croft_etcd_key(TOP, "", NULL);

    copy.on_change = on_change;
    g_atomic_int_set(&copy.is_used, TRUE);
    copy.watcher = croft_etcd_watcher_new(croft_cluster_get_etcd(host), prefix, on_entries, host);
}

void croft_catalogue_note_backlog(CroftHost *host)
{
    copy.on_change(host, NULL);
}

void croft_catalogue_stop(void)
{
    g_clear_pointer(&copy.watcher, croft_etcd_watcher_free);
}

void croft_catalogue_clear(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&copy.lock);

    g_atomic_int_set(&copy.is_used, FALSE);
    empty_locked();
}

gboolean croft_catalogue_is_used(void)
{
    return g_atomic_int_get(&copy.is_used);
}

/* Locks the copy once it has that change. */
static GMutexLocker *lock_at(gint64 revision, GTimeSpan timeout, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&copy.lock);
    gint64 deadline = g_get_monotonic_time() + timeout;

    while (copy.revision < revision && g_cond_wait_until(&copy.changed, &copy.lock, deadline))
        continue;
    if (copy.revision >= revision)
        return g_steal_pointer(&locker);
    croft_fail(error, CROFT_ERROR_UNAVAILABLE,
               _("This host cannot read the cluster's images: see \"croftctl doctor\""));
    return NULL;
}

gboolean croft_catalogue_has_seen(gint64 revision)
{
    g_autoptr(GMutexLocker) locker = lock_at(revision, 0, NULL);

    return locker != NULL;
}

static char *name_owner(CroftHost *host, gint64 owner, GError **error)
{
    if (owner == 0)
        return g_strdup(ADMINISTRATOR);

    g_autofree CroftOwnerRecord *record = croft_records_get_owner(host, owner, error);
    return record != NULL ? g_strdup(record->name) : NULL;
}

static char *key_of(CroftHost *host, gint64 owner, const char *key, GError **error)
{
    g_autofree char *name = name_owner(host, owner, error);

    return name != NULL ? croft_etcd_key(TOP, NAMES, name, key, NULL) : NULL;
}

static CroftImage *from_entry(const CroftEtcdEntry *entry, gint64 owner)
{
    CroftImage *image = croft_image_decode(entry->value);

    image->owner = owner;
    image->revision = entry->revision;
    return image;
}

CroftImage *croft_catalogue_find(CroftHost *host, gint64 owner, const char *key, GError **error)
{
    g_autofree char *name = name_owner(host, owner, error);
    g_autoptr(GMutexLocker) locker = name != NULL ? lock_at(1, LOAD_TIMEOUT, error) : NULL;

    if (locker == NULL)
        return NULL;

    GHashTable *group = g_hash_table_lookup(copy.names, name);
    const CroftEtcdEntry *entry = group != NULL ? g_hash_table_lookup(group, key) : NULL;
    if (entry != NULL)
        return from_entry(entry, owner);
    croft_fail(error, CROFT_ERROR_NOT_FOUND, "The cluster has no such image");
    return NULL;
}

GPtrArray *croft_catalogue_list(CroftHost *host, gint64 owner, GError **error)
{
    g_autofree char *name = name_owner(host, owner, error);
    g_autoptr(GMutexLocker) locker = name != NULL ? lock_at(1, LOAD_TIMEOUT, error) : NULL;

    if (locker == NULL)
        return NULL;

    GHashTable *group = g_hash_table_lookup(copy.names, name);
    g_autoptr(GList) entries = group != NULL ? g_hash_table_get_values(group) : NULL;
    GPtrArray *images = g_ptr_array_new_with_free_func(g_free);
    for (GList *each = entries; each != NULL; each = each->next)
        g_ptr_array_add(images, from_entry(each->data, owner));
    return images;
}

CroftImage *croft_catalogue_read(CroftHost *host, gint64 owner, const char *key, GError **error)
{
    g_autofree char *path = key_of(host, owner, key, error);
    g_autoptr(CroftEtcdEntry) entry =
        path != NULL ? croft_etcd_get(croft_cluster_get_etcd(host), path, CROFT_ETCD_CURRENT, error)
                     : NULL;

    return entry != NULL ? from_entry(entry, owner) : NULL;
}

GVariant *croft_catalogue_serve_await(CroftRemoteCall *call, GError **error)
{
    gint64 revision = croft_vardict_number(call->arguments, "revision");
    g_autoptr(GMutexLocker) locker =
        lock_at(croft_catalogue_is_used() ? revision : 0, AWAIT_TIMEOUT, error);

    return locker != NULL ? g_variant_new("a{sv}", NULL) : NULL;
}

static void await_everywhere(CroftHost *host, gint64 revision)
{
    CroftRemoteRequest request = {
        CROFT_CATALOGUE_AWAIT, g_variant_new_parsed("{'revision': <%x>}", revision), AWAIT_TIMEOUT};

    g_ptr_array_unref(croft_remote_call_all(host, &request));
}

static void add_possession(CroftEtcdTxn *txn, const char *name, const char *item,
                           CroftPossession possession)
{
    g_autofree char *key = croft_etcd_key(TOP, HOSTS, item, name, NULL);

    if (possession == CROFT_HAS_NONE)
        croft_etcd_txn_delete(txn, key);
    else
        croft_etcd_txn_put(
            txn, key, g_variant_new_parsed("{'original': <%b>}", possession == CROFT_HAS_ORIGINAL),
            0);
}

gboolean croft_catalogue_put(CroftHost *host, const CroftImage *image, gboolean replaces,
                             GError **error)
{
    g_autofree char *key = key_of(host, image->owner, image->key, error);
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();

    if (key == NULL)
        return FALSE;
    if (!replaces)
        croft_etcd_txn_expect(txn, key, 0);
    croft_etcd_txn_put(txn, key, croft_image_encode(image), 0);
    add_possession(txn, croft_cluster_get_name(host), image->disk_item, CROFT_HAS_ORIGINAL);

    gint64 revision = croft_etcd_commit(croft_cluster_get_etcd(host), txn, error);
    if (revision == 0)
        return croft_fail(error, CROFT_ERROR_NAME_TAKEN, "The cluster has an image %s",
                          image->name);
    if (revision < 0 || !croft_records_set_published(host, image, revision, error))
        return FALSE;
    await_everywhere(host, revision);
    return TRUE;
}

gboolean croft_catalogue_remove(CroftHost *host, gint64 owner, const char *key, GError **error)
{
    g_autofree char *path = key_of(host, owner, key, error);
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();

    if (path == NULL)
        return FALSE;
    croft_etcd_txn_delete(txn, path);

    gint64 revision = croft_etcd_commit(croft_cluster_get_etcd(host), txn, error);
    if (revision > 0)
        await_everywhere(host, revision);
    return revision > 0;
}

static CroftPossession possession_of(const CroftEtcdEntry *entry)
{
    gboolean is_original = FALSE;

    if (entry == NULL)
        return CROFT_HAS_NONE;
    g_variant_lookup(entry->value, "original", "b", &is_original);
    return is_original ? CROFT_HAS_ORIGINAL : CROFT_HAS_COPY;
}

GStrv croft_catalogue_list_hosts(CroftHost *host, const char *disk_item, CroftPossession least)
{
    g_autoptr(GPtrArray) members = croft_cluster_list_hosts(host);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_autoptr(GMutexLocker) locker = lock_at(1, 0, NULL);
    GHashTable *group = locker != NULL ? g_hash_table_lookup(copy.hosts, disk_item) : NULL;

    for (guint i = 0; group != NULL && i < members->len; i++) {
        const char *name = ((CroftClusterHost *)members->pdata[i])->name;

        if (possession_of(g_hash_table_lookup(group, name)) >= least)
            g_strv_builder_add(names, name);
    }
    return g_strv_builder_end(names);
}

GHashTable *croft_catalogue_get_own(CroftHost *host)
{
    const char *name = croft_cluster_get_name(host);
    g_autoptr(GMutexLocker) locker = lock_at(1, 0, NULL);
    GHashTable *own = table_new(NULL);
    gpointer item, group;
    GHashTableIter iter;

    if (locker == NULL)
        return own;
    for (g_hash_table_iter_init(&iter, copy.hosts); g_hash_table_iter_next(&iter, &item, &group);) {
        CroftPossession possession = possession_of(g_hash_table_lookup(group, name));

        if (possession != CROFT_HAS_NONE)
            g_hash_table_insert(own, g_strdup(item), GINT_TO_POINTER(possession));
    }
    return own;
}

static gboolean set_possession(CroftHost *host, const char *name, const char *item,
                               CroftPossession possession, GError **error)
{
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();

    add_possession(txn, name, item, possession);
    return croft_etcd_commit(croft_cluster_get_etcd(host), txn, error) > 0;
}

gboolean croft_catalogue_set_own(CroftHost *host, GHashTable *said, GHashTable *wanted,
                                 GError **error)
{
    const char *name = croft_cluster_get_name(host);
    gpointer item, value;
    GHashTableIter iter;

    for (g_hash_table_iter_init(&iter, wanted); g_hash_table_iter_next(&iter, &item, &value);) {
        if (g_hash_table_lookup(said, item) != value &&
            !set_possession(host, name, item, GPOINTER_TO_INT(value), error))
            return FALSE;
    }
    for (g_hash_table_iter_init(&iter, said); g_hash_table_iter_next(&iter, &item, NULL);) {
        if (!g_hash_table_contains(wanted, item) &&
            !set_possession(host, name, item, CROFT_HAS_NONE, error))
            return FALSE;
    }
    return TRUE;
}

/* Unless it was replaced meanwhile. */
static gboolean remove_lost(CroftHost *host, const CroftEtcdEntry *entry, const char *owner,
                            GPtrArray *notes, GError **error)
{
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    const char *name = croft_vardict_text(entry->value, "name");

    croft_etcd_txn_expect(txn, entry->key, entry->revision);
    croft_etcd_txn_delete(txn, entry->key);

    gint64 revision = croft_etcd_commit(croft_cluster_get_etcd(host), txn, error);
    if (revision > 0 && notes != NULL)
        g_ptr_array_add(
            notes, g_str_equal(owner, ADMINISTRATOR)
                       ? g_strdup_printf(_("No other host has the image %s."), name)
                       : g_strdup_printf(_("No other host has the image %s of %s."), name, owner));
    return revision >= 0;
}

gboolean croft_catalogue_drop_host(CroftHost *host, const char *name, GPtrArray *notes,
                                   GError **error)
{
    g_autofree char *prefix = croft_etcd_key(TOP, "", NULL);
    g_autoptr(GPtrArray) entries =
        croft_etcd_list(croft_cluster_get_etcd(host), prefix, CROFT_ETCD_CURRENT, NULL, error);
    g_autoptr(GHashTable) elsewhere = table_new(NULL);

    for (guint i = 0; entries != NULL && i < entries->len; i++) {
        g_auto(GStrv) parts = split_key(((CroftEtcdEntry *)entries->pdata[i])->key, HOSTS);

        if (parts != NULL && !g_str_equal(parts[PART_NAME], name))
            g_hash_table_add(elsewhere, g_strdup(parts[PART_GROUP]));
        else if (parts != NULL &&
                 !set_possession(host, name, parts[PART_GROUP], CROFT_HAS_NONE, error))
            return FALSE;
    }
    for (guint i = 0; entries != NULL && i < entries->len; i++) {
        const CroftEtcdEntry *entry = entries->pdata[i];
        g_auto(GStrv) parts = split_key(entry->key, NAMES);

        if (parts != NULL &&
            !g_hash_table_contains(elsewhere, croft_vardict_text(entry->value, "disk_item")) &&
            !remove_lost(host, entry, parts[PART_GROUP], notes, error))
            return FALSE;
    }
    return entries != NULL;
}
