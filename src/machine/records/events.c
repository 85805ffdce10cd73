/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/events.h"

#include <glib/gi18n.h>

#include "machine/records/events-private.h"

CROFT_ROW_TYPE(event_type, CroftEventRecord, CROFT_COLUMN(CroftEventRecord, id),
               CROFT_COLUMN(CroftEventRecord, time), CROFT_COLUMN(CroftEventRecord, type),
               CROFT_COLUMN(CroftEventRecord, owner), CROFT_COLUMN(CroftEventRecord, sandbox),
               CROFT_COLUMN(CroftEventRecord, snapshot), CROFT_COLUMN(CroftEventRecord, name),
               CROFT_COLUMN(CroftEventRecord, state), CROFT_COLUMN(CroftEventRecord, previous),
               CROFT_COLUMN(CroftEventRecord, reason), CROFT_COLUMN(CroftEventRecord, has_budget),
               CROFT_COLUMN(CroftEventRecord, used), CROFT_COLUMN(CroftEventRecord, budget),
               CROFT_COLUMN(CroftEventRecord, host));
CROFT_ROW_TYPE(count_type, CroftEventCount, CROFT_COLUMN(CroftEventCount, type),
               CROFT_COLUMN(CroftEventCount, count));

GPtrArray *croft_events_from_rows(GPtrArray *rows)
{
    return croft_rows_decode(&event_type, rows);
}

char *croft_events_take_sandbox(GVariant *row, const CroftOwner *owner, const char *name,
                                GError **error)
{
    g_autoptr(GVariant) taken = row;
    g_autofree char *quoted = croft_quote(name);
    const char *id = row != NULL ? croft_vardict_text(row, "id") : NULL;

    if (id != NULL && croft_owner_sees(owner, id))
        return g_strdup(id);
    if (row != NULL)
        croft_fail(error, CROFT_ERROR_NOT_FOUND, _("There is no sandbox %s, and no event of one"),
                   quoted);
    return NULL;
}

gint64 croft_events_get_last(CroftHost *host, GError **error)
{
    g_autoptr(GVariant) row =
        croft_database_get(host->records, error,
                           "SELECT max(seq) AS id FROM sqlite_sequence WHERE name = 'events'", "");

    return row != NULL ? croft_vardict_number(row, "id") : -1;
}

GPtrArray *croft_records_list_events(CroftHost *host, const CroftEventsQuery *query,
                                     const char *sandbox, gint64 last, GError **error)
{
    const char *whose = query->all_owners ? "" : "e.owner = ?1 AND";
    g_autofree char *sql = g_strdup_printf(
        "SELECT e.id, time, type, (SELECT name FROM owners WHERE id = e.owner) AS owner, sandbox,"
        " snapshot, name, state, previous, reason, used, budget,"
        " budget NOT NULL AS has_budget FROM events e"
        " WHERE %s e.id > ?3 AND e.id <= ?4 ORDER BY e.id %s LIMIT ?5",
        sandbox != NULL ? "sandbox = ?2 AND" : whose, query->newest ? "DESC" : "");

    GPtrArray *rows =
        croft_database_query(host->records, error, sql, "xsxxx", query->owner->id, sandbox,
                             query->after, last, query->limit + !query->newest);

    return croft_rows_decode(&event_type, rows);
}

GPtrArray *croft_records_list_expired_events(CroftHost *host, const CroftEventsQuery *query,
                                             GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error,
        "SELECT last_expired_event AS id, ? AS time, 'events.expired' AS type, name AS owner"
        " FROM accounts JOIN owners ON owners.id = owner"
        " WHERE (? OR owner = ?) AND last_expired_event > ? ORDER BY 1 DESC LIMIT 1",
        "xixx", g_get_real_time() - CROFT_EVENTS_AGE_MAX, query->all_owners, query->owner->id,
        query->after);

    return croft_rows_decode(&event_type, rows);
}

char *croft_records_find_in_events(CroftHost *host, const CroftOwner *owner, const char *name,
                                   GError **error)
{
    GVariant *row = croft_database_get(
        host->records, error,
        "SELECT coalesce((SELECT id FROM sandboxes WHERE id = ?1 AND (owner = ?2 OR ?3)),"
        " (SELECT id FROM sandboxes WHERE owner = ?2 AND name = ?1),"
        " (SELECT sandbox FROM events WHERE sandbox = ?1 AND (owner = ?2 OR ?3) LIMIT 1),"
        " (SELECT sandbox FROM events WHERE owner = ?2 AND name = ?1 AND snapshot IS NULL"
        "  ORDER BY id DESC LIMIT 1)) AS id",
        "sxi", name, owner->id, owner->is_root);

    return croft_events_take_sandbox(row, owner, name, error);
}

gboolean croft_records_add_budget_event(CroftHost *host, gint64 owner, const char *type,
                                        double used, double budget, GError **error)
{
    g_autofree char *used_text = croft_real_format(used), *budget_text = croft_real_format(budget);

    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "INSERT INTO events (owner, time, type, used, budget)"
                                " VALUES (?, ?, ?, CAST(? AS REAL), CAST(? AS REAL))",
                                "xxsss", owner, g_get_real_time(), type, used_text, budget_text);
}

gboolean croft_records_skip_event_ids(CroftHost *host, int count, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE sqlite_sequence SET seq = seq + ? WHERE name = 'events'",
                                "i", count);
}

gboolean croft_events_prune(CroftHost *host, int most, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM events WHERE time < ?1"
                                " AND (SELECT time FROM events ORDER BY id LIMIT 1) < ?1"
                                " AND id IN (SELECT id FROM events ORDER BY id LIMIT ?2)",
                                "xi", g_get_real_time() - CROFT_EVENTS_AGE_MAX, most);
}

GPtrArray *croft_records_count_events(CroftHost *host, GError **error)
{
    return croft_rows_decode(
        &count_type, croft_database_query(host->records, error, "SELECT * FROM tallies", ""));
}
