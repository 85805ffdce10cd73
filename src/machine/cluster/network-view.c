/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/network-view.h"

#include "common/names.h"
#include "machine/cluster/network-keys.h"

/* The texts point into the value. */
typedef struct {
    GVariant *value;
    gint64 revision;
    gpointer index;
    const char *owner, *host;
    gboolean has_machine;
    GPtrArray *networks; /* of Network */
} Remote;

typedef struct {
    char *key;
    guint shard;
    GHashTable *remotes; /* a set */
    gboolean is_followed;
    gint64 owner;
    int members; /* on this host */
    gint64 used_at;
} Network;

struct CroftNetworkView {
    GHashTable *hosts;
    GHashTable *shards[CROFT_NETWORK_SHARDS]; /* from a key to a Remote */
    guint followed[CROFT_NETWORK_SHARDS];     /* how many networks of each */
    GHashTable *by_index; /* to a GPtrArray, since two hosts have a sandbox while it moves */
    GHashTable *networks;
    GHashTable *told, *changed; /* sets of indexes */
};

static void remote_free(gpointer data)
{
    Remote *remote = data;

    g_variant_unref(remote->value);
    g_ptr_array_unref(remote->networks);
    g_free(remote);
}

static void network_free(gpointer data)
{
    Network *network = data;

    g_hash_table_unref(network->remotes);
    g_free(network->key);
    g_free(network);
}

CroftNetworkView *croft_network_view_new(void)
{
    CroftNetworkView *view = g_new0(CroftNetworkView, 1);

    view->hosts = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < CROFT_NETWORK_SHARDS; i++)
        view->shards[i] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, remote_free);
    view->by_index = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    view->networks = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, network_free);
    view->told = g_hash_table_new(NULL, NULL);
    view->changed = g_hash_table_new(NULL, NULL);
    return view;
}

void croft_network_view_free(CroftNetworkView *view)
{
    g_hash_table_unref(view->hosts);
    for (guint i = 0; i < CROFT_NETWORK_SHARDS; i++)
        g_hash_table_unref(view->shards[i]);
    g_hash_table_unref(view->by_index);
    g_hash_table_unref(view->networks);
    g_hash_table_unref(view->told);
    g_hash_table_unref(view->changed);
    g_free(view);
}

static void note_remote(gpointer remote, gpointer unused, gpointer view)
{
    g_hash_table_add(((CroftNetworkView *)view)->changed, ((Remote *)remote)->index);
}

void croft_network_view_set_hosts(CroftNetworkView *view, GHashTable *hosts)
{
    g_autoptr(GHashTable) before = g_steal_pointer(&view->hosts);

    view->hosts = hosts;
    for (guint i = 0; i < CROFT_NETWORK_SHARDS; i++) {
        GHashTableIter each;
        Remote *remote;

        g_hash_table_iter_init(&each, view->shards[i]);
        while (g_hash_table_iter_next(&each, NULL, (gpointer *)&remote)) {
            if (g_hash_table_contains(before, remote->host) !=
                g_hash_table_contains(hosts, remote->host))
                note_remote(remote, NULL, view);
        }
    }
}

static Network *get_network(CroftNetworkView *view, const char *owner, const char *name)
{
    g_autofree char *key = g_strconcat(name, " ", owner, NULL);
    Network *network = g_hash_table_lookup(view->networks, key);

    if (network == NULL) {
        network = g_new0(Network, 1);
        network->key = g_steal_pointer(&key);
        network->shard = croft_network_shard_of(owner);
        network->remotes = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(view->networks, network->key, network);
    }
    return network;
}

