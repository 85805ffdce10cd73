/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/mcp/headers.h"

#include <glib/gi18n.h>

#include "mcp/protocol.h"

#define VERSION_HEADER "MCP-Protocol-Version"

/* A name may also be written in base64. */
static gboolean names(const char *header, const char *name)
{
    g_autofree char *base64 = g_base64_encode((const guchar *)name, strlen(name));
    g_autofree char *encoded = g_strconcat("=?base64?", base64, "?=", NULL);

    return g_strcmp0(header, name) == 0 || g_strcmp0(header, encoded) == 0;
}

/* The header that is missing or says something else, or NULL. */
static const char *find_mismatch(CroftHttpRequest *request, CroftMembers *read,
                                 const CroftMcpMessage *message)
{
    const char *tool = croft_members_text(read, message->params, "name");

    if (message->version != NULL &&
        g_strcmp0(croft_http_request_header(request, VERSION_HEADER), message->version) != 0)
        return VERSION_HEADER;
    if (!croft_mcp_is_stateless(message->version))
        return NULL;
    if (g_strcmp0(croft_http_request_header(request, "Mcp-Method"), message->method) != 0)
        return "Mcp-Method";
    if (g_str_equal(message->method, "tools/call") && tool != NULL &&
        !names(croft_http_request_header(request, "Mcp-Name"), tool))
        return "Mcp-Name";
    return NULL;
}

GVariant *croft_mcp_check_headers(CroftHttpRequest *request, GVariant *value)
{
    const char *version = croft_http_request_header(request, VERSION_HEADER);
    gboolean is_stateless = croft_mcp_is_stateless(version);
    g_auto(CroftMembers) read = {0};
    CroftMcpMessage message;
    gboolean is_valid = croft_mcp_message_read(&read, value, &message);
    gboolean is_request = is_valid && message.id != NULL && message.method != NULL;
    const char *mismatch = is_request ? find_mismatch(request, &read, &message) : NULL;

    if (mismatch != NULL) {
        g_autofree char *text =
            g_strdup_printf(_("The header %s must be there, and agree with the body"), mismatch);

        return croft_mcp_error(message.id, CROFT_MCP_HEADER_MISMATCH, text);
    }
    if (version != NULL && !g_strv_contains(croft_mcp_versions, version))
        return croft_mcp_version_error(message.id, version);
    if (is_stateless && !is_valid)
        return croft_mcp_error(message.id, CROFT_MCP_INVALID_REQUEST,
                               _("The body must be one JSON-RPC 2.0 message of MCP's"));
    return is_request ? croft_mcp_check_version(&message, is_stateless) : NULL;
}

guint croft_mcp_choose_status(CroftHttpRequest *request, GVariant *answer)
{
    g_auto(CroftMembers) read = {0};
    GVariant *error = croft_members_object(&read, answer, "error");

    if (error == NULL)
        return SOUP_STATUS_OK;
    if (croft_members_any(&read, answer, "id") == NULL)
        return SOUP_STATUS_BAD_REQUEST;

    gint32 code = 0;
    g_variant_lookup(error, "code", "i", &code);
    return code == CROFT_MCP_METHOD_NOT_FOUND &&
                   croft_mcp_is_stateless(croft_http_request_header(request, VERSION_HEADER))
               ? SOUP_STATUS_NOT_FOUND
               : SOUP_STATUS_OK;
}
