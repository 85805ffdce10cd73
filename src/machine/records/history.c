/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/history.h"

#include <glib/gi18n.h>

#include "machine/records/row.h"

CROFT_ROW_TYPE(entry_type, CroftHistoryEntry, CROFT_COLUMN(CroftHistoryEntry, id),
               CROFT_COLUMN(CroftHistoryEntry, time), CROFT_COLUMN(CroftHistoryEntry, action),
               CROFT_COLUMN(CroftHistoryEntry, detail), CROFT_COLUMN(CroftHistoryEntry, command),
               CROFT_COLUMN(CroftHistoryEntry, truncated),
               CROFT_COLUMN(CroftHistoryEntry, redacted), CROFT_COLUMN(CroftHistoryEntry, user),
               CROFT_COLUMN(CroftHistoryEntry, cwd), CROFT_COLUMN(CroftHistoryEntry, key),
               CROFT_COLUMN(CroftHistoryEntry, guest),
               CROFT_COLUMN_AS(CroftHistoryEntry, request_id, "request"));

gboolean croft_records_add_history(CroftHost *host, const char *sandbox,
                                   const CroftHistoryEntry *entry, GError **error)
{
    return croft_database_write(
        host->records, CROFT_COMMIT_LAZY, error,
        "INSERT INTO history (owner, sandbox, name, time, action, detail, command, truncated,"
        " user, cwd, key, guest, request, redacted)"
        " SELECT owner, id, name, ?, ?, ?, ?, nullif(?, 0), ?, ?,"
        " nullif(?, ''), nullif(?, ''), nullif(?, ''), ? FROM sandboxes WHERE id = ?",
        "xsssisssssis", g_get_real_time(), entry->action, entry->detail, entry->command,
        entry->truncated, entry->user, entry->cwd, entry->key, entry->guest, entry->request_id,
        entry->redacted, sandbox);
}

char *croft_records_find_in_history(CroftHost *host, const CroftOwner *owner, const char *name,
                                    GError **error)
{
    g_autoptr(GVariant) row = croft_database_get(
        host->records, NULL,
        "SELECT coalesce("
        " (SELECT id FROM sandboxes WHERE (id = ?1 AND (owner = ?2 OR ?3))"
        "   OR (owner = ?2 AND name = ?1)),"
        " (SELECT sandbox FROM history WHERE sandbox = ?1 AND (owner = ?2 OR ?3) LIMIT 1),"
        " (SELECT sandbox FROM history WHERE owner = ?2 AND name = ?1 ORDER BY id DESC LIMIT 1)"
        ") AS id WHERE id NOT NULL",
        "sxi", name, owner->id, owner->is_root);
    g_autofree char *quoted = croft_quote(name);

    if (row != NULL && croft_owner_sees(owner, croft_vardict_text(row, "id")))
        return g_strdup(croft_vardict_text(row, "id"));
    croft_fail(error, CROFT_ERROR_NOT_FOUND, _("There is no sandbox %s, and no history of one"),
               quoted);
    return NULL;
}

GPtrArray *croft_records_list_history(CroftHost *host, const char *sandbox, gint64 before,
                                      gint64 limit, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error,
        "SELECT * FROM history WHERE sandbox = ? AND id < ? AND time >= ? ORDER BY id DESC LIMIT ?",
        "sxxx", sandbox, before, g_get_real_time() - CROFT_HISTORY_AGE_MAX, limit);

    return croft_rows_decode(&entry_type, rows);
}

gboolean croft_history_prune(CroftHost *host, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM history WHERE time < ?", "x",
                                g_get_real_time() - CROFT_HISTORY_AGE_MAX);
}
