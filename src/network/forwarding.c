/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * net.ipv4.ip_forward is left alone: it opens every interface, and Docker protects the host only if
 * it finds that switch off. Interfaces are turned on one by one, and a chain drops what comes in by
 * them for anyone but guests. IPv6 has only the one switch, so its chain covers all interfaces.
 *
 * The kernel takes any number but 0 for "on", and everyone else writes 1. Croft writes 2, so a
 * switch itself tells whether someone else has come to want it, also after a restart.
 */
#include "network/forwarding.h"

#include "network/links.h"
#include "network/namespace.h"

#define ALL4 "ipv4/conf/all/forwarding"
#define ALL6 "ipv6/conf/all/forwarding"
#define CONF6 "/proc/sys/net/ipv6/conf"

enum {
    ABSENT = -1,
    OFF,
    THEIRS,
    OURS,
};

enum {
    ACCEPT_RA_AS_HOST = 1,
    ACCEPT_RA_ALWAYS,
};

struct CroftForwarding {
    GArray *interfaces; /* of CroftInterface */
    gboolean wants6;
    int all4, all6;
};

static int get(const char *name)
{
    g_autofree char *path = g_strconcat("/proc/sys/net/", name, NULL);
    g_autofree char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? (int)strtol(text, NULL, 10) : ABSENT;
}

static gboolean set(const char *name, int value, GError **error)
{
    g_autofree char *text = g_strdup_printf("%d", value);

    /* An interface may have gone meanwhile. */
    if (croft_namespace_set(CROFT_NAMESPACE_HOST, name, text, error) || get(name) == ABSENT) {
        g_clear_error(error);
        return TRUE;
    }
    return FALSE;
}

static char *sysctl_name(int version, const char *interface, const char *setting)
{
    return g_strdup_printf("ipv%d/conf/%s/%s", version, interface, setting);
}

static gboolean set4(const CroftInterface *interface, int value, GError **error)
{
    g_autofree char *name = sysctl_name(4, interface->name, "forwarding");

    return set(name, value, error);
}

CroftForwarding *croft_forwarding_read(const CroftSettings *settings, GError **error)
{
    GArray *interfaces = croft_links_list_host_interfaces(error);

    if (interfaces == NULL)
        return NULL;

    CroftForwarding forwarding = {interfaces, settings->prefix6.family != 0, get(ALL4), get(ALL6)};
    return g_memdup2(&forwarding, sizeof forwarding);
}

void croft_forwarding_free(CroftForwarding *forwarding)
{
    g_array_unref(forwarding->interfaces);
    g_free(forwarding);
}

static gboolean is_veth(const CroftInterface *interface)
{
    return g_str_equal(interface->name, CROFT_HOST_LINK);
}

/* On a host that forwards, an interface that does not is the administrator's choice. */
static int wanted4(const CroftForwarding *forwarding, const CroftInterface *interface)
{
    if (forwarding->all4 != OFF)
        return interface->forwarding == OURS || is_veth(interface) ? THEIRS : interface->forwarding;
    return interface->forwarding == OFF && interface->has_address ? OURS : interface->forwarding;
}

static gboolean is_ours6(const CroftForwarding *forwarding)
{
    return forwarding->all6 == OURS || (forwarding->all6 == OFF && forwarding->wants6);
}

/* Since Linux 6.17 an interface can forward IPv6 by itself. */
static gboolean is_forced6(const CroftInterface *interface)
{
    g_autofree char *name = sysctl_name(6, interface->name, "force_forwarding");

    return get(name) > OFF;
}

/*
 * With br_netfilter, frames that only cross a bridge are filtered too. They are for other MACs, and
 * leave by the bridge that they came in by. The MAC alone would not do: a bridge's changes with its
 * ports. The second rule is for bridges that are newer than the table.
 */
static char *accept_bridged(const CroftForwarding *forwarding)
{
    g_autoptr(GString) macs = g_string_new(NULL), known = g_string_new(NULL);
    g_autoptr(GString) pairs = g_string_new(NULL);

    for (guint i = 0; i < forwarding->interfaces->len; i++) {
        const CroftInterface *each = &g_array_index(forwarding->interfaces, CroftInterface, i);

        if (each->bridge_mac[0] == '\0')
            continue;
        g_string_append_printf(macs, "%s, ", each->bridge_mac);
        g_string_append_printf(known, "%u, ", each->index);
        g_string_append_printf(pairs, "%u . %u, ", each->index, each->index);
    }
    if (macs->len == 0)
        return g_strdup("");
    return g_strdup_printf("iif . oif { %s} ether daddr != { %s} accept\n"
                           "iif != { %s} meta iifkind \"bridge\" meta oifkind \"bridge\" accept\n",
                           pairs->str, macs->str, known->str);
}

