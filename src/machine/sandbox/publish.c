/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/publish.h"

#include "common/bus-names.h"
#include "common/json.h"
#include "machine/base/peer.h"
#include "machine/cluster/network-keys.h"
#include "machine/cluster/network-watch.h"
#include "machine/node/address.h"
#include "machine/node/nic.h"
#include "machine/records/selection.h"
#include "machine/sandbox/policy.h"
#include "machine/sandbox/wake.h"

/* So that a create is answered first, and a burst takes few transactions. */
#define GATHER_SPAN (20 * G_TIME_SPAN_MILLISECOND)
#define RETRY_PAUSE G_TIME_SPAN_SECOND
/* Mends what a late transaction has undone, or a restored etcd has lost. */
#define COMPARE_INTERVAL (10 * G_TIME_SPAN_MINUTE)

typedef struct {
    char *key;
    GVariant *value;
    gint64 owner;
} Entry;

static struct {
    CroftHost *host;
    GThread *thread;
    guint watch;

    /* These are the thread's own. */
    GHashTable *entries; /* from an id to its Entry */
    GHashTable *unsent;  /* a set of the keys that etcd may have otherwise */
    gboolean is_listed;
    gint64 compare_at;

    GMutex lock; /* guards the fields below */
    GCond changed;
    gboolean is_running;
    gboolean has_new_key;
    GHashTable *stale; /* a set of ids */
} self;

static GHashTable *text_set_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void croft_publish_note_change(const char *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);

    if (self.is_running)
        g_hash_table_add(self.stale, g_strdup(id));
    g_cond_signal(&self.changed);
}

static void entry_free(Entry *entry)
{
    g_free(entry->key);
    g_variant_unref(entry->value);
    g_free(entry);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Entry, entry_free)

/* NULL if no peer can reach it. */
static Entry *make_entry(const CroftSandbox *sandbox)
{
    const char *name = croft_cluster_get_name(self.host);
    g_autoptr(GVariant) networks = croft_policy_list_networks(sandbox);
    GVariantBuilder value = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    if (g_variant_n_children(networks) == 0 ||
        !croft_address_is_valid(self.host, sandbox->address_index) ||
        (sandbox->machine == NULL && !croft_wake_is_sleeper(sandbox)))
        return NULL;
    croft_vardict_add_text(&value, "sandbox", sandbox->id);
    croft_vardict_add_text(&value, "name", sandbox->name);
    croft_vardict_add_text(&value, "owner", sandbox->owner_name);
    croft_vardict_add_text(&value, "host", name);
    croft_vardict_add_number(&value, "place", sandbox->address_index);
    croft_vardict_add_flag(&value, "isolated", sandbox->isolated);
    g_variant_builder_add(&value, "{sv}", "networks", networks);
    /* When it changes, the other hosts check the connections that are open. */
    croft_vardict_add_text(&value, "machine", sandbox->machine);

    Entry entry = {
        croft_network_sandbox_key(croft_network_shard_of(sandbox->owner_name), name, sandbox->id),
        g_variant_ref_sink(g_variant_builder_end(&value)), sandbox->owner};
    return g_memdup2(&entry, sizeof entry);
}

static void note_entry(const Entry *entry, int change)
{
    g_autoptr(GVariant) networks = g_variant_lookup_value(entry->value, "networks", NULL);

    croft_network_watch_count(croft_vardict_text(entry->value, "owner"), entry->owner, networks,
                              change);
    g_hash_table_add(self.unsent, g_strdup(entry->key));
}

