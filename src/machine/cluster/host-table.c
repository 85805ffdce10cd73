/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/host-table.h"

#include <glib/gi18n.h>

#include "etcd/watcher.h"

#define AWAIT_TIMEOUT (2 * G_TIME_SPAN_SECOND)

typedef struct {
    CroftHostTable *table;
    const char *prefix;
    CroftEtcdWatcher *watcher;
    GHashTable *values; /* by the host's name */
    gboolean is_filled;
} Copy;

struct CroftHostTable {
    GMutex lock;
    Copy members, statuses;
};

static void apply(Copy *copy, const GPtrArray *entries, gboolean is_whole)
{
    if (is_whole)
        g_hash_table_remove_all(copy->values);
    for (guint i = 0; i < entries->len; i++) {
        const CroftEtcdEntry *entry = entries->pdata[i];
        const char *name = entry->key + strlen(copy->prefix);

        if (entry->value != NULL)
            g_hash_table_insert(copy->values, g_strdup(name), g_variant_ref(entry->value));
        else
            g_hash_table_remove(copy->values, name);
    }
    copy->is_filled = TRUE;
}

static gboolean on_entries(GPtrArray *entries, gboolean is_whole, gint64 revision, gpointer data,
                           GError **error)
{
    Copy *copy = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&copy->table->lock);

    apply(copy, entries, is_whole);
    return TRUE;
}

static gboolean is_filled(Copy *copy)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&copy->table->lock);

    return copy->is_filled;
}

static void seed(CroftHost *host, Copy *copy)
{
    g_autoptr(GPtrArray) entries = is_filled(copy)
                                       ? NULL
                                       : croft_etcd_list(croft_cluster_get_etcd(host), copy->prefix,
                                                         CROFT_ETCD_STALE_OK, NULL, NULL);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&copy->table->lock);

    if (entries != NULL && !copy->is_filled)
        apply(copy, entries, TRUE);
}

void croft_host_table_seed(CroftHost *host)
{
    seed(host, &host->cluster->hosts->statuses);
    seed(host, &host->cluster->hosts->members);
}

static Copy copy_new(CroftHostTable *table, const char *prefix)
{
    return (Copy){
        table, prefix, NULL,
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_variant_unref)};
}

CroftHostTable *croft_host_table_new(void)
{
    CroftHostTable *table = g_new0(CroftHostTable, 1);

    g_mutex_init(&table->lock);
    table->members = copy_new(table, CROFT_MEMBERS_PREFIX);
    table->statuses = copy_new(table, CROFT_STATUS_PREFIX);
    return table;
}

void croft_host_table_free(CroftHostTable *table)
{
    g_hash_table_unref(table->members.values);
    g_hash_table_unref(table->statuses.values);
    g_mutex_clear(&table->lock);
    g_free(table);
}

static void start(CroftHost *host, Copy *copy)
{
    copy->watcher =
        croft_etcd_watcher_new(croft_cluster_get_etcd(host), copy->prefix, on_entries, copy);
}

void croft_host_table_start(CroftHost *host)
{
    start(host, &host->cluster->hosts->members);
    start(host, &host->cluster->hosts->statuses);
}

static void stop(Copy *copy)
{
    g_clear_pointer(&copy->watcher, croft_etcd_watcher_free);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&copy->table->lock);
    g_hash_table_remove_all(copy->values);
    copy->is_filled = FALSE;
}

void croft_host_table_stop(CroftHost *host)
{
    stop(&host->cluster->hosts->members);
    stop(&host->cluster->hosts->statuses);
}

gboolean croft_host_table_check_entry(CroftHost *host, GVariant *member, GError **error)
{
    const CroftMembership *membership = g_atomic_pointer_get(&host->cluster->membership);

    return (member != NULL && g_strcmp0(croft_vardict_text(member, "id"), membership->id) == 0) ||
           croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                      _("The cluster has forgotten this host: an administrator makes it a host of "
                        "its own with \"croftctl cluster leave\""));
}

