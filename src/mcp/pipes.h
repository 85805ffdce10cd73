/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* MCP on the standard streams, one message to a line. */
#pragma once

#include "mcp/host.h"

#define CROFT_MCP_CALLS_MAX 32

/* Returns when the input has ended and every call is answered. The process must have one thread. */
CROFT_MUST_USE gboolean croft_mcp_serve_stdio(const CroftMcpHost *host, GError **error);
