/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* MCP's JSON-RPC, for any transport. It keeps no state from one message to the next. */
#pragma once

#include "mcp/host.h"

#define CROFT_MCP_MESSAGE_MAX (16 * 1024 * 1024)
#define CROFT_MCP_BATCH_MAX 16

#define CROFT_MCP_PARSE_ERROR (-32700)
#define CROFT_MCP_INVALID_REQUEST (-32600)
#define CROFT_MCP_SERVER_ERROR (-32000)

gboolean croft_mcp_knows_version(const char *version);

GVariant *croft_mcp_parse(const char *text, gsize length, GError **error);

/*
 * The floating response to a message or a batch, or NULL if it needs none. It may block for long.
 */
GVariant *croft_mcp_answer(const CroftMcpHost *host, GVariant *message);

/* A floating error response. @id may be NULL. */
GVariant *croft_mcp_error(GVariant *id, int code, const char *message);
