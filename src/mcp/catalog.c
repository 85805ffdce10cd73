/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "mcp/catalog.h"

#include <glib/gi18n.h>

#define EVERY_TOOL "all"

static const struct {
    const char *name;
    const CroftMcpTool *tools;
} groups[] = {
    {"sandboxes", croft_mcp_sandbox_tools}, {"snapshots", croft_mcp_snapshot_tools},
    {"images", croft_mcp_image_tools},      {"commands", croft_mcp_command_tools},
    {"code", croft_mcp_code_tools},         {"files", croft_mcp_file_tools},
    {"volumes", croft_mcp_volume_tools},    {"ports", croft_mcp_port_tools},
    {"desktop", croft_mcp_desktop_tools},
};

static void add_chosen(GPtrArray *chosen, const char *const *words, const char *group,
                       const CroftMcpTool *tool)
{
    gboolean whole = g_strv_contains(words, EVERY_TOOL) || g_strv_contains(words, group);

    for (; tool != NULL && tool->name != NULL; tool++) {
        if (whole || g_strv_contains(words, tool->name))
            g_ptr_array_add(chosen, (gpointer)tool);
    }
}

static GPtrArray *choose(const CroftMcpHost *host, const char *choice)
{
    g_auto(GStrv) words = g_strsplit(choice, ",", -1);
    GPtrArray *chosen = g_ptr_array_new();

    for (char **word = words; *word != NULL; word++)
        g_strstrip(*word);
    for (gsize i = 0; i < G_N_ELEMENTS(groups); i++)
        add_chosen(chosen, (const char *const *)words, groups[i].name, groups[i].tools);
    add_chosen(chosen, (const char *const *)words, EVERY_TOOL, host->own_tools);
    return chosen;
}

static gboolean fail_unknown(const char *word, GError **error)
{
    g_autofree char *quoted = croft_quote(word);
    g_autoptr(GString) names = g_string_new(EVERY_TOOL);

    for (gsize i = 0; i < G_N_ELEMENTS(groups); i++)
        g_string_append_printf(names, ", %s", groups[i].name);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("%s is neither a tool nor one of these groups: %s"), quoted, names->str);
}

gboolean croft_mcp_catalog_check(const CroftMcpHost *host, GError **error)
{
    if (host->choice == NULL)
        return TRUE;

    g_auto(GStrv) words = g_strsplit(host->choice, ",", -1);
    for (char **word = words; *word != NULL; word++) {
        g_autoptr(GPtrArray) chosen = choose(host, *word);

        if (chosen->len == 0)
            return fail_unknown(*word, error);
    }
    return words[0] != NULL || fail_unknown("", error);
}

GPtrArray *croft_mcp_catalog_list_chosen(const CroftMcpHost *host)
{
    return choose(host, host->choice != NULL ? host->choice : EVERY_TOOL);
}

/*
 * These two find nothing lacking if the host does not answer. Clients keep the list for a whole
 * session, and a call will tell the model what is wrong.
 */
static CroftMcpNeeds find_lacking_rights(CroftMcpCall *call)
{
    GVariant *caller =
        croft_mcp_request_json(call, (CroftMcpRequest){"GET", "/whoami"}, NULL, NULL);
    GVariant *list = croft_members_strings(&call->read, caller, "scopes");

    if (list == NULL)
        return 0;

    g_autofree const char **scopes = g_variant_get_strv(list, NULL);
    gboolean is_guest = g_strcmp0(croft_members_text(&call->read, caller, "kind"), "sandbox") == 0;
    gboolean manages = g_strv_contains(scopes, "manage");
    CroftMcpNeeds lacking = 0;

    if (!g_strv_contains(scopes, "exec"))
        lacking |= CROFT_MCP_NEEDS_EXEC;
    if (!g_strv_contains(scopes, "ports"))
        lacking |= CROFT_MCP_NEEDS_PORTS;
    if (!manages)
        lacking |= CROFT_MCP_NEEDS_MANAGE | (is_guest ? 0 : CROFT_MCP_NEEDS_MANAGE_OR_GUEST);
    /* A guest names its own sandbox even if it has its owner's rights. */
    if (is_guest ? !manages : croft_members_text(&call->read, caller, "sandbox") != NULL)
        lacking |= CROFT_MCP_NEEDS_UNRESTRICTED;
    return lacking;
}

static CroftMcpNeeds find_lacking_features(CroftMcpCall *call)
{
    static const struct {
        const char *name;
        CroftMcpNeeds need;
    } features[] = {
        {"builds", CROFT_MCP_NEEDS_BUILDER},
        {"code", CROFT_MCP_NEEDS_INTERPRETER},
        {"desktop", CROFT_MCP_NEEDS_DESKTOP},
        {"ports", CROFT_MCP_NEEDS_EDGE},
    };
    GVariant *answer =
        croft_mcp_request_json(call, (CroftMcpRequest){"GET", "/features"}, NULL, NULL);
    CroftMcpNeeds lacking = 0;

    for (gsize i = 0; i < G_N_ELEMENTS(features); i++) {
        if (!croft_members_flag(&call->read, answer, features[i].name, TRUE))
            lacking |= features[i].need;
    }
    return lacking;
}

GPtrArray *croft_mcp_catalog_list_offered(const CroftMcpHost *host)
{
    GPtrArray *tools = croft_mcp_catalog_list_chosen(host);
    CroftMcpCall call = {host};
    CroftMcpNeeds lacking = find_lacking_rights(&call);

    if (host->choice == NULL)
        lacking |= find_lacking_features(&call);
    croft_members_clear(&call.read);
    for (guint i = tools->len; i-- > 0;) {
        if (((const CroftMcpTool *)tools->pdata[i])->needs & lacking)
            g_ptr_array_remove_index(tools, i);
    }
    return tools;
}
