/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a sandbox or a snapshot came from. It stays when the ancestors are deleted. */
#pragma once

#include "machine/base/host.h"

#define CROFT_LINEAGE_MAX 64

/* Makes that thing the parent of @subject, and its ancestors the rest. For a transaction. */
CROFT_MUST_USE gboolean croft_lineage_set(CroftHost *host, const char *subject, const char *kind,
                                          const char *id, const char *name, GError **error);

/* A floating aa{sv}, nearest first. */
GVariant *croft_lineage_get(CroftHost *host, const char *subject, GError **error);