static gboolean read_entry(const char *id, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(self.host, id, &failure);
    g_autoptr(Entry) entry = sandbox != NULL ? make_entry(sandbox) : NULL;
    const Entry *before = g_hash_table_lookup(self.entries, id);

    if (sandbox == NULL && !g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    if (entry != NULL && before != NULL && g_variant_equal(entry->value, before->value))
        return TRUE;
    if (entry != NULL)
        note_entry(entry, 1);
    if (before != NULL)
        note_entry(before, -1);
    if (entry != NULL)
        g_hash_table_insert(self.entries, g_strdup(id), g_steal_pointer(&entry));
    else
        g_hash_table_remove(self.entries, id);
    return TRUE;
}

static gboolean note_selected(CroftSelection selection, GError **error)
{
    g_autoptr(GPtrArray) selected = croft_records_select(self.host, selection, error);

    for (guint i = 0; selected != NULL && i < selected->len; i++)
        croft_publish_note_change(((const CroftSandboxSummary *)selected->pdata[i])->id);
    return selected != NULL;
}

static gboolean read_stale(GError **error)
{
    gboolean is_read = TRUE;
    GHashTableIter each;
    gpointer id;

    if (!self.is_listed && !(note_selected(CROFT_SELECT_WITH_MACHINE, error) &&
                             note_selected(CROFT_SELECT_WITH_CAUSE, error)))
        return FALSE;
    self.is_listed = TRUE;

    g_mutex_lock(&self.lock);
    g_autoptr(GHashTable) stale = self.stale;
    self.stale = text_set_new();
    g_mutex_unlock(&self.lock);

    for (g_hash_table_iter_init(&each, stale); g_hash_table_iter_next(&each, &id, NULL);) {
        is_read = is_read && read_entry(id, error);
        if (!is_read)
            croft_publish_note_change(id);
    }
    if (is_read)
        croft_network_watch_note_counted();
    return is_read;
}

static const Entry *find_by_key(const char *key)
{
    const Entry *entry = g_hash_table_lookup(self.entries, strrchr(key, '/') + 1);

    return entry != NULL && g_str_equal(entry->key, key) ? entry : NULL;
}

static void add_unsent(gpointer id, gpointer entry, gpointer unused)
{
    g_hash_table_add(self.unsent, g_strdup(((Entry *)entry)->key));
}

static gboolean compare_shard(guint shard, GError **error)
{
    g_autofree char *prefix =
        croft_network_sandbox_key(shard, croft_cluster_get_name(self.host), "");
    g_autoptr(GPtrArray) found =
        croft_etcd_list(croft_cluster_get_etcd(self.host), prefix, CROFT_ETCD_CURRENT, NULL, error);

    for (guint i = 0; found != NULL && i < found->len; i++) {
        const CroftEtcdEntry *theirs = found->pdata[i];
        const Entry *ours = find_by_key(theirs->key);
        g_autofree char *wanted = ours != NULL ? croft_json_format(ours->value) : NULL;
        g_autofree char *stored = croft_json_format(theirs->value);

        if (g_strcmp0(wanted, stored) == 0)
            g_hash_table_remove(self.unsent, theirs->key);
        else
            g_hash_table_add(self.unsent, g_strdup(theirs->key));
    }
    return found != NULL;
}

static gboolean compare(GError **error)
{
    g_hash_table_foreach(self.entries, add_unsent, NULL);
    for (guint shard = 0; shard < CROFT_NETWORK_SHARDS; shard++) {
        if (!compare_shard(shard, error))
            return FALSE;
    }
    self.compare_at = g_get_monotonic_time() + COMPARE_INTERVAL;
    g_atomic_int_set(&self.has_new_key, TRUE);
    return croft_address_release_spare(self.host, error);
}

static gboolean send_batch(GError **error)
{
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    GHashTableIter each;
    gpointer key;

    g_hash_table_iter_init(&each, self.unsent);
    while (keys->len < CROFT_ETCD_OPERATIONS_MAX && g_hash_table_iter_next(&each, &key, NULL)) {
        const Entry *entry = find_by_key(key);

        g_ptr_array_add(keys, key);
        if (entry != NULL)
            croft_etcd_txn_put(txn, key, entry->value, 0);
        else
            croft_etcd_txn_delete(txn, key);
    }
    if (croft_etcd_commit(croft_cluster_get_etcd(self.host), txn, error) < 0)
        return FALSE;
    for (guint i = 0; i < keys->len; i++)
        g_hash_table_remove(self.unsent, keys->pdata[i]);
    return TRUE;
}

static gboolean publish_host(GError **error)
{
    if (!g_atomic_int_compare_and_exchange(&self.has_new_key, TRUE, FALSE))
        return TRUE;

    g_autoptr(GVariant) key = croft_peer_get(self.host->networkd, "GetPublicKey", NULL, "s", error);
    if (key != NULL &&
        croft_network_publish_host(self.host, g_variant_get_string(key, NULL), error))
        return TRUE;
    g_atomic_int_set(&self.has_new_key, TRUE);
    return FALSE;
}

static gboolean publish(GError **error)
{
    if (!read_stale(error) || !croft_cluster_check_quorum(self.host, error) ||
        (g_get_monotonic_time() >= self.compare_at && !compare(error)))
        return FALSE;
    while (g_hash_table_size(self.unsent) > 0) {
        if (!send_batch(error))
            return FALSE;
    }
    return publish_host(error);
}

/* FALSE when the thread is to end. */
static gboolean await_work(gboolean has_failed)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);

    while (self.is_running && !has_failed && g_hash_table_size(self.stale) == 0 &&
           !g_atomic_int_get(&self.has_new_key) && g_get_monotonic_time() < self.compare_at)
        g_cond_wait_until(&self.changed, &self.lock, self.compare_at);

    gint64 time = g_get_monotonic_time() + (has_failed ? RETRY_PAUSE : GATHER_SPAN);
    while (self.is_running && g_get_monotonic_time() < time)
        g_cond_wait_until(&self.changed, &self.lock, time);
    return self.is_running;
}

static gpointer run(gpointer unused)
{
    g_autofree char *last_error = NULL;

    while (await_work(last_error != NULL)) {
        g_autoptr(GError) error = NULL;

        if (!publish(&error) && g_strcmp0(last_error, error->message) != 0)
            g_message("The other hosts do not know this one's network: %s", error->message);
        g_free(last_error);
        last_error = error != NULL ? g_strdup(error->message) : NULL;
    }
    return NULL;
}

static void on_networkd(GDBusConnection *bus, const char *name, const char *owner, gpointer unused)
{
    croft_network_watch_note_restart();

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);
    g_atomic_int_set(&self.has_new_key, TRUE);
    g_cond_signal(&self.changed);
}

void croft_publish_start(CroftHost *host)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);

    self.host = host;
    self.entries =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)entry_free);
    self.unsent = text_set_new();
    self.stale = text_set_new();
    self.is_listed = FALSE;
    self.compare_at = 0;
    self.is_running = TRUE;
    self.watch = g_bus_watch_name_on_connection(
        croft_service_bus(host->service), CROFT_NETWORK_BUS_NAME, G_BUS_NAME_WATCHER_FLAGS_NONE,
        on_networkd, NULL, NULL, NULL);
    self.thread = g_thread_new("publish", run, NULL);
}

void croft_publish_stop(void)
{
    g_bus_unwatch_name(self.watch);
    g_mutex_lock(&self.lock);
    self.is_running = FALSE;
    g_cond_signal(&self.changed);
    g_mutex_unlock(&self.lock);
    g_thread_join(self.thread);
    g_hash_table_unref(self.entries);
    g_hash_table_unref(self.unsent);
    g_hash_table_unref(self.stale);
}
