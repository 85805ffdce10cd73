/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/network-watch.h"

#include "etcd/watcher.h"
#include "machine/base/peer.h"
#include "machine/cluster/network-keys.h"
#include "machine/cluster/network-view.h"

#define BATCH_MAX 256
#define RETRY_PAUSE G_TIME_SPAN_SECOND
#define EXPIRY_INTERVAL G_TIME_SPAN_MINUTE

static struct {
    CroftHost *host;
    GThread *thread;
    CroftEtcdWatcher *hosts_watcher;
    CroftEtcdWatcher *watchers[CROFT_NETWORK_SHARDS]; /* the thread's own */

    GMutex lock; /* guards the fields below */
    GCond changed;
    gboolean is_running;
    CroftNetworkView *view;
    GHashTable *hosts; /* from a name to its value; NULL until they are read */
    gboolean is_loaded[CROFT_NETWORK_SHARDS];
    gboolean is_counted, has_new_hosts, needs_review;
} self;

static gboolean on_hosts(GPtrArray *entries, gboolean is_whole, gint64 revision, gpointer unused,
                         GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);
    g_autofree char *subnet = croft_range_format(&self.host->settings.subnet);
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTableIter each;
    gpointer key;

    if (is_whole) {
        g_clear_pointer(&self.hosts, g_hash_table_unref);
        self.hosts =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_variant_unref);
    }
    for (guint i = 0; i < entries->len; i++) {
        const CroftEtcdEntry *entry = entries->pdata[i];
        const char *name = entry->key + strlen(CROFT_NETWORK_HOSTS_PREFIX);

        g_hash_table_remove(self.hosts, name);
        if (entry->value == NULL || g_str_equal(name, croft_cluster_get_name(self.host)))
            continue;
        if (g_strcmp0(croft_vardict_text(entry->value, "subnet"), subnet) != 0)
            g_message("Sandboxes cannot reach those on %s, which has another Subnet", name);
        else if (croft_vardict_text(entry->value, "key") != NULL &&
                 croft_vardict_text(entry->value, "address") != NULL)
            g_hash_table_insert(self.hosts, g_strdup(name), g_variant_ref(entry->value));
    }
    for (g_hash_table_iter_init(&each, self.hosts); g_hash_table_iter_next(&each, &key, NULL);)
        g_hash_table_add(names, g_strdup(key));
    croft_network_view_set_hosts(self.view, names);
    self.has_new_hosts = TRUE;
    g_cond_signal(&self.changed);
    return TRUE;
}

static gboolean on_sandboxes(GPtrArray *entries, gboolean is_whole, gint64 revision, gpointer shard,
                             GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);

    croft_network_view_update(self.view, GPOINTER_TO_UINT(shard), entries, is_whole);
    self.is_loaded[GPOINTER_TO_UINT(shard)] = TRUE;
    g_cond_signal(&self.changed);
    return TRUE;
}

void croft_network_watch_count(const char *owner_name, gint64 owner, GVariant *networks, int change)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);
    const char *name;
    GVariantIter each;

    g_variant_iter_init(&each, networks);
    while (self.is_running && g_variant_iter_next(&each, "&s", &name))
        croft_network_view_count(self.view, owner_name, owner, name, change,
                                 g_get_monotonic_time());
    g_cond_signal(&self.changed);
}

static void raise_flag(gboolean *flag)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);

    *flag = TRUE;
    g_cond_signal(&self.changed);
}

void croft_network_watch_note_counted(void)
{
    raise_flag(&self.is_counted);
}

void croft_network_watch_note_restart(void)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);

    self.needs_review = TRUE;
    self.has_new_hosts = self.hosts != NULL;
    g_cond_signal(&self.changed);
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(a, b);
}

static GVariant *describe_hosts(void)
{
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(self.hosts), compare_names);
    GVariantBuilder hosts = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(sss)"));

    for (GList *each = names; each != NULL; each = each->next) {
        GVariant *value = g_hash_table_lookup(self.hosts, each->data);

        g_variant_builder_add(&hosts, "(sss)", each->data, croft_vardict_text(value, "address"),
                              croft_vardict_text(value, "key"));
    }
    return g_variant_ref_sink(g_variant_new("(a(sss))", &hosts));
}

/* A review removes what the view lacks, so that must be whole. */
static gboolean may_review(void)
{
    for (guint shard = 0; shard < CROFT_NETWORK_SHARDS; shard++) {
        if (croft_network_view_needs_shard(self.view, shard) && !self.is_loaded[shard])
            return FALSE;
    }
    return self.needs_review && self.is_counted && self.hosts != NULL;
}

/* One whose watcher should start or stop, or -1. */
static int find_shard_to_switch(void)
{
    for (int shard = 0; shard < CROFT_NETWORK_SHARDS; shard++) {
        if (croft_network_view_needs_shard(self.view, shard) != (self.watchers[shard] != NULL))
            return shard;
    }
    return -1;
}

