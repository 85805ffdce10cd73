/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/event-log.h"

#include "machine/records/events-private.h"

#define COLUMNS "time, type, sandbox, snapshot, name, state, previous, reason, used, budget"
/* The members of a packed event are its own id, its owner, and those. */
#define UNPACKED                                                                                   \
    "value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5, value ->> 6,"   \
    " value ->> 7, value ->> 8, value ->> 9, value ->> 10, value ->> 11"
#define INSERT "INSERT OR IGNORE INTO cluster_events (id, host, local_id, owner, " COLUMNS ")"
#define OWNER "(SELECT name FROM owners WHERE id = ?1)"
/* In expired_cluster_events. */
#define EVERY_OWNER "''"

CROFT_ROW_TYPE(state_type, CroftEventLogState, CROFT_COLUMN(CroftEventLogState, revision),
               CROFT_COLUMN(CroftEventLogState, last_id),
               CROFT_COLUMN(CroftEventLogState, published),
               CROFT_COLUMN(CroftEventLogState, alone_from),
               CROFT_COLUMN(CroftEventLogState, alone_to),
               CROFT_COLUMN(CroftEventLogState, expired));
CROFT_ROW_TYPE(batch_type, CroftEventBatch, CROFT_COLUMN(CroftEventBatch, events),
               CROFT_COLUMN(CroftEventBatch, count), CROFT_COLUMN(CroftEventBatch, last));

CroftEventLogState *croft_records_get_event_log(CroftHost *host, GError **error)
{
    GVariant *row = croft_database_get(
        host->records, error,
        "SELECT *, (SELECT max(id) FROM expired_cluster_events) AS expired FROM event_log", "");

    return croft_row_decode(&state_type, row);
}

gboolean croft_records_set_event_log(CroftHost *host, const CroftEventLogState *state,
                                     GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "UPDATE event_log SET revision = ?, last_id = ?, published = ?",
                                "xxx", state->revision, state->last_id, state->published);
}

CroftEventBatch *croft_records_pack_own_events(CroftHost *host, gint64 after, gint64 last,
                                               int limit, GError **error)
{
    /* A failure's reason is cut short, so that a batch always fits a request to etcd. */
    GVariant *row = croft_database_get(
        host->records, error,
        "SELECT json_group_array(json_array(id, (SELECT name FROM owners WHERE id = e.owner), time,"
        "  type, sandbox, snapshot, name, state, previous, substr(reason, 1, 400), used, budget))"
        "  AS events, count(*) AS count, max(id) AS last"
        " FROM (SELECT * FROM events WHERE id > ? AND id <= ? ORDER BY id LIMIT ?) e",
        "xxi", after, last, limit);

    return croft_row_decode(&batch_type, row);
}

gboolean croft_records_add_event_batch(CroftHost *host, const char *origin, const char *events,
                                       gint64 first, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                INSERT " SELECT ? + key, ?, " UNPACKED " FROM json_each(?)", "xss",
                                first, origin, events);
}

CroftEventBatch *croft_records_pack_cluster_events(CroftHost *host, gint64 after, gint64 last,
                                                   int limit, GError **error)
{
    GVariant *row = croft_database_get(
        host->records, error,
        "SELECT json_group_array(json_array(id, host, json_array(local_id, owner, " COLUMNS ")))"
        "  AS events, count(*) AS count, max(id) AS last"
        " FROM (SELECT * FROM cluster_events WHERE id > ? AND id <= ? ORDER BY id LIMIT ?)",
        "xxi", after, last, limit);

    return croft_row_decode(&batch_type, row);
}

gboolean croft_records_add_cluster_events(CroftHost *host, const char *events, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                INSERT
                                " SELECT id, host, " UNPACKED " FROM (SELECT value ->> 0 AS id,"
                                "  value ->> 1 AS host, value -> 2 AS value FROM json_each(?))",
                                "s", events);
}

gboolean croft_records_note_lost_events(CroftHost *host, gint64 id, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "INSERT INTO expired_cluster_events VALUES (" EVERY_OWNER ", ?1)"
                                " ON CONFLICT DO UPDATE SET id = max(id, ?1)",
                                "x", id);
}

