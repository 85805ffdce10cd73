/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/ports.h"

#include "common/hosted.h"
#include "common/names.h"
#include "machine/records/row.h"

#define SELECT_PORTS                                                                               \
    "SELECT *, (SELECT CAST(owner AS TEXT) FROM sandboxes WHERE id = ?1) AS owner FROM ports"

CROFT_ROW_TYPE(port_type, CroftPortRecord, CROFT_COLUMN(CroftPortRecord, id),
               CROFT_COLUMN(CroftPortRecord, sandbox), CROFT_COLUMN(CroftPortRecord, owner),
               CROFT_COLUMN(CroftPortRecord, port), CROFT_COLUMN(CroftPortRecord, token),
               CROFT_COLUMN(CroftPortRecord, public), CROFT_COLUMN(CroftPortRecord, localhost),
               CROFT_COLUMN(CroftPortRecord, host_header),
               CROFT_COLUMN(CroftPortRecord, https_ports));

CroftPortRecord *croft_records_find_port(CroftHost *host, const char *sandbox, gint64 port,
                                         GError **error)
{
    GVariant *row = croft_database_get(
        host->records, error,
        SELECT_PORTS " WHERE sandbox = ?1 AND port IN (?2, 0) ORDER BY port DESC LIMIT 1", "sx",
        sandbox, port);

    return croft_row_decode(&port_type, row);
}

GPtrArray *croft_records_list_ports(CroftHost *host, const char *sandbox, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error, SELECT_PORTS " WHERE sandbox = ?1 ORDER BY port", "s", sandbox);

    return croft_rows_decode(&port_type, rows);
}

gint64 croft_records_count_other_ports(CroftHost *host, const char *sandbox, gint64 port,
                                       GError **error)
{
    GVariant *row = croft_database_get(
        host->records, error, "SELECT count(*) AS count FROM ports WHERE sandbox = ? AND port != ?",
        "sx", sandbox, port);

    return croft_row_take_number(row, "count");
}

/*
 * The index has only a token's first digits, so the time that this takes tells nothing of the rest.
 */
GStrv croft_records_list_similar_tokens(CroftHost *host, const char *token, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error, "SELECT token FROM ports WHERE substr(token, 1, 8) = substr(?, 1, 8)",
        "s", token);

    return croft_rows_get_texts(rows, "token");
}

GStrv croft_records_put_port(CroftHost *host, const char *sandbox, const CroftPortChange *change,
                             GError **error)
{
    g_autofree char *id = croft_id_new(), *token = croft_random_hex(CROFT_HOSTED_TOKEN_DIGITS);
    /* Connections end when a port becomes stricter, is reached in another way, or stops being one
     * of "every other". */
    GPtrArray *rows = croft_database_query(
        host->records, error,
        "SELECT id FROM ports WHERE sandbox = ?1 AND iif("
        " EXISTS (SELECT 1 FROM ports WHERE sandbox = ?1 AND port = ?2),"
        " port = ?2 AND (?5 OR (public AND ?3 = 0) OR (localhost AND ?4 = 0)"
        " OR ?6 != coalesce(host_header, '') OR ?7 != coalesce(https_ports, '')), port = 0)",
        "sxiiiss", sandbox, change->port, change->public, change->localhost, change->rotate,
        change->host_header, change->https_ports);
    g_auto(GStrv) outdated = croft_rows_get_texts(rows, "id");

    if (outdated == NULL)
        return NULL;
    if (outdated[0] != NULL &&
        !croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                              "UPDATE ports SET id = lower(hex(randomblob(10))) WHERE id = ?", "s",
                              outdated[0]))
        return NULL;
    if (!croft_database_write(
            host->records, CROFT_COMMIT_DURABLE, error,
            "INSERT INTO ports (sandbox, port, public, localhost, id, token, host_header, "
            "https_ports)"
            " VALUES (?1, ?2, ?3 > 0, ?4 > 0, ?6, ?7, nullif(?8, ''), nullif(?9, ''))"
            " ON CONFLICT (sandbox, port) DO UPDATE SET"
            " public = iif(?3 < 0, public, ?3), localhost = iif(?4 < 0, localhost, ?4),"
            " token = iif(?5, ?7, token), host_header = nullif(coalesce(?8, host_header), ''),"
            " https_ports = nullif(coalesce(?9, https_ports), '')",
            "sxiiissss", sandbox, change->port, change->public, change->localhost, change->rotate,
            id, token, change->host_header, change->https_ports))
        return NULL;
    return g_steal_pointer(&outdated);
}

GStrv croft_records_delete_port(CroftHost *host, const char *sandbox, gint64 port, GError **error)
{
    g_autofree char *both = g_strdup_printf("%s %" G_GINT64_FORMAT, sandbox, port);

    return croft_rows_revoke(host, "SELECT id FROM ports WHERE sandbox || ' ' || port = ?",
                             "DELETE FROM ports WHERE sandbox || ' ' || port = ?", both, error);
}
