/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The headers that repeat parts of a message, for proxies. Both must say the same. */
#pragma once

#include "gateway/http/request.h"

/* The floating error response that goes with a 400, or NULL if @value may be answered. */
GVariant *croft_mcp_check_headers(CroftHttpRequest *request, GVariant *value);

/* The HTTP status for an answer. */
guint croft_mcp_choose_status(CroftHttpRequest *request, GVariant *answer);
