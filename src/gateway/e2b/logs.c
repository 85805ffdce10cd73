/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A sandbox's logs, which at E2B tell what was done with it. Here they are its history. */
#include "common/json.h"
#include "gateway/e2b/handlers.h"

#define LIMIT_DEFAULT 1000

static gint64 milliseconds_of(const char *text)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);

    if (time == NULL)
        return 0;
    return g_date_time_to_unix(time) * 1000 + g_date_time_get_microsecond(time) / 1000;
}

/* E2B's command line reads a line as JSON, and needs its level. */
static char *format_line(GVariant *entry)
{
    g_auto(GVariantDict) line = G_VARIANT_DICT_INIT(entry);

    g_variant_dict_remove(&line, "time");
    g_variant_dict_insert(&line, "level", "s", "info");
    g_variant_dict_insert(&line, "logger", "s", "history");
    return croft_json_format(g_variant_dict_end(&line));
}

gboolean croft_e2b_get_logs(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantBuilder) lines = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{ss}"));
    g_auto(GVariantBuilder) entries = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    gint64 start = 0, room = LIMIT_DEFAULT;

    if (!croft_e2b_query_number(call, "start", 0, G_MAXINT64, &start, error) ||
        !croft_e2b_query_number(call, "limit", 0, G_MAXINT32, &room, error) ||
        croft_e2b_describe(call, error) == NULL)
        return FALSE;

    GVariant *history = croft_e2b_call_manager(
        call, "GetHistory", call->request->captures[0],
        g_variant_new_parsed("{'limit': <%x>}", (gint64)CROFT_HISTORY_PAGE_MAX), error);
    for (gsize i = 0; i < croft_members_count(history); i++) {
        GVariant *entry = croft_members_item(&call->read, history, i);
        const char *time = croft_e2b_text(call, entry, "time");

        if (milliseconds_of(time) < start || room-- <= 0)
            continue;

        g_autofree char *line = format_line(entry);
        g_variant_builder_add_parsed(&lines, "{'timestamp': %s, 'line': %s}", time, line);
        g_variant_builder_add_parsed(
            &entries,
            "{'timestamp': <%s>, 'level': <'info'>, 'message': <%s>, 'fields': <@a{ss} {}>}", time,
            croft_e2b_text(call, entry, "action"));
    }
    return history != NULL &&
           croft_e2b_reply(call, SOUP_STATUS_OK,
                           g_variant_new_parsed("{'logs': %v, 'logEntries': %v}",
                                                g_variant_builder_end(&lines),
                                                g_variant_builder_end(&entries)));
}
