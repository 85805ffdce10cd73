/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which keys a sandbox's access tokens were derived from. The tokens themselves are not stored. */
#pragma once

#include "machine/base/host.h"

/* How many are listed at most. */
#define CROFT_ACCESS_TOKENS_LISTED_MAX 4096

typedef struct {
    const char *sandbox;
    const char *key;
    const char *signer; /* that of the key */
} CroftAccessTokenRecord;

CROFT_MUST_USE gboolean croft_records_add_access_token(CroftHost *host, const char *sandbox,
                                                       const char *key, GError **error);

/* Those of @sandbox or, for NULL, of the sandboxes that use would reach, running ones first. */
GPtrArray *croft_records_list_access_tokens(CroftHost *host, const char *sandbox, GError **error);
