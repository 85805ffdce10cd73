/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/heartbeat.h"

#include <errno.h>
#include <glib/gi18n.h>

#include "machine/cluster/host-table.h"

#define RETRY_INTERVAL (250 * G_TIME_SPAN_MILLISECOND)
#define FIRST_ANSWER_TIMEOUT (5 * G_TIME_SPAN_SECOND)

struct CroftHeartbeat {
    GThread *thread;
    GVariant *published; /* these two are the thread's own */
    gint64 published_at;

    GMutex describing;
    CroftStatusFunc describe;

    GMutex lock; /* over the rest */
    GCond changed;
    gboolean is_stopping, has_news;
    guint beats;
    gint64 lease, last_contact;
    GError *failure; /* of the last beat */
};

static gboolean keep_lease(CroftHost *host, gint64 *lease, GError **error)
{
    CroftEtcd *etcd = croft_cluster_get_etcd(host);
    g_autoptr(GError) failure = NULL;

    if (*lease > 0 && !croft_etcd_renew_lease(etcd, *lease, &failure)) {
        if (failure->code != CROFT_ERROR_NOT_FOUND) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return FALSE;
        }
        *lease = 0;
    }
    if (*lease > 0)
        return croft_host_table_check_listed(host, error);
    g_clear_pointer(&host->cluster->heartbeat->published, g_variant_unref);

    /* One that was forgotten while it was away must not get as far as a lease. */
    g_autofree char *key = croft_etcd_key("members", croft_cluster_get_name(host), NULL);
    g_clear_error(&failure);
    g_autoptr(CroftEtcdEntry) member = croft_etcd_get(etcd, key, CROFT_ETCD_CURRENT, &failure);
    if (member == NULL && failure->code != CROFT_ERROR_NOT_FOUND) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    if (!croft_host_table_check_entry(host, member != NULL ? member->value : NULL, error) ||
        !croft_host_table_check_listed(host, error))
        return FALSE;

    gint64 granted = croft_etcd_grant_lease(etcd, CROFT_HOST_LEASE_SECONDS, error);
    *lease = MAX(granted, 0);
    return granted > 0;
}

static gboolean describe(CroftHost *host, GVariantDict *fields)
{
    CroftHeartbeat *heartbeat = host->cluster->heartbeat;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->describing);

    if (heartbeat->describe != NULL)
        heartbeat->describe(host, fields);
    return heartbeat->describe != NULL;
}

static gboolean publish(CroftHost *host, gint64 lease, GError **error)
{
    CroftHeartbeat *heartbeat = host->cluster->heartbeat;
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
    gint64 now = g_get_monotonic_time();

    if (heartbeat->published != NULL &&
        now - heartbeat->published_at <
            croft_host_table_count(host) * CROFT_STATUS_INTERVAL_PER_HOST)
        return TRUE;
    if (!describe(host, &fields))
        return TRUE;

    g_autoptr(GVariant) status = g_variant_ref_sink(g_variant_dict_end(&fields));
    if (heartbeat->published != NULL && g_variant_equal(status, heartbeat->published))
        return TRUE;

    g_autofree char *key = g_strconcat(CROFT_STATUS_PREFIX, croft_cluster_get_name(host), NULL);
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    gboolean is_first = heartbeat->published == NULL;

    croft_etcd_txn_put(txn, key, status, lease);
    g_clear_pointer(&heartbeat->published, g_variant_unref);

    gint64 revision = croft_etcd_commit(croft_cluster_get_etcd(host), txn, error);
    if (revision < 0)
        return FALSE;
    heartbeat->published = g_steal_pointer(&status);
    heartbeat->published_at = now;
    if (is_first)
        croft_host_table_await(host, revision);
    return TRUE;
}

/* Called with the lock, which it releases meanwhile. */
static void beat(CroftHost *host, CroftHeartbeat *heartbeat)
{
    gint64 lease = heartbeat->lease, began = g_get_monotonic_time();
    g_autoptr(GError) failure = NULL;

    heartbeat->has_news = FALSE;
    g_mutex_unlock(&heartbeat->lock);
    if (!keep_lease(host, &lease, &failure) || !publish(host, lease, &failure))
        croft_host_table_seed(host);
    /* Callers read this, and the change that is in doubt is none of theirs. */
    if (g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_INTERRUPTED)) {
        g_clear_error(&failure);
        croft_fail(&failure, CROFT_ERROR_UNAVAILABLE,
                   _("etcd has no quorum, or this host cannot reach it (%s): run croftctl doctor"),
                   g_strerror(ETIMEDOUT));
    }
    g_mutex_lock(&heartbeat->lock);

    if (failure != NULL && heartbeat->failure == NULL)
        g_message("Out of touch with the cluster, so changes are refused: %s", failure->message);
    else if (failure == NULL && heartbeat->failure != NULL)
        g_message("In touch with the cluster again");
    if (failure == NULL)
        heartbeat->last_contact = began;
    g_clear_error(&heartbeat->failure);
    heartbeat->failure = g_steal_pointer(&failure);
    heartbeat->lease = lease;
    heartbeat->beats++;
    g_cond_broadcast(&heartbeat->changed);
}

