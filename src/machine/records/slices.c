/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/slices.h"

gboolean croft_records_get_slices(CroftHost *host, gint64 owner, const CroftQuotaStatus *status,
                                  CroftSliceRecord slices[CROFT_N_QUOTAS], GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, error, "SELECT * FROM slices WHERE owner = ?", "x", owner);

    memset(slices, 0, CROFT_N_QUOTAS * sizeof *slices);
    for (guint i = 0; rows != NULL && i < rows->len; i++) {
        GVariant *row = rows->pdata[i];
        gint64 quota = croft_vardict_number(row, "quota");

        if (croft_vardict_number(row, "of_limit") == (gint64)status->limit[quota])
            slices[quota].amount = croft_vardict_number(row, "amount");
        slices[quota].held = croft_vardict_number(row, "held");
    }
    return rows != NULL;
}

gboolean croft_records_set_slices(CroftHost *host, gint64 owner, const CroftQuotaStatus *status,
                                  const CroftSliceRecord slices[CROFT_N_QUOTAS], GError **error)
{
    gboolean written = croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                            "DELETE FROM slices WHERE owner = ?", "x", owner);

    for (int quota = 0; written && quota < CROFT_N_QUOTAS; quota++)
        written = slices[quota].held == 0 ||
                  croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                       "INSERT INTO slices VALUES (?, ?, ?, ?, ?)", "xixxx", owner,
                                       quota, slices[quota].amount, slices[quota].held,
                                       (gint64)status->limit[quota]);
    return written;
}

gboolean croft_records_reset_slices(CroftHost *host, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error, "DELETE FROM slices",
                                "");
}
