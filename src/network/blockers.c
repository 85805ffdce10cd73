/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/blockers.h"

#include "network/links.h"
#include "network/nft.h"

#define TABLE "(?ms)^table (ip|ip6|inet) (\\S+) \\{.*?^\\}"
#define FORWARD_CHAIN                                                                              \
    "(?m)^\\tchain (\\S+) \\{\\n(?:\\t\\tcomment .*\\n)?(\\t\\ttype filter hook forward "          \
    ".*\\n(?:\\t\\t.*\\n)*)"
#define COUNTED "(?:counter(?: packets \\d+ bytes \\d+)? )?"
#define FROM_US "iifname \"" CROFT_HOST_LINK "\" " COUNTED
#define DROPS_THE_REST "(?m)policy drop|^\\t\\t\\K" COUNTED "(?:log .*)?(?:drop|reject.*)$"
/* A verdict on our interface by name. The first in a chain decides. */
#define NAMES_US "(?m)^\\t\\t\\K" FROM_US "(?:(accept)|drop|reject).*$"
#define ACCEPTS_US "(?m)^\\t\\tiifname .*\"" CROFT_HOST_LINK "\".*\\b(?:accept|jump|goto)\\b"

static void blocker_free(gpointer data)
{
    CroftBlocker *blocker = data;

    g_free(blocker->family);
    g_free(blocker->table);
    g_free(blocker->chain);
    g_free(blocker->rule);
    g_free(blocker);
}

/* The matches keep the pattern alive, but not @text. */
static GMatchInfo *search(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    GMatchInfo *matches;

    g_regex_match(regex, text, 0, &matches);
    return matches;
}

static void find_in_table(GPtrArray *blockers, const char *family, const char *table,
                          const char *text)
{
    g_autoptr(GMatchInfo) chains = search(FORWARD_CHAIN, text);
    gboolean has_way_through = g_regex_match_simple(ACCEPTS_US, text, 0, 0);

    for (; g_match_info_matches(chains); g_match_info_next(chains, NULL)) {
        g_autofree char *rules = g_match_info_fetch(chains, 2);
        g_autoptr(GMatchInfo) named = search(NAMES_US, rules);
        g_autoptr(GMatchInfo) rest = search(DROPS_THE_REST, rules);
        /* Without the group that holds "accept", only the whole is counted. */
        GMatchInfo *drop = g_match_info_get_match_count(named) == 1 ? named : rest;

        if (drop == rest && (has_way_through || !g_match_info_matches(rest)))
            continue;

        CroftBlocker blocker = {g_strdup(family), g_strdup(table), g_match_info_fetch(chains, 1),
                                g_match_info_fetch(drop, 0)};
        g_ptr_array_add(blockers, g_memdup2(&blocker, sizeof blocker));
    }
}

GPtrArray *croft_blockers_find(const char *listing, gboolean with_ipv6)
{
    GPtrArray *blockers = g_ptr_array_new_with_free_func(blocker_free);
    g_autoptr(GMatchInfo) tables = search(TABLE, listing);

    for (; g_match_info_matches(tables); g_match_info_next(tables, NULL)) {
        g_autofree char *text = g_match_info_fetch(tables, 0);
        g_autofree char *family = g_match_info_fetch(tables, 1);
        g_autofree char *table = g_match_info_fetch(tables, 2);

        if (!g_str_equal(table, CROFT_TABLE) && (with_ipv6 || !g_str_equal(family, "ip6")))
            find_in_table(blockers, family, table, text);
    }
    return blockers;
}

char *croft_blocker_fix(const CroftBlocker *blocker)
{
    const char *iptables = g_str_equal(blocker->family, "ip6") ? "ip6tables" : "iptables";

    if (g_str_equal(blocker->table, "firewalld"))
        return g_strdup("firewall-cmd --permanent --zone=trusted --add-interface=" CROFT_HOST_LINK
                        "; firewall-cmd --reload");
    if (g_str_equal(blocker->table, "filter") && g_str_equal(blocker->chain, "FORWARD") &&
        !g_str_equal(blocker->family, "inet"))
        return g_strdup_printf("%s -I FORWARD -i " CROFT_HOST_LINK " -j ACCEPT; "
                               "%s -I FORWARD -o " CROFT_HOST_LINK " -j ACCEPT",
                               iptables, iptables);
    return g_strdup_printf("nft insert rule %s %s %s iifname " CROFT_HOST_LINK " accept; "
                           "nft insert rule %s %s %s oifname " CROFT_HOST_LINK " accept",
                           blocker->family, blocker->table, blocker->chain, blocker->family,
                           blocker->table, blocker->chain);
}
