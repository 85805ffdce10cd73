/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/elsewhere.h"

#include "cluster/membership.h"
#include "machine/records/owners.h"

CroftHome *croft_home_find_elsewhere(CroftHost *host, const char *kind, gint64 owner,
                                     const char *name, GError **error)
{
    g_autofree CroftOwnerRecord *record = croft_records_get_owner(host, owner, error);
    CroftEtcdRead read =
        croft_cluster_check_quorum(host, NULL) ? CROFT_ETCD_CURRENT : CROFT_ETCD_STALE_OK;

    if (record == NULL)
        return NULL;

    g_autoptr(CroftHome) home =
        croft_id_is_valid(name) ? croft_directory_get(host, name, read, error)
                                : croft_directory_find(host, kind, record->name, name, read, error);
    if (home == NULL || (g_str_equal(home->kind, kind) && g_str_equal(home->owner, record->name) &&
                         !g_str_equal(home->host, croft_cluster_get_name(host))))
        return g_steal_pointer(&home);
    croft_fail(error, CROFT_ERROR_NOT_FOUND, "No other host has that %s", kind);
    return NULL;
}

gboolean croft_host_check_gone(CroftHost *host, const char *name, gboolean *is_gone, GError **error)
{
    g_autofree char *key = g_strconcat(CROFT_MEMBERS_PREFIX, name, NULL);
    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftEtcdEntry) entry =
        croft_etcd_get(croft_cluster_get_etcd(host), key, CROFT_ETCD_CURRENT, &failure);

    *is_gone = g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND);
    if (entry != NULL || *is_gone)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}
