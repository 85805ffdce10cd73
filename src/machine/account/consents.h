/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * OAuth's authorization codes: consents that wait to be exchanged for a key. Each holds the key
 * that consented, so they are only in memory, and after a restart the user consents again.
 */
#pragma once

#include "common/oauth-code.h"
#include "machine/base/host.h"

#define CROFT_CONSENTS_OF_OWNER_MAX 32
#define CROFT_CONSENTS_MAX 4096

/* @consent is as IssueCode takes it. Returns the code. */
char *croft_consent_add(CroftHost *host, GVariant *consent, GError **error);

/* The host of a cluster that has the consent, or NULL. It points into @code. */
const char *croft_consent_get_host(const char *code);

/* A floating a{sv}, as UseCode gives it. @key_id may be NULL. Fails with NOT_FOUND. */
GVariant *croft_consent_use(const char *code, gboolean spends, const char *key_id, GError **error);
