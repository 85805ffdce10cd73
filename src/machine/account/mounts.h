/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which volumes a sandbox may have, and where. Those that add belong in a transaction. */
#pragma once

#include "machine/cluster/volume-users.h"

/* A mount that has only its volume. Another host's must have been claimed, here and below. */
CroftMountRecord *croft_mount_find_volume(CroftHost *host, const CroftOwner *owner,
                                          const char *name, GError **error);

/* Returns the volume's id. It is no error if the sandbox has it so already: *@is_new tells. */
char *croft_mount_add(CroftHost *host, const CroftOwner *owner, const char *sandbox,
                      const CroftMountRecord *wanted, gboolean *is_new, GError **error);

/* @texts, which may be NULL, is a list of NAME:/PATH, each perhaps with :ro or :rw after it. */
CROFT_MUST_USE gboolean croft_mounts_add(CroftHost *host, const CroftOwner *owner,
                                         const char *sandbox, GVariant *texts, GError **error);

/* Before that transaction, and until it has ended. */
CroftVolumeClaims *croft_mounts_claim(CroftHost *host, const CroftOwner *owner, GVariant *texts,
                                      GError **error);

/*
 * For a sandbox that changes hosts. @exported, which may have gone through JSON, is claimed before
 * the transaction that imports it. A volume that no longer exists is left out.
 */
GVariant *croft_mounts_export(CroftHost *host, const char *sandbox, GError **error);
CroftVolumeClaims *croft_mounts_claim_exported(CroftHost *host, gint64 owner, GVariant *exported,
                                               GError **error);
CROFT_MUST_USE gboolean croft_mounts_import(CroftHost *host, gint64 owner, const char *sandbox,
                                            GVariant *exported, GError **error);
