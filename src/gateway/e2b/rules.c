/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/e2b/rules.h"

#include <glib/gi18n.h>

#include "common/network.h"

#define ALL_TRAFFIC "0.0.0.0/0"
#define ALL_IPV6 "::/0"

gboolean croft_e2b_fail_unsupported(GError **error, const char *what, const char *instead)
{
    return croft_fail(error, CROFT_E2B_ERROR_UNSUPPORTED, _("Croft does not serve E2B's %s: %s"),
                      what, instead);
}

static gboolean has_all_traffic(GVariant *entries)
{
    g_autofree const char **list = entries != NULL ? g_variant_get_strv(entries, NULL) : NULL;

    return list != NULL && g_strv_contains(list, ALL_TRAFFIC);
}

static gboolean has_name(GVariant *entries)
{
    g_autofree const char **list = entries != NULL ? g_variant_get_strv(entries, NULL) : NULL;

    for (const char **entry = list; entry != NULL && *entry != NULL; entry++) {
        if (strchr(*entry, '/') == NULL && !g_hostname_is_ip_address(*entry))
            return TRUE;
    }
    return FALSE;
}

static gboolean check_supported(CroftMembers *read, GVariant *network, GError **error)
{
    if (croft_members_count(croft_members_object(read, network, "rules")) > 0)
        return croft_e2b_fail_unsupported(error, "network.rules",
                                          _("add headers with \"croft secret add\""));
    if (croft_members_any(read, network, "egressProxy") != NULL)
        return croft_e2b_fail_unsupported(error, "network.egressProxy",
                                          _("ask the administrator about GuestProxy"));
    return croft_members_check(read, error);
}

static void add_entries(GVariantBuilder *list, GVariant *entries)
{
    for (gsize i = 0; i < croft_members_count(entries); i++) {
        g_autoptr(GVariant) entry = g_variant_get_child_value(entries, i);

        g_variant_builder_add_value(list, entry);
    }
}

static GVariant *except(const char *range)
{
    return g_variant_new_printf("%c%s", CROFT_EGRESS_EXCEPT, range);
}

/*
 * Everything but @denied, and in it @allowed. A list that has no IPv6 in it closes IPv6, or a host
 * that it denies could be reached at its other address.
 */
static GVariant *list_exceptions(GVariant *allowed, GVariant *denied)
{
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);
    g_autofree const char **ranges = g_variant_get_strv(denied, NULL);
    gboolean has_ipv6 = FALSE;

    g_variant_builder_add(&list, "s", CROFT_EGRESS_ALL);
    for (const char **range = ranges; *range != NULL; range++) {
        g_variant_builder_add_value(&list, except(*range));
        has_ipv6 |= strchr(*range, ':') != NULL;
    }
    if (!has_ipv6)
        g_variant_builder_add_value(&list, except(ALL_IPV6));
    add_entries(&list, allowed);
    return g_variant_builder_end(&list);
}

GVariant *croft_e2b_rules_to_egress(CroftMembers *read, GVariant *network, gboolean internet,
                                    GError **error)
{
    GVariant *allowed = croft_members_strings(read, network, "allowOut");
    GVariant *denied = croft_members_strings(read, network, "denyOut");
    GVariant *name_servers = croft_members_strings(read, network, "dnsServers");

    if (!check_supported(read, network, error))
        return NULL;
    if (has_name(denied)) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("\"denyOut\" takes only addresses and ranges, and no domains"));
        return NULL;
    }

    gboolean denies_all = !internet || has_all_traffic(denied);
    if (has_all_traffic(allowed))
        return croft_members_hold(read, g_variant_new_string("open"));
    /* E2B has domains only as exceptions to all traffic. */
    if (!denies_all && croft_members_count(denied) > 0 && !has_name(allowed))
        return croft_members_hold(read, list_exceptions(allowed, denied));
    if (croft_members_count(allowed) > 0) {
        GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);

        add_entries(&list, allowed);
        if (has_name(allowed))
            add_entries(&list, name_servers);
        return croft_members_hold(read, g_variant_builder_end(&list));
    }
    return croft_members_hold(read, g_variant_new_string(denies_all ? "none" : "open"));
}

static void add_unless_empty(GVariantDict *network, const char *name, GPtrArray *entries)
{
    if (entries->len > 0)
        g_variant_dict_insert_value(
            network, name, g_variant_new_strv((const char *const *)entries->pdata, entries->len));
}

void croft_e2b_rules_describe(CroftMembers *read, GVariant *sandbox, GVariantDict *network)
{
    g_autoptr(GPtrArray) allowed = g_ptr_array_new(), denied = g_ptr_array_new();
    GVariant *entries = croft_members_strings(read, sandbox, "allow");
    gboolean allows_rest = g_strcmp0(croft_members_text(read, sandbox, "egress"), "open") == 0;

    for (gsize i = 0; i < croft_members_count(entries); i++) {
        char *entry;

        g_variant_get_child(entries, i, "&s", &entry);
        if (g_str_equal(entry, CROFT_EGRESS_ALL))
            allows_rest = TRUE;
        else if (entry[0] != CROFT_EGRESS_EXCEPT)
            g_ptr_array_add(allowed, entry);
        else if (!g_str_equal(entry + 1, ALL_IPV6))
            g_ptr_array_add(denied, entry + 1);
    }
    if (!allows_rest)
        g_ptr_array_add(denied, (char *)ALL_TRAFFIC);
    add_unless_empty(network, "allowOut", allowed);
    add_unless_empty(network, "denyOut", denied);
}