gboolean croft_host_table_check_listed(CroftHost *host, GError **error)
{
    CroftHostTable *table = host->cluster->hosts;

    if (!croft_etcd_watcher_await(table->members.watcher, 1, AWAIT_TIMEOUT, error) ||
        !croft_etcd_watcher_await(table->statuses.watcher, 1, AWAIT_TIMEOUT, error))
        return FALSE;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    return croft_host_table_check_entry(
        host, g_hash_table_lookup(table->members.values, croft_cluster_get_name(host)), error);
}

void croft_host_table_await(CroftHost *host, gint64 revision)
{
    G_GNUC_UNUSED gboolean is_seen = croft_etcd_watcher_await(
        host->cluster->hosts->statuses.watcher, revision, AWAIT_TIMEOUT, NULL);
}

guint croft_host_table_count(CroftHost *host)
{
    CroftHostTable *table = host->cluster->hosts;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);

    return g_hash_table_size(table->members.values);
}

gboolean croft_host_table_is_down(CroftHost *host, const char *name)
{
    CroftHostTable *table = host->cluster->hosts;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);

    return table->statuses.is_filled && g_hash_table_contains(table->members.values, name) &&
           !g_hash_table_contains(table->statuses.values, name);
}

void croft_cluster_host_free(CroftClusterHost *member)
{
    g_free(member->name);
    g_free(member->address);
    g_variant_unref(member->status);
    g_free(member);
}

/* With the table's lock, unless the host is alone. NULL for one that is no member. */
static CroftClusterHost *describe(CroftHost *host, CroftHostTable *table, const char *name)
{
    gboolean is_this = g_str_equal(name, croft_cluster_get_name(host));
    GVariant *member = table != NULL ? g_hash_table_lookup(table->members.values, name) : NULL;
    GVariant *status = table != NULL ? g_hash_table_lookup(table->statuses.values, name) : NULL;
    const char *address = member != NULL ? croft_vardict_text(member, "address") : NULL;

    if (member == NULL && !is_this)
        return NULL;

    CroftClusterHost found = {
        g_strdup(name), g_strdup(address != NULL ? address : ""), is_this || status != NULL,
        g_variant_ref_sink(status != NULL ? status : g_variant_new("a{sv}", NULL))};
    return g_memdup2(&found, sizeof found);
}

static CroftHostTable *get_table(CroftHost *host)
{
    return croft_cluster_is_member(host) ? host->cluster->hosts : NULL;
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp((*(CroftClusterHost *const *)a)->name, (*(CroftClusterHost *const *)b)->name);
}

GPtrArray *croft_cluster_list_hosts(CroftHost *host)
{
    GPtrArray *hosts = g_ptr_array_new_with_free_func((GDestroyNotify)croft_cluster_host_free);
    CroftHostTable *table = get_table(host);
    g_autoptr(GMutexLocker) locker = table != NULL ? g_mutex_locker_new(&table->lock) : NULL;
    const char *own = croft_cluster_get_name(host);
    GHashTableIter each;
    gpointer name;

    g_ptr_array_add(hosts, describe(host, table, own));
    if (table == NULL)
        return hosts;
    g_hash_table_iter_init(&each, table->members.values);
    while (g_hash_table_iter_next(&each, &name, NULL)) {
        if (!g_str_equal(name, own))
            g_ptr_array_add(hosts, describe(host, table, name));
    }
    g_ptr_array_sort(hosts, compare_names);
    return hosts;
}

CroftClusterHost *croft_cluster_find_host(CroftHost *host, const char *name, GError **error)
{
    CroftHostTable *table = get_table(host);
    g_autoptr(GMutexLocker) locker = table != NULL ? g_mutex_locker_new(&table->lock) : NULL;
    CroftClusterHost *found = describe(host, table, name);

    if (found == NULL) {
        g_autofree char *quoted = croft_quote(name);

        croft_fail(error, CROFT_ERROR_NOT_FOUND, _("Host %s is not a member of the cluster"),
                   quoted);
    }
    return found;
}
