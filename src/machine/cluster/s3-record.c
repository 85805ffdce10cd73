/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/s3-record.h"

#include <glib/gi18n.h>

#include "machine/cluster/directory.h"
#include "machine/cluster/s3.h"
#include "machine/records/s3-copies.h"

static gboolean rewrite_entry(CroftHost *host, const char *id, GError **error)
{
    for (gint64 revision = 0; revision == 0;) {
        g_autoptr(CroftHome) home = croft_directory_get(host, id, CROFT_ETCD_CURRENT, error);
        g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();

        if (home == NULL)
            return FALSE;
        if (!g_str_equal(home->host, croft_cluster_get_name(host)))
            return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                              _("Sandbox \"%s\" is not on this host any more"), home->name);
        croft_directory_add_touch(txn, home);
        if ((revision = croft_etcd_commit(croft_cluster_get_etcd(host), txn, error)) < 0)
            return FALSE;
    }
    return TRUE;
}

gboolean croft_s3_record_outdate(CroftHost *host, const char *id, GError **error)
{
    g_autoptr(GError) failure = NULL;

    /* The store may have been taken out of the settings since. */
    if (!croft_cluster_is_member(host))
        return TRUE;

    g_autofree CroftS3Copy *copy = croft_s3_copy_read(host, id, &failure);
    if (copy == NULL && !g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    return copy == NULL || !copy->vouched ||
           (croft_cluster_check_quorum(host, error) && croft_s3_copy_note_change(host, id, error) &&
            rewrite_entry(host, id, error) && croft_s3_copy_set_vouched(host, id, FALSE, error));
}

void croft_s3_record_describe(CroftHost *host, const char *id, GVariantBuilder *fields)
{
    g_autofree CroftS3Copy *copy =
        croft_s3_is_configured(host) ? croft_s3_copy_read(host, id, NULL) : NULL;
    GVariantBuilder members = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    if (copy == NULL || copy->copied_at == 0)
        return;
    croft_vardict_add_time(&members, "time", copy->copied_at);
    croft_vardict_add_flag(&members, "current",
                           copy->runs == copy->copied_runs &&
                               copy->changes == copy->copied_changes);
    g_variant_builder_add(fields, "{sv}", "copy", g_variant_builder_end(&members));
}
