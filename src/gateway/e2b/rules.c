/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/e2b/rules.h"

#include <glib/gi18n.h>

#define ALL_TRAFFIC "0.0.0.0/0"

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
    g_autofree const char **list = g_variant_get_strv(entries, NULL);

    for (const char **entry = list; *entry != NULL; entry++) {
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
    if (croft_members_any(read, network, "maskRequestHost") != NULL)
        return croft_e2b_fail_unsupported(error, "network.maskRequestHost",
                                          _("let the server accept its public name"));
    if (croft_members_count(croft_members_array(read, network, "httpsPorts")) > 0)
        return croft_e2b_fail_unsupported(error, "network.httpsPorts",
                                          _("serve plain HTTP in the sandbox"));
    return croft_members_check(read, error);
}

static void add_entries(GVariantBuilder *list, GVariant *entries)
{
    for (gsize i = 0; i < croft_members_count(entries); i++) {
        g_autoptr(GVariant) entry = g_variant_get_child_value(entries, i);

        g_variant_builder_add_value(list, entry);
    }
}

GVariant *croft_e2b_rules_to_egress(CroftMembers *read, GVariant *network, gboolean internet,
                                    GError **error)
{
    GVariant *allowed = croft_members_strings(read, network, "allowOut");
    GVariant *denied = croft_members_strings(read, network, "denyOut");
    GVariant *name_servers = croft_members_strings(read, network, "dnsServers");

    if (!check_supported(read, network, error))
        return NULL;
    /* allowOut overrides denyOut, so denyOut does not matter if there is an allowlist. */
    if (has_all_traffic(allowed))
        return croft_members_hold(read, g_variant_new_string("open"));
    if (croft_members_count(allowed) > 0) {
        GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);

        add_entries(&list, allowed);
        if (has_name(allowed))
            add_entries(&list, name_servers);
        return croft_members_hold(read, g_variant_builder_end(&list));
    }
    if (!internet || has_all_traffic(denied))
        return croft_members_hold(read, g_variant_new_string("none"));
    if (croft_members_count(denied) == 0)
        return croft_members_hold(read, g_variant_new_string("open"));
    croft_e2b_fail_unsupported(error, _("denyOut of single ranges"),
                               _("list what may be reached in allowOut"));
    return NULL;
}

void croft_e2b_rules_describe(CroftMembers *read, GVariant *sandbox, GVariantDict *network)
{
    GVariant *allowed = croft_members_strings(read, sandbox, "allow");

    if (croft_members_count(allowed) > 0)
        g_variant_dict_insert_value(network, "allowOut", allowed);
    if (g_strcmp0(croft_members_text(read, sandbox, "egress"), "open") != 0)
        g_variant_dict_insert_value(network, "denyOut", g_variant_new_parsed("[%s]", ALL_TRAFFIC));
}
