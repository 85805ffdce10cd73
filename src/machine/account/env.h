/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An owner's variables. A sandbox keeps those that there were when it was made. */
#pragma once

#include "machine/base/host.h"

/* The kind of pairs in which it keeps them, apart from its own. */
#define CROFT_OWNER_VARIABLES "owner-variable"

/* An a{ss}, which is not floating. */
GVariant *croft_env_get(CroftHost *host, gint64 owner, GError **error);

CROFT_MUST_USE gboolean croft_env_set(CroftHost *host, gint64 owner, GVariant *variables,
                                      GError **error);
CROFT_MUST_USE gboolean croft_env_remove(CroftHost *host, gint64 owner, const char *name,
                                         GError **error);

/* In the transaction that records the sandbox. A fork gets those of its @parent, else NULL. */
CROFT_MUST_USE gboolean croft_env_give(CroftHost *host, gint64 owner, const char *parent,
                                       const char *sandbox, GError **error);
