/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/named.h"

#include "machine/records/row.h"

#define NAMED                                                                                      \
    "(SELECT 'sandbox' AS kind, id, owner, name, epoch FROM sandboxes"                             \
    "    WHERE id NOT IN (SELECT id FROM builds)"                                                  \
    "  UNION ALL SELECT 'snapshot', id, owner, name, 1 FROM snapshots"                             \
    "  UNION ALL SELECT 'volume', id, owner, name, 1 FROM volumes WHERE name NOT NULL) n"
#define SELECT_USABLE                                                                              \
    "SELECT id FROM " NAMED " WHERE id NOT IN"                                                     \
    " (SELECT sandbox FROM transits WHERE role = 'astray')"
#define SELECT_NAMED                                                                               \
    "SELECT n.*, (SELECT name FROM owners WHERE id = n.owner) AS owner_name,"                      \
    " n.id IN (SELECT sandbox FROM transits) AS is_moving FROM " NAMED

CROFT_ROW_TYPE(named_type, CroftNamed, CROFT_COLUMN(CroftNamed, kind), CROFT_COLUMN(CroftNamed, id),
               CROFT_COLUMN(CroftNamed, name), CROFT_COLUMN(CroftNamed, owner_name),
               CROFT_COLUMN(CroftNamed, epoch), CROFT_COLUMN(CroftNamed, is_moving));

CroftNamed *croft_records_get_named(CroftHost *host, const char *id, GError **error)
{
    return croft_row_decode(
        &named_type,
        croft_database_get(host->records, error, SELECT_NAMED " WHERE n.id = ?", "s", id));
}

CroftNamed *croft_records_find_named(CroftHost *host, const char *kind, const char *owner_name,
                                     const char *name, GError **error)
{
    GVariant *row = croft_database_get(host->records, error,
                                       SELECT_NAMED
                                       " WHERE kind = ? AND n.name = ?"
                                       " AND n.owner = (SELECT max(id) FROM owners WHERE name = ?)",
                                       "sss", kind, name, owner_name);

    return croft_row_decode(&named_type, row);
}

GPtrArray *croft_records_list_named(CroftHost *host, GError **error)
{
    return croft_rows_decode(&named_type,
                             croft_database_query(host->records, error, SELECT_NAMED, ""));
}

gboolean croft_records_has_named(CroftHost *host, const char *kind, gint64 owner, const char *name)
{
    g_autoptr(GVariant) row = croft_database_get(
        host->records, NULL,
        croft_id_is_valid(name) ? SELECT_USABLE " AND kind = ?1 AND id = ?3"
                                : SELECT_USABLE " AND kind = ? AND owner = ? AND name = ?",
        "sxs", kind, owner, name);

    return row != NULL;
}

gboolean croft_records_rename(CroftHost *host, const char *kind, const char *id, const char *name,
                              GError **error)
{
    const char *sql = "UPDATE volumes SET name = ? WHERE id = ? AND name NOT NULL";

    if (g_str_equal(kind, "sandbox"))
        sql = "UPDATE sandboxes SET name = ? WHERE id = ?";
    else if (g_str_equal(kind, "snapshot"))
        sql = "UPDATE snapshots SET name = ? WHERE id = ?";
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error, sql, "ss", name, id);
}

gboolean croft_records_is_joined(CroftHost *host)
{
    GVariant *row = croft_database_get(host->records, NULL, "SELECT joined FROM instance", "");

    return croft_row_take_number(row, "joined") > 0;
}

gboolean croft_records_set_joined(CroftHost *host, gboolean is_joined, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE instance SET joined = ?", "i", is_joined);
}
