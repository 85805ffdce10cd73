/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/usage-copies.h"

#include "machine/records/row.h"

#define PAGE_MAX 500
#define PRUNED_AT_ONCE 1000
#define COLUMNS "sandbox, name, cpus, memory, suspended, labels, price, started_at, ended_at"
#define PACK(spans, owner)                                                                         \
    "WITH whole AS NOT MATERIALIZED (" spans "),"                                                  \
    " later AS (SELECT * FROM whole WHERE id > ?2 ORDER BY id LIMIT ?4)"                           \
    " SELECT json_group_array(json_array(id, " owner ", " COLUMNS ")) AS spans,"                   \
    "  (SELECT max(id) FROM whole) AS last, (SELECT count(*) < ?4 FROM later) AS is_last"          \
    " FROM (SELECT * FROM later UNION ALL SELECT * FROM whole"                                     \
    "  WHERE id IN (SELECT value FROM json_each(?3)) AND ended_at NOT NULL) s"

CROFT_ROW_TYPE(copy_type, CroftUsageCopy, CROFT_COLUMN(CroftUsageCopy, origin),
               CROFT_COLUMN(CroftUsageCopy, source), CROFT_COLUMN(CroftUsageCopy, as_of));
CROFT_ROW_TYPE(position_type, CroftSpanPosition, CROFT_COLUMN(CroftSpanPosition, after),
               CROFT_COLUMN(CroftSpanPosition, open));
CROFT_ROW_TYPE(page_type, CroftSpanPage, CROFT_COLUMN(CroftSpanPage, spans),
               CROFT_COLUMN(CroftSpanPage, last), CROFT_COLUMN(CroftSpanPage, is_last));

GPtrArray *croft_records_list_usage_copies(CroftHost *host, GError **error)
{
    return croft_rows_decode(
        &copy_type, croft_database_query(host->records, error, "SELECT * FROM usage_copies", ""));
}

CroftSpanPosition *croft_records_get_span_position(CroftHost *host, const char *origin,
                                                   GError **error)
{
    GVariant *row = croft_database_get(
        host->records, error,
        "SELECT (SELECT max(id) FROM copied_spans WHERE origin = ?1) AS after,"
        " json_group_array(id) AS open FROM copied_spans INDEXED BY copied_spans_by_end"
        " WHERE origin = ?1 AND ended_at IS NULL",
        "s", origin);

    return croft_row_decode(&position_type, row);
}

CroftSpanPage *croft_records_pack_spans(CroftHost *host, const char *origin,
                                        const CroftSpanPosition *position, GError **error)
{
    const char *sql = origin != NULL ? PACK("SELECT * FROM copied_spans WHERE origin = ?1", "owner")
                                     : PACK("SELECT * FROM spans",
                                            "(SELECT name FROM owners WHERE id = s.owner)");

    return croft_row_decode(&page_type,
                            croft_database_get(host->records, error, sql, "sxsi", origin,
                                               position->after, position->open, PAGE_MAX));
}

typedef struct {
    CroftDatabase *records;
    const CroftUsageCopy *copy;
    const CroftSpanPage *page;
} Addition;

static gboolean add(gpointer data, GError **error)
{
    const Addition *work = data;
    const CroftUsageCopy *copy = work->copy;

    /* The source's ids go back if it was restored from a backup. */
    return croft_database_write(work->records, CROFT_COMMIT_LAZY, error,
                                "INSERT INTO usage_copies VALUES (?1, ?2, ?3) ON CONFLICT DO"
                                " UPDATE SET source = ?2, as_of = max(as_of, ?3)",
                                "ssx", copy->origin, copy->source,
                                work->page->is_last ? copy->as_of : 0) &&
           croft_database_write(work->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM copied_spans WHERE origin = ? AND id > ?", "sx",
                                copy->origin, work->page->last) &&
           croft_database_write(
               work->records, CROFT_COMMIT_LAZY, error,
               "INSERT OR REPLACE INTO copied_spans (origin, id, owner, " COLUMNS ")"
               " SELECT ?, value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4,"
               "  value ->> 5, value ->> 6, value ->> 7, value ->> 8, value ->> 9, value ->> 10"
               " FROM json_each(?)",
               "ss", copy->origin, work->page->spans);
}

gboolean croft_records_add_spans(CroftHost *host, const CroftUsageCopy *copy,
                                 const CroftSpanPage *page, GError **error)
{
    return croft_database_transact(host->records, CROFT_COMMIT_LAZY, add,
                                   &(Addition){host->records, copy, page}, error);
}

gboolean croft_records_clear_copy_source(CroftHost *host, const char *origin, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE usage_copies SET source = '' WHERE origin = ?", "s",
                                origin);
}

gboolean croft_records_delete_usage_copy(CroftHost *host, const char *origin, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM usage_copies WHERE ?1 IS NULL OR origin = ?1", "s",
                                origin);
}

gboolean croft_records_prune_usage_copies(CroftHost *host, gint64 oldest, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM usage_copies WHERE as_of BETWEEN 1 AND ?", "x",
                                oldest) &&
           croft_database_write(
               host->records, CROFT_COMMIT_LAZY, error,
               "DELETE FROM copied_spans WHERE (origin, id) IN (SELECT s.origin, s.id"
               " FROM usage_copies c CROSS JOIN copied_spans s ON s.origin = c.origin"
               " WHERE ended_at < ? LIMIT ?)",
               "xi", oldest, PRUNED_AT_ONCE);
}