static void switch_watcher(guint shard)
{
    g_autofree char *prefix = croft_network_sandbox_key(shard, "", "");
    g_autoptr(GPtrArray) none = g_ptr_array_new();

    if (self.watchers[shard] == NULL) {
        self.watchers[shard] = croft_etcd_watcher_new(croft_cluster_get_etcd(self.host), prefix,
                                                      on_sandboxes, GUINT_TO_POINTER(shard));
        return;
    }
    g_clear_pointer(&self.watchers[shard], croft_etcd_watcher_free);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);
    croft_network_view_update(self.view, shard, none, TRUE);
    self.is_loaded[shard] = FALSE;
}

static gboolean review(GError **error)
{
    g_autoptr(GVariant) indexes =
        croft_peer_get(self.host->networkd, "ListRemotes", NULL, "au", error);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);

    if (indexes != NULL)
        croft_network_view_reset(self.view, indexes);
    return indexes != NULL;
}

static gboolean is_empty(GVariant *changes)
{
    g_autoptr(GVariant) policies = g_variant_get_child_value(changes, 0);
    g_autoptr(GVariant) removed = g_variant_get_child_value(changes, 1);

    return g_variant_n_children(policies) + g_variant_n_children(removed) == 0;
}

/* Does the next thing that is due, or waits for one until @deadline. */
static gboolean step(gint64 deadline, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);
    g_autoptr(GVariant) arguments = NULL;
    int shard = find_shard_to_switch();

    if (shard >= 0) {
        g_clear_pointer(&locker, g_mutex_locker_free);
        switch_watcher(shard);
    } else if (self.has_new_hosts) {
        self.has_new_hosts = FALSE;
        arguments = describe_hosts();
        g_clear_pointer(&locker, g_mutex_locker_free);
        return croft_peer_do(self.host->networkd, "SetHosts", arguments, error);
    } else if (may_review()) {
        self.needs_review = FALSE;
        g_clear_pointer(&locker, g_mutex_locker_free);
        return review(error);
    } else if (self.hosts != NULL && croft_network_view_has_changes(self.view)) {
        arguments = g_variant_ref_sink(croft_network_view_take_changes(self.view, BATCH_MAX));
        g_clear_pointer(&locker, g_mutex_locker_free);
        return is_empty(arguments) ||
               croft_peer_do(self.host->networkd, "ChangeRemotes", arguments, error);
    } else if (self.is_running) {
        g_cond_wait_until(&self.changed, &self.lock, deadline);
    }
    return TRUE;
}

/* FALSE when the thread is to end. */
static gboolean pause_until(gint64 time, gint64 *expiry)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);

    while (self.is_running && g_get_monotonic_time() < time)
        g_cond_wait_until(&self.changed, &self.lock, time);
    if (g_get_monotonic_time() >= *expiry) {
        croft_network_view_expire(self.view, g_get_monotonic_time());
        *expiry = g_get_monotonic_time() + EXPIRY_INTERVAL;
    }
    return self.is_running;
}

static gpointer run(gpointer unused)
{
    g_autofree char *last_error = NULL;

    for (gint64 not_before = 0, expiry = 0; pause_until(not_before, &expiry);) {
        g_autoptr(GError) error = NULL;

        if (step(expiry, &error))
            continue;
        if (g_strcmp0(last_error, error->message) != 0)
            g_message("croft-networkd does not know the other hosts' sandboxes: %s",
                      error->message);
        g_free(last_error);
        last_error = g_strdup(error->message);
        croft_network_watch_note_restart();
        not_before = g_get_monotonic_time() + RETRY_PAUSE;
    }
    for (guint shard = 0; shard < CROFT_NETWORK_SHARDS; shard++)
        g_clear_pointer(&self.watchers[shard], croft_etcd_watcher_free);
    return NULL;
}

void croft_network_watch_start(CroftHost *host)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);

    self.host = host;
    self.view = croft_network_view_new();
    self.is_running = self.needs_review = TRUE;
    self.is_counted = self.has_new_hosts = FALSE;
    memset(self.is_loaded, 0, sizeof self.is_loaded);
    self.hosts_watcher = croft_etcd_watcher_new(croft_cluster_get_etcd(host),
                                                CROFT_NETWORK_HOSTS_PREFIX, on_hosts, NULL);
    self.thread = g_thread_new("network-watch", run, NULL);
}

void croft_network_watch_stop(void)
{
    g_mutex_lock(&self.lock);
    self.is_running = FALSE;
    g_cond_signal(&self.changed);
    g_mutex_unlock(&self.lock);
    g_thread_join(self.thread);
    g_clear_pointer(&self.hosts_watcher, croft_etcd_watcher_free);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);
    g_clear_pointer(&self.view, croft_network_view_free);
    g_clear_pointer(&self.hosts, g_hash_table_unref);
}

gboolean croft_network_watch_clear(CroftHost *host, GError **error)
{
    g_autoptr(GVariant) indexes = croft_peer_get(host->networkd, "ListRemotes", NULL, "au", error);

    return indexes != NULL &&
           croft_peer_do(host->networkd, "ChangeRemotes",
                         g_variant_new("(aa{sv}@au)", NULL, indexes), error) &&
           croft_peer_do(host->networkd, "SetHosts", g_variant_new("(a(sss))", NULL), error);
}
