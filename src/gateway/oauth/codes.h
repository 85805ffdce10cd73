/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Authorization codes: consents that wait to be exchanged for a key. They are only in memory, so
 * after a restart of the gateway the user consents again. Thread-safe.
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

/* TRUE the first time. After that @key_id is the key that was issued for the code, or NULL. */
gboolean croft_oauth_code_spend(const char *code, char **key_id);
void croft_oauth_code_note_key(const char *code, const char *key_id);
