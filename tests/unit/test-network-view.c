/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which of the other hosts' sandboxes croft-networkd is told of, against a plain model. */
#include "common/json.h"
#include "common/vardict.h"
#include "machine/cluster/network-keys.h"
#include "machine/cluster/network-view.h"
#include "support/suite.h"

#define N_HOSTS 3
#define N_ADDRESSES 6
#define N_OWNERS 2
#define N_NETWORKS 3

static const char *const hosts[] = {"one", "two", "three"};
static const char *const owners[] = {"ann", "b en"};
static const char *const networks[] = {"default", "jobs", "spare"};

typedef struct {
    gint64 revision; /* 0 if it is not published */
    guint networks;  /* a bit for each */
    gboolean runs;
} Published;

/* An address always has the same owner, and so the same shard. */
static struct {
    Published published[N_ADDRESSES][N_HOSTS];
    guint hosts;
    int members[N_OWNERS][N_NETWORKS];
    gboolean is_followed[N_OWNERS][N_NETWORKS];
    GVariant *told[N_ADDRESSES];
    gint64 revision, now;
} model;

static CroftEtcdEntry *make_entry(guint address, guint host)
{
    const Published *published = &model.published[address][host];
    g_autofree char *id = g_strdup_printf("%020u", address);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    CroftEtcdEntry *entry = g_new0(CroftEtcdEntry, 1);

    for (guint i = 0; i < N_NETWORKS; i++) {
        if (published->networks >> i & 1)
            g_strv_builder_add(builder, networks[i]);
    }

    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *json = croft_json_format(g_variant_new_parsed(
        "{'sandbox': <%s>, 'name': <'web'>, 'owner': <%s>, 'host': <%s>, 'place': <%u>,"
        " 'isolated': <false>, 'networks': <%^as>, %s: <'x'>}",
        id, owners[address % N_OWNERS], hosts[host], address + 3, names,
        published->runs ? "machine" : "future"));

    entry->key = croft_network_sandbox_key(0, hosts[host], id);
    entry->revision = published->revision;
    if (published->revision != 0)
        entry->value = croft_json_parse(json, strlen(json), 100, NULL);
    return entry;
}

/* With @is_missed the watcher starts again, and gives the whole shard. */
static void publish(CroftNetworkView *view, GRand *rand, gboolean is_missed)
{
    g_autoptr(GPtrArray) entries =
        g_ptr_array_new_with_free_func((GDestroyNotify)croft_etcd_entry_free);
    guint address = g_rand_int_range(rand, 0, N_ADDRESSES),
          host = g_rand_int_range(rand, 0, N_HOSTS);
    guint shard = croft_network_shard_of(owners[address % N_OWNERS]);

    model.published[address][host] =
        (Published){g_rand_boolean(rand) ? ++model.revision : 0, g_rand_int_range(rand, 1, 8),
                    g_rand_boolean(rand)};
    if (!is_missed)
        g_ptr_array_add(entries, make_entry(address, host));
    for (guint i = 0; is_missed && i < N_ADDRESSES * N_HOSTS; i++) {
        if (model.published[i / N_HOSTS][i % N_HOSTS].revision != 0 &&
            croft_network_shard_of(owners[i / N_HOSTS % N_OWNERS]) == shard)
            g_ptr_array_add(entries, make_entry(i / N_HOSTS, i % N_HOSTS));
    }
    croft_network_view_update(view, shard, entries, is_missed);
}

static void set_hosts(CroftNetworkView *view, guint bits)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);

    model.hosts = bits;
    for (guint i = 0; i < N_HOSTS; i++) {
        if (bits >> i & 1)
            g_hash_table_add(names, (gpointer)hosts[i]);
    }
    croft_network_view_set_hosts(view, names);
}

static void count(CroftNetworkView *view, GRand *rand)
{
    guint owner = g_rand_int_range(rand, 0, N_OWNERS),
          network = g_rand_int_range(rand, 0, N_NETWORKS);
    int change = model.members[owner][network] > 0 ? -1 : g_rand_int_range(rand, 0, 2);

    model.members[owner][network] += change;
    model.is_followed[owner][network] = TRUE;
    croft_network_view_count(view, owners[owner], 100 + owner, networks[network], change,
                             model.now);
}

static void let_time_pass(CroftNetworkView *view)
{
    croft_network_view_expire(view, model.now += CROFT_NETWORK_LINGER);
    for (guint i = 0; i < N_OWNERS * N_NETWORKS; i++)
        model.is_followed[i / N_NETWORKS][i % N_NETWORKS] =
            model.members[i / N_NETWORKS][i % N_NETWORKS] > 0;
}

