/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/lineage.h"

gboolean croft_lineage_set(CroftHost *host, const char *subject, const char *kind, const char *id,
                           const char *name, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "INSERT INTO lineage SELECT ?1, 1, ?2, ?3, ?4 UNION ALL"
                                " SELECT ?1, distance + 1, kind, id, name FROM lineage"
                                " WHERE subject = ?3 AND distance < ?5",
                                "ssssi", subject, kind, id, name, CROFT_LINEAGE_MAX);
}

GVariant *croft_lineage_get(CroftHost *host, const char *subject, GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, error,
        "SELECT kind, id, name FROM lineage WHERE subject = ? ORDER BY distance", "s", subject);

    if (rows == NULL)
        return NULL;
    return g_variant_new_array(G_VARIANT_TYPE_VARDICT, (GVariant **)rows->pdata, rows->len);
}
