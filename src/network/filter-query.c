/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/filter-query.h"

#include <netinet/in.h>

/* The filter has one socket for both families. */
static gboolean parse_address(const char *text, CroftRange *address)
{
    static const CroftRange mapped = {AF_INET6, 96, {[10] = 0xff, 0xff}};

    if (strchr(text, '/') != NULL || !croft_range_parse(text, address, NULL))
        return FALSE;
    if (croft_range_contains(&mapped, address))
        *address = croft_range_of_address(AF_INET, address->bytes + mapped.length / 8);
    return TRUE;
}

/*
 * Only a domain, with an optional final dot and port: a server could read anything else as another
 * name.
 */
static void parse_name(const char *text, char name[CROFT_DOMAIN_MAX + 1])
{
    gsize length = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.");
    const char *rest = text + length;

    if (*rest == ':')
        rest += 1 + strspn(rest + 1, G_CSET_DIGITS);
    if (length > 0 && text[length - 1] == '.')
        length--;
    if (*rest != '\0' || length > CROFT_DOMAIN_MAX || text[0] == '.' || strstr(text, "..") != NULL)
        return;
    for (gsize i = 0; i < length; i++)
        name[i] = g_ascii_tolower(text[i]);
}

gboolean croft_filter_query_parse(const char *line, CroftFilterQuery *query)
{
    g_auto(GStrv) words = g_strsplit(line, " ", 4);
    guint64 port;

    *query = (CroftFilterQuery){0};
    if (g_strv_length(words) != 4 || !parse_address(words[0], &query->source) ||
        !parse_address(words[1], &query->target) ||
        !g_ascii_string_to_unsigned(words[2], 10, 1, G_MAXUINT16, &port, NULL))
        return FALSE;
    query->port = port;
    parse_name(words[3], query->name);
    return TRUE;
}
