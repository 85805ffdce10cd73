/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* HMACs, for the tokens that need no record. */
#pragma once

#include "machine/base/host.h"

#define CROFT_HMAC_LENGTH 48

/* Hexadecimal digits that only this host can make of @purpose and @subject. */
char *croft_hmac_make(CroftHost *host, const char *purpose, const char *subject);

/* The same for whoever has @secret. */
char *croft_hmac_make_with(const char *secret, const char *purpose, const char *subject);

/* Compares in constant time. */
gboolean croft_hmac_equal(const char *given, const char *right);
