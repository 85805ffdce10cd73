/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/registries.h"

#include "machine/records/row.h"

CROFT_ROW_TYPE(login_type, CroftRegistryLogin, CROFT_COLUMN(CroftRegistryLogin, name),
               CROFT_COLUMN(CroftRegistryLogin, username),
               CROFT_COLUMN(CroftRegistryLogin, password),
               CROFT_COLUMN(CroftRegistryLogin, created_at));

GPtrArray *croft_records_list_registries(CroftHost *host, gint64 owner, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error, "SELECT * FROM registries WHERE owner = ? ORDER BY created_at", "x",
        owner);

    return croft_rows_decode(&login_type, rows);
}

gboolean croft_records_put_registry(CroftHost *host, gint64 owner, const CroftRegistryLogin *login,
                                    GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "INSERT OR REPLACE INTO registries VALUES (?, ?, ?, ?, ?)", "xsssx",
                                owner, login->name, login->username, login->password,
                                login->created_at);
}

gboolean croft_records_delete_registry(CroftHost *host, gint64 owner, const char *name,
                                       GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "DELETE FROM registries WHERE owner = ? AND name = ?", "xs", owner,
                                name);
}
