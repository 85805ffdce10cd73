/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "mcp/protocol.h"

#include <glib/gi18n.h>

#define META_VERSION "io.modelcontextprotocol/protocolVersion"
#define META_CAPABILITIES "io.modelcontextprotocol/clientCapabilities"

const char *const croft_mcp_versions[] = {
    CROFT_MCP_STATELESS_VERSION, "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", NULL};

static GVariant *keep_if(GVariant *value, const char *classes)
{
    return value != NULL && strchr(classes, (int)g_variant_classify(value)) != NULL ? value : NULL;
}

/* What is of the wrong type counts as absent. */
static void read_meta(CroftMembers *read, CroftMcpMessage *message)
{
    GVariant *meta = croft_members_object(read, message->params, "_meta");

    message->version = croft_members_text(read, meta, META_VERSION);
    message->has_capabilities = croft_members_object(read, meta, META_CAPABILITIES) != NULL;
    message->progress_token = keep_if(croft_members_any(read, meta, "progressToken"), "sxd");
    g_clear_error(&read->error);
}

gboolean croft_mcp_message_read(CroftMembers *read, GVariant *value, CroftMcpMessage *message)
{
    GVariant *id = croft_members_any(read, value, "id");
    gboolean is_response = croft_members_any(read, value, "result") != NULL ||
                           croft_members_any(read, value, "error") != NULL;

    *message = (CroftMcpMessage){keep_if(id, "sxd"), croft_members_text(read, value, "method"),
                                 croft_members_object(read, value, "params")};
    if (g_strcmp0(croft_members_text(read, value, "jsonrpc"), "2.0") != 0 ||
        (message->method == NULL && !is_response) || id != message->id ||
        !croft_members_check(read, NULL))
        return FALSE;
    read_meta(read, message);
    return TRUE;
}

gboolean croft_mcp_is_stateless(const char *version)
{
    return g_strcmp0(version, CROFT_MCP_STATELESS_VERSION) == 0;
}

GVariant *croft_mcp_check_version(const CroftMcpMessage *request, gboolean must_name_it)
{
    const char *missing = NULL;

    if (request->version != NULL && !g_strv_contains(croft_mcp_versions, request->version))
        return croft_mcp_version_error(request->id, request->version);
    if (request->version == NULL && must_name_it)
        missing = META_VERSION;
    else if (croft_mcp_is_stateless(request->version) && !request->has_capabilities)
        missing = META_CAPABILITIES;
    if (missing == NULL)
        return NULL;

    g_autofree char *text = g_strdup_printf(_("The request's \"_meta\" must have \"%s\""), missing);
    return croft_mcp_error(request->id, CROFT_MCP_INVALID_PARAMS, text);
}

const char *croft_mcp_negotiate(const char *wanted)
{
    const char *const *with_initialize = croft_mcp_versions + 1;

    return wanted != NULL && g_strv_contains(with_initialize, wanted) ? wanted : *with_initialize;
}

static GVariant *respond(GVariant *id, const char *name, GVariant *value)
{
    return g_variant_new_parsed("{'jsonrpc': <'2.0'>, 'id': %v, %s: %v}",
                                id != NULL ? id : g_variant_new_maybe(G_VARIANT_TYPE_VARIANT, NULL),
                                name, value);
}

static GVariant *valid_text(const char *text)
{
    return g_variant_new_take_string(g_utf8_make_valid(text, -1));
}

GVariant *croft_mcp_success(GVariant *id, GVariant *result)
{
    return respond(id, "result", result);
}

GVariant *croft_mcp_error(GVariant *id, int code, const char *message)
{
    return respond(
        id, "error",
        g_variant_new_parsed("{'code': <%i>, 'message': %v}", code, valid_text(message)));
}

GVariant *croft_mcp_version_error(GVariant *id, const char *requested)
{
    return respond(id, "error",
                   g_variant_new_parsed("{'code': <%i>, 'message': <%s>,"
                                        " 'data': <{'supported': <%^as>, 'requested': %v}>}",
                                        CROFT_MCP_UNSUPPORTED_VERSION,
                                        _("Croft does not speak that revision of MCP"),
                                        croft_mcp_versions, valid_text(requested)));
}
