/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/destinations.h"

#include <glib/gi18n.h>

#include "common/quantity.h"

static gboolean parse_destination(char *word, CroftDestination *result, GError **error)
{
    char *colon = strrchr(word, ':');
    gint64 port = 0;

    if (word[0] == '[' && colon != NULL && colon[-1] == ']') {
        colon[-1] = '\0';
        word++;
    } else if (colon != strchr(word, ':')) {
        colon = NULL;
    }
    if (colon != NULL) {
        *colon = '\0';
        if (!croft_count_parse(colon + 1, 1, G_MAXUINT16, &port, error))
            return FALSE;
    }
    result->port = port;
    return croft_range_parse(word, &result->range, error);
}

gboolean croft_destinations_parse(const char *text, CroftDestinations *result, GError **error)
{
    g_auto(GStrv) words = g_strsplit_set(text, " \t,", -1);

    result->count = 0;
    for (char **word = words; *word != NULL; word++) {
        if (**word == '\0')
            continue;
        if (result->count == CROFT_DESTINATIONS_MAX)
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("list at most %d"),
                              CROFT_DESTINATIONS_MAX);
        if (!parse_destination(*word, &result->list[result->count++], error))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_destinations_parse_ranges(const char *text, CroftDestinations *result,
                                         GError **error)
{
    if (!croft_destinations_parse(text, result, error))
        return FALSE;
    for (guint i = 0; i < result->count; i++) {
        if (result->list[i].port != 0)
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("write addresses or ranges without ports"));
    }
    return TRUE;
}

static char *expand_aliases(const char *text)
{
    g_auto(GStrv) words = g_strsplit_set(text, " \t,", -1);
    GString *expanded = g_string_new(NULL);

    for (char **word = words; *word != NULL; word++) {
        const char *port = strchr(*word, ':');

        if (g_ascii_strncasecmp(*word, "localhost:", strlen("localhost:")) == 0)
            g_string_append_printf(expanded, " 127.0.0.1%s [::1]%s", port, port);
        else if (g_str_has_prefix(*word, "*:"))
            g_string_append_printf(expanded, " 0.0.0.0%s [::]%s", port, port);
        else
            g_string_append_printf(expanded, " %s", *word);
    }
    return g_string_free(expanded, FALSE);
}

gboolean croft_destinations_parse_listeners(const char *text, CroftDestinations *result,
                                            GError **error)
{
    gboolean off = g_ascii_strcasecmp(text, "off") == 0 || g_ascii_strcasecmp(text, "no") == 0;
    g_autofree char *expanded = expand_aliases(off ? "" : text);
    gboolean good = croft_destinations_parse(expanded, result, NULL);

    for (guint i = 0; good && i < result->count; i++) {
        const CroftDestination *each = &result->list[i];

        good = each->port != 0 && each->range.length == 8 * croft_range_size(&each->range);
    }
    return good || croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("write off, or up to %d addresses with ports, such as "
                                "localhost:7443, *:443, 192.0.2.1:443 or [2001:db8::1]:443"),
                              CROFT_DESTINATIONS_MAX);
}
