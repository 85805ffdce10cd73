/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which pages in a browser may use /mcp. */
#pragma once

#include "gateway/http/request.h"

CROFT_MUST_USE gboolean croft_mcp_check_origin(CroftHttpRequest *request, GError **error);

/* Lets the page read the response, if it is one that may. */
void croft_mcp_add_cors_headers(CroftHttpRequest *request, SoupMessageHeaders *headers);

gboolean croft_mcp_preflight(CroftHttpRequest *request, GError **error);
