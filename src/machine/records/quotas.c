/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/quotas.h"

#include "machine/records/row.h"

#define SAME_BUDGET "abs(budget - CAST(?4 AS REAL)) < 1e-6"
#define SIZES "memory, next_memory, disk, next_disk"

static const struct {
    const char *limit, *used;
} columns[CROFT_N_QUOTAS] = {
    [CROFT_QUOTA_RUNNING] = {"max_running", "running"},
    [CROFT_QUOTA_STARTS_PER_MINUTE] = {"max_starts", "starts"},
    [CROFT_QUOTA_MEMORY] = {"max_memory", "memory"},
    [CROFT_QUOTA_STORAGE] = {"max_storage", "storage"},
    [CROFT_QUOTA_SNAPSHOTS] = {"max_snapshots", "snapshot_count"},
    [CROFT_QUOTA_BUDGET] = {"max_budget", "spent"},
};

CROFT_ROW_TYPE(budget_type, CroftBudgetRecord, CROFT_COLUMN(CroftBudgetRecord, owner),
               CROFT_COLUMN_AS(CroftBudgetRecord, owner_name, "name"),
               CROFT_COLUMN(CroftBudgetRecord, notice), CROFT_COLUMN(CroftBudgetRecord, announced),
               CROFT_COLUMN_AS(CroftBudgetRecord, limit, "max_budget"));

gboolean croft_records_get_quotas(CroftHost *host, gint64 owner, gint64 now, gint64 month_start,
                                  CroftQuotaStatus *status, GError **error)
{
    g_autoptr(GVariant) row = croft_database_get(
        host->records, error,
        "SELECT max_running, max_starts, max_memory, max_storage, max_snapshots, max_budget,"
        " running, memory, snapshot_count,"
        " disks + snapshots + images + coalesce(growth, 0) - (SELECT coalesce(sum(disk), 0)"
        "   FROM builds CROSS JOIN sandboxes USING (id) WHERE builds.owner = ?1 AND ended_at IS "
        "NULL)"
        "   AS storage,"
        " (SELECT count(*) FROM starts WHERE owner = ?1 AND time > ?2 - ?3 AND time <= ?2)"
        "   AS starts,"
        " iif(month = ?4, spent, 0) + (SELECT total(price * max(?2 - max(started_at, ?4), 0))"
        "   FROM spans WHERE owner = ?1 AND ended_at IS NULL) / 3.6e9 AS spent,"
        " (SELECT total(spent) FROM spending WHERE owner = ?1 AND month = ?4) AS shared,"
        " (SELECT spent FROM spending, instance WHERE owner = ?1 AND month = ?4 AND source = id)"
        "   AS shared_here"
        " FROM accounts, (SELECT count(*) AS running, sum(max(memory, next_memory)) AS memory,"
        "   sum(max(next_disk - disk, 0)) AS growth FROM (SELECT " SIZES " FROM sandboxes"
        "     INDEXED BY sandboxes_up WHERE owner = ?1 AND state NOT IN ('stopped', 'failed')"
        /* One that moves keeps its room, so that no limit keeps it from going on. */
        "   UNION ALL SELECT " SIZES " FROM sandboxes INDEXED BY sandboxes_stopped_to_move"
        "     WHERE owner = ?1 AND stop_cause = 'move' AND state = 'stopped')) WHERE owner = ?1",
        "xxxx", owner, now, CROFT_QUOTA_WINDOW, month_start);

    if (row == NULL)
        return FALSE;
    for (int i = 0; i < CROFT_N_QUOTAS; i++) {
        g_autoptr(GVariant) own = g_variant_lookup_value(row, columns[i].limit, NULL);

        if (own != NULL)
            status->limit[i] = croft_row_real(row, columns[i].limit);
        status->used[i] = croft_row_real(row, columns[i].used);
    }
    status->spent_here = status->used[CROFT_QUOTA_BUDGET];
    status->spent_shared = croft_row_real(row, "shared_here");
    status->used[CROFT_QUOTA_BUDGET] += croft_row_real(row, "shared") - status->spent_shared;
    return TRUE;
}

