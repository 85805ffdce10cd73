/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The MCP server at /mcp. */
#pragma once

#include "gateway/http/site.h"

extern const CroftSite croft_mcp_site;
