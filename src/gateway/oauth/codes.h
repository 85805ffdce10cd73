/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Consents that wait to be traded for a key. They are in memory only, so a restart of the gateway
 * loses them, and the user consents again. Any thread may call.
 */
#pragma once

#include "common/error.h"

#define CROFT_OAUTH_CODE_SECONDS 120
#define CROFT_OAUTH_OWNER_CODES_MAX 32

/*
 * @consent is an a{sv} of owner, key, client, redirect and challenge (s), and options (a{sv}) for
 * CreateKey. A floating one is consumed. Returns the code.
 */
char *croft_oauth_code_issue(GVariant *consent, GError **error);

/* The consent, or NULL. */
GVariant *croft_oauth_code_find(const char *code);

/* TRUE the first time. After that @key_id is what was noted, or NULL. */
gboolean croft_oauth_code_spend(const char *code, char **key_id);
void croft_oauth_code_note_key(const char *code, const char *key_id);
