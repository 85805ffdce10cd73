/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/secrets.h"

#include "common/names.h"
#include "machine/records/row.h"

CROFT_ROW_TYPE(secret_type, CroftSecretRecord, CROFT_COLUMN(CroftSecretRecord, id),
               CROFT_COLUMN(CroftSecretRecord, name), CROFT_COLUMN(CroftSecretRecord, upstream),
               CROFT_COLUMN(CroftSecretRecord, header),
               CROFT_COLUMN(CroftSecretRecord, created_at));
CROFT_ROW_TYPE(grant_type, CroftGrantRecord, CROFT_COLUMN(CroftGrantRecord, id),
               CROFT_COLUMN(CroftGrantRecord, secret));

CroftSecretRecord *croft_records_find_secret(CroftHost *host, gint64 owner, const char *name,
                                             GError **error)
{
    GVariant *row =
        croft_database_get(host->records, error,
                           "SELECT * FROM secrets WHERE owner = ? AND name = ?", "xs", owner, name);

    return croft_row_decode(&secret_type, row);
}

GPtrArray *croft_records_list_secrets(CroftHost *host, gint64 owner, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error, "SELECT * FROM secrets WHERE owner = ? ORDER BY created_at, rowid",
        "x", owner);

    return croft_rows_decode(&secret_type, rows);
}

GStrv croft_records_list_secret_ids(CroftHost *host, GError **error)
{
    GPtrArray *rows = croft_database_query(host->records, error, "SELECT id FROM secrets", "");

    return croft_rows_get_texts(rows, "id");
}

gboolean croft_records_put_secret(CroftHost *host, gint64 owner, const CroftSecretRecord *secret,
                                  GError **error)
{
    return croft_database_write(
        host->records, CROFT_COMMIT_DURABLE, error,
        "INSERT INTO secrets (id, owner, name, upstream, header, created_at)"
        " VALUES (?1, ?2, ?3, ?4, ?5, ?6)"
        " ON CONFLICT (owner, name) DO UPDATE SET id = ?1, upstream = ?4, header = ?5",
        "sxsssx", secret->id, owner, secret->name, secret->upstream, secret->header,
        secret->created_at);
}

GStrv croft_records_delete_secret(CroftHost *host, const char *id, GError **error)
{
    return croft_rows_revoke(host, "SELECT id FROM grants WHERE secret = ?",
                             "DELETE FROM secrets WHERE id = ?", id, error);
}

CroftGrantRecord *croft_records_find_grant(CroftHost *host, const char *sandbox, const char *name,
                                           GError **error)
{
    GVariant *row =
        croft_database_get(host->records, error,
                           "SELECT g.id, secret FROM grants g JOIN secrets s ON s.id = secret"
                           " WHERE sandbox = ? AND name = ?",
                           "ss", sandbox, name);

    return croft_row_decode(&grant_type, row);
}

GStrv croft_records_list_granted(CroftHost *host, const char *sandbox, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error,
        "SELECT name FROM grants JOIN secrets s ON s.id = secret WHERE sandbox = ? ORDER BY name",
        "s", sandbox);

    return croft_rows_get_texts(rows, "name");
}

GStrv croft_records_list_grantees(CroftHost *host, const char *secret, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error, "SELECT sandbox FROM grants WHERE secret = ? ORDER BY rowid", "s",
        secret);

    return croft_rows_get_texts(rows, "sandbox");
}

gboolean croft_records_add_grant(CroftHost *host, const char *sandbox, const char *secret,
                                 GError **error)
{
    g_autofree char *id = croft_id_new();

    return croft_database_write(
        host->records, CROFT_COMMIT_DURABLE, error,
        "INSERT OR IGNORE INTO grants (id, sandbox, secret) VALUES (?, ?, ?)", "sss", id, sandbox,
        secret);
}

GStrv croft_records_delete_grant(CroftHost *host, const char *id, GError **error)
{
    return croft_rows_revoke(host, "SELECT id FROM grants WHERE id = ?",
                             "DELETE FROM grants WHERE id = ?", id, error);
}
