/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/pins.h"

#include "api/limits.h"

/* Pins share a lease for this long, and each outlasts its record by at least as much. */
#define LEASE_SHARED G_TIME_SPAN_HOUR
#define LEASE_SECONDS ((CROFT_IDEMPOTENCY_AGE_MAX + 2 * LEASE_SHARED) / G_TIME_SPAN_SECOND)
#define PINS_AT_ONCE 100

static GMutex lock;
static gint64 lease, granted_at;

char *croft_pin_name(const char *owner, const char *realm, const char *key)
{
    g_autofree char *whole = croft_etcd_key(owner, realm, key, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);

    return croft_etcd_key("requests", hash, NULL);
}

static gint64 get_lease(CroftHost *host, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    gint64 now = g_get_real_time();

    if (lease <= 0 || ABS(now - granted_at) > LEASE_SHARED) {
        lease = croft_etcd_grant_lease(croft_cluster_get_etcd(host), LEASE_SECONDS, error);
        granted_at = now;
    }
    return lease;
}

/* Returns as croft_etcd_commit(). */
static gint64 put(CroftHost *host, const char *const *pins, guint count, gint64 revision,
                  GError **error)
{
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    gint64 shared = get_lease(host, error);

    if (shared < 0)
        return -1;
    for (guint i = 0; i < count; i++) {
        croft_etcd_txn_expect(txn, pins[i], revision);
        croft_etcd_txn_put(txn, pins[i],
                           g_variant_new_parsed("{'host': <%s>}", croft_cluster_get_name(host)),
                           shared);
    }
    revision = croft_etcd_commit(croft_cluster_get_etcd(host), txn, error);
    /* The lease may be that of an earlier cluster, or have been lost with a restore. */
    if (revision < 0) {
        G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

        lease = 0;
    }
    return revision;
}

/* Sets *@entry to NULL if there is none. */
static gboolean find(CroftHost *host, const char *pin, CroftEtcdEntry **entry, GError **error)
{
    g_autoptr(GError) failure = NULL;

    *entry = croft_etcd_get(croft_cluster_get_etcd(host), pin, CROFT_ETCD_CURRENT, &failure);
    if (*entry != NULL || g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

static const char *get_holder(const CroftEtcdEntry *entry)
{
    const char *holder = "";

    g_variant_lookup(entry->value, "host", "&s", &holder);
    return holder;
}

char *croft_pin_take(CroftHost *host, const char *pin, GError **error)
{
    const char *own = croft_cluster_get_name(host);

    if (!croft_cluster_check_quorum(host, error))
        return NULL;
    /* One that this host has is written again, for the new lease and to stop a late release. */
    for (gint64 expected = 0;;) {
        g_autoptr(CroftEtcdEntry) entry = NULL;
        gint64 revision = put(host, &pin, 1, expected, error);

        if (revision != 0)
            return revision > 0 ? g_strdup(own) : NULL;
        if (!find(host, pin, &entry, error))
            return NULL;
        if (entry != NULL && !g_str_equal(get_holder(entry), own))
            return g_strdup(get_holder(entry));
        expected = entry != NULL ? entry->revision : 0;
    }
}

gboolean croft_pin_release(CroftHost *host, const char *pin, GError **error)
{
    g_autoptr(CroftEtcdEntry) entry = NULL;

    if (!croft_cluster_check_quorum(host, error) || !find(host, pin, &entry, error))
        return FALSE;
    if (entry == NULL || !g_str_equal(get_holder(entry), croft_cluster_get_name(host)))
        return TRUE;

    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    croft_etcd_txn_expect(txn, pin, entry->revision);
    croft_etcd_txn_delete(txn, pin);
    return croft_etcd_commit(croft_cluster_get_etcd(host), txn, error) >= 0;
}

gboolean croft_pins_add(CroftHost *host, GPtrArray *pins, GError **error)
{
    const char *const *names = (const char *const *)pins->pdata;

    g_mutex_lock(&lock);
    lease = 0;
    g_mutex_unlock(&lock);
    for (guint first = 0; first < pins->len; first += PINS_AT_ONCE) {
        guint count = MIN(pins->len - first, PINS_AT_ONCE);
        gint64 revision = put(host, names + first, count, 0, error);

        for (guint i = 0; revision == 0 && i < count; i++) {
            if (put(host, names + first + i, 1, 0, error) < 0)
                return FALSE;
        }
        if (revision < 0)
            return FALSE;
    }
    return TRUE;
}
