/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Taking a key, a URL or a grant back, and telling those who carry bytes on its strength. */
#pragma once

#include "machine/base/host.h"

/*
 * Runs @change durably, and announces the ids that @affected selected just before. Each statement
 * has @argument as its one parameter.
 */
CROFT_MUST_USE gboolean croft_revoke(CroftHost *host, const char *affected, const char *change,
                                     const char *argument, GError **error);

/* Announces the column "id" of @rows. */
void croft_revoked_announce(CroftHost *host, GPtrArray *rows);

void croft_suspended_announce(CroftHost *host, const char *sandbox);
