/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/owners.h"

#include "machine/records/row.h"

#define SELECT_OWNERS "SELECT id, name, uid, uid NOT NULL AS has_uid FROM owners "

CROFT_ROW_TYPE(owner_type, CroftOwnerRecord, CROFT_COLUMN(CroftOwnerRecord, id),
               CROFT_COLUMN(CroftOwnerRecord, name), CROFT_COLUMN(CroftOwnerRecord, has_uid),
               CROFT_COLUMN(CroftOwnerRecord, uid));

gboolean croft_owner_sees(const CroftOwner *owner, const char *id)
{
    return owner->sandbox[0] == '\0' || g_strcmp0(owner->sandbox, id) == 0;
}

CroftOwnerRecord *croft_records_get_owner(CroftHost *host, gint64 id, GError **error)
{
    GVariant *row = croft_database_get(host->records, error, SELECT_OWNERS "WHERE id = ?", "x", id);

    return croft_row_decode(&owner_type, row);
}

GPtrArray *croft_records_list_owners(CroftHost *host, GError **error)
{
    GPtrArray *rows = croft_database_query(host->records, error, SELECT_OWNERS "ORDER BY id", "");

    return croft_rows_decode(&owner_type, rows);
}

GPtrArray *croft_records_list_newest_owners(CroftHost *host, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error,
        SELECT_OWNERS "WHERE id IN (SELECT max(id) FROM owners GROUP BY name) ORDER BY name", "");

    return croft_rows_decode(&owner_type, rows);
}

GPtrArray *croft_records_list_present_owners(CroftHost *host, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error,
        SELECT_OWNERS "JOIN accounts ON owner = id WHERE disks + images + snapshot_count > 0"
                      " OR month = unixepoch('now', 'start of month') * 1000000"
                      " OR id IN (SELECT owner FROM slices)",
        "");

    return croft_rows_decode(&owner_type, rows);
}

GPtrArray *croft_records_list_unshared_owners(CroftHost *host, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error, SELECT_OWNERS "JOIN accounts ON owner = id WHERE revision = 0", "");

    return croft_rows_decode(&owner_type, rows);
}

gint64 croft_records_find_user(CroftHost *host, uid_t uid, GError **error)
{
    GVariant *row = croft_database_get(host->records, error, "SELECT id FROM owners WHERE uid = ?",
                                       "x", (gint64)uid);

    return croft_row_take_number(row, "id");
}

gint64 croft_records_find_owner(CroftHost *host, const char *name, gboolean also_users)
{
    GVariant *row = croft_database_get(
        host->records, NULL,
        "SELECT id FROM owners WHERE name = ? AND (? OR uid IS NULL) ORDER BY id DESC", "si", name,
        also_users);

    return croft_row_take_number(row, "id");
}

gint64 croft_records_find_newest_user(CroftHost *host, const char *name)
{
    GVariant *row = croft_database_get(
        host->records, NULL,
        "SELECT id FROM owners WHERE name = ? AND uid NOT NULL ORDER BY id DESC", "s", name);

    return croft_row_take_number(row, "id");
}

gint64 croft_records_get_last_owner(CroftHost *host, GError **error)
{
    GVariant *row =
        croft_database_get(host->records, error, "SELECT max(id) AS id FROM owners", "");

    return croft_row_take_number(row, "id");
}

gboolean croft_records_add_user(CroftHost *host, uid_t uid, const char *name, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "UPDATE OR IGNORE owners SET uid = ? WHERE id ="
                                " (SELECT max(id) FROM owners WHERE uid < 0 AND name = ?)",
                                "xs", (gint64)uid, name) &&
           croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "INSERT OR IGNORE INTO owners (uid, name) SELECT ?1, iif(joined AND"
                                " ?2 IN (SELECT name FROM owners), ?2 || ':' || ?1, ?2)"
                                " FROM instance",
                                "xs", (gint64)uid, name);
}

gboolean croft_records_add_absent_user(CroftHost *host, const char *name, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "INSERT INTO owners (id, uid, name) SELECT next, -next, ?1"
                                " FROM (SELECT coalesce(max(id), 0) + 1 AS next FROM owners)"
                                " WHERE ?1 NOT IN (SELECT name FROM owners)",
                                "s", name);
}

gboolean croft_records_add_owner(CroftHost *host, const char *name, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "INSERT INTO owners (name) VALUES (?)", "s", name);
}

gboolean croft_records_rename_owner(CroftHost *host, gint64 id, const char *name, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE owners SET name = ? WHERE id = ?", "sx", name, id);
}

typedef struct {
    CroftDatabase *records;
    const char *machine_id;
} Move;

static gboolean note_move(gpointer data, GError **error)
{
    const Move *move = data;

    /* A negative uid waits for the user of that name. */
    return croft_database_write(
               move->records, CROFT_COMMIT_LAZY, error,
               "UPDATE owners SET uid = -id WHERE uid > 0 AND (SELECT host FROM instance) != ?",
               "s", move->machine_id) &&
           croft_database_write(move->records, CROFT_COMMIT_LAZY, error,
                                "UPDATE instance SET host = ?1 WHERE host IS NOT ?1", "s",
                                move->machine_id);
}

gboolean croft_owners_note_system(CroftHost *host, const char *machine_id, GError **error)
{
    Move move = {host->records, machine_id};

    return croft_database_transact(host->records, CROFT_COMMIT_LAZY, note_move, &move, error);
}