/* NULL for what croft-networkd would refuse, since that would hold up the others. */
static Remote *parse(CroftNetworkView *view, const CroftEtcdEntry *entry)
{
    GVariant *value = entry->value;
    g_autoptr(GVariant) names = g_variant_lookup_value(value, "networks", G_VARIANT_TYPE("av"));
    const char *id = croft_vardict_text(value, "sandbox");
    gint64 index = croft_vardict_number(value, "place");
    Remote remote = {value,
                     entry->revision,
                     GUINT_TO_POINTER(index),
                     croft_vardict_text(value, "owner"),
                     croft_vardict_text(value, "host"),
                     croft_vardict_text(value, "machine") != NULL};

    if (names == NULL || id == NULL || !croft_id_is_valid(id) || index <= 0 ||
        remote.owner == NULL || remote.host == NULL || croft_vardict_text(value, "name") == NULL)
        return NULL;
    g_variant_ref(value);
    remote.networks = g_ptr_array_new();
    for (gsize i = 0; i < g_variant_n_children(names); i++) {
        g_autoptr(GVariant) name = NULL;

        g_variant_get_child(names, i, "v", &name);
        if (g_variant_is_of_type(name, G_VARIANT_TYPE_STRING))
            g_ptr_array_add(remote.networks,
                            get_network(view, remote.owner, g_variant_get_string(name, NULL)));
    }
    return g_memdup2(&remote, sizeof remote);
}

static void index_remote(CroftNetworkView *view, Remote *remote)
{
    if (!g_hash_table_contains(view->by_index, remote->index))
        g_hash_table_insert(view->by_index, remote->index, g_ptr_array_new());
    g_ptr_array_add(g_hash_table_lookup(view->by_index, remote->index), remote);
    for (guint i = 0; i < remote->networks->len; i++)
        g_hash_table_add(((Network *)remote->networks->pdata[i])->remotes, remote);
    note_remote(remote, NULL, view);
}

static void unindex_remote(CroftNetworkView *view, Remote *remote)
{
    GPtrArray *rivals = g_hash_table_lookup(view->by_index, remote->index);

    g_ptr_array_remove(rivals, remote);
    if (rivals->len == 0)
        g_hash_table_remove(view->by_index, remote->index);
    for (guint i = 0; i < remote->networks->len; i++)
        g_hash_table_remove(((Network *)remote->networks->pdata[i])->remotes, remote);
    note_remote(remote, NULL, view);
}

static void apply(CroftNetworkView *view, GHashTable *shard, const CroftEtcdEntry *entry)
{
    Remote *before = g_hash_table_lookup(shard, entry->key);

    if (before != NULL && entry->value != NULL && before->revision == entry->revision)
        return;
    if (before != NULL)
        unindex_remote(view, before);
    g_hash_table_remove(shard, entry->key);

    Remote *remote = entry->value != NULL ? parse(view, entry) : NULL;
    if (remote == NULL)
        return;
    g_hash_table_insert(shard, g_strdup(entry->key), remote);
    index_remote(view, remote);
}

void croft_network_view_update(CroftNetworkView *view, guint shard, const GPtrArray *entries,
                               gboolean is_whole)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter each;
    gpointer key, remote;

    for (guint i = 0; i < entries->len; i++) {
        const CroftEtcdEntry *entry = entries->pdata[i];

        g_hash_table_add(listed, entry->key);
        apply(view, view->shards[shard], entry);
    }
    g_hash_table_iter_init(&each, view->shards[shard]);
    while (is_whole && g_hash_table_iter_next(&each, &key, &remote)) {
        if (g_hash_table_contains(listed, key))
            continue;
        unindex_remote(view, remote);
        g_hash_table_iter_remove(&each);
    }
}

void croft_network_view_count(CroftNetworkView *view, const char *name, gint64 owner,
                              const char *network_name, int change, gint64 now)
{
    Network *network = get_network(view, name, network_name);

    network->members += change;
    network->used_at = now;
    /* A name that was given again has another number, which a late departure must not undo. */
    if (change < 0 || (network->is_followed && network->owner == owner))
        return;
    view->followed[network->shard] += !network->is_followed;
    network->is_followed = TRUE;
    network->owner = owner;
    g_hash_table_foreach(network->remotes, note_remote, view);
}

