/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the files of docs/oauth.md share. */
#pragma once

#include "gateway/http/request.h"

#define CROFT_OAUTH_RESOURCE_PATH "/mcp"
/* All that MCP's tools need: a key from here makes no keys, and reads no variables. */
#define CROFT_OAUTH_SCOPES "read", "exec", "manage", "ports"

/* Fails with OAuth's error @code, which must be a constant. */
gboolean croft_oauth_fail(CroftHttpRequest *request, GError **error, const char *code,
                          const char *message);

/* The query of a GET, or the body of a POST, by name. One that is empty is left out. */
GHashTable *croft_oauth_read_form(CroftHttpRequest *request, GError **error);

/* "" if it is absent. */
const char *croft_oauth_get(GHashTable *form, const char *name);

CROFT_MUST_USE gboolean croft_oauth_check_resource(CroftHttpRequest *request, GHashTable *form,
                                                   GError **error);

/* consent.c and token.c */
gboolean croft_oauth_authorize(CroftHttpRequest *request, GError **error);
gboolean croft_oauth_token(CroftHttpRequest *request, GError **error);
