/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/builds.h"

#include <glib/gi18n.h>

#include "api/limits.h"
#include "machine/records/records.h"
#include "machine/records/row.h"

/* Without its record, a sandbox that could not be deleted would show. */
#define HAS_NO_SANDBOX " id NOT IN (SELECT id FROM sandboxes)"

CROFT_ROW_TYPE(build_type, CroftBuildRecord, CROFT_COLUMN(CroftBuildRecord, id),
               CROFT_COLUMN(CroftBuildRecord, owner), CROFT_COLUMN(CroftBuildRecord, maker),
               CROFT_COLUMN(CroftBuildRecord, kind), CROFT_COLUMN(CroftBuildRecord, name),
               CROFT_COLUMN(CroftBuildRecord, source), CROFT_COLUMN(CroftBuildRecord, state),
               CROFT_COLUMN_AS(CroftBuildRecord, progress.step, "step"),
               CROFT_COLUMN_AS(CroftBuildRecord, progress.unit, "unit"),
               CROFT_COLUMN_AS(CroftBuildRecord, progress.done, "done"),
               CROFT_COLUMN_AS(CroftBuildRecord, progress.total, "total"),
               CROFT_COLUMN(CroftBuildRecord, error), CROFT_COLUMN(CroftBuildRecord, message),
               CROFT_COLUMN(CroftBuildRecord, created_at),
               CROFT_COLUMN(CroftBuildRecord, ended_at));

CROFT_ROW_TYPE(line_type, CroftBuildLine, CROFT_COLUMN(CroftBuildLine, number),
               CROFT_COLUMN(CroftBuildLine, time), CROFT_COLUMN(CroftBuildLine, text));

gboolean croft_records_add_build(CroftHost *host, const CroftBuildRecord *build, GError **error)
{
    return croft_database_write(
               host->records, CROFT_COMMIT_LAZY, error,
               "DELETE FROM builds WHERE id IN (SELECT id FROM builds WHERE owner = ?"
               " AND ended_at NOT NULL ORDER BY ended_at DESC LIMIT -1 OFFSET ?) "
               "AND" HAS_NO_SANDBOX,
               "xi", build->owner, CROFT_BUILDS_MAX) &&
           croft_database_write(
               host->records, CROFT_COMMIT_DURABLE, error,
               "INSERT INTO builds (id, owner, maker, kind, name, source, state, created_at)"
               " VALUES (?, ?, ?, ?, ?, ?, '" CROFT_BUILD_WAITING "', ?)",
               "sxssssx", build->id, build->owner, build->maker, build->kind, build->name,
               build->source, g_get_real_time());
}

CroftBuildRecord *croft_records_find_build(CroftHost *host, const CroftOwner *owner, const char *id,
                                           GError **error)
{
    GVariant *row =
        croft_database_get(host->records, error,
                           "SELECT * FROM builds WHERE id = ? AND owner = ? AND ? IN ('', maker)",
                           "sxs", id, owner->id, owner->maker);

    if (row == NULL) {
        g_autofree char *quoted = croft_quote(id);

        croft_error_reword_missing(
            error, _("There is no build %s: \"croft image builds\" shows yours"), quoted);
    }
    return croft_row_decode(&build_type, row);
}

gboolean croft_records_has_build(CroftHost *host, const char *id)
{
    g_autoptr(GVariant) row =
        croft_database_get(host->records, NULL, "SELECT id FROM builds WHERE id = ?", "s", id);

    return row != NULL;
}

GPtrArray *croft_records_list_builds(CroftHost *host, gint64 owner, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error, "SELECT * FROM builds WHERE owner = ? ORDER BY rowid", "x", owner);

    return croft_rows_decode(&build_type, rows);
}

gboolean croft_records_set_progress(CroftHost *host, const char *id,
                                    const CroftBuildProgress *progress, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "UPDATE builds SET state = '" CROFT_BUILD_RUNNING "',"
                                " step = coalesce(?, step), unit = ?, done = ?, total = ?"
                                " WHERE id = ?",
                                "ssxxs", progress->step, progress->unit, progress->done,
                                progress->total, id);
}

gboolean croft_records_end_build(CroftHost *host, const char *id, const char *state,
                                 const GError *cause, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE builds SET state = ?1, error = ?2, message = ?3,"
                                " step = iif(?2 IS NULL, NULL, step), unit = NULL, ended_at = ?4"
                                " WHERE id = ?5",
                                "sssxs", state,
                                cause != NULL ? croft_error_info(cause)->code : NULL,
                                cause != NULL ? cause->message : NULL, g_get_real_time(), id);
}

gboolean croft_records_fail_builds(CroftHost *host, const GError *cause, GError **error)
{
    /* One that had recorded its image lacks only the news. */
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM sandboxes WHERE id IN (SELECT id FROM builds)", "") &&
           croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "UPDATE builds SET state = '" CROFT_BUILD_READY "', step = NULL,"
                                " unit = NULL, ended_at = ?"
                                " WHERE ended_at IS NULL AND id IN (SELECT build FROM images)",
                                "x", g_get_real_time()) &&
           croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "UPDATE builds SET state = '" CROFT_BUILD_FAILED "', error = ?,"
                                " message = ?, unit = NULL, ended_at = ? WHERE ended_at IS NULL",
                                "ssx", croft_error_info(cause)->code, cause->message,
                                g_get_real_time());
}

gboolean croft_records_prune_builds(CroftHost *host, gint64 ended_before, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM builds WHERE ended_at < ? AND" HAS_NO_SANDBOX, "x",
                                ended_before);
}

typedef struct {
    CroftDatabase *records;
    const char *id;
    gint64 first;
    GPtrArray *lines;
} NewLines;

static gboolean insert_lines(gpointer data, GError **error)
{
    const NewLines *new = data;
    gint64 now = g_get_real_time();

    for (guint i = 0; i < new->lines->len; i++) {
        if (!croft_database_write(new->records, CROFT_COMMIT_LAZY, error,
                                  "INSERT INTO build_lines VALUES (?, ?, ?, ?)", "sxxs", new->id,
                                  new->first + i, now, new->lines->pdata[i]))
            return FALSE;
    }
    return croft_database_write(new->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM build_lines WHERE build = ? AND number < ?", "sx",
                                new->id, new->first + new->lines->len - CROFT_BUILD_LINES_MAX);
}

gboolean croft_records_add_lines(CroftHost *host, const char *id, gint64 first, GPtrArray *lines,
                                 GError **error)
{
    return croft_records_transact(host, CROFT_COMMIT_LAZY, insert_lines,
                                  &(NewLines){host->records, id, first, lines}, error);
}

GPtrArray *croft_records_get_lines(CroftHost *host, const char *id, gint64 after, gint64 limit,
                                   GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error,
        "SELECT * FROM build_lines WHERE build = ? AND number > ? ORDER BY number LIMIT ?", "sxx",
        id, after, limit);

    return croft_rows_decode(&line_type, rows);
}
