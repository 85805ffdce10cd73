/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/usage.h"

#include "common/json.h"
#include "machine/records/row.h"

CROFT_ROW_TYPE(sum_type, CroftUsageSum, CROFT_COLUMN(CroftUsageSum, key),
               CROFT_COLUMN(CroftUsageSum, name), CROFT_COLUMN(CroftUsageSum, seconds),
               CROFT_COLUMN_AS(CroftUsageSum, cpu_seconds, "cpuSeconds"),
               CROFT_COLUMN_AS(CroftUsageSum, memory_gib_seconds, "memoryGibSeconds"),
               CROFT_COLUMN(CroftUsageSum, cost));

/* One statement, so that the sums and the total agree. */
#define SUM(spans)                                                                                 \
    "WITH sums AS MATERIALIZED (SELECT key, iif(?5 = 'sandbox', name, key) AS name,"               \
    "   total(seconds) AS seconds, total(seconds * cpus * (NOT suspended)) AS cpuSeconds,"         \
    "   total(seconds * memory) / (1 << 30) AS memoryGibSeconds,"                                  \
    "   total(seconds * price) / 3600 AS cost"                                                     \
    "  FROM (SELECT s.*, max(min(coalesce(ended_at, ?4), ?3) - max(started_at, ?2), 0) / 1e6"      \
    "     AS seconds, CASE ?5 WHEN 'sandbox' THEN sandbox WHEN 'owner' THEN owner_name ELSE"       \
    "     coalesce((SELECT value FROM json_each(labels) WHERE key = ?6), '') END AS key"           \
    "   FROM (" spans " AND ended_at > ?2 UNION ALL " spans " AND ended_at IS NULL) s"             \
    "   WHERE started_at < ?3"                                                                     \
    "   AND ?7 IN ('', sandbox) AND ?8 IN ('', sandbox, s.name)"                                   \
    "   AND NOT EXISTS (SELECT key, value FROM json_each(?9)"                                      \
    "     EXCEPT SELECT key, value FROM json_each(labels)))"                                       \
    "  WHERE seconds > 0 GROUP BY key)"                                                            \
    " SELECT NULL AS key, NULL AS name, total(seconds) AS seconds,"                                \
    "   total(cpuSeconds) AS cpuSeconds, total(memoryGibSeconds) AS memoryGibSeconds,"             \
    "   total(cost) AS cost FROM sums"                                                             \
    " UNION ALL SELECT * FROM sums WHERE ?10 IS NULL OR key > ?10 ORDER BY key LIMIT ?11 + 2"

GPtrArray *croft_records_sum_usage(CroftHost *host, const CroftUsageQuery *query, const char *after,
                                   GError **error)
{
    const CroftOwner *owner = query->owner;
    g_autofree char *labels =
        query->labels != NULL ? croft_json_format(query->labels) : g_strdup("{}");

    GPtrArray *rows = croft_database_query(
        host->records, error,
        SUM("SELECT s.*, o.name AS owner_name FROM owners o CROSS JOIN spans s"
            " ON s.owner = o.id WHERE ?1 IN (0, o.id)"),
        "xxxxssssssx", owner != NULL ? owner->id : 0, query->from, query->to, g_get_real_time(),
        query->by, query->label, owner != NULL ? owner->sandbox : "",
        query->sandbox != NULL ? query->sandbox : "", labels, after, query->limit);
    return croft_rows_decode(&sum_type, rows);
}

GPtrArray *croft_records_sum_copied_usage(CroftHost *host, const CroftUsageCopy *copy,
                                          const char *owner, const CroftUsageQuery *query,
                                          const char *after, GError **error)
{
    g_autofree char *labels =
        query->labels != NULL ? croft_json_format(query->labels) : g_strdup("{}");

    GPtrArray *rows = croft_database_query(
        host->records, error,
        SUM("SELECT *, owner AS owner_name FROM copied_spans"
            " WHERE origin = ?12 AND (?1 IS NULL OR owner = ?1)"),
        "sxxxssssssxs", owner, query->from, query->to, copy->as_of, query->by, query->label,
        query->owner != NULL ? query->owner->sandbox : "",
        query->sandbox != NULL ? query->sandbox : "", labels, after, query->limit, copy->origin);
    return croft_rows_decode(&sum_type, rows);
}

gboolean croft_usage_note_labels(CroftHost *host, const char *sandbox, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "INSERT INTO meter SELECT sandbox FROM spans"
                                " WHERE sandbox = ? AND ended_at IS NULL",
                                "s", sandbox);
}

gboolean croft_usage_cut_short(CroftHost *host, const char *sandbox, GError **error)
{
    return croft_database_write(
        host->records, CROFT_COMMIT_LAZY, error,
        "UPDATE spans SET ended_at = max(started_at, (SELECT alive_at FROM instance))"
        " WHERE sandbox = ? AND ended_at IS NULL",
        "s", sandbox);
}

static gboolean apply_prices(gpointer data, GError **error)
{
    static const char *const sizes[] = {"tiny", "small", "default", "large", "xlarge"};
    CroftHost *host = data;
    gboolean done =
        croft_database_write(host->records, CROFT_COMMIT_LAZY, error, "DELETE FROM prices", "");

    G_STATIC_ASSERT(G_N_ELEMENTS(sizes) == G_N_ELEMENTS(host->settings.prices));
    for (gsize i = 0; done && i < G_N_ELEMENTS(sizes); i++) {
        g_autofree char *price = croft_real_format(host->settings.prices[i]);
        CroftSize size;

        done = host->settings.prices[i] < 0 ||
               (croft_size_from_name(sizes[i], &size, error) &&
                croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                     "INSERT INTO prices VALUES (?, ?, CAST(? AS REAL))", "xxs",
                                     size.cpus, size.memory, price));
    }
    return done && croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                        "INSERT INTO meter SELECT sandbox FROM spans"
                                        " INDEXED BY spans_open WHERE ended_at IS NULL",
                                        "");
}

gboolean croft_usage_apply_prices(CroftHost *host, GError **error)
{
    return croft_database_transact(host->records, CROFT_COMMIT_LAZY, apply_prices, host, error);
}

gboolean croft_usage_prune(CroftHost *host, int most, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM spans WHERE id IN (SELECT s.id FROM owners o"
                                " CROSS JOIN spans s ON s.owner = o.id WHERE ended_at < ? LIMIT ?)",
                                "xi", g_get_real_time() - CROFT_USAGE_AGE_MAX, most);
}
