/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/usage.h"

#include <glib/gi18n.h>

#include "common/json.h"
#include "machine/base/vardict.h"

#define DATE_LENGTH 10

gint64 croft_month_start(gint64 time, int later)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(time / G_USEC_PER_SEC);
    g_autoptr(GDateTime) first =
        g_date_time_new_utc(g_date_time_get_year(date), g_date_time_get_month(date), 1, 0, 0, 0);
    g_autoptr(GDateTime) wanted = g_date_time_add_months(first, later);

    return g_date_time_to_unix(wanted) * G_USEC_PER_SEC;
}

gboolean croft_usage_parse_time(const char *name, const char *text, gint64 *time, GError **error)
{
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autofree char *upper = g_ascii_strup(text, -1), *quoted = croft_quote(text);
    g_autofree char *whole =
        g_strconcat(upper, strlen(upper) == DATE_LENGTH ? "T00:00:00Z" : "", NULL);
    char *space = strrchr(whole, ' ');

    /* The plus of an offset that was not escaped in a URL. */
    if (space != NULL && space - whole > DATE_LENGTH)
        *space = '+';

    g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(whole, utc);
    if (date == NULL || g_date_time_to_unix(date) < 0 || g_date_time_get_year(date) > 9998)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"%s\": %s is not a time such as 2026-03-01 or 2026-03-01T09:30:00Z"),
                          name, quoted);
    *time = g_date_time_to_unix(date) * G_USEC_PER_SEC + g_date_time_get_microsecond(date);
    return TRUE;
}

static GVariant *describe_row(GVariant *row, const char *key, const char *name)
{
    static const char *const sums[] = {"seconds", "cpuSeconds", "memoryGibSeconds", "cost"};
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    croft_vardict_add_text(&fields, "key", key);
    croft_vardict_add_text(&fields, "name", name);
    for (gsize i = 0; i < G_N_ELEMENTS(sums); i++)
        croft_vardict_add_real(&fields, sums[i], croft_row_real(row, sums[i]));
    return g_variant_builder_end(&fields);
}

/* One statement, so that rows and total agree. The first row is the total's, and is always there.
 */
static GPtrArray *sum_up(CroftHost *host, const CroftUsageQuery *query, const char *after,
                         GError **error)
{
    const CroftOwner *owner = query->owner;
    g_autofree char *labels =
        query->labels != NULL ? croft_json_format(query->labels) : g_strdup("{}");

    return croft_database_query(
        host->records, error,
        "WITH sums AS MATERIALIZED (SELECT key, iif(?5 = 'sandbox', name, key) AS name,"
        "   total(seconds) AS seconds, total(seconds * cpus * (NOT suspended)) AS cpuSeconds,"
        "   total(seconds * memory) / (1 << 30) AS memoryGibSeconds,"
        "   total(seconds * price) / 3600 AS cost"
        "  FROM (SELECT s.*, max(min(coalesce(ended_at, ?4), ?3) - max(started_at, ?2), 0) / 1e6"
        "     AS seconds, CASE ?5 WHEN 'sandbox' THEN sandbox WHEN 'owner' THEN owner_name ELSE"
        "     coalesce((SELECT value FROM json_each(labels) WHERE key = ?6), '') END AS key"
        "   FROM (SELECT s.*, o.name AS owner_name FROM owners o CROSS JOIN spans s"
        "       ON s.owner = o.id WHERE ?1 IN (0, o.id) AND ended_at > ?2"
        "     UNION ALL SELECT s.*, o.name FROM owners o CROSS JOIN spans s"
        "       ON s.owner = o.id WHERE ?1 IN (0, o.id) AND ended_at IS NULL) s"
        "   WHERE started_at < ?3"
        "   AND ?7 IN ('', sandbox) AND ?8 IN ('', sandbox, s.name)"
        "   AND NOT EXISTS (SELECT key, value FROM json_each(?9)"
        "     EXCEPT SELECT key, value FROM json_each(labels)))"
        "  WHERE seconds > 0 GROUP BY key)"
        " SELECT NULL AS key, NULL AS name, total(seconds) AS seconds,"
        "   total(cpuSeconds) AS cpuSeconds, total(memoryGibSeconds) AS memoryGibSeconds,"
        "   total(cost) AS cost FROM sums"
        " UNION ALL SELECT * FROM sums WHERE ?10 IS NULL OR key > ?10 ORDER BY key LIMIT ?11 + 2",
        "xxxxssssssx", owner != NULL ? owner->id : 0, query->from, query->to, g_get_real_time(),
        query->by, query->label, owner != NULL ? owner->sandbox : "",
        query->sandbox != NULL ? query->sandbox : "", labels, after, query->limit);
}

