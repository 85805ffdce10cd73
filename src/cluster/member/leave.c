/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Takes this host out of its cluster. It is alone as soon as its membership is renamed; the rest is
 * repeated until it is done.
 */
#include <glib/gi18n.h>

#include "cluster/member/changes.h"
#include "cluster/member/etcd-unit.h"
#include "cluster/member/files.h"
#include "cluster/member/roster.h"
#include "cluster/member/voters.h"

/* etcd removes no member until the others have been connected for five seconds. */
#define SIGN_OFF_TIMEOUT (20 * G_TIME_SPAN_SECOND)
#define SIGN_OFF_POLL (250 * G_TIME_SPAN_MILLISECOND)

gboolean croft_cluster_check_leave(CroftDaemon *daemon, GError **error)
{
    if (croft_cluster_file_exists(CROFT_LEAVING_FILE))
        return TRUE;

    g_autoptr(CroftMembership) membership = croft_daemon_get_membership(daemon, error);
    if (membership == NULL || membership->is_forgotten)
        return membership != NULL;

    g_autoptr(GError) cause = NULL;
    g_autoptr(CroftEtcdHttp) etcd = croft_daemon_get_etcd(daemon, &cause);
    g_autoptr(GPtrArray) hosts = etcd != NULL ? croft_roster_list(etcd, &cause) : NULL;
    if (hosts == NULL)
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          _("%s. With --force, this host leaves without telling the others"),
                          cause->message);
    return !membership->has_own_etcd || hosts->len == 1 ||
           croft_roster_find(hosts, "id", membership->id) == NULL ||
           croft_voters_check_resign(membership, etcd, error);
}

/* etcd's member goes first: while the entry is there, the others can still forget this host. */
static gboolean sign_off(const CroftMembership *membership, gboolean *has_quorum, GError **error)
{
    g_autoptr(CroftEtcdHttp) etcd = croft_etcd_http_new(membership, error);
    g_autoptr(GPtrArray) hosts = etcd != NULL ? croft_roster_list(etcd, error) : NULL;
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();

    if (hosts == NULL)
        return FALSE;
    *has_quorum = TRUE;

    const CroftEtcdEntry *own = croft_roster_find(hosts, "id", membership->id);
    if (own == NULL || (hosts->len == 1 && membership->has_own_etcd))
        return TRUE;
    if (membership->has_own_etcd && !croft_voters_resign(membership, etcd, error))
        return FALSE;
    croft_etcd_txn_expect(txn, own->key, own->revision);
    if (hosts->len == 1)
        croft_etcd_txn_delete_prefix(txn, "");
    else
        croft_etcd_txn_delete(txn, own->key);
    return croft_roster_commit(etcd, txn, error);
}

static gboolean remove_files(CroftDaemon *daemon, GError **error)
{
    return croft_etcd_unit_remove(daemon, error) && croft_cluster_files_remove_keys(error);
}

static gboolean finish(CroftDaemon *daemon, GTimeSpan timeout, gboolean force, gboolean is_silent,
                       GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(CroftMembership) membership = croft_membership_read(CROFT_LEAVING_FILE, &cause);
    gint64 deadline = g_get_monotonic_time() + timeout;
    gboolean has_quorum = FALSE;

    while (membership != NULL && !membership->is_forgotten && !is_silent &&
           !sign_off(membership, &has_quorum, &cause) && (has_quorum || !force) &&
           g_get_monotonic_time() < deadline) {
        g_clear_error(&cause);
        g_usleep(SIGN_OFF_POLL);
    }
    if (cause != NULL && !force)
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          _("This host is alone, but has yet to tell its cluster (%s). It goes on "
                            "trying, until \"croftctl cluster leave --force\""),
                          cause->message);
    /* After a join that was refused, the id stays, and with it the right to the token. */
    if (membership != NULL && membership->is_confirmed && !croft_cluster_files_remove_id(error))
        return FALSE;
    /* With the file gone, whatever remains is removed at the next start. */
    return croft_cluster_file_remove(CROFT_LEAVING_FILE, error) && remove_files(daemon, error);
}

gboolean croft_cluster_leave(CroftDaemon *daemon, gboolean force, gboolean is_silent,
                             GError **error)
{
    if (croft_cluster_file_exists(CROFT_MEMBERSHIP_FILE) &&
        !croft_cluster_file_rename(CROFT_MEMBERSHIP_FILE, CROFT_LEAVING_FILE, error))
        return FALSE;
    if (!croft_cluster_file_exists(CROFT_LEAVING_FILE))
        return remove_files(daemon, error);
    if (!croft_daemon_reload(daemon, error) ||
        !finish(daemon, SIGN_OFF_TIMEOUT, force, is_silent, error))
        return FALSE;
    g_message("This host has left its cluster");
    return TRUE;
}

gboolean croft_cluster_clean_up(CroftDaemon *daemon, GError **error)
{
    return croft_cluster_file_exists(CROFT_LEAVING_FILE) ? finish(daemon, 0, FALSE, FALSE, error)
                                                         : remove_files(daemon, error);
}
