/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/member/upkeep.h"

#include <glib/gi18n.h>

#include "cluster/member/changes.h"
#include "cluster/member/etcd-unit.h"
#include "cluster/member/files.h"
#include "cluster/member/roster.h"
#include "cluster/member/voters.h"
#include "common/vardict.h"

#define INTERVAL (3 * G_TIME_SPAN_SECOND)
#define UNSETTLED_INTERVAL G_TIME_SPAN_SECOND
#define SETTLE_POLL (200 * G_TIME_SPAN_MILLISECOND)
#define SETTLE_TIMEOUT (30 * G_TIME_SPAN_SECOND)

struct CroftUpkeep {
    CroftDaemon *daemon;
    GThread *thread;
    GAsyncQueue *stop;
    GMutex lock;
};

GMutexLocker *croft_upkeep_lock(CroftUpkeep *upkeep)
{
    return g_mutex_locker_new(&upkeep->lock);
}

static gboolean save_if_changed(CroftDaemon *daemon, const CroftMembership *old,
                                const CroftMembership *new, GError **error)
{
    g_autoptr(GVariant) before = g_variant_ref_sink(croft_membership_describe(old));
    g_autoptr(GVariant) after = g_variant_ref_sink(croft_membership_describe(new));

    return g_variant_equal(before, after) ||
           (croft_cluster_files_save(new, error) && croft_daemon_reload(daemon, error));
}

static gboolean set_forgotten(CroftDaemon *daemon, const CroftMembership *membership,
                              gboolean is_forgotten, GError **error)
{
    CroftMembership new = *membership;

    new.is_forgotten = is_forgotten;
    if (is_forgotten && !membership->is_forgotten)
        g_warning("The cluster has forgotten this host: run \"croftctl cluster leave\"");
    return save_if_changed(daemon, membership, &new, error) &&
           (!is_forgotten || croft_etcd_unit_remove(daemon, error));
}

static gboolean note_voters(CroftDaemon *daemon, const CroftMembership *membership,
                            GPtrArray *members, GError **error)
{
    g_autoptr(GPtrArray) urls = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    CroftMembership new = *membership;

    for (guint i = 0; i < members->len; i++) {
        const CroftEtcdMember *member = members->pdata[i];

        if (!member->is_learner) {
            g_ptr_array_add(urls, croft_etcd_member_url(member->address));
            g_ptr_array_add(names, member->name);
        }
    }
    new.etcd_urls = (char **)urls->pdata;
    new.etcd_hosts = (char **)names->pdata;
    return urls->len == 0 || save_if_changed(daemon, membership, &new, error);
}

static gboolean note_version(CroftEtcd *etcd, const CroftMembership *membership,
                             const CroftEtcdEntry *own, GError **error)
{
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();

    croft_roster_add_put(txn, own->revision, membership->name, membership->address, membership->id,
                         PACKAGE_VERSION);
    return g_strcmp0(croft_vardict_text(own->value, "version"), PACKAGE_VERSION) == 0 ||
           croft_roster_commit(etcd, txn, error);
}

