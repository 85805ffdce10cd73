/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The tools for volumes. */
#include "mcp/tool.h"

#define VOLUME "name size createdAt"
#define ATTACHMENT "/sandboxes/*/volumes/*"

static gboolean create_volume(CroftMcpCall *call, GError **error)
{
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
    CroftMcpRequest request = {"POST", "/volumes"};

    croft_mcp_copy(call, call->arguments, "name size", &fields);
    return croft_mcp_return_members(call, croft_mcp_request_json(call, request, &fields, error),
                                    VOLUME);
}

static gboolean list_volumes(CroftMcpCall *call, GError **error)
{
    CroftMcpRequest request = {"GET", "/volumes"};

    return croft_mcp_return_list(call, croft_mcp_request_json(call, request, NULL, error),
                                 "volumes", VOLUME);
}

static gboolean delete_volume(CroftMcpCall *call, GError **error)
{
    CroftMcpRequest request = {"DELETE", "/volumes/*", {croft_mcp_text(call, "volume")}};

    return croft_mcp_return_members(call, croft_mcp_request_json(call, request, NULL, error), "ok");
}

static gboolean attach_volume(CroftMcpCall *call, GError **error)
{
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
    CroftMcpRequest request = {"PUT", ATTACHMENT, {NULL, croft_mcp_text(call, "volume")}};

    croft_mcp_copy(call, call->arguments, "path readOnly", &fields);
    return croft_mcp_return_members(call, croft_mcp_request_json(call, request, &fields, error),
                                    "name volumes");
}

static gboolean detach_volume(CroftMcpCall *call, GError **error)
{
    CroftMcpRequest request = {"DELETE", ATTACHMENT, {NULL, croft_mcp_text(call, "volume")}};

    return croft_mcp_return_members(call, croft_mcp_request_json(call, request, NULL, error),
                                    "name volumes");
}

/* clang-format off */
#define NAME {"volume", CROFT_MCP_STRING, "The volume's name", TRUE}

const CroftMcpTool croft_mcp_volume_tools[] = {
    {"create_volume", "Create a volume",
     "Makes an empty volume: a folder that outlives sandboxes, and that several can have at once.",
     0, CROFT_MCP_NEEDS_CREATE, create_volume, CROFT_MCP_PARAMETERS(
         {"name", CROFT_MCP_STRING, "Letters, digits, dots, hyphens and underscores", TRUE},
         {"size", CROFT_MCP_STRING, "The most that it holds, such as 500M or 10G"})},
    {"list_volumes", "List volumes", "Lists the volumes that you may use, by name.",
     CROFT_MCP_READ_ONLY, CROFT_MCP_NEEDS_UNRESTRICTED, list_volumes},
    {"attach_volume", "Attach a volume", "Mounts a volume in a sandbox.",
     0, CROFT_MCP_NEEDS_CREATE, attach_volume, CROFT_MCP_PARAMETERS(
         CROFT_MCP_SANDBOX, NAME,
         {"path", CROFT_MCP_STRING, "An absolute path. The folder is made if it is missing", TRUE},
         {"readOnly", CROFT_MCP_BOOLEAN, "Not even root can then change it"})},
    {"detach_volume", "Detach a volume", "Takes a volume from a sandbox. It keeps its files.",
     CROFT_MCP_IDEMPOTENT, CROFT_MCP_NEEDS_CREATE, detach_volume,
     CROFT_MCP_PARAMETERS(CROFT_MCP_SANDBOX, NAME)},
    {"delete_volume", "Delete a volume",
     "Deletes a volume with all its files, for good. No sandbox may have it.",
     CROFT_MCP_DESTRUCTIVE | CROFT_MCP_IDEMPOTENT, CROFT_MCP_NEEDS_CREATE, delete_volume,
     CROFT_MCP_PARAMETERS(NAME)},
    {NULL},
};
/* clang-format on */
