/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Secrets on the disk: a file for each, which only croft-proxyd's user can read. */
#pragma once

#include "proxy/secrets/secret.h"

CROFT_MUST_USE gboolean croft_vault_store(const char *id, const CroftSecret *secret,
                                          GError **error);
CroftSecret *croft_vault_load(const char *id, GError **error);

/* Erases all others. */
CROFT_MUST_USE gboolean croft_vault_keep(const char *const *ids, GError **error);
