/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Takes another host out of the cluster, since it is gone for good. */
#include <glib/gi18n.h>

#include "cluster/member/changes.h"
#include "cluster/member/etcd-unit.h"
#include "cluster/member/roster.h"
#include "cluster/member/voters.h"
#include "common/names.h"

#define RESTART_TIMEOUT (60 * G_TIME_SPAN_SECOND)
#define RESTART_POLL (250 * G_TIME_SPAN_MILLISECOND)

static gboolean has_quorum(CroftEtcd *etcd)
{
    g_autoptr(GPtrArray) hosts = croft_roster_list(etcd, NULL);

    return hosts != NULL;
}

static gboolean await_quorum(CroftEtcd *etcd, GError **error)
{
    for (gint64 deadline = g_get_monotonic_time() + RESTART_TIMEOUT;
         g_get_monotonic_time() < deadline; g_usleep(RESTART_POLL)) {
        if (has_quorum(etcd))
            return TRUE;
    }
    return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                      _("etcd does not start: \"journalctl -u croft-etcd\" says why"));
}

static gboolean restore_quorum(CroftDaemon *daemon, const CroftMembership *membership,
                               CroftEtcd *etcd, const char *lost, gboolean force, GError **error)
{
    return croft_voters_take_over(daemon, membership, lost, force, error) &&
           await_quorum(etcd, error) && croft_etcd_unit_end_force(daemon, error) &&
           await_quorum(etcd, error);
}

/* The mark lets the command be repeated, and keeps the name from a new host until it is done. */
static gboolean strike_off(CroftEtcd *etcd, const char *name, GError **error)
{
    g_autofree char *mark = g_strconcat(CROFT_FORGOTTEN_PREFIX, name, NULL);
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    g_autoptr(GError) cause = NULL;
    g_autoptr(CroftEtcdEntry) entry = croft_roster_get(etcd, name, CROFT_ETCD_CURRENT, &cause);

    if (entry != NULL) {
        croft_etcd_txn_expect(txn, entry->key, entry->revision);
        croft_etcd_txn_delete(txn, entry->key);
        croft_etcd_txn_put(txn, mark, entry->value, 0);
        return croft_roster_commit(etcd, txn, error);
    }
    if (g_error_matches(cause, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
        g_clear_error(&cause);
        entry = croft_etcd_get(etcd, mark, CROFT_ETCD_CURRENT, &cause);
    }
    if (g_error_matches(cause, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        croft_fail(error, CROFT_ERROR_NOT_FOUND,
                   _("There is no host %s: \"croftctl host list\" shows them"), name);
    else if (cause != NULL)
        g_propagate_error(error, g_steal_pointer(&cause));
    return entry != NULL;
}

gboolean croft_cluster_forget(CroftDaemon *daemon, const char *name, gboolean is_up, gboolean force,
                              GError **error)
{
    g_autoptr(CroftMembership) membership = croft_daemon_get_membership(daemon, error);
    g_autoptr(CroftEtcdHttp) etcd =
        membership != NULL ? croft_daemon_get_etcd(daemon, error) : NULL;

    if (etcd == NULL || !croft_name_check("host", name, error))
        return FALSE;
    if (membership->is_forgotten || g_str_equal(name, membership->name))
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("To take this host out, run \"croftctl cluster leave\""));

    /* Without a quorum no lease runs out, so one that is left proves nothing. */
    gboolean had_quorum = has_quorum(etcd);
    if ((had_quorum && is_up) || croft_daemon_ping(daemon, name, NULL))
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("%s is up: run \"croftctl cluster leave\" there"), name);
    if (!had_quorum && membership->has_own_etcd &&
        !restore_quorum(daemon, membership, etcd, name, force, error))
        return FALSE;
    if (!strike_off(etcd, name, error))
        return FALSE;
    g_message("The host %s is forgotten", name);
    if (!membership->has_own_etcd)
        return TRUE;

    /* The voters also do this by themselves, and may be doing it now. */
    g_autoptr(GError) cause = NULL;
    g_autoptr(GPtrArray) members = croft_etcd_members_list(etcd, &cause);
    if (members == NULL || !croft_voters_sweep(etcd, members, &cause))
        g_message("%s is left in etcd for now: %s", name, cause->message);
    return TRUE;
}

gboolean croft_cluster_finish_forget(CroftDaemon *daemon, const char *name, GError **error)
{
    g_autoptr(CroftEtcdHttp) etcd = croft_daemon_get_etcd(daemon, error);
    g_autofree char *mark = g_strconcat(CROFT_FORGOTTEN_PREFIX, name, NULL);
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();

    croft_etcd_txn_delete(txn, mark);
    return etcd != NULL && croft_roster_commit(etcd, txn, error);
}