char *croft_forwarding_get_guard(const CroftForwarding *forwarding)
{
    g_autoptr(GString) rules = g_string_new(NULL);

    for (guint i = 0; i < forwarding->interfaces->len; i++) {
        const CroftInterface *each = &g_array_index(forwarding->interfaces, CroftInterface, i);

        if (wanted4(forwarding, each) == OURS && !is_veth(each))
            g_string_append_printf(rules, "meta nfproto ipv4 iif %u drop\n", each->index);
        if (is_ours6(forwarding) && is_forced6(each))
            g_string_append_printf(rules, "meta nfproto ipv6 iif %u accept\n", each->index);
    }
    if (is_ours6(forwarding))
        g_string_append(rules, "meta nfproto ipv6 drop\n");
    if (rules->len == 0)
        return g_strdup("");

    g_autofree char *bridged = accept_bridged(forwarding);
    /* Replies pass, so that a network which starts while we are stopped can still reach out. */
    return g_strconcat("chain only_guests {\n"
                       "type filter hook forward priority filter - 10;\n"
                       "iifname \"" CROFT_HOST_LINK "\" accept\n"
                       "meta nfproto ipv6 oifname \"" CROFT_HOST_LINK "\" accept\n"
                       "ct direction reply accept\n",
                       bridged, rules->str, "}\n", NULL);
}

/*
 * The one switch also makes every interface a router's, which drops the routes that it learnt from
 * advertisements and ignores further ones. Forwarding needs none of that, so it is undone.
 */
static gboolean set_all6(int value, GError **error)
{
    g_autoptr(GHashTable) before = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) listeners = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) folder = g_dir_open(CONF6, 0, error);
    gboolean done = folder != NULL;
    GHashTableIter each;
    gpointer name, old;

    for (const char *interface; done && (interface = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *forwards = sysctl_name(6, interface, "forwarding");
        g_autofree char *accepts = sysctl_name(6, interface, "accept_ra");
        int state = get(forwards);

        if (g_str_equal(interface, "all") || state == ABSENT)
            continue;
        g_hash_table_insert(before, g_steal_pointer(&forwards), GINT_TO_POINTER(state));
        if (get(accepts) == ACCEPT_RA_AS_HOST) {
            done = set(accepts, ACCEPT_RA_ALWAYS, error);
            g_ptr_array_add(listeners, g_steal_pointer(&accepts));
        }
    }
    done = done && set(ALL6, value, error);
    g_hash_table_iter_init(&each, before);
    while (done && g_hash_table_iter_next(&each, &name, &old))
        done = set(name, GPOINTER_TO_INT(old), error);
    for (guint i = 0; done && i < listeners->len; i++)
        done = set(listeners->pdata[i], ACCEPT_RA_AS_HOST, error);
    return done;
}

gboolean croft_forwarding_turn_on(const CroftForwarding *forwarding, GError **error)
{
    /*
     * Something has just changed a global switch, which resets the others: wait for the next round.
     */
    if (get(ALL4) != forwarding->all4 || get(ALL6) != forwarding->all6)
        return TRUE;
    for (guint i = 0; i < forwarding->interfaces->len; i++) {
        const CroftInterface *each = &g_array_index(forwarding->interfaces, CroftInterface, i);
        int wanted = wanted4(forwarding, each);

        if (wanted != each->forwarding && !set4(each, wanted, error))
            return FALSE;
    }
    if (forwarding->all6 == (forwarding->wants6 ? OFF : OURS))
        return set_all6(forwarding->wants6 ? OURS : OFF, error);
    return TRUE;
}

gboolean croft_forwarding_turn_off(const CroftForwarding *forwarding, GError **error)
{
    for (guint i = 0; i < forwarding->interfaces->len; i++) {
        const CroftInterface *each = &g_array_index(forwarding->interfaces, CroftInterface, i);

        if (each->forwarding == OURS && !set4(each, forwarding->all4, error))
            return FALSE;
    }
    return forwarding->all6 != OURS || set_all6(OFF, error);
}

GStrv croft_forwarding_list_off(const CroftForwarding *forwarding)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();

    for (guint i = 0; i < forwarding->interfaces->len; i++) {
        const CroftInterface *each = &g_array_index(forwarding->interfaces, CroftInterface, i);
        g_autofree char *name = sysctl_name(4, each->name, "forwarding");

        if (each->has_address && each->forwarding == OFF)
            g_strv_builder_add(names, name);
    }
    if (forwarding->wants6 && forwarding->all6 <= OFF)
        g_strv_builder_add(names, ALL6);
    return g_strv_builder_end(names);
}
