/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A key's two spellings: croft_ID_SECRET, and e2b_IDSECRET, since some of E2B's clients send only
 * "e2b_" and hexadecimal digits.
 */
#pragma once

#include <glib.h>

#define CROFT_KEY_PREFIX "croft_"
#define CROFT_KEY_E2B_PREFIX "e2b_"

/* @key is one that was made, and not derived. */
char *croft_key_to_e2b(const char *key);

/* Croft's spelling of a key. Any other text is copied as it is. */
char *croft_key_normalize(const char *text);
