/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which host this process talks to. */
#pragma once

#include "client/endpoint.h"

/*
 * The first of: what the two setters below were given, $CROFT_PROFILE, $CROFT_API_URL, the default
 * profile, the local socket. The first call, which any thread may make, fixes the choice.
 */
const CroftEndpoint *croft_active_endpoint_get(GError **error);

void croft_active_endpoint_set_profile(const char *name);
/* Takes @endpoint. */
void croft_active_endpoint_set(CroftEndpoint *endpoint);