static gpointer run(gpointer data)
{
    CroftHost *host = data;
    CroftHeartbeat *heartbeat = host->cluster->heartbeat;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->lock);

    while (!heartbeat->is_stopping) {
        beat(host, heartbeat);

        /* News brings the next beat forward, but a burst of it does not make more. */
        gint64 now = g_get_monotonic_time();
        while (!heartbeat->is_stopping &&
               g_cond_wait_until(&heartbeat->changed, &heartbeat->lock,
                                 now + (heartbeat->has_news || heartbeat->failure != NULL
                                            ? RETRY_INTERVAL
                                            : CROFT_RENEW_INTERVAL)))
            continue;
    }
    return NULL;
}

CroftHeartbeat *croft_heartbeat_new(void)
{
    CroftHeartbeat *heartbeat = g_new0(CroftHeartbeat, 1);

    g_mutex_init(&heartbeat->describing);
    g_mutex_init(&heartbeat->lock);
    g_cond_init(&heartbeat->changed);
    return heartbeat;
}

void croft_heartbeat_free(CroftHeartbeat *heartbeat)
{
    g_clear_error(&heartbeat->failure);
    g_mutex_clear(&heartbeat->describing);
    g_mutex_clear(&heartbeat->lock);
    g_cond_clear(&heartbeat->changed);
    g_free(heartbeat);
}

void croft_heartbeat_start(CroftHost *host)
{
    CroftHeartbeat *heartbeat = host->cluster->heartbeat;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->lock);

    heartbeat->is_stopping = FALSE;
    heartbeat->beats = 0;
    g_clear_error(&heartbeat->failure);
    heartbeat->thread = g_thread_new("heartbeat", run, host);
}

static void await_beats(CroftHeartbeat *heartbeat, guint beats)
{
    gint64 deadline = g_get_monotonic_time() + FIRST_ANSWER_TIMEOUT;

    while (heartbeat->beats < beats &&
           g_cond_wait_until(&heartbeat->changed, &heartbeat->lock, deadline))
        continue;
}

void croft_heartbeat_publish(CroftHost *host, CroftStatusFunc func, gboolean await)
{
    CroftHeartbeat *heartbeat = host->cluster->heartbeat;

    g_mutex_lock(&heartbeat->describing);
    heartbeat->describe = func;
    g_mutex_unlock(&heartbeat->describing);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->lock);
    heartbeat->has_news = TRUE;
    g_cond_broadcast(&heartbeat->changed);
    /* The one under way may have begun before this. */
    if (await)
        await_beats(heartbeat, heartbeat->beats + 2);
}

void croft_heartbeat_withdraw(CroftHost *host)
{
    CroftHeartbeat *heartbeat = host->cluster->heartbeat;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->describing);

    heartbeat->describe = NULL;
}

void croft_heartbeat_revoke(CroftHost *host)
{
    GVariant *answer =
        croft_cluster_check_quorum(host, NULL)
            ? croft_etcd_call(croft_cluster_get_etcd(host), "lease/revoke",
                              g_variant_new_parsed("{'ID': <%x>}", croft_cluster_get_lease(host)),
                              NULL)
            : NULL;

    g_clear_pointer(&answer, g_variant_unref);
}

void croft_heartbeat_stop(CroftHost *host)
{
    CroftHeartbeat *heartbeat = host->cluster->heartbeat;

    g_mutex_lock(&heartbeat->lock);
    heartbeat->is_stopping = TRUE;
    g_cond_broadcast(&heartbeat->changed);
    g_mutex_unlock(&heartbeat->lock);
    g_clear_pointer(&heartbeat->thread, g_thread_join);
    g_clear_pointer(&heartbeat->published, g_variant_unref);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->lock);
    heartbeat->lease = 0;
}

void croft_cluster_note_change(CroftHost *host)
{
    if (!croft_cluster_is_member(host))
        return;

    CroftHeartbeat *heartbeat = host->cluster->heartbeat;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->lock);
    heartbeat->has_news = TRUE;
    g_cond_broadcast(&heartbeat->changed);
}

gint64 croft_cluster_get_lease(CroftHost *host)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&host->cluster->heartbeat->lock);

    return host->cluster->heartbeat->lease;
}

gint64 croft_cluster_get_last_contact(CroftHost *host)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&host->cluster->heartbeat->lock);

    return host->cluster->heartbeat->last_contact;
}

gboolean croft_cluster_check_quorum(CroftHost *host, GError **error)
{
    if (!croft_cluster_is_member(host))
        return TRUE;

    CroftHeartbeat *heartbeat = host->cluster->heartbeat;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&heartbeat->lock);
    if (heartbeat->thread != NULL)
        await_beats(heartbeat, 1);
    if (heartbeat->beats > 0 && heartbeat->failure == NULL)
        return TRUE;
    return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                      _("Nothing can be changed through host \"%s\" just now. %s"),
                      croft_cluster_get_name(host),
                      heartbeat->failure != NULL ? heartbeat->failure->message
                                                 : _("It has not yet reached etcd"));
}
