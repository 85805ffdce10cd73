/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which sandbox a request for one of E2B's servers in the guest is for, and who may make it. */
#pragma once

#include "gateway/e2b/call.h"

#define CROFT_E2B_ENVD_PORT "49983"

/* Whether it names a sandbox, with E2b-Sandbox-Id or as PORT-ID.DOMAIN. */
gboolean croft_e2b_names_sandbox(const CroftHttpRequest *request);

/* Whether it is for @port, by that name or E2b-Sandbox-Port. With neither, it is for envd. */
gboolean croft_e2b_is_for_port(const CroftHttpRequest *request, const char *port);

/* Puts the sandbox's id in request->captures[0]. */
CROFT_MUST_USE gboolean croft_e2b_name_sandbox(CroftHttpRequest *request, GError **error);

/* A site's find_key. Below /contexts, a traffic token stands for its access token. */
char *croft_e2b_find_key(CroftHttpRequest *request);

/* A site's describe_error, for what is not a Connect call. */
GVariant *croft_e2b_describe_guest_error(CroftHttpRequest *request, const GError *error,
                                         guint *status, SoupMessageHeaders *headers);

/*
 * The interpreter's SDKs manage contexts with this token alone. So it is a private port's token and
 * a hash of the access token, which opens no more than that. Either may be NULL, as is the result
 * if both are.
 */
char *croft_e2b_make_traffic_token(const char *port_token, const char *access_token);

/* Whether it is a download or an upload with a signature in place of a token. */
gboolean croft_e2b_is_signed(const CroftHttpRequest *request);

/* Checks that, and makes the request its token's, for its sandbox. @operation is read or write. */
CROFT_MUST_USE gboolean croft_e2b_use_signature(CroftE2bCall *call, const char *operation,
                                                GError **error);
