/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * simulate-hosts HOSTS SANDBOXES OWNER LIMIT ADDRESS
 *
 * Runs on a member of a cluster that will be thrown away. In its etcd, and with the product's own
 * code, it stands for that many more hosts, which have those sandboxes between them. Each line of
 * input is a command, and is answered with one number:
 *
 *   fill    adds them; from then on they renew their leases and change their statuses
 *   watch   has each of them watch every status, as a real host does
 *   name    the milliseconds to reserve one name
 *   slice   the milliseconds to take one slice of the owner's limit
 *   burst   the creates a second that etcd admits when many hosts make them at once
 */
#include <stdio.h>
#include <stdlib.h>

#include "cluster/etcd-http.h"
#include "common/names.h"
#include "common/vardict.h"
#include "etcd/watcher.h"
#include "machine/cluster/heartbeat.h"
#include "machine/cluster/homes.h"
#include "machine/cluster/host-table.h"
#include "machine/cluster/ledger.h"
#include "machine/cluster/placement.h"

#define REAL_HOSTS 3
/* As many as the client keeps connections for. */
#define BURST_THREADS 12
#define RENEWING_THREADS 4
#define BURST_SPAN (10 * G_TIME_SPAN_SECOND)

typedef struct {
    char *name;
    gint64 lease;
    gint64 sandboxes, slice;
} Host;

static struct {
    CroftEtcd *etcd, *beats;
    const char *owner;
    gint64 limit;
    /* One more than @count: the last is no member, and has the sandboxes where there are none. */
    Host *hosts;
    guint count;
    GVariant *status;
    int admitted;
} world;

static void check(gboolean is_done, GError *const *error)
{
    if (is_done)
        return;
    g_printerr("simulate-hosts: %s\n", *error != NULL ? (*error)->message : "etcd refused");
    exit(EXIT_FAILURE);
}

static void commit(CroftEtcd *etcd, const CroftEtcdTxn *txn)
{
    g_autoptr(GError) error = NULL;

    check(croft_etcd_commit(etcd, txn, &error) > 0, &error);
}

static GVariant *read_value(const char *prefix, const char *name)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *key = g_strconcat(prefix, name, NULL);
    g_autoptr(CroftEtcdEntry) entry = croft_etcd_get(world.etcd, key, CROFT_ETCD_CURRENT, &error);

    check(entry != NULL, &error);
    return g_variant_ref(entry->value);
}

static void put(const char *prefix, const Host *host, GVariant *value, gint64 lease)
{
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    g_autofree char *key = g_strconcat(prefix, host->name, NULL);

    croft_etcd_txn_put(txn, key, value, lease);
    commit(world.beats, txn);
}

static void add_sandboxes(Host *host, guint count)
{
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();

    for (guint i = 0; i < count; i++) {
        g_autofree char *id = croft_random_hex(CROFT_ID_LENGTH);
        CroftHome home = {(char *)CROFT_KIND_SANDBOX, id, (char *)world.owner, id, host->name, 1};

        croft_homes_add_change(txn, NULL, &home);
    }
    commit(world.etcd, txn);
    host->sandboxes += count;
}

static void take_slice(Host *host, gint64 need)
{
    g_autoptr(GError) error = NULL;
    CroftLedgerRequest request = {world.owner, host->name, world.count + REAL_HOSTS};
    CroftLedgerAnswer answer;

    for (int i = 0; i < CROFT_N_SLICED; i++)
        request.limit.of[i] = i == CROFT_QUOTA_RUNNING ? world.limit : -1;
    request.least.of[CROFT_QUOTA_RUNNING] = host->sandboxes;
    request.need.of[CROFT_QUOTA_RUNNING] = need;
    check(croft_ledger_take(world.etcd, &request, &answer, &error) && answer.is_granted, &error);
    host->slice = answer.slice.of[CROFT_QUOTA_RUNNING];
}

/* Returns when the next turn is due. One that is late is not made up for. */
static void keep_pace(gint64 *due, GTimeSpan interval)
{
    gint64 now = g_get_monotonic_time();

    *due = MAX(*due + interval, now);
    g_usleep(*due - now);
}

static gpointer renew_leases(gpointer first)
{
    for (gint64 due = 0;; keep_pace(&due, CROFT_RENEW_INTERVAL)) {
        for (guint i = GPOINTER_TO_UINT(first); i < world.count; i += RENEWING_THREADS) {
            g_autoptr(GError) error = NULL;

            check(croft_etcd_renew_lease(world.beats, world.hosts[i].lease, &error), &error);
        }
    }
    return NULL;
}

/* As often as the product lets hosts do it. */
static gpointer change_statuses(gpointer data)
{
    gint64 due = 0;

    for (guint turn = 0;; turn++) {
        const Host *host = &world.hosts[turn % world.count];

        put(CROFT_STATUS_PREFIX, host, world.status, host->lease);
        keep_pace(&due, CROFT_STATUS_INTERVAL_PER_HOST);
    }
    return NULL;
}

/* They answer no call, so placement must weigh them and choose a real host. */
static GVariant *make_status(const char *real_host)
{
    g_autoptr(GVariant) real = read_value(CROFT_STATUS_PREFIX, real_host);
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(real);

    g_variant_dict_insert_value(&fields, CROFT_STATUS_WARM,
                                g_variant_new_parsed("[<'a pool of another image'>]"));
    g_variant_dict_insert(&fields, CROFT_STATUS_FREE_MEMORY, "x",
                          croft_vardict_number(real, CROFT_STATUS_FREE_MEMORY) / 2);
    return g_variant_ref_sink(g_variant_dict_end(&fields));
}