static gboolean tend(CroftDaemon *daemon, const CroftMembership *membership, gboolean *is_settled,
                     GError **error)
{
    g_autoptr(CroftEtcdHttp) etcd = croft_daemon_get_etcd(daemon, error);
    g_autoptr(GError) cause = NULL;

    if (etcd == NULL)
        return FALSE;

    g_autoptr(CroftEtcdEntry) own = croft_roster_get_own(etcd, membership, &cause);
    if (g_error_matches(cause, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return set_forgotten(daemon, membership, TRUE, error);
    if (own != NULL && membership->is_forgotten)
        return set_forgotten(daemon, membership, FALSE, error);

    /* Also without a quorum, since restoring one needs to know who the voters are. */
    g_autoptr(GPtrArray) members = membership->has_own_etcd
                                       ? croft_etcd_members_list(etcd, own != NULL ? &cause : NULL)
                                       : NULL;
    if (members != NULL && !note_voters(daemon, membership, members, error))
        return FALSE;
    if (own == NULL || cause != NULL) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return FALSE;
    }
    return note_version(etcd, membership, own, error) &&
           (members == NULL ||
            croft_voters_step(daemon, membership, etcd, members, is_settled, error));
}

gboolean croft_upkeep_run(CroftUpkeep *upkeep, gboolean *is_settled, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(CroftMembership) membership = croft_membership_load(&cause);
    gboolean is_renewed = FALSE;

    *is_settled = TRUE;
    if (g_error_matches(cause, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return croft_cluster_clean_up(upkeep->daemon, error);
    if (membership == NULL) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return FALSE;
    }
    return croft_cluster_files_renew(membership, &is_renewed, error) &&
           (!is_renewed || croft_daemon_reload(upkeep->daemon, error)) &&
           tend(upkeep->daemon, membership, is_settled, error);
}

static gboolean run_locked(CroftUpkeep *upkeep, gboolean *is_settled, GError **error)
{
    g_autoptr(GMutexLocker) locker = croft_upkeep_lock(upkeep);

    return croft_upkeep_run(upkeep, is_settled, error);
}

gboolean croft_upkeep_settle(CroftUpkeep *upkeep, GError **error)
{
    g_autoptr(GError) cause = NULL;
    gboolean is_settled;

    for (gint64 deadline = g_get_monotonic_time() + SETTLE_TIMEOUT;
         g_get_monotonic_time() < deadline; g_usleep(SETTLE_POLL)) {
        g_clear_error(&cause);
        if (run_locked(upkeep, &is_settled, &cause) && is_settled)
            return TRUE;
    }
    return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                      _("This host is not a member of etcd yet, and goes on trying (%s). TCP ports "
                        "%d and %d must be open between the hosts"),
                      cause != NULL ? cause->message : _("another host is first"),
                      CROFT_ETCD_CLIENT_PORT, CROFT_ETCD_PEER_PORT);
}

static gpointer run_thread(gpointer data)
{
    CroftUpkeep *upkeep = data;
    CroftService *service = croft_daemon_service(upkeep->daemon);
    gboolean is_settled, was_well = TRUE;

    do {
        g_autoptr(GError) error = NULL;
        gboolean is_well = run_locked(upkeep, &is_settled, &error);

        /* A leave that is not finished keeps the service from idling out. */
        if (croft_cluster_file_exists(CROFT_LEAVING_FILE)) {
            croft_service_hold(service);
            croft_service_release(service);
        }
        if (was_well && !is_well)
            g_message("Waiting for the cluster: %s", error->message);
        was_well = is_well;
    } while (g_async_queue_timeout_pop(upkeep->stop, is_settled ? INTERVAL : UNSETTLED_INTERVAL) ==
             NULL);
    return NULL;
}

CroftUpkeep *croft_upkeep_start(CroftDaemon *daemon, GError **error)
{
    g_autoptr(CroftMembership) membership = croft_membership_load(NULL);

    if ((membership != NULL && !croft_cluster_files_renew(membership, NULL, error)) ||
        !croft_daemon_reload(daemon, error))
        return NULL;

    CroftUpkeep *upkeep = g_new0(CroftUpkeep, 1);
    upkeep->daemon = daemon;
    upkeep->stop = g_async_queue_new();
    g_mutex_init(&upkeep->lock);
    upkeep->thread = g_thread_new("upkeep", run_thread, upkeep);
    return upkeep;
}

void croft_upkeep_stop(CroftUpkeep *upkeep)
{
    g_async_queue_push(upkeep->stop, upkeep);
    g_thread_join(upkeep->thread);
    g_async_queue_unref(upkeep->stop);
    g_mutex_clear(&upkeep->lock);
    g_free(upkeep);
}
