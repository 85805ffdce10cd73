/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which volumes a sandbox may have, and where. These belong in a transaction. */
#pragma once

#include "machine/records/volumes.h"

/* Returns the volume's id. It is no error if the sandbox has it so already: *@is_new tells. */
char *croft_mount_add(CroftHost *host, const CroftOwner *owner, const char *sandbox,
                      const CroftMountRecord *wanted, gboolean *is_new, GError **error);

/* @texts, which may be NULL, is a list of NAME:/PATH, each perhaps with :ro or :rw after it. */
CROFT_MUST_USE gboolean croft_mounts_add(CroftHost *host, const CroftOwner *owner,
                                         const char *sandbox, GVariant *texts, GError **error);
