/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sandboxes' metrics: croft-machined's samples, and one of the present. None of this wakes one. */
#include <glib/gi18n.h>

#include "common/names.h"
#include "gateway/e2b/handlers.h"

/* The interval over which the present use of the processors is measured. */
#define SAMPLE_SPAN (250 * G_TIME_SPAN_MILLISECOND)

/* The first of two measurements. */
typedef struct {
    GVariant *metrics;
    gint64 time;
} Start;

static Start measure(CroftE2bCall *call, const char *id, gboolean with_samples, GError **error)
{
    GVariant *metrics =
        croft_e2b_call_fleet(call, "GetSandboxMetrics", id,
                             g_variant_new_parsed("{'samples': <%b>}", with_samples), error);

    return (Start){metrics, g_get_monotonic_time()};
}

static gint64 seconds_of(CroftE2bCall *call, GVariant *sample)
{
    const char *text = croft_e2b_text(call, sample, "time");
    g_autoptr(GDateTime) time = text != NULL ? g_date_time_new_from_iso8601(text, NULL) : NULL;

    return time != NULL ? g_date_time_to_unix(time) : 0;
}

static GVariant *describe(CroftE2bCall *call, GVariant *sample, double percent)
{
    return g_variant_new_parsed(
        "{'timestamp': <%s>, 'timestampUnix': <%x>, 'cpuCount': <%x>, 'cpuUsedPct': <%d>,"
        " 'memTotal': <%x>, 'memUsed': <%x>, 'memCache': <0>, 'diskTotal': <%x>, 'diskUsed': <%x>}",
        croft_e2b_text(call, sample, "time"), seconds_of(call, sample),
        croft_e2b_number(call, sample, "cpus"), (double)(int)(100 * percent) / 100,
        croft_e2b_number(call, sample, "memory"), croft_e2b_number(call, sample, "memoryUsed"),
        croft_e2b_number(call, sample, "disk"), croft_e2b_number(call, sample, "diskUsed"));
}

static GVariant *describe_present(CroftE2bCall *call, const char *id, Start start, GError **error)
{
    g_usleep(MAX(start.time + SAMPLE_SPAN - g_get_monotonic_time(), 0));

    Start end = measure(call, id, FALSE, error);
    if (end.metrics == NULL)
        return NULL;

    gint64 cpus = MAX(croft_e2b_number(call, end.metrics, "cpus"), 1);
    double used = croft_members_number(&call->read, end.metrics, "cpuSeconds") -
                  croft_members_number(&call->read, start.metrics, "cpuSeconds");
    double percent = 100 * used * G_USEC_PER_SEC / (double)((end.time - start.time) * cpus);
    return describe(call, end.metrics, CLAMP(percent, 0.0, 100.0));
}

/* The SDK rounds both ends to a second. */
static gboolean is_within(gint64 time, gint64 from, gint64 to)
{
    return time + 1 >= from && time - 1 <= to;
}

gboolean croft_e2b_get_metrics(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantBuilder) series = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    gint64 from = 0, to = G_MAXINT64;

    if (!croft_e2b_query_number(call, "start", 0, G_MAXINT64, &from, error) ||
        !croft_e2b_query_number(call, "end", 0, G_MAXINT64, &to, error))
        return FALSE;

    GVariant *sandbox = croft_e2b_describe(call, error);
    const char *id = call->request->captures[0];
    Start start = sandbox != NULL ? measure(call, id, TRUE, error) : (Start){0};
    if (start.metrics == NULL)
        return FALSE;

    GVariant *samples = croft_members_array(&call->read, start.metrics, "samples");
    for (gsize i = 0; i < croft_members_count(samples); i++) {
        GVariant *sample = croft_members_item(&call->read, samples, i);
        double percent = croft_members_number(&call->read, sample, "cpuPercent");

        if (is_within(seconds_of(call, sample), from, to))
            g_variant_builder_add_value(&series, describe(call, sample, percent));
    }
    if (!croft_e2b_is_paused(call, sandbox) &&
        is_within(seconds_of(call, start.metrics), from, to)) {
        GVariant *present = describe_present(call, id, start, error);

        if (present == NULL)
            return FALSE;
        g_variant_builder_add_value(&series, present);
    }
    return croft_e2b_reply(call, SOUP_STATUS_OK, g_variant_builder_end(&series));
}

static gboolean forgive_missing(GError **error)
{
    if (g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        g_clear_error(error);
    return *error == NULL;
}

/* A sandbox that is gone or paused is left out. */
gboolean croft_e2b_list_metrics(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantDict) present = G_VARIANT_DICT_INIT(NULL);
    const char *given = croft_e2b_query(call, "sandbox_ids");
    g_auto(GStrv) ids = g_strsplit(given != NULL ? given : "", ",", CROFT_E2B_PAGE_MAX + 1);
    guint count = g_strv_length(ids);
    Start starts[CROFT_E2B_PAGE_MAX] = {{NULL}};

    if (count == 0 || count > CROFT_E2B_PAGE_MAX)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"sandbox_ids\" must be 1 to %d ids, with commas between them"),
                          CROFT_E2B_PAGE_MAX);
    for (guint i = 0; i < count; i++) {
        GVariant *sandbox = croft_id_is_valid(ids[i])
                                ? croft_e2b_call_sandbox(call, ids[i], "Describe", NULL, error)
                                : NULL;

        if (croft_e2b_label(call, sandbox, CROFT_E2B_LABEL_FORMAT) != NULL &&
            !croft_e2b_is_paused(call, sandbox))
            starts[i] = measure(call, ids[i], FALSE, error);
        if (!forgive_missing(error))
            return FALSE;
    }
    for (guint i = 0; i < count; i++) {
        GVariant *sample =
            starts[i].metrics != NULL ? describe_present(call, ids[i], starts[i], error) : NULL;

        if (!forgive_missing(error))
            return FALSE;
        if (sample != NULL)
            g_variant_dict_insert_value(&present, ids[i], sample);
    }
    croft_http_request_reply_named(call->request, SOUP_STATUS_OK, "sandboxes",
                                   g_variant_dict_end(&present));
    return TRUE;
}