gboolean croft_records_set_quota(CroftHost *host, gint64 owner, CroftQuota quota,
                                 const double *limit, GError **error)
{
    g_autofree char *text = limit != NULL ? croft_real_format(*limit) : NULL;
    g_autofree char *sql =
        g_strdup_printf("UPDATE accounts SET %s = CAST(? AS %s) WHERE owner = ?",
                        columns[quota].limit, quota == CROFT_QUOTA_BUDGET ? "REAL" : "INTEGER");

    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error, sql, "sx", text, owner);
}

gboolean croft_records_add_starts(CroftHost *host, gint64 owner, gint64 now, guint starts,
                                  GError **error)
{
    gboolean counted = croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                            "DELETE FROM starts WHERE owner = ? AND time <= ?",
                                            "xx", owner, now - CROFT_QUOTA_WINDOW);

    for (guint i = 0; counted && i < starts; i++)
        counted = croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                       "INSERT INTO starts VALUES (?, ?)", "xx", owner, now);
    return counted;
}

gint64 croft_records_get_start(CroftHost *host, gint64 owner, gint64 now, gint64 later,
                               GError **error)
{
    GVariant *row = croft_database_get(
        host->records, error,
        "SELECT time FROM starts WHERE owner = ? AND time <= ? ORDER BY time DESC LIMIT 1 OFFSET ?",
        "xxx", owner, now, later);

    return croft_row_take_number(row, "time");
}

GPtrArray *croft_records_list_budgets(CroftHost *host, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error,
        "SELECT owner, name, notice, announced, max_budget FROM accounts JOIN owners ON id = owner"
        " WHERE notice > 0 OR announced > 0 OR coalesce(max_budget >= 0, ?)",
        "i", host->settings.owner_budget >= 0);

    return croft_rows_decode(&budget_type, rows);
}

gboolean croft_records_set_budget_notice(CroftHost *host, gint64 owner, CroftBudgetNotice notice,
                                         GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE accounts SET notice = ? WHERE owner = ?", "ix", notice,
                                owner);
}

gboolean croft_records_set_budget_announced(CroftHost *host, gint64 owner, CroftBudgetNotice notice,
                                            GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "UPDATE accounts SET announced = ? WHERE owner = ?", "ix", notice,
                                owner);
}

char *croft_records_set_spending(CroftHost *host, gint64 owner, gint64 month_start, double spent,
                                 GError **error)
{
    g_autofree char *text = croft_real_format(spent);
    g_autoptr(GVariant) row = croft_database_get(
        host->records, error,
        "INSERT OR REPLACE INTO spending SELECT ?, id, ?, CAST(? AS REAL) FROM instance"
        " RETURNING source",
        "xxs", owner, month_start, text);

    return row != NULL ? g_strdup(croft_vardict_text(row, "source")) : NULL;
}

gint64 croft_records_note_budget_event(CroftHost *host, gint64 owner, const char *type,
                                       gboolean is_given, gint64 month_start,
                                       const CroftQuotaStatus *status, GError **error)
{
    g_autofree char *budget = croft_real_format(status->limit[CROFT_QUOTA_BUDGET]);
    g_autofree char *used = croft_real_format(status->used[CROFT_QUOTA_BUDGET]);
    g_autoptr(GPtrArray) changed =
        is_given ? croft_database_query(
                       host->records, error,
                       "INSERT OR REPLACE INTO budget_notices"
                       " SELECT ?1, ?2, ?3, CAST(?4 AS REAL), CAST(?5 AS REAL), id FROM instance"
                       " WHERE NOT EXISTS (SELECT 1 FROM budget_notices WHERE owner = ?1"
                       "   AND type = ?2 AND month >= ?3 AND " SAME_BUDGET ") RETURNING type",
                       "xsxss", owner, type, month_start, budget, used)
                 : croft_database_query(host->records, error,
                                        "DELETE FROM budget_notices WHERE owner = ?1 AND type = ?2"
                                        " AND NOT (month >= ?3 AND " SAME_BUDGET ") RETURNING type",
                                        "xsxs", owner, type, month_start, budget);

    return changed != NULL ? (gint64)changed->len : -1;
}
