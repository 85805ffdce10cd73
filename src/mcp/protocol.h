/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* MCP's revisions, and the form of its JSON-RPC messages. What is returned is floating. */
#pragma once

#include "common/members.h"

#define CROFT_MCP_PARSE_ERROR (-32700)
#define CROFT_MCP_INVALID_REQUEST (-32600)
#define CROFT_MCP_METHOD_NOT_FOUND (-32601)
#define CROFT_MCP_INVALID_PARAMS (-32602)
#define CROFT_MCP_INTERNAL_ERROR (-32603)
#define CROFT_MCP_HEADER_MISMATCH (-32020)
#define CROFT_MCP_UNSUPPORTED_VERSION (-32022)

/* The revision without "initialize": each request names it in its "_meta". */
#define CROFT_MCP_STATELESS_VERSION "2026-07-28"

/* The newest first, up to a NULL. */
extern const char *const croft_mcp_versions[];

/* Its members last as long as the reader. Any of them may be NULL. */
typedef struct {
    GVariant *id;
    const char *method;
    GVariant *params;
    const char *version; /* that the request names */
    gboolean has_capabilities;
    GVariant *progress_token;
} CroftMcpMessage;

/* FALSE if @value is not a JSON-RPC message. Its id is then still set, if it has a good one. */
gboolean croft_mcp_message_read(CroftMembers *read, GVariant *value, CroftMcpMessage *message);

gboolean croft_mcp_is_stateless(const char *version);

/* The error response to a request that lacks what its revision needs, or NULL. */
GVariant *croft_mcp_check_version(const CroftMcpMessage *request, gboolean must_name_it);

/* The version that "initialize" answers. */
const char *croft_mcp_negotiate(const char *wanted);

/* Responses. @id may be NULL for an error. */
GVariant *croft_mcp_success(GVariant *id, GVariant *result);
GVariant *croft_mcp_error(GVariant *id, int code, const char *message);
GVariant *croft_mcp_version_error(GVariant *id, const char *requested);
