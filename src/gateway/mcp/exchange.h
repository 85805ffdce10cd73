/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A tool's REST calls run in-process on the request to /mcp, and so have its caller and limits. */
#pragma once

#include "gateway/http/request.h"
#include "mcp/host.h"

/* As a CroftMcpHost's exchange. The response to @request is left as it was. */
CROFT_MUST_USE gboolean croft_mcp_run_route(CroftHttpRequest *request, const CroftMcpRequest *inner,
                                            CroftMcpSink sink, gpointer data, GError **error);