static double fill(const char *real_host, gint64 sandboxes, const char *address)
{
    g_autoptr(GVariant) member = read_value(CROFT_MEMBERS_PREFIX, real_host);
    guint holders = MAX(world.count, 1);

    world.status = make_status(real_host);
    for (guint i = 0; i < holders; i++) {
        Host *host = &world.hosts[i];
        gint64 share = (sandboxes + i) / holders;

        while (host->sandboxes < share)
            add_sandboxes(host, MIN(share - host->sandboxes, CROFT_HOMES_AT_ONCE));
        take_slice(host, share);
    }
    for (guint i = 0; i < world.count; i++) {
        g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(member);

        g_variant_dict_insert(&fields, "address", "s", address);
        g_variant_dict_insert(&fields, "id", "s", world.hosts[i].name);
        g_variant_dict_remove(&fields, "etcd");
        put(CROFT_MEMBERS_PREFIX, &world.hosts[i], g_variant_dict_end(&fields), 0);
    }
    for (guint i = 0; i < world.count; i++) {
        g_autoptr(GError) error = NULL;
        Host *host = &world.hosts[i];

        /* Longer than a real one, since this program may wait long for a processor. */
        host->lease = croft_etcd_grant_lease(world.beats, 6 * CROFT_HOST_LEASE_SECONDS, &error);
        check(host->lease > 0, &error);
        put(CROFT_STATUS_PREFIX, host, world.status, host->lease);
    }
    for (guint i = 0; i < MIN(world.count, RENEWING_THREADS); i++)
        g_thread_unref(g_thread_new("leases", renew_leases, GUINT_TO_POINTER(i)));
    if (world.count > 0)
        g_thread_unref(g_thread_new("statuses", change_statuses, NULL));
    return (double)sandboxes;
}

static gboolean ignore(GPtrArray *entries, gboolean is_whole, gint64 revision, gpointer data,
                       GError **error)
{
    return TRUE;
}

static double watch(void)
{
    for (guint i = 0; i < world.count; i++) {
        g_autoptr(GError) error = NULL;
        CroftEtcdWatcher *watcher =
            croft_etcd_watcher_new(world.beats, CROFT_STATUS_PREFIX, ignore, NULL);

        check(croft_etcd_watcher_await(watcher, 1, G_TIME_SPAN_MINUTE, &error), &error);
    }
    return world.count;
}

static gpointer create_for_a_while(gpointer data)
{
    Host *host = data;
    gint64 end = g_get_monotonic_time() + BURST_SPAN;

    while (g_get_monotonic_time() < end) {
        if (host->sandboxes >= host->slice)
            take_slice(host, host->sandboxes + 1);
        add_sandboxes(host, 1);
        g_atomic_int_inc(&world.admitted);
    }
    return NULL;
}

static double burst(void)
{
    GThread *threads[BURST_THREADS];
    guint count = MIN(world.count, BURST_THREADS);
    g_autoptr(GTimer) timer = g_timer_new();

    world.admitted = 0;
    for (guint i = 0; i < count; i++)
        threads[i] = g_thread_new("burst", create_for_a_while, &world.hosts[i]);
    for (guint i = 0; i < count; i++)
        g_thread_join(threads[i]);
    return world.admitted / g_timer_elapsed(timer, NULL);
}

static double time_one(gboolean is_slice)
{
    Host *host = &world.hosts[0];
    g_autoptr(GTimer) timer = g_timer_new();

    if (is_slice)
        take_slice(host, host->sandboxes + 1);
    else
        add_sandboxes(host, 1);
    return g_timer_elapsed(timer, NULL) * 1000;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    char line[16];

    if (argc != 6) {
        g_printerr("Usage: simulate-hosts HOSTS SANDBOXES OWNER LIMIT ADDRESS\n");
        return EXIT_FAILURE;
    }

    g_autoptr(CroftMembership) membership = croft_membership_load(&error);
    check(membership != NULL && (world.etcd = croft_etcd_http_new(membership, &error)) != NULL &&
              (world.beats = croft_etcd_http_new(membership, &error)) != NULL,
          &error);
    world.count = g_ascii_strtoull(argv[1], NULL, 10);
    world.owner = argv[3];
    world.limit = g_ascii_strtoll(argv[4], NULL, 10);
    world.hosts = g_new0(Host, world.count + 1);
    for (guint i = 0; i <= world.count; i++)
        world.hosts[i].name = g_strdup_printf("simulated-%u-of-%u", i, world.count);

    while (fgets(line, sizeof line, stdin) != NULL) {
        const char *command = g_strchomp(line);

        g_print("%f\n", g_str_equal(command, "fill")
                            ? fill(membership->name, g_ascii_strtoll(argv[2], NULL, 10), argv[5])
                        : g_str_equal(command, "watch") ? watch()
                        : g_str_equal(command, "burst") ? burst()
                                                        : time_one(g_str_equal(command, "slice")));
    }
    /* Its threads are still running. */
    _Exit(EXIT_SUCCESS);
}
