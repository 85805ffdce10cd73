/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the site and the route that serve a request. */
#pragma once

#include "gateway/http/request.h"

/* Sets the request's site, route and captures. The last of @sites must match every request. */
CROFT_MUST_USE gboolean croft_router_match(const CroftSite *const *sites, CroftHttpRequest *request,
                                           GError **error);
