/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/s3-copies.h"

#include "machine/records/row.h"

#define DELETION_GRACE G_TIME_SPAN_HOUR

CROFT_ROW_TYPE(copy_type, CroftS3Copy, CROFT_COLUMN(CroftS3Copy, changes),
               CROFT_COLUMN(CroftS3Copy, copied_changes), CROFT_COLUMN(CroftS3Copy, runs),
               CROFT_COLUMN(CroftS3Copy, copied_runs), CROFT_COLUMN(CroftS3Copy, vouched),
               CROFT_COLUMN(CroftS3Copy, copied_at), CROFT_COLUMN(CroftS3Copy, contents));
CROFT_ROW_TYPE(object_type, CroftS3Object, CROFT_COLUMN(CroftS3Object, name),
               CROFT_COLUMN(CroftS3Object, parent));

#define WRITE(...) croft_database_write(host->records, CROFT_COMMIT_DURABLE, error, __VA_ARGS__)

CroftS3Copy *croft_s3_copy_read(CroftHost *host, const char *subject, GError **error)
{
    return croft_row_decode(&copy_type, croft_database_get(host->records, error,
                                                           "SELECT * FROM copies WHERE subject = ?",
                                                           "s", subject));
}

CroftS3Copy *croft_s3_copy_begin(CroftHost *host, const char *subject, GError **error)
{
    return WRITE("INSERT OR IGNORE INTO copies (subject) VALUES (?)", "s", subject)
               ? croft_s3_copy_read(host, subject, error)
               : NULL;
}

static GStrv list(CroftHost *host, const char *sql, GError **error)
{
    return croft_rows_get_texts(croft_database_query(host->records, error, sql, ""), "id");
}

GStrv croft_s3_copies_list_due(CroftHost *host, GError **error)
{
    return list(host,
                "SELECT id FROM (SELECT id, state IN ('stopped', 'failed') AND disk_item NOT NULL"
                "    AND stop_cause IS NOT 'move' AS rests FROM sandboxes"
                "  WHERE id NOT IN (SELECT id FROM builds UNION ALL SELECT sandbox FROM transits)"
                "  UNION ALL SELECT id, TRUE FROM snapshots)"
                " LEFT JOIN copies ON subject = id"
                " WHERE (rests AND (subject IS NULL OR runs != copied_runs))"
                "  OR (contents NOT NULL AND changes != copied_changes)"
                " ORDER BY rests AND runs IS NOT copied_runs, copied_at",
                error);
}

GStrv croft_s3_copies_list_orphaned(CroftHost *host, GError **error)
{
    return list(host,
                "SELECT subject AS id FROM copies WHERE subject NOT IN (SELECT id FROM sandboxes)"
                " AND subject NOT IN (SELECT id FROM snapshots)",
                error);
}

gboolean croft_s3_copy_note_change(CroftHost *host, const char *subject, GError **error)
{
    return WRITE("UPDATE copies SET changes = changes + 1 WHERE subject = ?", "s", subject);
}

gboolean croft_s3_copy_set_vouched(CroftHost *host, const char *subject, gboolean vouched,
                                   GError **error)
{
    return WRITE("UPDATE copies SET vouched = ? WHERE subject = ?", "is", vouched, subject);
}

gboolean croft_s3_copy_finish(CroftHost *host, const char *subject, const CroftS3Copy *copy,
                              GError **error)
{
    return WRITE("UPDATE copies SET copied_changes = ?, copied_runs = ?, copied_at = ?,"
                 " contents = ? WHERE subject = ?",
                 "xxxss", copy->copied_changes, copy->copied_runs, copy->copied_at, copy->contents,
                 subject) &&
           WRITE("DELETE FROM copy_uses WHERE subject = ?"
                 " AND object NOT IN (SELECT atom FROM json_tree(?) WHERE key = 'object')",
                 "ss", subject, copy->contents);
}

gboolean croft_s3_copy_delete(CroftHost *host, const char *subject, GError **error)
{
    return WRITE("DELETE FROM copies WHERE subject = ?", "s", subject);
}

CroftS3Object *croft_s3_object_find(CroftHost *host, const char *item, GError **error)
{
    return croft_row_decode(
        &object_type, croft_database_get(host->records, error,
                                         "SELECT * FROM copy_objects WHERE item = ?", "s", item));
}

gboolean croft_s3_object_put(CroftHost *host, const char *name, const char *item,
                             const char *parent, GError **error)
{
    return WRITE("INSERT OR REPLACE INTO copy_objects VALUES (?, ?, ?)", "sss", name, item, parent);
}

gboolean croft_s3_object_set_used(CroftHost *host, const char *name, const char *subject,
                                  gboolean is_used, GError **error)
{
    return WRITE(is_used ? "INSERT OR IGNORE INTO copy_uses VALUES (?, ?)"
                         : "DELETE FROM copy_uses WHERE subject = ? AND object = ?",
                 "ss", subject, name);
}

GStrv croft_s3_objects_list_unused(CroftHost *host, GError **error)
{
    return list(host,
                "SELECT name AS id FROM copy_objects"
                " WHERE NOT EXISTS (SELECT 1 FROM copy_uses WHERE object = name)",
                error);
}

gboolean croft_s3_object_delete(CroftHost *host, const char *name, GError **error)
{
    return WRITE("DELETE FROM copy_objects WHERE name = ?", "s", name);
}

/* Each step can be repeated, and leaves the records true. */
gboolean croft_s3_copies_match(CroftHost *host, const char *subjects, const char *objects,
                               GError **error)
{
    return WRITE("UPDATE copies SET runs = runs + 1, copied_at = NULL, contents = NULL"
                 " WHERE subject IN (SELECT subject FROM copy_uses"
                 "  WHERE object NOT IN (SELECT value FROM json_each(?)))",
                 "s", objects) &&
           WRITE("DELETE FROM copy_uses WHERE object NOT IN (SELECT value FROM json_each(?))", "s",
                 objects) &&
           WRITE("DELETE FROM copy_objects WHERE name NOT IN (SELECT value FROM json_each(?))", "s",
                 objects) &&
           WRITE("INSERT OR IGNORE INTO copy_objects (name) SELECT value FROM json_each(?)", "s",
                 objects) &&
           WRITE("UPDATE copies SET changes = changes + 1"
                 " WHERE subject NOT IN (SELECT value FROM json_each(?))",
                 "s", subjects) &&
           WRITE("INSERT OR IGNORE INTO copies (subject, vouched)"
                 " SELECT value, TRUE FROM json_each(?)",
                 "s", subjects);
}

gboolean croft_s3_copy_note_recovery(CroftHost *host, const char *sandbox, gboolean is_current,
                                     GError **error)
{
    return WRITE("UPDATE sandboxes SET state = iif(?1, state, 'stopped'),"
                 " stop_cause = iif(?1, stop_cause, 'host_lost'), reason = iif(?1, reason, NULL),"
                 " lease_from = ?2, delete_at = max(delete_at, ?2 + ?3) WHERE id = ?4",
                 "ixxs", is_current, g_get_real_time(), (gint64)DELETION_GRACE, sandbox);
}