/* croft-networkd has lost one remote, and kept one that is gone. */
static void restart(CroftNetworkView *view, GRand *rand)
{
    guint lost = g_rand_int_range(rand, 0, N_ADDRESSES), kept = (lost + 1) % N_ADDRESSES;
    g_autoptr(GVariant) indexes = g_variant_ref_sink(g_variant_new_parsed("[%u]", kept + 3));

    g_clear_pointer(&model.told[lost], g_variant_unref);
    g_clear_pointer(&model.told[kept], g_variant_unref);
    model.told[kept] = g_variant_ref_sink(g_variant_new_parsed("{'host': <'gone'>}"));
    croft_network_view_reset(view, indexes);
}

static void tell(CroftNetworkView *view)
{
    while (croft_network_view_has_changes(view)) {
        g_autoptr(GVariant) changes = g_variant_ref_sink(croft_network_view_take_changes(view, 2));
        g_autoptr(GVariantIter) policies = NULL, removed = NULL;
        guint32 index;

        g_variant_get(changes, "(aa{sv}au)", &policies, &removed);
        g_assert_cmpuint(g_variant_iter_n_children(policies) + g_variant_iter_n_children(removed),
                         <=, 2);
        while (g_variant_iter_next(removed, "u", &index))
            g_clear_pointer(&model.told[index - 3], g_variant_unref);
        for (GVariant *policy; (policy = g_variant_iter_next_value(policies)) != NULL;) {
            index = croft_vardict_number(policy, "place");
            g_clear_pointer(&model.told[index - 3], g_variant_unref);
            model.told[index - 3] = policy;
        }
    }
}

static gint64 rank(const Published *published)
{
    return published->revision + (published->runs ? G_MAXINT32 : 0);
}

/* Returns whether it is told. */
static gboolean check_address(guint address)
{
    const Published *all = model.published[address], *best = NULL;
    g_autofree const char **names = NULL;
    gboolean is_shared = FALSE;

    for (guint host = 0; host < N_HOSTS; host++) {
        if (all[host].revision != 0 && (model.hosts >> host & 1) &&
            (best == NULL || rank(&all[host]) > rank(best)))
            best = &all[host];
    }
    for (guint i = 0; best != NULL && i < N_NETWORKS; i++)
        is_shared |= (best->networks >> i & 1) && model.is_followed[address % N_OWNERS][i];
    g_assert_cmpint(model.told[address] != NULL, ==, is_shared);
    if (!is_shared)
        return FALSE;
    g_assert_cmpstr(croft_vardict_text(model.told[address], "host"), ==, hosts[best - all]);
    g_assert_cmpint(croft_vardict_number(model.told[address], "owner"), ==,
                    100 + address % N_OWNERS);
    g_assert_true(g_variant_lookup(model.told[address], "networks", "^a&s", &names));
    for (guint i = 0; i < N_NETWORKS; i++)
        g_assert_cmpint(g_strv_contains(names, networks[i]), ==, best->networks >> i & 1);
    return TRUE;
}

START_TEST(it_tells_of_those_that_share_a_network_and_of_no_others)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(CroftNetworkView) view = croft_network_view_new();
    guint told = 0, rounds = 3000;

    for (guint round = 0; round < rounds; round++) {
        int choice = g_rand_int_range(rand, 0, 12);

        if (choice < 6)
            publish(view, rand, choice == 0);
        else if (choice < 9)
            count(view, rand);
        else if (choice == 9)
            set_hosts(view, g_rand_int_range(rand, 0, 8));
        else if (choice == 10)
            let_time_pass(view);
        else
            restart(view, rand);
        tell(view);
        for (guint address = 0; address < N_ADDRESSES; address++)
            told += check_address(address);
    }
    ck_assert(told > rounds && told < (N_ADDRESSES - 1) * rounds);
}
END_TEST

START_TEST(a_shard_is_needed_until_its_last_network_has_lingered)
{
    g_autoptr(CroftNetworkView) view = croft_network_view_new();
    guint shard = croft_network_shard_of("ann");

    /* All hosts must agree on it, whatever their release. */
    ck_assert_uint_eq(shard, 9);
    ck_assert(!croft_network_view_needs_shard(view, shard));
    croft_network_view_count(view, "ann", 1, "jobs", 1, 0);
    croft_network_view_expire(view, 2 * CROFT_NETWORK_LINGER);
    croft_network_view_count(view, "ann", 1, "jobs", -1, 2 * CROFT_NETWORK_LINGER);
    croft_network_view_expire(view, 3 * CROFT_NETWORK_LINGER - 1);
    ck_assert(croft_network_view_needs_shard(view, shard));
    croft_network_view_expire(view, 3 * CROFT_NETWORK_LINGER);
    ck_assert(!croft_network_view_needs_shard(view, shard));
}
END_TEST

CROFT_TEST_MAIN(it_tells_of_those_that_share_a_network_and_of_no_others,
                a_shard_is_needed_until_its_last_network_has_lingered)
