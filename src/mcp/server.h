/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* MCP's JSON-RPC, for any transport. It keeps no state from one message to the next. */
#pragma once

#include "mcp/host.h"
#include "mcp/protocol.h"

#define CROFT_MCP_MESSAGE_MAX (16 * 1024 * 1024)
#define CROFT_MCP_BATCH_MAX 16

GVariant *croft_mcp_parse(const char *text, gsize length, GError **error);

/*
 * The floating response to a message or a batch, or NULL if it needs none. It may block for long.
 */
GVariant *croft_mcp_answer(const CroftMcpHost *host, GVariant *message);
