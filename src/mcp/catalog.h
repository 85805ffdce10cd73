/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which tools a client is offered. The arrays hold CroftMcpTools, always in the same order. */
#pragma once

#include "mcp/tool.h"

/* Checks that the host's choice names only tools and groups of them. */
CROFT_MUST_USE gboolean croft_mcp_catalog_check(const CroftMcpHost *host, GError **error);

/* Those that may be called: the ones that are chosen, or else all. */
GPtrArray *croft_mcp_catalog_list_chosen(const CroftMcpHost *host);

/*
 * Those of them that the caller has the rights for and, unless they were chosen, that the host can
 * serve. It makes requests to find out.
 */
GPtrArray *croft_mcp_catalog_list_offered(const CroftMcpHost *host);