gboolean croft_records_prune_cluster_events(CroftHost *host, int most, GError **error)
{
    /* Only from the start, so that what a follower lacks is all below one id. */
    return croft_database_write(
        host->records, CROFT_COMMIT_LAZY, error,
        "WITH oldest AS (SELECT id, time FROM cluster_events ORDER BY id LIMIT ?2)"
        " DELETE FROM cluster_events WHERE id IN (SELECT id FROM oldest"
        "  WHERE (SELECT count FROM event_log) > ?3"
        "  OR id < coalesce((SELECT min(id) FROM oldest WHERE time >= ?1), id + 1))",
        "xii", g_get_real_time() - CROFT_EVENTS_AGE_MAX, most, CROFT_CLUSTER_EVENTS_MAX);
}

gboolean croft_records_join_event_log(CroftHost *host, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE event_log SET alone_to ="
                                " (SELECT max(seq) FROM sqlite_sequence WHERE name = 'events')",
                                "");
}

static gboolean leave(gpointer data, GError **error)
{
    static const char *const statements[] = {
        ("UPDATE event_log SET revision = 0, last_id = 0, alone_from = 1 +"
         " max(last_id, (SELECT max(seq) FROM sqlite_sequence WHERE name = 'events'))"),
        "UPDATE sqlite_sequence SET seq = (SELECT alone_from FROM event_log) WHERE name = 'events'",
        "UPDATE accounts SET last_expired_event = (SELECT alone_from FROM event_log)",
        "DELETE FROM cluster_events",
        "DELETE FROM expired_cluster_events",
    };
    CroftHost *host = data;

    for (gsize i = 0; i < G_N_ELEMENTS(statements); i++) {
        if (!croft_database_write(host->records, CROFT_COMMIT_DURABLE, error, statements[i], ""))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_records_leave_event_log(CroftHost *host, GError **error)
{
    return croft_database_transact(host->records, CROFT_COMMIT_DURABLE, leave, host, error);
}

gint64 croft_records_translate_event_id(CroftHost *host, const char *name, gint64 local_id,
                                        GError **error)
{
    GVariant *row = croft_database_get(
        host->records, error,
        "SELECT coalesce((SELECT max(id) FROM cluster_events WHERE host = ?1 AND local_id <= ?2),"
        " (SELECT min(id) - 1 FROM cluster_events WHERE host = ?1), last_id) AS id FROM event_log",
        "sx", name, local_id);

    return croft_row_take_number(row, "id");
}

GPtrArray *croft_records_list_cluster_events(CroftHost *host, const CroftEventsQuery *query,
                                             const char *sandbox, gint64 last, GError **error)
{
    const char *whose = query->all_owners ? "" : "owner = " OWNER " AND";
    g_autofree char *sql =
        g_strdup_printf("SELECT *, budget NOT NULL AS has_budget FROM cluster_events"
                        " WHERE %s id > ?3 AND id <= ?4 ORDER BY id %s LIMIT ?5",
                        sandbox != NULL ? "sandbox = ?2 AND" : whose, query->newest ? "DESC" : "");

    return croft_events_from_rows(croft_database_query(host->records, error, sql, "xsxxx",
                                                       query->owner->id, sandbox, query->after,
                                                       last, query->limit + !query->newest));
}

GPtrArray *croft_records_list_expired_cluster_events(CroftHost *host, const CroftEventsQuery *query,
                                                     GError **error)
{
    return croft_events_from_rows(croft_database_query(
        host->records, error,
        "SELECT id, ?2 AS time, 'events.expired' AS type,"
        " iif(owner = " EVERY_OWNER ", " OWNER ", owner) AS owner FROM expired_cluster_events"
        " WHERE (?3 OR owner IN (" EVERY_OWNER ", " OWNER ")) AND id > ?4 ORDER BY 1 DESC LIMIT 1",
        "xxix", query->owner->id, g_get_real_time() - CROFT_EVENTS_AGE_MAX, query->all_owners,
        query->after));
}

char *croft_records_find_in_cluster_events(CroftHost *host, const CroftOwner *owner,
                                           const char *name, GError **error)
{
    GVariant *row = croft_database_get(
        host->records, error,
        "SELECT coalesce((SELECT sandbox FROM cluster_events"
        "  WHERE sandbox = ?2 AND (owner = " OWNER " OR ?3) LIMIT 1),"
        " (SELECT sandbox FROM cluster_events WHERE owner = " OWNER " AND name = ?2"
        "  AND snapshot IS NULL ORDER BY id DESC LIMIT 1)) AS id",
        "xsi", owner->id, name, owner->is_root);

    return croft_events_take_sandbox(row, owner, name, error);
}
