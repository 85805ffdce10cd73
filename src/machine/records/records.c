/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/records.h"

#include "common/paths.h"
#include "machine/records/schema.h"

CroftDatabase *croft_records_open(GError **error)
{
    g_autofree char *path = croft_path(CROFT_STATE_DIR "/records/machine.db");

    return croft_database_open(path, CROFT_RECORDS_FIRST_VERSION, croft_records_migrations, error);
}

gboolean croft_records_transact(CroftHost *host, CroftCommit commit, CroftTransactionFunc func,
                                gpointer data, GError **error)
{
    return croft_database_transact(host->records, commit, func, data, error);
}

void croft_error_reword_missing(GError **error, const char *format, ...)
{
    va_list args;

    if (error == NULL || !g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return;
    g_free((*error)->message);
    va_start(args, format);
    (*error)->message = g_strdup_vprintf(format, args);
    va_end(args);
}
