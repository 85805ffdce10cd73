/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/iptables.h"

#include "network/links.h"

#define ACCEPT " -m comment --comment croft -j ACCEPT"
/* The kernel allows no deeper jumps. */
#define DEPTH_MAX 16

/* As iptables prints them. */
static const char *const our_rules[] = {
    "-i " CROFT_HOST_LINK ACCEPT,
    "-o " CROFT_HOST_LINK " -m conntrack --ctstate RELATED,ESTABLISHED" ACCEPT,
    NULL,
};

#define N_RULES (G_N_ELEMENTS(our_rules) - 1)

typedef enum {
    CONTINUES,
    RETURNS,
    DROPS,
} Outcome;

/* From a chain's name to its rules, without "-A CHAIN". */
static GHashTable *parse(char **lines)
{
    GHashTable *chains =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);

    for (; *lines != NULL; lines++) {
        if (!g_str_has_prefix(*lines, "-A "))
            continue;

        char *name = *lines + strlen("-A "), *end = name + strcspn(name, " ");
        g_autofree char *chain = g_strndup(name, end - name);
        GPtrArray *rules = g_hash_table_lookup(chains, chain);

        if (rules == NULL) {
            rules = g_ptr_array_new();
            g_hash_table_insert(chains, g_steal_pointer(&chain), rules);
        }
        g_ptr_array_add(rules, end + (*end == ' '));
    }
    return chains;
}

/* NULL unless the rule takes every packet. */
static char *get_target(const char *rule)
{
    static const char pattern[] =
        "^(?:-m comment --comment (?:\"(?:[^\"\\\\]|\\\\.)*\"|\\S+) )?-[jg] \\K\\S+";
    g_autoptr(GMatchInfo) match = NULL;
    static GRegex *regex;

    if (g_once_init_enter(&regex))
        g_once_init_leave(&regex, g_regex_new(pattern, G_REGEX_RAW, 0, NULL));
    return g_regex_match(regex, rule, 0, &match) ? g_match_info_fetch(match, 0) : NULL;
}

/* What @rule does to a packet that no condition matches. Each chain is followed only once. */
static Outcome follow(GHashTable *chains, const char *rule, int depth)
{
    /* From there on, ufw logs packets as blocked. */
    static const char *const last[] = {"DROP", "REJECT", "ufw-after-logging-forward",
                                       "ufw6-after-logging-forward", NULL};
    g_autofree char *target = get_target(rule);
    g_autofree char *name = NULL;
    g_autoptr(GPtrArray) rules = NULL;
    Outcome outcome = CONTINUES;

    if (target == NULL)
        return CONTINUES;
    if (g_str_equal(target, "RETURN") || g_str_equal(target, "ACCEPT"))
        return RETURNS;
    if (g_strv_contains(last, target))
        return DROPS;
    if (depth == DEPTH_MAX ||
        !g_hash_table_steal_extended(chains, target, (gpointer *)&name, (gpointer *)&rules))
        return CONTINUES;
    for (guint i = 0; outcome == CONTINUES && i < rules->len; i++)
        outcome = follow(chains, rules->pdata[i], depth + 1);
    return outcome == DROPS ? DROPS : CONTINUES;
}

/* How many foreign rules come before ours, or -1 if ours are not needed. */
static int find_position(GHashTable *chains, const GPtrArray *forward, gboolean policy_drops)
{
    int position = 0;

    for (guint i = 0; i < forward->len; i++) {
        if (follow(chains, forward->pdata[i], 0) == DROPS)
            return position;
        position += !g_strv_contains(our_rules, forward->pdata[i]);
    }
    return policy_drops ? position : -1;
}

char *croft_iptables_plan(const char *listing, gboolean wanted)
{
    g_auto(GStrv) lines = g_strsplit(listing, "\n", -1);
    g_autoptr(GHashTable) chains = parse(lines);
    GPtrArray *found = g_hash_table_lookup(chains, "FORWARD");
    g_autoptr(GPtrArray) forward = found != NULL ? g_ptr_array_ref(found) : g_ptr_array_new();
    gboolean policy_drops = g_strv_contains((const char *const *)lines, "-P FORWARD DROP");
    int position = wanted ? find_position(chains, forward, policy_drops) : -1;
    guint needed = position >= 0 ? N_RULES : 0, present = 0, in_position = 0;
    g_autoptr(GString) plan = g_string_new("*filter\n");

    for (guint i = 0; i < forward->len; i++) {
        const char *rule = forward->pdata[i];

        if (!g_strv_contains(our_rules, rule))
            continue;
        in_position +=
            present < needed && i == position + present && g_str_equal(rule, our_rules[present]);
        present++;
        g_string_append_printf(plan, "-D FORWARD %s\n", rule);
    }
    if (present == needed && in_position == needed)
        return NULL;
    for (guint i = 0; i < needed; i++)
        g_string_append_printf(plan, "-I FORWARD %u %s\n", position + i + 1, our_rules[i]);
    return g_strconcat(plan->str, "COMMIT\n", NULL);
}
