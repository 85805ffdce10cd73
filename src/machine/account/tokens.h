/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * OAuth's tokens. Each stands for a key, and is signed and not stored, so it ends with the key, and
 * a client that has refreshed is still the same caller.
 *
 *   access   croft_KEY_1.EXPIRY.SALT.HMAC
 *   refresh  croft_KEY_1r.COUNT.SALT.HMAC     COUNT is the key's number of refreshes so far
 */
#pragma once

#include "machine/records/keys.h"

/* Whether @token is an access token for that key. Sets @expires_at, to 0 if it has no expiry. */
gboolean croft_token_check_access(CroftHost *host, const char *token, const CroftKeyRecord *key,
                                  gint64 *expires_at);

/*
 * A floating a{sv} with two new tokens for @key and @client. With a @life of 0,
 * the access token lasts as long as the key.
 */
GVariant *croft_tokens_issue(CroftHost *host, const CroftKeyRecord *key, const char *client,
                             GTimeSpan life);

/* Spends a refresh token, and issues the next. Fails with UNAUTHORIZED. */
GVariant *croft_tokens_refresh(CroftHost *host, const char *token, const char *client,
                               GTimeSpan life, GError **error);
