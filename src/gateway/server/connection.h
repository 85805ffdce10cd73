/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Serves one client connection, from reading the request to sending the response. */
#pragma once

#include "api/limits.h"
#include "gateway/http/request.h"

#define CROFT_CONNECTION_LINGER_SECONDS 10

/* Blocks until the request is answered or aborted. The request's socket stays open. */
void croft_http_connection_serve(const CroftSite *const *sites, CroftHttpRequest *request);