static gboolean check_query(const CroftUsageQuery *query, GError **error)
{
    static const char *const ways[] = {"sandbox", "label", "owner", NULL};

    if (!g_strv_contains(ways, query->by))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"by\" must be sandbox, label or owner"));
    if (g_str_equal(query->by, "label") != (query->label != NULL))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"label\" names the label to group by: give it together with \"by\" "
                            "set to label"));
    return query->from <= query->to ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"from\" must not be after \"to\""));
}

/* A cursor is "k" and the last key, escaped: a key may be empty, or any text. */
static gboolean parse_cursor(const char *cursor, char **after, GError **error)
{
    return cursor == NULL ||
           (cursor[0] == 'k' && (*after = g_uri_unescape_string(cursor + 1, NULL)) != NULL) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("\"cursor\" must be the \"next\" of an earlier page"));
}

GVariant *croft_usage_get(CroftHost *host, const CroftUsageQuery *query, GError **error)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    g_autoptr(GPtrArray) rows = NULL;
    g_autofree char *after = NULL;

    if (!check_query(query, error) || !parse_cursor(query->cursor, &after, error) ||
        (rows = sum_up(host, query, after, error)) == NULL)
        return NULL;
    for (guint i = 1; i < rows->len && i <= query->limit; i++) {
        GVariant *row = rows->pdata[i];

        g_variant_builder_add_value(
            &list, describe_row(row, croft_row_text(row, "key"), croft_row_text(row, "name")));
    }
    croft_vardict_add_time(&fields, "from", query->from);
    croft_vardict_add_time(&fields, "to", query->to);
    croft_vardict_add_text(&fields, "by", query->by);
    croft_vardict_add_text(&fields, "currency", host->settings.currency);
    g_variant_builder_add(&fields, "{sv}", "usage", g_variant_builder_end(&list));
    g_variant_builder_add(&fields, "{sv}", "total", describe_row(rows->pdata[0], "", "total"));
    if (rows->len > query->limit + 1) {
        g_autofree char *key =
            g_uri_escape_string(croft_row_text(rows->pdata[query->limit], "key"), NULL, FALSE);
        g_autofree char *next = g_strconcat("k", key, NULL);

        croft_vardict_add_text(&fields, "next", next);
    }
    return g_variant_builder_end(&fields);
}

gboolean croft_usage_note_labels(CroftHost *host, const char *sandbox, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "INSERT INTO meter SELECT sandbox FROM spans"
                                " WHERE sandbox = ? AND ended_at IS NULL",
                                "s", sandbox);
}

gboolean croft_usage_note_alive(CroftHost *host, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE instance SET alive_at = ? WHERE EXISTS"
                                " (SELECT 1 FROM spans INDEXED BY spans_open"
                                " WHERE ended_at IS NULL)"
                                " OR EXISTS (SELECT 1 FROM sandboxes WHERE delete_at NOT NULL)"
                                " OR EXISTS (SELECT 1 FROM sandboxes INDEXED BY sandboxes_by_lease"
                                " WHERE lease NOT NULL)",
                                "x", g_get_real_time());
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
