/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/usage.h"

#include <glib/gi18n.h>

#include "common/vardict.h"
#include "machine/cluster/cluster.h"
#include "machine/cluster/usage-sums.h"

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

static GVariant *describe_sum(const CroftUsageSum *sum)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    croft_vardict_add_text(&fields, "key", sum->key != NULL ? sum->key : "");
    croft_vardict_add_text(&fields, "name", sum->key != NULL ? sum->name : "total");
    croft_vardict_add_real(&fields, "seconds", sum->seconds);
    croft_vardict_add_real(&fields, "cpuSeconds", sum->cpu_seconds);
    croft_vardict_add_real(&fields, "memoryGibSeconds", sum->memory_gib_seconds);
    croft_vardict_add_real(&fields, "cost", sum->cost);
    return g_variant_builder_end(&fields);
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
    g_autoptr(GPtrArray) unreachable = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *after = NULL;

    if (!check_query(query, error) || !parse_cursor(query->cursor, &after, error))
        return NULL;

    g_autoptr(GPtrArray) sums =
        croft_cluster_is_member(host)
            ? croft_cluster_sum_usage(host, query, after, unreachable, error)
            : croft_records_sum_usage(host, query, after, error);
    if (sums == NULL)
        return NULL;
    for (guint i = 1; i < sums->len && i <= query->limit; i++)
        g_variant_builder_add_value(&list, describe_sum(sums->pdata[i]));
    croft_vardict_add_time(&fields, "from", query->from);
    croft_vardict_add_time(&fields, "to", query->to);
    croft_vardict_add_text(&fields, "by", query->by);
    croft_vardict_add_text(&fields, "currency", host->settings.currency);
    g_variant_builder_add(&fields, "{sv}", "usage", g_variant_builder_end(&list));
    g_variant_builder_add(&fields, "{sv}", "total", describe_sum(sums->pdata[0]));
    if (unreachable->len > 0)
        g_variant_builder_add(
            &fields, "{sv}", "unreachableHosts",
            g_variant_new_strv((const char *const *)unreachable->pdata, unreachable->len));
    if (sums->len > query->limit + 1) {
        const CroftUsageSum *last = sums->pdata[query->limit];
        g_autofree char *key = g_uri_escape_string(last->key, NULL, FALSE);
        g_autofree char *next = g_strconcat("k", key, NULL);

        croft_vardict_add_text(&fields, "next", next);
    }
    return g_variant_builder_end(&fields);
}