void croft_network_view_expire(CroftNetworkView *view, gint64 now)
{
    GHashTableIter each;
    Network *network;

    g_hash_table_iter_init(&each, view->networks);
    while (g_hash_table_iter_next(&each, NULL, (gpointer *)&network)) {
        if (network->is_followed && network->members == 0 &&
            now - network->used_at >= CROFT_NETWORK_LINGER) {
            network->is_followed = FALSE;
            view->followed[network->shard]--;
            g_hash_table_foreach(network->remotes, note_remote, view);
        }
        if (!network->is_followed && g_hash_table_size(network->remotes) == 0)
            g_hash_table_iter_remove(&each);
    }
}

gboolean croft_network_view_needs_shard(const CroftNetworkView *view, guint shard)
{
    return view->followed[shard] > 0;
}

static void note_index(gpointer index, gpointer unused, gpointer view)
{
    g_hash_table_add(((CroftNetworkView *)view)->changed, index);
}

void croft_network_view_reset(CroftNetworkView *view, GVariant *indexes)
{
    GVariantIter each;
    guint32 index;

    for (g_variant_iter_init(&each, indexes); g_variant_iter_next(&each, "u", &index);)
        g_hash_table_add(view->told, GUINT_TO_POINTER(index));
    g_hash_table_foreach(view->told, note_index, view);
    g_hash_table_foreach(view->by_index, note_index, view);
}

gboolean croft_network_view_has_changes(const CroftNetworkView *view)
{
    return g_hash_table_size(view->changed) > 0;
}

/* The one that runs, or else the one that was published last. */
static const Remote *find_holder(const CroftNetworkView *view, gpointer index)
{
    const GPtrArray *rivals = g_hash_table_lookup(view->by_index, index);
    const Remote *best = NULL;

    for (guint i = 0; rivals != NULL && i < rivals->len; i++) {
        const Remote *remote = rivals->pdata[i];

        if (g_hash_table_contains(view->hosts, remote->host) &&
            (best == NULL ||
             (remote->has_machine != best->has_machine ? remote->has_machine
                                                       : remote->revision > best->revision)))
            best = remote;
    }
    return best;
}

/* NULL unless it is in a network that is followed. */
static GVariant *describe(const Remote *remote)
{
    g_auto(GVariantBuilder) names = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);
    const Network *followed = NULL;
    gboolean isolated = FALSE;

    for (guint i = 0; i < remote->networks->len; i++) {
        const Network *network = remote->networks->pdata[i];
        g_autofree char *name = g_strndup(network->key, strcspn(network->key, " "));

        g_variant_builder_add(&names, "s", name);
        if (network->is_followed && (followed == NULL || network->used_at > followed->used_at))
            followed = network;
    }
    if (followed == NULL)
        return NULL;
    g_variant_lookup(remote->value, "isolated", "b", &isolated);
    return g_variant_new_parsed(
        "{'sandbox': <%s>, 'name': <%s>, 'host': <%s>, 'owner': <%x>, 'place': <%x>,"
        " 'isolated': <%b>, 'networks': %v}",
        croft_vardict_text(remote->value, "sandbox"), croft_vardict_text(remote->value, "name"),
        remote->host, followed->owner, croft_vardict_number(remote->value, "place"), isolated,
        g_variant_builder_end(&names));
}

GVariant *croft_network_view_take_changes(CroftNetworkView *view, guint max)
{
    GVariantBuilder policies = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    GVariantBuilder removed = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("au"));
    GHashTableIter each;
    gpointer index;

    g_hash_table_iter_init(&each, view->changed);
    for (guint count = 0; count < max && g_hash_table_iter_next(&each, &index, NULL);) {
        const Remote *holder = find_holder(view, index);
        GVariant *policy = holder != NULL ? describe(holder) : NULL;

        g_hash_table_iter_remove(&each);
        if (policy != NULL) {
            g_hash_table_add(view->told, index);
            g_variant_builder_add_value(&policies, policy);
            count++;
        } else if (g_hash_table_remove(view->told, index)) {
            g_variant_builder_add(&removed, "u", GPOINTER_TO_UINT(index));
            count++;
        }
    }
    return g_variant_new("(aa{sv}au)", &policies, &removed);
}
